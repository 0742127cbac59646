// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "outbox.h"
#include "endpoint.h"
#include "inbox.h"
#include "rdma.h"

#include <stdlib.h>

/* Bounds the answers that a peer may have to keep for us. */
#define MAX_ANSWERS_DUE 256

static uint64_t oldest_in_flight(const struct peer *peer)
{
	const struct slot *oldest = list_first(&peer->in_flight, struct slot, link);

	return oldest ? oldest->sequence : peer->next_sequence;
}

static bool has_room_for_packet(const struct peer *peer, bool with_buffer)
{
	return peer->next_sequence - oldest_in_flight(peer) < WIRE_WINDOW &&
	       port_has_room(&peer->endpoint->port, peer, with_buffer);
}

bool outbox_can_reply(const struct peer *peer)
{
	return !peer->replies.first && has_room_for_packet(peer, true);
}

bool outbox_is_clear(const struct peer *peer)
{
	return !peer->requests.first && peer->answers_due < MAX_ANSWERS_DUE &&
	       has_room_for_packet(peer, true);
}

static void stamp(struct peer *peer, struct header *header)
{
	struct endpoint *endpoint = peer->endpoint;

	peer->told_full = match_is_full(&endpoint->match);
	header->flags |= peer->told_full ? FLAG_FULL : 0;
	header->qkey = endpoint->address.qkey;
	header->lag = peer->next_sequence - oldest_in_flight(peer);
	header->sequence = peer->next_sequence++;
	endpoint->packets_sent++;
}

static void post_packet(struct port *port, struct slot *slot, void *bytes)
{
	struct ibv_qp_ex *qp = port_begin(port, slot);

	ibv_wr_send(qp);
	if (slot->buffer)
		ibv_wr_set_sge(qp, port->mr->lkey, (uintptr_t)bytes, slot->length);
	else
		ibv_wr_set_inline_data(qp, bytes, slot->length);
	port_aim(port, slot->peer);
}

static bool draws_answer(const struct header *header, bool last)
{
	return header->type == PACKET_READ || header->type == PACKET_ATOMIC ||
	       (header->type == PACKET_WRITE && last);
}

/* Makes the job's header that of its next packet. */
static void advance(struct job *job, size_t length)
{
	job->offset += length;
	job->header.offset += length;
	if (job->header.type == PACKET_START)
		job->header.type = PACKET_MORE;
	if (job->header.type == PACKET_READ)
		job->header.address += length;
}

static bool send_packet(struct peer *peer, struct job *job)
{
	struct port *port = &peer->endpoint->port;
	struct operation *operation = job->operation;
	bool is_read = job->header.type == PACKET_READ;
	size_t limit = job->header.type == PACKET_ATOMIC ? WIRE_MAX_ATOMIC : WIRE_MAX_PAYLOAD;
	size_t length = MIN(job->end - job->offset, limit);
	size_t header_size = wire_header_size(job->header.type);
	size_t size = header_size + (is_read ? 0 : length);
	bool answered = draws_answer(&job->header, job->offset + length == job->end);
	uint64_t inline_bytes[PORT_MAX_INLINE / sizeof(uint64_t)];
	struct header *header;
	struct slot *slot;

	if (!has_room_for_packet(peer, size > port->max_inline) ||
	    (answered && peer->answers_due >= MAX_ANSWERS_DUE))
		return false;
	slot = port_take(port, peer, size > port->max_inline);
	header = slot->buffer ? (void *)slot->buffer : (void *)inline_bytes;
	*header = job->header;
	stamp(peer, header);
	if (is_read)
		header->length = length;
	else if (length)
		buffer_read(&operation->source, job->offset, (char *)header + header_size, length);
	if (answered) {
		operation->awaited++;
		operation->answers_due++;
		peer->answers_due++;
	}
	if (operation) {
		operation->holds++;
		operation->sequence = MIN(operation->sequence, header->sequence);
	}
	slot->operation = operation;
	slot->is_packet = true;
	slot->length = size;
	slot->sequence = header->sequence;
	list_append(&peer->in_flight, &slot->link);
	post_packet(port, slot, header);
	advance(job, length);
	return true;
}

/* Returns true if nothing of it is left. */
static bool run(struct peer *peer, struct job *job)
{
	if (job->kind == JOB_FENCE)
		return peer->operations.first == &job->operation->link;
	do {
		if (!(job->kind == JOB_PACKETS ? send_packet(peer, job)
					       : rdma_send_piece(peer, job)))
			return false;
	} while (job->offset < job->end);
	return true;
}

