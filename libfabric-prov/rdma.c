// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "rdma.h"
#include "endpoint.h"

#include <endian.h>

#define LARGEST_PIECE (16 << 20)
#define MAX_INLINE_WRITE (PORT_MAX_INLINE - 16)
#define ORDERED_BLOCK 128

enum carrier {
	CARRIER_NONE,
	CARRIER_INLINE,
	CARRIER_BUFFER,
	CARRIER_REGISTERED,
	CARRIER_PINNED,
};

size_t rdma_pin_allowance(const struct endpoint *endpoint, const struct run *run, bool alone)
{
	size_t left = (settings.pin_size - endpoint->pinned_bytes) / PAGE_BYTES * PAGE_BYTES;

	if (alone && pin_cost(run->start, run->length) <= left)
		return run->length;
	/* Alone, it keeps two pieces under way. Otherwise it leaves half to the others. */
	left = (alone ? MIN(left, settings.pin_size / 2) : left / 2) / PAGE_BYTES * PAGE_BYTES;
	left -= MIN(left, (uintptr_t)run->start % PAGE_BYTES);
	return left < MIN(run->length, SMALLEST_PINNED_PIECE) ? 0 : MIN(run->length, left);
}

static struct buffer *local_buffer(struct operation *operation, enum job_kind kind)
{
	return kind == JOB_READ ? &operation->result : &operation->source;
}

/* Chooses how the job's next bytes get to or from the device, and how many. */
static enum carrier choose(const struct peer *peer, const struct job *job, struct run *run)
{
	struct endpoint *endpoint = peer->endpoint;
	size_t left = job->end - job->offset;
	size_t allowed;

	*run = buffer_run(local_buffer(job->operation, job->kind), job->offset,
			  MIN(left, LARGEST_PIECE));
	/* These two also let an injected buffer go at once, and a block cross an iov's end. */
	if (job->bounce || left <= WIRE_MAX_PAYLOAD ||
	    (endpoint->options.write_in_order && run->length < ORDERED_BLOCK)) {
		run->length = MIN(left, WIRE_MAX_PAYLOAD);
		return left <= MAX_INLINE_WRITE && job->kind != JOB_READ ? CARRIER_INLINE
									 : CARRIER_BUFFER;
	}
	if (job->operation->lkeys[run->part] != SEFADV_LKEY_UNREGISTERED)
		return CARRIER_REGISTERED;
	allowed = rdma_pin_allowance(endpoint, run,
				     endpoint->operation_count == 1 && !endpoint->granting_peers);
	if (!allowed && peer->pinned_slots)
		return CARRIER_NONE;
	/* Other peers hold the allowance, and one of them may be dead. */
	run->length = allowed ?: WIRE_MAX_PAYLOAD;
	return allowed ? CARRIER_PINNED : CARRIER_BUFFER;
}

static bool can_announce(const struct peer *peer, const struct operation *operation)
{
	return operation->needs_notice && !(peer->address.wishes & WISH_NOTICES) &&
	       !(operation->notice_flags & FLAG_DATA && operation->data == WIRE_NO_DATA);
}

static void begin(struct ibv_qp_ex *qp, const struct slot *slot)
{
	const struct operation *operation = slot->operation;
	uint32_t data = operation->notice_flags & FLAG_DATA ? operation->data : WIRE_NO_DATA;

	if (slot->job_kind == JOB_READ)
		ibv_wr_rdma_read(qp, 0, slot->address);
	else if (slot->announces || slot->job_kind == JOB_GRANTED_WRITE)
		ibv_wr_rdma_write_imm(qp, slot->key, slot->address, htobe32(data));
	else
		ibv_wr_rdma_write(qp, 0, slot->address);
	if (slot->job_kind != JOB_GRANTED_WRITE)
		sefadv_wr_set_app_key(qp, slot->key);
}

static void post(struct port *port, struct slot *slot, enum carrier carrier, const struct run *run)
{
	struct operation *operation = slot->operation;
	struct ibv_qp_ex *qp = port_begin(port, slot);
	char inline_bytes[MAX_INLINE_WRITE];

	begin(qp, slot);
	if (carrier == CARRIER_INLINE) {
		buffer_read(&operation->source, slot->offset, inline_bytes, slot->length);
		ibv_wr_set_inline_data(qp, inline_bytes, slot->length);
	} else if (carrier == CARRIER_BUFFER) {
		if (slot->job_kind != JOB_READ)
			buffer_read(&operation->source, slot->offset, slot->buffer, slot->length);
		ibv_wr_set_sge(qp, port->mr->lkey, (uintptr_t)slot->buffer, slot->length);
	} else {
		ibv_wr_set_sge(qp, operation->lkeys[run->part], (uintptr_t)run->start,
			       slot->length);
	}
	port_aim(port, slot->peer);
}

bool rdma_send_piece(struct peer *peer, struct job *job)
{
	struct operation *operation = job->operation;
	struct endpoint *endpoint = peer->endpoint;
	struct run run;
	enum carrier carrier = choose(peer, job, &run);
	struct slot *slot;

	if (!carrier || !port_has_room(&endpoint->port, peer, carrier == CARRIER_BUFFER))
		return false;
	if (endpoint->options.write_in_order && run.length < job->end - job->offset)
		run.length -= (job->header.address + run.length) % ORDERED_BLOCK;
	slot = port_take(&endpoint->port, peer, carrier == CARRIER_BUFFER);
	slot->operation = operation;
	slot->is_packet = false;
	slot->length = run.length;
	slot->pinned = carrier == CARRIER_PINNED ? pin_cost(run.start, run.length) : 0;
	slot->announces = job->kind == JOB_WRITE && run.length == operation->source.length &&
			  can_announce(peer, operation);
	slot->job_kind = job->kind;
	slot->offset = job->offset;
	slot->key = job->header.key;
	slot->address = job->header.address;
	slot->grant = job->header.reply_to;
	post(&endpoint->port, slot, carrier, &run);

	operation->holds++;
	endpoint->pinned_bytes += slot->pinned;
	peer->pinned_slots += !!slot->pinned;
	job->offset += run.length;
	job->header.address += run.length;
	return true;
}

bool rdma_piece_ended(struct slot *slot, int err, bool may_retry)
{
	struct operation *operation = slot->operation;
	struct peer *peer = slot->peer;
	struct job job = {
		.kind = slot->job_kind,
		.bounce = err == FI_EFAULT,
		.operation = operation,
		.offset = slot->offset,
		.end = slot->offset + slot->length,
		.header = { .key = slot->key, .address = slot->address, .reply_to = slot->grant },
	};

	if (!err && slot->buffer && job.kind == JOB_READ)
		buffer_write(&operation->result, job.offset, slot->buffer, slot->length, false);
	if (!err && slot->announces)
		operation->needs_notice = false;
	peer->endpoint->pinned_bytes -= slot->pinned;
	peer->pinned_slots -= !!slot->pinned;
	port_give_back(&peer->endpoint->port, slot);
	if (!err)
		return false;

	if (may_retry) {
		if (job.bounce)
			endpoint_warn_of_memlock(peer->endpoint);
		outbox_reply(peer, &job);
	} else if (job.kind == JOB_GRANTED_WRITE) {
		outbox_reply(peer, &(struct job){ .header = { .type = PACKET_DATA,
							      .status = FI_ECONNABORTED,
							      .reply_to = job.header.reply_to } });
	}
	return may_retry;
}
