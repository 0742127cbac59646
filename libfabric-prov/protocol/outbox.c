// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "protocol/outbox.h"
#include "progress/lookup.h"
#include "protocol/rdma.h"
#include "state/endpoint.h"

#include <stdlib.h>

/* Bounds the answers that a peer may have to keep for us. */
#define MAX_RESPONSES_DUE 256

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
	return !peer->replies.first && !peer->resetting && !peer->owes_reset &&
	       has_room_for_packet(peer, true);
}

bool outbox_is_clear(const struct peer *peer)
{
	return !peer->requests.first && !peer->resetting && !peer->needs_lookup &&
	       peer->responses_due < MAX_RESPONSES_DUE && has_room_for_packet(peer, true);
}

static void stamp(struct peer *peer, struct header *header)
{
	struct endpoint *endpoint = peer->endpoint;

	peer->told_full = match_is_full(&endpoint->match);
	header->flags |= peer->told_full ? FLAG_FULL : 0;
	header->qkey = endpoint->address.qkey;
	header->service = endpoint->service;
	header->secret = wire_needs_secret(header->type) ? peer->address.secret : 0;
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

static bool draws_response(const struct header *header, bool last)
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
	bool awaits_response = draws_response(&job->header, job->offset + length == job->end);
	bool with_buffer = size > port->max_inline;
	uint64_t inline_bytes[PORT_MAX_INLINE / sizeof(uint64_t)];
	struct header *header;
	struct slot *slot;

	/* The peer's share may all be taken by the very packets that a RESET gives up. */
	if (unlikely(job->header.type == PACKET_RESET) ? !port_has_room(port, NULL, with_buffer)
						       : !has_room_for_packet(peer, with_buffer))
		return false;
	if (awaits_response && peer->responses_due >= MAX_RESPONSES_DUE)
		return false;
	slot = port_take(port, peer, SLOT_PACKET, with_buffer);
	header = slot->buffer ? (void *)slot->buffer : (void *)inline_bytes;
	*header = job->header;
	stamp(peer, header);
	if (is_read)
		header->length = length;
	else if (length)
		buffer_read(&operation->source, job->offset, (char *)header + header_size, length);
	if (awaits_response) {
		operation->awaited++;
		operation->responses_due++;
		peer->responses_due++;
	}
	if (operation) {
		operation->refs++;
		operation->sequence = MIN(operation->sequence, header->sequence);
	}
	slot->operation = operation;
	peer->unsynced |= wire_fills_receive(header->type);
	slot->type = header->type;
	slot->length = size;
	slot->sequence = header->sequence;
	list_append(&peer->in_flight, &slot->link);
	post_packet(port, slot, header);
	advance(job, length);
	return true;
}

void outbox_sync(struct peer *peer)
{
	struct job job = { .header = { .type = PACKET_SYNC, .operation = peer->sync_number + 1 } };

	if (peer->syncing || peer->resetting || peer->owes_reset || !send_packet(peer, &job))
		return;
	peer->sync_number++;
	peer->syncing = true;
	peer_watch(peer);
}

void outbox_take_sync(struct peer *peer, const struct packet *packet)
{
	outbox_reply(peer, &(struct job){ .header = { .type = PACKET_SYNCED,
						      .operation = packet->header.operation } });
}

void outbox_take_synced(struct peer *peer, const struct packet *packet)
{
	if (peer->syncing && packet->header.operation == peer->sync_number)
		peer->syncing = peer->needs_sync = false;
}

static bool pass_fence(struct peer *peer, const struct job *job)
{
	if (peer->operations.first != &job->operation->link)
		return false;
	if (peer->unsynced) {
		/* A SYNC that is under way does not cover what has been sent since. */
		peer->unsynced = peer->syncing = false;
		peer->needs_sync = true;
	}
	return true;
}

/* Starts what the job has to wait for, if anything. */
static bool may_run(struct peer *peer, const struct list *queue, const struct job *job)
{
	if (unlikely(peer->resetting))
		return job->kind == JOB_PACKETS && job->header.type == PACKET_RESET;
	if (queue != &peer->requests)
		return true;
	if (unlikely(peer->needs_lookup)) {
		outbox_lookup(peer);
		return false;
	}
	if (unlikely(peer->needs_sync) && (job->kind == JOB_WRITE || job->kind == JOB_READ)) {
		outbox_sync(peer);
		return false;
	}
	return true;
}

/*
 * Takes the application's bytes out of a job. Returns true if a packet is left, which makes the
 * peer's receive fail: an offer that cannot be pulled keeps a message's place in the order.
 */
static bool withhold(struct job *job)
{
	struct header *header = &job->header;

	operation_fail(job->operation, FI_ECANCELED, 0);
	job->offset = job->end;
	if (header->type == PACKET_MESSAGE || header->type == PACKET_START) {
		header->type = PACKET_RTS;
		header->length = job->operation->source.length;
		header->id = 0;
		return true;
	}
	if (header->type != PACKET_DATA)
		return false;
	job->kind = JOB_PACKETS;
	*header = (struct header){ .type = PACKET_DATA,
				   .status = FI_ECONNABORTED,
				   .reply_to = header->reply_to };
	return true;
}