static void submit(struct peer *peer, struct list *queue, struct job *job)
{
	struct job *copy;

	if (unlikely(peer->endpoint->port.broken)) {
		if (job->operation)
			operation_fail(job->operation, FI_ENODEV, 0);
		return;
	}
	if (!queue->first && run(peer, job))
		return;
	copy = malloc(sizeof(*copy));
	if (!copy) {
		if (job->operation)
			operation_fail(job->operation, FI_ENOMEM, 0);
		peer_lose_packet(peer);
		return;
	}
	*copy = *job;
	if (job->operation)
		job->operation->holds++;
	list_append(queue, &copy->link);
	if (!peer->jobs++)
		list_append(&peer->endpoint->blocked, &peer->blocked_link);
}

void outbox_send_reset(struct peer *peer)
{
	peer->owes_reset = false;
	submit(peer, &peer->replies,
	       &(struct job){ .header = { .type = PACKET_RESET, .address = peer->expected } });
}

void outbox_request(struct peer *peer, struct job *job)
{
	submit(peer, &peer->requests, job);
}

void outbox_reply(struct peer *peer, struct job *job)
{
	if (unlikely(peer->owes_reset))
		outbox_send_reset(peer);
	submit(peer, &peer->replies, job);
}

void outbox_send_flags(struct peer *peer, uint16_t flags)
{
	/* Any reply that waits will carry the state too, and test the peer. */
	if (!peer->replies.first)
		outbox_reply(peer,
			     &(struct job){ .header = { .type = PACKET_FLAGS, .flags = flags } });
}

void outbox_fence(struct operation *operation, uint64_t flags)
{
	if (unlikely(flags & FI_FENCE))
		outbox_request(operation->peer,
			       &(struct job){ .kind = JOB_FENCE, .operation = operation });
}

static void drop_job(struct peer *peer, struct list *queue, struct job *job)
{
	struct operation *operation = job->operation;

	list_remove(queue, &job->link);
	free(job);
	if (!--peer->jobs)
		list_remove(&peer->endpoint->blocked, &peer->blocked_link);
	if (operation)
		operation_release(operation);
}

static void run_queue(struct peer *peer, struct list *queue)
{
	struct job *job;

	while ((job = list_first(queue, struct job, link)) && run(peer, job))
		drop_job(peer, queue, job);
}

void outbox_resume(struct endpoint *endpoint)
{
	struct link *last = list_last(&endpoint->blocked);
	bool more = last;

	/* A peer that stays blocked may leave and join the list, so take each from the front. */
	while (more) {
		struct peer *peer = list_first(&endpoint->blocked, struct peer, blocked_link);

		more = &peer->blocked_link != last;
		endpoint->blocked.first = peer->blocked_link.next;
		run_queue(peer, &peer->replies);
		run_queue(peer, &peer->requests);
	}
}

void outbox_abandon(struct peer *peer, int err, int device_status)
{
	while (peer->jobs) {
		struct list *queue = peer->requests.first ? &peer->requests : &peer->replies;
		struct job *job = list_first(queue, struct job, link);

		if (job->operation)
			operation_fail(job->operation, err, device_status);
		drop_job(peer, queue, job);
	}
}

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

void outbox_completed(struct slot *slot, enum ibv_wc_status status, uint32_t vendor_err)
{
	struct operation *operation = slot->operation;
	struct peer *peer = slot->peer;
	struct port *port = &peer->endpoint->port;
	int err = error_of(status);
	/* One bad buffer or key is no reason to give up the rest. */
	bool is_fatal = err && (slot->is_packet || (err != FI_EFAULT && err != FI_EACCES));

	if (unlikely(status == IBV_WC_RNR_RETRY_EXC_ERR) && slot->is_packet && slot->buffer) {
		post_packet(port, slot, slot->buffer);
		return;
	}
	if (slot->is_packet) {
		list_remove(&peer->in_flight, &slot->link);
		port_give_back(port, slot);
	} else if (rdma_piece_ended(slot, err,
				    vendor_err == SEFADV_VENDOR_ERR_MEMLOCK ||
					    status == IBV_WC_RNR_RETRY_EXC_ERR)) {
		err = 0;
		is_fatal = false;
	}
	if (unlikely(err) && operation)
		operation_fail(operation, err, status);
	if (unlikely(is_fatal)) {
		/* Its endpoint is closed, so no gap will be filled. */
		if (err == FI_ECONNREFUSED)
			inbox_skip_gaps(peer);
		peer_fail(peer, err, status);
	}
	if (operation)
		operation_release(operation);
}
