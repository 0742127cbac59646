// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Posts an RDMA job, a bounded piece at a time. progress/completion.c ends the pieces. */
#include "protocol/protocol.h"

#define LARGEST_PIECE (16 << 20)

/* Whether a piece that cannot be pinned now should wait, rather than be copied. */
static bool waits_for_pins(const struct peer *peer, struct job *job)
{
	struct endpoint *endpoint = peer->endpoint;

	if (job->kind != JOB_READ && sfi_pin_limits_path(peer->host))
		return false;
	if (peer->pinned_slots)
		return true;
	if (!endpoint_may_poll_for_pins(endpoint, PIN_FOR_REQUEST, job->end - job->offset,
					&job->pin_polls))
		return false;
	endpoint->is_short = endpoint->polls_for_pins = true;
	return true;
}

/* Chooses how many bytes the next piece has, and where the device finds them. NONE means wait. */
static enum carrier choose_carrier(const struct peer *peer, struct job *job, struct span *span)
{
	size_t left = job->end - job->offset, allowed = 0;
	bool reads = job->kind == JOB_READ;

	*span = buffer_span(job_local_buffer(job), job->offset, MIN(left, LARGEST_PIECE));
	if (left <= WIRE_MAX_PAYLOAD) {
		span->length = left;
		return CARRIER_RESERVED;
	}
	if (!job->bounce && job->operation->lkeys[span->part] != SEFADV_LKEY_UNREGISTERED)
		return CARRIER_REGISTERED;
	if (!job->bounce && !buffer_part_is_hmem(job_local_buffer(job), span->part)) {
		if (peer->pinned_slots < UINT8_MAX)
			allowed = sfi_pin_allowance(&peer->endpoint->pin_budget, PIN_FOR_REQUEST,
						    peer->endpoint->needs_pins.first, span);
		if (allowed)
			job->pin_polls = 0;
		else if (waits_for_pins(peer, job))
			return CARRIER_NONE;
	}
	span->length = allowed ?: MIN(left, reads ? WIRE_MAX_PAYLOAD : WIRE_MAX_BULK);
	return allowed ? CARRIER_UNREGISTERED : CARRIER_RESERVED;
}

/* Whether an immediate can tell the target of the write, in place of a NOTICE. */
static bool can_announce(const struct peer *peer, const struct operation *operation)
{
	return operation->needs_notice && !(peer->address.wants & WANTS_NOTICES) &&
	       !(operation->notice_flags & FLAG_DATA && operation->data == WIRE_NO_DATA);
}

static struct work describe_piece(const struct peer *peer, const struct job *job,
				  enum carrier carrier, const struct span *span, bool announces)
{
	const struct operation *operation = job->operation;
	const struct address *target = &peer->address;
	struct work work = work_for(peer, IBV_WR_RDMA_WRITE, carrier, span->length);

	if (job->kind == JOB_READ)
		work.opcode = IBV_WR_RDMA_READ;
	/* The receiver of a long message counts its bytes by their immediates. */
	if (job->kind == JOB_CTS_WRITE || announces)
		work.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
	work.immediate = operation->notice_flags & FLAG_DATA ? operation->data : WIRE_NO_DATA;
	work.has_app_key = job->kind != JOB_CTS_WRITE;
	work.key = job->header.key ^ (work.has_app_key ? target->secret : 0);
	work.address = job->header.address;
	/* The device takes an application's key only with an offset. */
	if (work.has_app_key && target->wants & WANTS_BASE_IN_KEY)
		work.address = (work.address - job->header.key) & WIRE_BASE_MASK;
	work.bytes = span->start;
	if (carrier == CARRIER_REGISTERED)
		work.lkey = operation->lkeys[span->part];
	else if (carrier == CARRIER_RESERVED && job->kind != JOB_READ)
		job_offer_tail(job, span->length, &work);
	return work;
}

/* A long buffer that is bad fails its operation, as it would if the device pinned it. */
static int fill_piece(const struct peer *peer, const struct job *job, const struct work *work)
{
	const struct buffer *local = job_local_buffer(job);

	if (!job->bounce && local->length > WIRE_MAX_PAYLOAD &&
	    !sfi_buffer_allows(local, job->offset, work->length, job->kind == JOB_READ))
		return -FI_EFAULT;
	if (job->kind == JOB_READ || work->tail)
		return 0;
	return copy_from_buffer(peer->endpoint, local, job->offset, work->bytes, work->length);
}

bool sfi_rdma_use_packets(struct job *job, uint16_t flags)
{
	struct operation *operation = job->operation;
	bool reads = job->kind == JOB_READ;

	if (!operation->id && sfi_operation_assign_id(operation))
		return false;
	job->kind = JOB_PACKETS;
	job->header.type = reads ? PACKET_READ : PACKET_WRITE;
	job->header.flags = flags;
	job->header.length = job->end - job->offset;
	job->header.offset = reads ? job->offset : 0;
	job->header.id = operation->id;
	return true;
}

/* For a job that got no slot. A READ would get one, if it needs no buffer. */
static bool stalled_peers_have_its_buffer(const struct peer *peer, const struct job *job)
{
	return job->kind == JOB_READ && sfi_slot_buffers_are_stalled(peer->endpoint) &&
	       peer_channel(peer)->always_has_buffers && sfi_slot_is_within_share(peer);
}

int sfi_rdma_send_piece(struct peer *peer, struct job *job)
{
	struct operation *operation = job->operation;
	struct span span;
	enum carrier carrier = choose_carrier(peer, job, &span);
	bool announces = job->kind == JOB_WRITE && span.length == operation->source.length &&
			 can_announce(peer, operation);
	struct work work = describe_piece(peer, job, carrier, &span, announces);
	struct slot *slot;
	int err;

	/* An immediate waits in the target's device as a packet does. */
	if (!carrier || (announces && !peer_has_credit(peer)))
		return -FI_EAGAIN;
	/* An ordered 128-byte block may straddle two pieces, so they must go one at a time. */
	if (peer->endpoint->options.write_in_order && job->kind == JOB_WRITE && operation->pieces)
		return -FI_EAGAIN;
	slot = sfi_slot_take(peer, SLOT_RDMA, &work, false);
	if (!slot && stalled_peers_have_its_buffer(peer, job) && sfi_rdma_use_packets(job, 0))
		return 0;
	if (!slot)
		return -FI_EAGAIN;
	err = carrier == CARRIER_RESERVED ? fill_piece(peer, job, &work) : 0;
	if (unlikely(err)) {
		sfi_slot_free(slot);
		return err;
	}
	slot->operation = operation;
	slot->in_place = carrier != CARRIER_RESERVED;
	slot->announces = announces;
	slot->piece = *job;
	slot->piece.end = job->offset + span.length;
	if (carrier == CARRIER_UNREGISTERED)
		sfi_slot_pin(slot, &span);
	sfi_slot_post(slot, &work);
	if (announces && sfi_peer_charge(peer, 1))
		sfi_outbox_send_flags(peer, FLAG_PING);

	operation->refs++;
	operation->pieces++;
	job->offset += span.length;
	job->header.address += span.length;
	return 0;
}
