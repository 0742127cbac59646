// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Finding a service's present incarnation.
 *
 * A service's address is only a name: a QP with a chosen number and a well-known qkey, which
 * serves one RDMA read, of the address that the endpoint really has. That one is random, like any
 * other. So the device refuses whatever was meant for an earlier incarnation, even if it was
 * already on its way.
 */
#include "progress/progress.h"

/* A service that has been idle for this long may have been killed and started again. */
#define TRUSTED_MILLISECONDS 20

/* Never 0, which stands for a lookup that no operation has used yet. */
static uint16_t now(void)
{
	return (uint16_t)sfi_now_milliseconds(CLOCK_MONOTONIC_COARSE) ?: 1;
}

void sfi_lookup_mark_used(struct peer *peer)
{
	peer->last_used = now();
}

/* Trusting a dead incarnation is safe: the operation fails, and the next one looks again. */
bool sfi_lookup_if_idle(struct peer *peer)
{
	if (peer->last_used && (uint16_t)(now() - peer->last_used) > TRUSTED_MILLISECONDS)
		peer->needs_lookup = true;
	if (peer->needs_lookup)
		sfi_outbox_lookup(peer);
	return peer->needs_lookup;
}

static void enter_incarnation(struct peer *peer, uint16_t qp_number, uint32_t qkey)
{
	if (peer->qkey) {
		sfi_recovery_end_incarnation(peer, FI_ECONNRESET, 0);
		sfi_match_end_incarnation(peer, FI_ECONNRESET);
	} else {
		/* A lookup that is under way may have been answered by an earlier incarnation. */
		sfi_recovery_disown_slots(peer, 0, 0);
	}
	sfi_peer_remove_neighbour(peer);
	peer->doubts_incarnation = false;
	peer->local_packets = 0;
	peer->former_losses = 0;
	peer->former_qkey = peer->qkey;
	peer->qkey = qkey;
	peer->qp_number = qp_number;
	peer->expected = 0;
}

/*
 * A packet from the former incarnation is normally just late. But a late packet from an even older
 * one may have made us leave a live incarnation, so a lookup decides.
 */
static void drop_former(struct peer *peer, const struct header *header)
{
	if (wire_begins_message(header->type))
		peer->former_losses |= wire_lost_flag(header->flags & FLAG_TAGGED);
	if (wire_fills_receive(header->type))
		peer->former_losses |= FLAG_DROPPED;
	peer->doubts_incarnation = true;
	sfi_peer_watch(peer);
	sfi_outbox_lookup(peer);
}

/* We have left an incarnation that is live, so each side must learn what it has lost. */
static void return_to_former(struct peer *peer, uint16_t qp_number)
{
	uint16_t losses = peer->former_losses;

	enter_incarnation(peer, qp_number, peer->former_qkey);
	sfi_inbox_close_gap(peer, losses);
	peer->reset_flags = losses & FLAG_DROPPED;
	/* We have lost our place in its stream, so the RESET gives up all that it has sent. */
	peer->expected = UINT64_MAX;
	sfi_outbox_send_reset(peer);
	peer->expected = 0;
}

bool sfi_lookup_admits(struct peer *peer, uint16_t qp_number, const struct header *header)
{
	uint32_t qkey = header->qkey;

	if (qkey == peer->former_qkey) {
		drop_former(peer, header);
		return false;
	}
	/* Any process on its host could claim this, so our requests still wait for a lookup. */
	if (qkey != peer->qkey || qp_number != peer->qp_number)
		enter_incarnation(peer, qp_number, qkey);
	if (peer->last_used)
		peer->last_used = now();
	return true;
}

static void fail_lookup(struct peer *peer, int err, int device_status)
{
	log_warn(EP_DATA, "cannot look up service %u: %s", peer->address.qp_number,
		 err == FI_ECONNREFUSED
			 ? "nothing has that number, or it runs another version of the provider"
		 : err == FI_ENOPROTOOPT ? "it runs another version of the provider"
					 : fi_strerror(err));
	peer->doubts_incarnation = false;
	sfi_recovery_fail_peer(peer, err, device_status);
	sfi_operation_abandon_up_to(peer, NOT_SENT, err, device_status);
	sfi_outbox_drop_jobs(peer, &peer->requests, err, device_status);
	peer->just_failed = true;
	if (!peer->owes_reset)
		peer->reset_flags = 0;
}

/* RMA that waited for the lookup planned a NOTICE, not knowing whether the target wants one. */
static void drop_idle_notices(struct peer *peer)
{
	if (peer->address.wants & WANTS_EVENTS)
		return;
	list_for_each (operation, &peer->operations, struct operation, link)
		if (!(operation->notice_flags & FLAG_DATA))
			operation->needs_notice = false;
}

void sfi_lookup_ended(struct slot *slot, int err, int device_status)
{
	struct peer *peer = slot->peer;
	bool is_stale = slot->is_stale;
	struct address found;

	memcpy(&found, slot->buffer, sizeof(found));
	sfi_slot_free(slot);
	peer->looking_up = false;
	/* What we have heard since may be newer. A request that waits will ask again. */
	if (is_stale)
		return;
	if (!err && (found.version != WIRE_VERSION || !found.qkey))
		err = FI_ENOPROTOOPT;
	if (err) {
		fail_lookup(peer, err, device_status);
		return;
	}
	if (found.qkey == peer->former_qkey && found.qkey != peer->qkey)
		return_to_former(peer, found.qp_number);
	else if (found.qkey != peer->qkey || found.qp_number != peer->qp_number)
		enter_incarnation(peer, found.qp_number, found.qkey);
	peer->address.wants = found.wants;
	peer->address.secret = found.secret;
	drop_idle_notices(peer);
	peer->needs_lookup = peer->just_failed = peer->doubts_incarnation = false;
	peer->former_losses = 0;
	peer->last_used = peer->operations.first ? now() : 0;
}