static bool uses_callers_buffer(const struct job *job)
{
	return job->offset < job->end && !job->operation->copy;
}

/* Returns true if nothing of it is left. */
static bool run(struct peer *peer, const struct list *queue, struct job *job)
{
	if (!may_run(peer, queue, job))
		return false;
	if (job->kind == JOB_FENCE)
		return pass_fence(peer, job);
	if (unlikely(peer->endpoint->exiting) && uses_callers_buffer(job) && !withhold(job))
		return true;
	do {
		if (!(job->kind == JOB_PACKETS ? send_packet(peer, job)
					       : rdma_send_piece(peer, job)))
			return false;
	} while (job->offset < job->end);
	return true;
}

static void note_loss(struct peer *peer, const struct operation *operation, enum packet_type type)
{
	if (wire_begins_message(type))
		peer->reset_flags |= wire_lost_flag(operation->flags & FI_TAGGED);
}

static void submit(struct peer *peer, struct list *queue, struct job *job, bool first)
{
	struct job *copy;

	if (unlikely(peer->endpoint->port.broken)) {
		if (job->operation)
			operation_fail(job->operation, FI_ENODEV, 0);
		return;
	}
	if ((first || !queue->first) && run(peer, queue, job))
		return;
	copy = malloc(sizeof(*copy));
	if (!copy) {
		if (job->operation) {
			operation_fail(job->operation, FI_ENOMEM, 0);
			note_loss(peer, job->operation, job->header.type);
		}
		peer_lose_packet(peer);
		return;
	}
	*copy = *job;
	if (job->operation)
		job->operation->refs++;
	list_insert_after(queue, first ? NULL : list_last(queue), &copy->link);
	if (!peer->jobs++)
		list_append(&peer->endpoint->blocked, &peer->blocked_link);
}

static struct header reset_header(const struct peer *peer)
{
	return (struct header){ .type = PACKET_RESET,
				.flags = peer->reset_flags,
				.address = peer->expected };
}

void outbox_send_spare_reset(struct peer *peer)
{
	struct port *port = &peer->endpoint->port;
	struct header *header;
	struct slot *slot;

	if (!port_has_room(port, NULL, true))
		return;
	slot = port_take(port, peer, SLOT_PACKET, true);
	slot->is_stale = true;
	slot->length = SEFADV_MAX_INLINE_RECV + 1;
	header = memset(slot->buffer, 0, slot->length);
	*header = reset_header(peer);
	stamp(peer, header);
	/* The real one gets the same number, so only the first to arrive counts. */
	slot->sequence = --peer->next_sequence;
	post_packet(port, slot, header);
}

void outbox_send_reset(struct peer *peer)
{
	struct job job = { .header = reset_header(peer) };

	peer->owes_reset = false;
	peer->resetting = true;
	submit(peer, &peer->replies, &job, true);
}

void outbox_probe(struct peer *peer)
{
	struct port *port = &peer->endpoint->port;

	if (peer->probing || port->broken || !peer->qkey || !port_has_room(port, NULL, false))
		return;
	/* An empty write needs no key. */
	ibv_wr_rdma_write(port_begin(port, port_take(port, peer, SLOT_PROBE, false)), 0, 0);
	port_aim(port, peer);
	peer->probing = true;
}

void outbox_request(struct peer *peer, struct job *job)
{
	submit(peer, &peer->requests, job, false);
}

void outbox_request_first(struct peer *peer, struct job *job)
{
	submit(peer, &peer->requests, job, true);
}

