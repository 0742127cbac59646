// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The end of a work request: it is done again, completes its operation, or fails its peer. */
#include "progress/progress.h"

static int error_of(enum ibv_wc_status status)
{
	switch (status) {
	case IBV_WC_SUCCESS:
		return 0;
	case IBV_WC_LOC_PROT_ERR:
		return FI_EFAULT;
	case IBV_WC_REM_ACCESS_ERR:
		return FI_EACCES;
	case IBV_WC_REM_ABORT_ERR:
		return FI_ECONNABORTED;
	case IBV_WC_REM_INV_RD_REQ_ERR:
		return FI_ECONNREFUSED;
	case IBV_WC_RESP_TIMEOUT_ERR:
		return FI_ETIMEDOUT;
	case IBV_WC_FATAL_ERR:
		return FI_ENODEV;
	default:
		return FI_EIO;
	}
}

static void fail_peer(struct peer *peer, int err, int device_status)
{
	if (peer->operations.first && err != FI_ENODEV)
		log_warn(EP_DATA, "all that is under way with QP %u fails: %s (%s)",
			 peer->qp_number, fi_strerror(err), ibv_wc_status_str(device_status));
	sfi_recovery_fail_peer(peer, err, device_status);
}

/* Fails a packet's operation, and those of the packets that are stuck behind it. */
static void fail_from(struct slot *lost, int err, int device_status)
{
	struct peer *peer = lost->peer;
	const struct list *list = lost->is_stale ? slot_bucket_of(peer) : &peer->in_flight;

	for (struct link *link = &lost->link; link; link = list_next(list, link)) {
		struct slot *slot = container_of(link, struct slot, link);

		if (slot->peer != peer || slot->kind != SLOT_PACKET || !slot->operation)
			continue;
		sfi_operation_fail(slot->operation, err, device_status);
		/* A stale packet's loss was noted already, unless its peer seemed closed. */
		if (!slot->is_stale || (peer->seems_closed && peer->owes_reset))
			sfi_outbox_note_loss(peer, slot->operation, slot->type);
	}
}

static void send_again(struct slot *slot)
{
	struct work work = work_for(slot->peer, IBV_WR_SEND, CARRIER_RESERVED, slot->length);

	work.context = slot;
	work.bytes = slot->buffer;
	sfi_slot_post(slot, &work);
}

/* Packets complete in order, so that one that has completed is never behind a hole. */
static void packet_ended(struct slot *slot, int err, enum ibv_wc_status status)
{
	struct peer *peer = slot->peer;

	if (unlikely(status == IBV_WC_RNR_RETRY_EXC_ERR) &&
	    !peer_channel(peer)->always_has_buffers && !slot->is_stale) {
		send_again(slot);
		return;
	}
	for (struct slot *joined = slot; joined; joined = joined->next_joined)
		sfi_slot_end(joined);
	if (unlikely(err))
		fail_from(slot, err, status);
	if (unlikely(slot->is_stale)) {
		sfi_recovery_free_stale_packets(peer);
		return;
	}
	if (unlikely(err)) {
		peer->reset_timed_out = slot->type == PACKET_RESET && err == FI_ETIMEDOUT;
		fail_peer(peer, err, status);
		return;
	}
	if (unlikely(slot->type == PACKET_RESET)) {
		peer->resetting = peer->just_failed = peer->seems_closed = false;
		peer->reset_flags = 0;
	}
	while ((slot = list_first(&peer->in_flight, struct slot, link)) && slot->has_ended) {
		struct operation *operation = slot->operation;

		sfi_slot_free(slot);
		sfi_outbox_release(operation);
	}
}

/* The target's device does not know an MR that is not pinned, so its provider has to be asked. */
static int redo_by_packets(struct peer *peer, struct job *job)
{
	if (!sfi_rdma_use_packets(job, FLAG_AFTER_NAK))
		return FI_ENOMEM;
	sfi_outbox_request_first(peer, job);
	return 0;
}

/* Whether the device refused the application's buffer, though a copy could use it. */
static bool needs_copy(const struct job *piece, enum ibv_wc_status status)
{
	const struct buffer *buffer = job_local_buffer(piece);
	struct span span = buffer_span(buffer, piece->offset, piece->end - piece->offset);

	return (status == IBV_WC_LOC_PROT_ERR || status == IBV_WC_LOC_QP_OP_ERR) &&
	       (buffer_part_is_hmem(buffer, span.part) ||
		sfi_memory_allows(span.start, span.length, piece->kind == JOB_READ));
}

