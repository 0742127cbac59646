// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * What follows when work to a peer fails. All that is under way with it ends in errors, and it is
 * owed a RESET, which has it do the same. Once that has arrived, the two start afresh.
 */
#include "progress/progress.h"

/* One that has arrived is kept while an earlier one may yet fail, which would fail it too. */
void sfi_recovery_free_stale_packets(struct peer *peer)
{
	bool is_behind = false;

	for_each_slot_of (slot, peer) {
		struct operation *operation = slot->operation;

		is_behind |= slot->kind == SLOT_PACKET && !slot->has_ended;
		if (slot->has_ended && (!is_behind || !operation || operation->err)) {
			sfi_slot_free(slot);
			sfi_outbox_release(operation);
		}
	}
}

void sfi_recovery_disown_slots(struct peer *peer, int err, int device_status)
{
	/* So that no later packet joins a stale one. */
	endpoint_submit(peer->endpoint);
	for_each_slot_of (slot, peer) {
		slot->is_stale = true;
		/* Our RESET ends its receive, even if the write gets there. */
		if (slot->kind == SLOT_RDMA && slot->piece.kind == JOB_CTS_WRITE)
			sfi_operation_fail(slot->operation, err, device_status);
	}
	list_for_each (slot, &peer->in_flight, struct slot, link) {
		list_remove(&peer->in_flight, &slot->link);
		list_append(slot_bucket_of(peer), &slot->link);
		slot->is_stale = true;
		if (err && slot->operation) {
			sfi_operation_fail(slot->operation, err, device_status);
			sfi_outbox_note_loss(peer, slot->operation, slot->type);
		}
	}
	sfi_recovery_free_stale_packets(peer);
}

/* If it is gone, requests that wait for a lookup stay: they are for the next incarnation. */
static void abandon_all(struct peer *peer, int err, int device_status, bool is_gone)
{
	bool keeps_requests = is_gone && peer->needs_lookup;

	/* Hold back the replies that these errors make: none may leave ahead of the RESET. */
	peer->owes_reset = false;
	peer->resetting = true;
	if (peer->neighbour)
		sfi_ring_close(&peer_neighbour(peer)->out);
	sfi_match_abandon(peer, err);
	sfi_recovery_disown_slots(peer, is_gone ? 0 : err, device_status);
	sfi_operation_abandon_up_to(peer, keeps_requests ? NOT_SENT - 1 : NOT_SENT, err,
				    device_status);
	if (!keeps_requests)
		sfi_outbox_drop_jobs(peer, &peer->requests, err, device_status);
	sfi_outbox_drop_jobs(peer, &peer->replies, err, device_status);
	peer->resetting = peer->syncing = peer->lost_packet = false;
	peer_restore_credit(peer);
	outbox_wake(peer);
}

void sfi_recovery_abandon_peer(struct peer *peer, int err, int device_status)
{
	abandon_all(peer, err, device_status, false);
}

void sfi_recovery_end_incarnation(struct peer *peer, int err, int device_status)
{
	rtr_withdraw_from(peer);
	abandon_all(peer, err, device_status, true);
	sfi_inbox_close_gap(peer, 0);
	peer->heard = peer->is_full = peer->unsynced = peer->needs_sync = false;
	peer->needs_lookup = peer_is_service(peer);
	/* It may live after all, if another host held its IP address for a moment. */
	peer->seems_closed = !peer->needs_lookup && !peer->endpoint->unreliable;
	if (peer->seems_closed)
		peer->owes_reset = peer->just_failed = true;
	else
		peer->reset_flags = 0;
}

void sfi_recovery_fail_peer(struct peer *peer, int err, int device_status)
{
	/* These are messages whose sends may complete, or have, although we drop them. */
	if (peer->arriving || peer->lost_packet || sfi_rendezvous_is_finishing(peer))
		peer->reset_flags |= FLAG_DROPPED;
	if (err == FI_ECONNREFUSED) {
		sfi_recovery_end_incarnation(peer, err, device_status);
		return;
	}
	peer->seems_closed = false;
	sfi_recovery_abandon_peer(peer, err, device_status);
	peer->owes_reset = peer->qkey && !peer->endpoint->unreliable;
	peer->just_failed = true;
	peer->silent_ticks = 0;
	if (!peer->owes_reset)
		peer->reset_flags = 0;
	/* It may only be waiting in a receive, so the tick must bring it the news. */
	if (peer->reset_flags)
		sfi_peer_watch(peer);
}

void sfi_recovery_take_reset(struct peer *peer, const struct packet *packet)
{
	const struct header *header = &packet->header;

	rtr_withdraw_from(peer);
	sfi_match_abandon(peer, FI_ECONNRESET);
	sfi_inbox_close_gap(peer, header->flags);
	if (header->flags & FLAG_DROPPED)
		sfi_operation_report_dropped(peer);
	if (header->flags & FLAG_CLOSED) {
		sfi_recovery_end_incarnation(peer, FI_ECONNREFUSED, 0);
		return;
	}
	/* Its SYNCED and its RECEIPTs may be among what it has given up. */
	peer->syncing = false;
	peer_restore_credit(peer);
	/* It will not reply to what we sent before this sequence. */
	if (header->address)
		sfi_operation_abandon_up_to(peer, header->address - 1, FI_ECONNRESET, 0);
}