void outbox_reply(struct peer *peer, struct job *job)
{
	if (unlikely(peer->owes_reset))
		outbox_send_reset(peer);
	submit(peer, &peer->replies, job, false);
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

	while ((job = list_first(queue, struct job, link)) && run(peer, queue, job))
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

void outbox_drop_jobs(struct peer *peer, struct list *queue, int err, int device_status)
{
	struct job *job;

	while ((job = list_first(queue, struct job, link))) {
		if (job->operation) {
			operation_fail(job->operation, err, device_status);
			note_loss(peer, job->operation, job->header.type);
		}
		drop_job(peer, queue, job);
	}
}

static void free_slot(struct slot *slot)
{
	struct operation *operation = slot->operation;

	port_give_back(&slot->peer->endpoint->port, slot);
	if (operation)
		operation_release(operation);
}

static bool is_packet_to(const struct slot *slot, const struct peer *peer)
{
	return slot->peer == peer && slot->kind == SLOT_PACKET;
}

/* One that has arrived is kept while an earlier one may yet fail. */
static void free_stale_packets(struct peer *peer)
{
	struct slot *slots = peer->endpoint->port.slots;
	uint64_t oldest = UINT64_MAX;

	for (size_t i = 0; peer->slots && i < PORT_SLOTS; i++)
		if (is_packet_to(&slots[i], peer) && !slots[i].has_ended)
			oldest = MIN(oldest, slots[i].sequence);
	for (size_t i = 0; peer->slots && i < PORT_SLOTS; i++) {
		struct slot *slot = &slots[i];

		if (is_packet_to(slot, peer) && slot->is_stale && slot->has_ended &&
		    (slot->sequence <= oldest || !slot->operation || slot->operation->err))
			free_slot(slot);
	}
}

/* Fails a packet's operation, and those of the packets that are stuck behind it. */
static void fail_from(const struct slot *lost, int err, int device_status)
{
	struct peer *peer = lost->peer;
	struct slot *slots = peer->endpoint->port.slots;

	for (struct slot *slot = slots; slot < slots + PORT_SLOTS; slot++) {
		if (!is_packet_to(slot, peer) || slot->is_stale != lost->is_stale ||
		    slot->sequence < lost->sequence || !slot->operation)
			continue;
		operation_fail(slot->operation, err, device_status);
		if (!slot->is_stale || (peer->seems_closed && peer->owes_reset))
			note_loss(peer, slot->operation, slot->type);
	}
}

void inflight_disown(struct peer *peer, int err, int device_status)
{
	struct slot *slots = peer->endpoint->port.slots, *slot;

	for (size_t i = 0; peer->slots && i < PORT_SLOTS; i++) {
		if (slots[i].peer != peer)
			continue;
		slots[i].is_stale = true;
		/* Our RESET ends its receive, even if the write gets there. */
		if (slots[i].kind == SLOT_RDMA && slots[i].job_kind == JOB_CTS_WRITE)
			operation_fail(slots[i].operation, err, device_status);
	}
	while ((slot = list_first(&peer->in_flight, struct slot, link))) {
		list_remove(&peer->in_flight, &slot->link);
		if (err && slot->operation) {
			operation_fail(slot->operation, err, device_status);
			note_loss(peer, slot->operation, slot->type);
		}
	}
	free_stale_packets(peer);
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

static void fail_peer(struct peer *peer, int err, int device_status)
{
	if (peer->operations.first && err != FI_ENODEV)
		log_warn(EP_DATA, "all that is under way with QP %u fails: %s (%s)",
			 peer->qp_number, fi_strerror(err), ibv_wc_status_str(device_status));
	recovery_fail_peer(peer, err, device_status);
}

/* Packets complete in order, so that one that has completed is never behind a hole. */
static void packet_ended(struct slot *slot, int err, enum ibv_wc_status status)
{
	struct peer *peer = slot->peer;
	struct port *port = &peer->endpoint->port;

	if (unlikely(status == IBV_WC_RNR_RETRY_EXC_ERR) && slot->buffer && !slot->is_stale) {
		post_packet(port, slot, slot->buffer);
		return;
	}
	slot->has_ended = true;
	port_give_back_buffer(port, slot);
	if (unlikely(err))
		fail_from(slot, err, status);
	if (unlikely(slot->is_stale)) {
		free_stale_packets(peer);
		return;
	}
	if (unlikely(err)) {
		fail_peer(peer, err, status);
		return;
	}
	if (unlikely(slot->type == PACKET_RESET)) {
		peer->resetting = peer->just_failed = peer->seems_closed = false;
		peer->reset_flags = 0;
	}
	while ((slot = list_first(&peer->in_flight, struct slot, link)) && slot->has_ended) {
		list_remove(&peer->in_flight, &slot->link);
		free_slot(slot);
	}
}

static void piece_ended(struct slot *slot, int err, enum ibv_wc_status status, uint32_t vendor_err)
{
	struct operation *operation = slot->operation;
	struct peer *peer = slot->peer;
	bool is_stale = slot->is_stale;

	err = rdma_piece_ended(slot, err, status, vendor_err);
	if (unlikely(err)) {
		operation_fail(operation, err, status);
		/* One bad buffer or key is no reason to give up the rest. */
		if (!is_stale && err != FI_EFAULT && err != FI_EACCES)
			fail_peer(peer, err, status);
	}
	operation_release(operation);
}

static void probe_ended(struct slot *slot, int err, enum ibv_wc_status status)
{
	struct peer *peer = slot->peer;
	bool is_stale = slot->is_stale;

	free_slot(slot);
	peer->probing = false;
	if (!err || is_stale)
		return;
	if (err == FI_ECONNREFUSED || peer_is_awaited(peer) || peer->slots || peer->jobs)
		fail_peer(peer, err, status);
	else
		/* Its host has gone, and nothing was lost with it: it can be forgotten. */
		peer->heard = false;
}

void outbox_completed(struct slot *slot, enum ibv_wc_status status, uint32_t vendor_err)
{
	int err = error_of(status);

	if (slot->kind == SLOT_PACKET)
		packet_ended(slot, err, status);
	else if (slot->kind == SLOT_RDMA)
		piece_ended(slot, err, status, vendor_err);
	else if (slot->kind == SLOT_PROBE)
		probe_ended(slot, err, status);
	else
		lookup_ended(slot, err, status);
}