/* Returns the operation's error: none if the piece is being done again. */
static int retry_piece(struct peer *peer, struct job *piece, bool in_place,
		       enum ibv_wc_status status)
{
	piece->bounce = in_place && needs_copy(piece, status);
	if (piece->bounce || status == IBV_WC_RNR_RETRY_EXC_ERR) {
		sfi_outbox_reply(peer, piece);
		return 0;
	}
	if (piece->header.flags & FLAG_FOR_RTR && status == IBV_WC_REM_ACCESS_ERR) {
		sfi_rtr_miss(piece->operation, piece->header.reply_to);
		return 0;
	}
	/* The receiver has unpinned the range, since we were silent. */
	if (piece->kind == JOB_CTS_WRITE && status == IBV_WC_REM_ACCESS_ERR) {
		piece->kind = JOB_PACKETS;
		piece->header.offset = piece->offset;
		sfi_outbox_reply(peer, piece);
		return 0;
	}
	/* The receiver would wait for these bytes for ever. */
	if (piece->kind == JOB_CTS_WRITE)
		sfi_outbox_reply(peer,
				 &(struct job){ .header = { .type = PACKET_DATA,
							    .status = FI_ECONNABORTED,
							    .reply_to = piece->header.reply_to } });
	else if (status == IBV_WC_REM_ACCESS_ERR && !piece->operation->err)
		return redo_by_packets(peer, piece);
	return error_of(status);
}

static void piece_ended(struct slot *slot, int err, enum ibv_wc_status status)
{
	struct operation *operation = slot->operation;
	bool is_stale = slot->is_stale, in_place = slot->in_place;
	struct peer *peer = slot->peer;
	struct job piece = slot->piece;

	if (unlikely(peer->endpoint->domain->exiting) && piece.kind == JOB_READ)
		sfi_operation_fail(operation, FI_ECANCELED, 0);
	else if (!err && slot->buffer && piece.kind == JOB_READ)
		sfi_operation_fail(operation,
				   -copy_to_buffer(peer->endpoint, operation->result, piece.offset,
						   slot->buffer, slot->length, false),
				   0);
	if (!err && slot->announces)
		operation->needs_notice = false;
	/* A packet in a ring could be seen before this write's immediate. */
	if ((slot->announces || operation->is_eager_size) && peer->neighbour)
		peer_neighbour(peer)->needs_device = true;
	operation->pieces--;
	sfi_slot_free(slot);
	if (unlikely(is_stale)) {
		/* A NOTICE would now go to a peer that has been reset, or to a new incarnation. */
		if (!err && operation->needs_notice && piece.kind != JOB_READ)
			err = FI_ECONNRESET;
		operation->needs_notice = false;
	} else if (unlikely(err)) {
		err = retry_piece(peer, &piece, in_place, status);
	}
	sfi_operation_fail(operation, err, status);
	/* One bad buffer or key is no reason to give up the rest. */
	if (unlikely(err) && !is_stale && err != FI_EFAULT && err != FI_EACCES)
		fail_peer(peer, err, status);
	sfi_outbox_release(operation);
}

static void probe_ended(struct slot *slot, int err, enum ibv_wc_status status)
{
	struct peer *peer = slot->peer;
	bool is_stale = slot->is_stale;

	sfi_slot_free(slot);
	peer->probing = false;
	if (!err || is_stale)
		return;
	if (err == FI_ECONNREFUSED || peer_is_awaited(peer) || peer->slots)
		fail_peer(peer, err, status);
	else
		/* Its host has gone, and nothing was lost with it: it can be forgotten. */
		peer->heard = false;
}

void sfi_completion_take(struct slot *slot, enum ibv_wc_status status)
{
	int err = error_of(status);

	outbox_wake(slot->peer);
	if (slot->kind == SLOT_PACKET)
		packet_ended(slot, err, status);
	else if (slot->kind == SLOT_RDMA)
		piece_ended(slot, err, status);
	else if (slot->kind == SLOT_PROBE)
		probe_ended(slot, err, status);
	else
		sfi_lookup_ended(slot, err, status);
}

void sfi_completion_end_all(struct endpoint *endpoint, int err)
{
	struct slot *slot;

	endpoint->channel->broken = true;
	/* The oldest slot of a list has not ended, and a packet's end moves all to a bucket. */
	list_for_each (peer, &endpoint->peers, struct peer, link)
		while ((slot = list_first(&peer->in_flight, struct slot, link)))
			sfi_completion_take(slot, IBV_WC_FATAL_ERR);
	for (size_t i = 0; i < SLOT_BUCKETS; i++)
		while ((slot = list_first(&endpoint->slots[i], struct slot, link)))
			sfi_completion_take(slot, IBV_WC_FATAL_ERR);
	/* One that a peer has begun to fill becomes that peer's, and so ends below. */
	sfi_match_fail_posted(endpoint, err);
	list_for_each (peer, &endpoint->peers, struct peer, link)
		sfi_recovery_abandon_peer(peer, err, 0);
}
