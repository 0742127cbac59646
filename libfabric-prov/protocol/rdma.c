// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Posts an RDMA job, a bounded piece at a time. progress/completion.c ends the pieces. */
#include "protocol/protocol.h"

#define LARGEST_PIECE (16 << 20)
#define MAX_INLINE_WRITE (CHANNEL_MAX_INLINE - 16)

/* Chooses how many bytes the next piece has, and where the device finds them. NONE means wait. */
static enum carrier choose_carrier(const struct peer *peer, const struct job *job,
				   struct span *span)
{
	size_t left = job->end - job->offset;
	size_t allowed;

	*span = buffer_span(job_local_buffer(job), job->offset, MIN(left, LARGEST_PIECE));
	if (job->bounce || left <= WIRE_MAX_PAYLOAD) {
		span->length = MIN(left, WIRE_MAX_PAYLOAD);
		return left <= MAX_INLINE_WRITE && job->kind != JOB_READ ? CARRIER_INLINE
									 : CARRIER_BUFFER;
	}
	if (job->operation->lkeys[span->part] != SEFADV_LKEY_UNREGISTERED)
		return CARRIER_REGISTERED;
	if (buffer_part_is_hmem(job_local_buffer(job), span->part)) {
		span->length = WIRE_MAX_PAYLOAD;
		return CARRIER_BUFFER;
	}
	allowed = sfi_pin_allowance(&peer->endpoint->pin_budget, span);
	if (!allowed && peer->pinned_slots)
		return CARRIER_NONE;
	/* If other peers hold the whole budget we copy, since one of them may be dead. */
	span->length = allowed ?: WIRE_MAX_PAYLOAD;
	return allowed ? CARRIER_UNREGISTERED : CARRIER_BUFFER;
}

/* Whether an immediate can tell the target of the write, in place of a NOTICE. */
static bool can_announce(const struct peer *peer, const struct operation *operation)
{
	return operation->needs_notice && !(peer->address.wants & WANTS_NOTICES) &&
	       !(operation->notice_flags & FLAG_DATA && operation->data == WIRE_NO_DATA);
}

static int post_piece(struct slot *slot, enum carrier carrier, const struct span *span)
{
	const struct operation *operation = slot->operation;
	const struct address *target = &slot->peer->address;
	const struct job *piece = &slot->piece;
	struct work work =
		sfi_slot_work(slot, piece->kind == JOB_READ ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE);
	char inline_bytes[MAX_INLINE_WRITE];
	int err = 0;

	/* The receiver of a long message counts its bytes by their immediates. */
	if (piece->kind == JOB_CTS_WRITE || slot->announces)
		work.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
	work.immediate = operation->notice_flags & FLAG_DATA ? operation->data : WIRE_NO_DATA;
	work.has_app_key = piece->kind != JOB_CTS_WRITE;
	work.key = piece->header.key ^ (work.has_app_key ? target->secret : 0);
	work.address = piece->header.address;
	/* The device takes an application's key only with an offset. */
	if (work.has_app_key && target->wants & WANTS_BASE_IN_KEY)
		work.address = (work.address - piece->header.key) & WIRE_BASE_MASK;

	work.carrier = carrier;
	work.bytes = slot->in_place ? span->start : slot->buffer ?: inline_bytes;
	if (carrier == CARRIER_REGISTERED)
		work.lkey = operation->lkeys[span->part];
	if (!slot->in_place && piece->kind != JOB_READ)
		err = copy_from_buffer(slot->peer->endpoint, &operation->source, piece->offset,
				       work.bytes, work.length);
	if (!err)
		sfi_slot_post(work);
	return err;
}

int sfi_rdma_send_piece(struct peer *peer, struct job *job)
{
	struct operation *operation = job->operation;
	struct span span;
	enum carrier carrier = choose_carrier(peer, job, &span);
	struct slot *slot;
	int err;

	if (!carrier || !sfi_slot_is_within_share(peer, carrier == CARRIER_BUFFER))
		return -FI_EAGAIN;
	/* An ordered 128-byte block may straddle two pieces, so they must go one at a time. */
	if (peer->endpoint->options.write_in_order && job->kind == JOB_WRITE && operation->pieces)
		return -FI_EAGAIN;
	slot = sfi_slot_take(peer, SLOT_RDMA, carrier == CARRIER_BUFFER);
	slot->operation = operation;
	slot->length = span.length;
	slot->in_place = carrier == CARRIER_REGISTERED || carrier == CARRIER_UNREGISTERED;
	slot->announces = job->kind == JOB_WRITE && span.length == operation->source.length &&
			  can_announce(peer, operation);
	slot->piece = *job;
	slot->piece.end = job->offset + span.length;
	if (carrier == CARRIER_UNREGISTERED)
		sfi_slot_pin(slot, &span);
	err = post_piece(slot, carrier, &span);
	if (unlikely(err)) {
		sfi_slot_free(slot);
		return err;
	}

	operation->refs++;
	operation->pieces++;
	job->offset += span.length;
	job->header.address += span.length;
	return 0;
}
