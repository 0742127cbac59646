// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Finds peers that have died while no work request to them was under way, and frees idle ones. */
#include "progress/progress.h"

/* A peer that stays silent gets this many pings, and then one packet in so many ticks. */
#define FIRST_PINGS 4
#define SLOW_TICKS 64
#define MAX_DORMANT_PEERS 128

/*
 * A ping makes the peer send any RESET that it owes us. But pings pile up at a peer that does not
 * poll, so most later checks are probes.
 */
static void check_awaited(struct peer *peer)
{
	uint8_t ticks = peer->silent_ticks++;

	if (ticks >= STOPPED_TICKS)
		sfi_rendezvous_unpin(peer);
	if (peer->owes_reset || ticks < FIRST_PINGS || !(ticks % SLOW_TICKS))
		sfi_outbox_send_flags(peer, FLAG_PING);
	else
		sfi_outbox_probe(peer);
}

/* Tells of a loss, or finds the peer gone. Nothing waits for this, so the interval doubles. */
static void check_idle(struct peer *peer)
{
	uint8_t ticks = peer->silent_ticks + 1;

	if (!(ticks & (ticks - 1)) || !(ticks % SLOW_TICKS)) {
		/* Work to a dead host lasts for minutes, so idle checks take little room. */
		if (sfi_slot_count(peer->endpoint) > peer_channel(peer)->depth / 4)
			return;
		if (peer_must_be_told(peer))
			sfi_outbox_send_reset(peer);
		else if (peer->heard && ticks != 1)
			sfi_outbox_probe(peer);
	}
	peer->silent_ticks = ticks;
}

/*
 * Stops sending RESETs to a peer outside the AV whose host seems dead. It may yet speak again, and
 * would wait for ever without its RESET, so the newest such peers are kept.
 */
static void make_dormant(struct peer *peer)
{
	struct peer *oldest = NULL;
	size_t count = 0;

	sfi_peer_unwatch(peer);
	/* Every other peer outside the AV is watched. */
	list_for_each (other, &peer->endpoint->peers, struct peer, link)
		if (!other->entry && !is_linked(&other->watch_link) && !other->refs && !count++)
			oldest = other;
	if (count > MAX_DORMANT_PEERS)
		sfi_peer_free(oldest);
}

void sfi_keepalive_check(struct peer *peer)
{
	peer->matching_ticks -= !!peer->matching_ticks;
	outbox_wake(peer);
	if (peer->lost_packet)
		sfi_recovery_fail_peer(peer, FI_ENOMEM, 0);
	if (sfi_peer_is_forgettable(peer))
		sfi_peer_free(peer);
	else if (peer->doubts_incarnation)
		sfi_outbox_lookup(peer);
	else if (peer->entry && !peer_is_awaited(peer) &&
		 (!peer->reset_flags || peer->seems_closed))
		sfi_peer_unwatch(peer);
	/* Work under way tests the peer already, however long the network is down. */
	else if (peer->slots || !peer->qkey)
		return;
	else if (peer_is_awaited(peer))
		check_awaited(peer);
	else if (!peer->entry && peer->owes_reset && peer->reset_timed_out)
		make_dormant(peer);
	else
		check_idle(peer);
}
