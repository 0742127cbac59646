// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "protocol/rdma.h"
#include "state/endpoint.h"

#include <endian.h>

#define LARGEST_PIECE (16 << 20)
#define MAX_INLINE_WRITE (PORT_MAX_INLINE - 16)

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
	if (job->bounce || left <= WIRE_MAX_PAYLOAD) {
		run->length = MIN(left, WIRE_MAX_PAYLOAD);
		return left <= MAX_INLINE_WRITE && job->kind != JOB_READ ? CARRIER_INLINE
									 : CARRIER_BUFFER;
	}
	if (job->operation->lkeys[run->part] != SEFADV_LKEY_UNREGISTERED)
		return CARRIER_REGISTERED;
	allowed = rdma_pin_allowance(endpoint, run,
				     endpoint->operation_count == 1 && !endpoint->peers_with_cts);
	if (!allowed && peer->pinned_slots)
		return CARRIER_NONE;
	/* Other peers hold the allowance, and one of them may be dead. */
	run->length = allowed ?: WIRE_MAX_PAYLOAD;
	return allowed ? CARRIER_PINNED : CARRIER_BUFFER;
}

static bool can_announce(const struct peer *peer, const struct operation *operation)
{
	return operation->needs_notice && !(peer->address.wants & WANTS_NOTICES) &&
	       !(operation->notice_flags & FLAG_DATA && operation->data == WIRE_NO_DATA);
}

/* The device takes an application's key only with an offset. */
static uint64_t device_address(const struct peer *peer, enum job_kind kind, uint64_t key,
			       uint64_t address)
{
	if (kind == JOB_CTS_WRITE || !(peer->address.wants & WANTS_BASE_IN_KEY))
		return address;
	return (address - key) & WIRE_BASE_MASK;
}

static void begin(struct ibv_qp_ex *qp, const struct slot *slot)
{
	const struct operation *operation = slot->operation;
	uint32_t data = operation->notice_flags & FLAG_DATA ? operation->data : WIRE_NO_DATA;
	uint64_t address = device_address(slot->peer, slot->job_kind, slot->key, slot->address);

	if (slot->job_kind == JOB_READ)
		ibv_wr_rdma_read(qp, 0, address);
	else if (slot->job_kind == JOB_CTS_WRITE)
		ibv_wr_rdma_write_imm(qp, slot->key, address, htobe32(data));
	else if (slot->announces)
		ibv_wr_rdma_write_imm(qp, 0, address, htobe32(data));
	else
		ibv_wr_rdma_write(qp, 0, address);
	if (slot->job_kind != JOB_CTS_WRITE)
		sefadv_wr_set_app_key(qp, slot->key ^ slot->peer->address.secret);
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
	} else if (carrier == CARRIER_REGISTERED) {
		ibv_wr_set_sge(qp, operation->lkeys[run->part],
			       (uintptr_t)run->start + slot->peer->endpoint->domain->iova_offset,
			       slot->length);
	} else {
		ibv_wr_set_sge(qp, SEFADV_LKEY_UNREGISTERED, (uintptr_t)run->start, slot->length);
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
	/* A block may straddle two pieces, since only the target knows where its region begins. */
	if (endpoint->options.write_in_order && job->kind == JOB_WRITE && operation->pieces)
		return false;
	slot = port_take(&endpoint->port, peer, SLOT_RDMA, carrier == CARRIER_BUFFER);
	slot->operation = operation;
	slot->length = run.length;
	slot->pinned = carrier == CARRIER_PINNED ? pin_cost(run.start, run.length) : 0;
	slot->announces = job->kind == JOB_WRITE && run.length == operation->source.length &&
			  can_announce(peer, operation);
	slot->job_kind = job->kind;
	slot->in_place = carrier == CARRIER_REGISTERED || carrier == CARRIER_PINNED;
	slot->offset = job->offset;
	slot->key = job->header.key;
	slot->address = job->header.address;
	slot->cts = job->header.reply_to;
	post(&endpoint->port, slot, carrier, &run);

	operation->refs++;
	operation->pieces++;
	endpoint->pinned_bytes += slot->pinned;
	peer->pinned_slots += !!slot->pinned;
	job->offset += run.length;
	job->header.address += run.length;
	return true;
}

/* The target's device does not know a region that is not pinned, so its provider has to be asked.
 */
static int redo_by_packets(struct peer *peer, struct job *job)
{
	struct operation *operation = job->operation;
	bool reads = job->kind == JOB_READ;

	if (!operation->id && operation_assign_id(operation))
		return FI_ENOMEM;
	job->kind = JOB_PACKETS;
	job->header.type = reads ? PACKET_READ : PACKET_WRITE;
	job->header.flags = FLAG_AFTER_NAK;
	job->header.length = job->end - job->offset;
	job->header.offset = reads ? job->offset : 0;
	job->header.id = operation->id;
	outbox_request_first(peer, job);
	return 0;
}

/* Whether the device refused the application's buffer, though a copy could use it. */
static bool needs_copy(const struct job *job, enum ibv_wc_status status)
{
	struct run run = buffer_run(local_buffer(job->operation, job->kind), job->offset,
				    job->end - job->offset);

	return (status == IBV_WC_LOC_PROT_ERR || status == IBV_WC_LOC_QP_OP_ERR) &&
	       memory_allows(run.start, run.length, job->kind == JOB_READ);
}

/* Its notice would go astray: to a peer that has been reset, or to the next life of a service. */
static int end_stale(struct operation *operation, int err)
{
	bool misses_notice = operation->needs_notice && !(operation->flags & FI_READ);

	operation->needs_notice = false;
	return err ?: misses_notice ? FI_ECONNRESET : 0;
}

int rdma_piece_ended(struct slot *slot, int err, enum ibv_wc_status status, uint32_t vendor_err)
{
	bool in_place = slot->in_place;
	struct operation *operation = slot->operation;
	struct peer *peer = slot->peer;
	bool is_stale = slot->is_stale;
	struct job job = {
		.kind = slot->job_kind,
		.operation = operation,
		.offset = slot->offset,
		.end = slot->offset + slot->length,
		.header = { .key = slot->key, .address = slot->address, .reply_to = slot->cts },
	};

	if (unlikely(peer->endpoint->exiting) && job.kind == JOB_READ)
		operation_fail(operation, FI_ECANCELED, 0);
	else if (!err && slot->buffer && job.kind == JOB_READ)
		buffer_write(&operation->result, job.offset, slot->buffer, slot->length, false);
	if (!err && slot->announces)
		operation->needs_notice = false;
	peer->endpoint->pinned_bytes -= slot->pinned;
	operation->pieces--;
	peer->pinned_slots -= !!slot->pinned;
	port_give_back(&peer->endpoint->port, slot);
	if (unlikely(is_stale))
		return end_stale(operation, err);
	if (!err)
		return 0;

	if (vendor_err == SEFADV_VENDOR_ERR_MEMLOCK)
		endpoint_warn_of_memlock(peer->endpoint);
	job.bounce = in_place && needs_copy(&job, status);
	if (job.bounce || status == IBV_WC_RNR_RETRY_EXC_ERR) {
		outbox_reply(peer, &job);
		return 0;
	}
	if (job.kind == JOB_CTS_WRITE)
		outbox_reply(peer, &(struct job){ .header = { .type = PACKET_DATA,
							      .status = FI_ECONNABORTED,
							      .reply_to = job.header.reply_to } });
	else if (err == FI_EACCES && !operation->err)
		return redo_by_packets(peer, &job);
	return err;
}
