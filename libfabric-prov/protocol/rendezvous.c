// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "protocol/rendezvous.h"
#include "protocol/rdma.h"
#include "state/endpoint.h"

#include <stdlib.h>

struct cts {
	struct link link; /* in the peer's grants */
	struct receive *receive;
	struct ibv_mr *mr; /* NULL if the bytes come in packets */
	uint64_t id;
	uint64_t address; /* for the rkey. It is random, since 32 bits could be guessed */
	size_t offset, length;
	size_t missing;
};

static size_t wanted_length(const struct receive *receive)
{
	return MIN(receive->envelope.length, receive->buffer.length);
}

static bool allows_rdma(const struct receive *receive)
{
	const struct options *options = &receive->endpoint->options;

	return options->device_rdma && !options->receive_in_order &&
	       !(receive->envelope.flags & FLAG_BY_SENDS);
}

static void send_cts(struct receive *receive, const struct cts *cts, bool last)
{
	struct job job = { .header = { .type = PACKET_CTS,
				       .flags = (last ? FLAG_LAST : 0) |
						(cts->mr ? 0 : FLAG_BY_SENDS),
				       .status = receive->envelope.err,
				       .length = cts->length,
				       .offset = cts->offset,
				       .id = cts->id,
				       .reply_to = receive->envelope.id } };

	if (cts->mr) {
		job.header.key = cts->mr->rkey;
		job.header.address = cts->address;
	}
	outbox_reply(receive->envelope.peer, &job);
}

static void pin(struct cts *cts, void *start)
{
	struct endpoint *endpoint = cts->receive->endpoint;
	struct sefadv_mr_attr attr = { .cookie = cts->id | CTS_COOKIE };

	if (random_iova_offset(&attr.iova_offset))
		return;
	cts->address = (uintptr_t)start + attr.iova_offset;
	cts->mr = sefadv_reg_mr(endpoint->domain->device->pd, start, cts->length,
				IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE, &attr,
				sizeof(attr));
	if (cts->mr)
		endpoint->pinned_bytes += pin_cost(start, cts->length);
	else if (errno == ENOMEM || errno == EPERM)
		endpoint_warn_of_memlock(endpoint);
	else if (!memory_allows(start, cts->length, true))
		cts->receive->envelope.err = FI_EFAULT;
}

static size_t allowance(struct peer *peer, const struct run *run)
{
	struct endpoint *endpoint = peer->endpoint;

	/* The sender can start on an earlier grant while this one is being pinned. */
	port_flush(&endpoint->port);
	return rdma_pin_allowance(endpoint, run,
				  !endpoint->operation_count &&
					  endpoint->peers_with_cts == !!peer->open_cts.first);
}

/* Returns false if the next grant should wait for an earlier one to end. */
static bool add_cts(struct peer *peer, struct receive *receive)
{
	struct endpoint *endpoint = peer->endpoint;
	size_t left = wanted_length(receive) - receive->cleared;
	struct run run = buffer_run(&receive->buffer, receive->cleared, left);
	bool rdma = allows_rdma(receive) && left > WIRE_MAX_PAYLOAD;
	size_t allowed = rdma ? allowance(peer, &run) : 0;
	struct cts *cts;

	/* With none of its own to wait for, it does without: another peer may never finish. */
	if (rdma && !allowed && peer->open_cts.first)
		return false;
	cts = malloc(sizeof(*cts));
	if (cts)
		*cts = (struct cts){ .receive = receive,
				     .id = ids_add(&endpoint->open_cts, cts),
				     .offset = receive->cleared };
	if (!cts || !cts->id) {
		free(cts);
		receive->envelope.err = FI_ENOMEM;
		return true;
	}
	cts->length = allowed ?: rdma ? MIN(left, SMALLEST_PINNED_PIECE) : left;
	cts->missing = cts->length;
	if (allowed)
		pin(cts, run.start);
	if (receive->envelope.err) {
		ids_remove(&endpoint->open_cts, cts->id);
		free(cts);
		return true;
	}
	endpoint->peers_with_cts += !peer->open_cts.first;
	list_append(&peer->open_cts, &cts->link);
	receive->refs++;
	receive->cleared += cts->length;
	send_cts(receive, cts, cts->length == left);
	if (cts->length == left)
		list_remove(&peer->needs_cts, &receive->envelope.link);
	return true;
}

static void complete_if_done(struct receive *receive)
{
	if (!receive->refs && !is_linked(&receive->envelope.link))
		match_complete(receive);
}

static void clear_more(struct peer *peer)
{
	struct receive *receive;

	while ((receive = list_first(&peer->needs_cts, struct receive, envelope.link))) {
		if (!receive->envelope.err && wanted_length(receive)) {
			if (!add_cts(peer, receive))
				return;
			continue;
		}
		list_remove(&peer->needs_cts, &receive->envelope.link);
		send_cts(receive, &(struct cts){ 0 }, true);
		complete_if_done(receive);
	}
}

void rendezvous_start(struct receive *receive)
{
	struct peer *peer = receive->envelope.peer;

	list_append(&peer->needs_cts, &receive->envelope.link);
	peer_watch(peer);
	clear_more(peer);
}

static void end_cts(struct cts *cts, int err)
{
	struct receive *receive = cts->receive;
	struct endpoint *endpoint = receive->endpoint;

	list_remove(&receive->envelope.peer->open_cts, &cts->link);
	endpoint->peers_with_cts -= !receive->envelope.peer->open_cts.first;
	ids_remove(&endpoint->open_cts, cts->id);
	/* The sender must have lost its access by the time the application has its buffer back. */
	if (cts->mr) {
		endpoint->pinned_bytes -= pin_cost(cts->mr->addr, cts->length);
		ibv_dereg_mr(cts->mr);
	}
	free(cts);
	receive->envelope.err = receive->envelope.err ?: err;
	receive->refs--;
	complete_if_done(receive);
}

static void account(struct cts *cts, size_t length, int err)
{
	struct peer *peer = cts->receive->envelope.peer;

	cts->missing -= MIN(length, cts->missing);
	if (cts->missing && !err)
		return;
	end_cts(cts, err);
	clear_more(peer);
}

void rendezvous_take_write(struct endpoint *endpoint, uint64_t cookie, size_t length)
{
	struct cts *cts = ids_find(&endpoint->open_cts, cookie & ~CTS_COOKIE);

	if (cts)
		account(cts, length, 0);
}

void rendezvous_take_data(struct peer *peer, const struct packet *packet)
{
	const struct header *header = &packet->header;
	struct cts *cts = ids_find(&peer->endpoint->open_cts, header->reply_to);
	int err = (int)header->status;
	struct receive *receive;

	if (!cts || cts->receive->envelope.peer != peer)
		return;
	receive = cts->receive;
	if (!err && header->offset + packet->size > cts->length)
		err = FI_EIO;
	if (!err)
		buffer_write(&receive->buffer, cts->offset + header->offset, packet->payload,
			     packet->size, match_is_ascending(receive));
	account(cts, packet->size, err);
}

static int place_pushed(struct receive *receive, const struct packet *packet)
{
	if (packet->size != receive->envelope.length)
		return FI_EIO;
	buffer_write(&receive->buffer, 0, packet->payload, wanted_length(receive),
		     match_is_ascending(receive));
	return 0;
}

/* So short a message has one grant, or waits for its turn to get it. */
void rendezvous_take_push(struct peer *peer, const struct packet *packet)
{
	list_for_each (cts, &peer->open_cts, struct cts, link) {
		if (cts->receive->envelope.id == packet->header.id) {
			account(cts, cts->length, place_pushed(cts->receive, packet));
			return;
		}
	}
	list_for_each (receive, &peer->needs_cts, struct receive, envelope.link) {
		if (receive->envelope.id == packet->header.id) {
			list_remove(&peer->needs_cts, &receive->envelope.link);
			receive->envelope.err = place_pushed(receive, packet);
			complete_if_done(receive);
			return;
		}
	}
}

bool rendezvous_is_finishing(const struct peer *peer)
{
	list_for_each (cts, &peer->open_cts, struct cts, link)
		if (!is_linked(&cts->receive->envelope.link))
			return true;
	return false;
}

void rendezvous_abandon(struct peer *peer, int err)
{
	list_for_each (receive, &peer->needs_cts, struct receive, envelope.link) {
		list_remove(&peer->needs_cts, &receive->envelope.link);
		receive->envelope.err = receive->envelope.err ?: err;
		complete_if_done(receive);
	}
	list_for_each (cts, &peer->open_cts, struct cts, link)
		end_cts(cts, err);
}

void rendezvous_take_cts(struct peer *peer, const struct packet *packet)
{
	const struct header *header = &packet->header;
	struct operation *operation = operation_awaiting(peer, header->reply_to);
	struct job job = { .header = { .type = PACKET_DATA, .reply_to = header->id } };

	if (!operation || !operation->is_rts ||
	    header->offset + header->length > operation->source.length) {
		job.header.status = FI_ECONNRESET;
		outbox_reply(peer, &job);
		return;
	}
	operation->refs++;
	if (header->status)
		operation_fail(operation, FI_ECONNABORTED, 0);
	if (header->flags & FLAG_LAST) {
		operation->is_rts = false;
		operation->awaited--;
	}
	job.operation = operation;
	job.offset = header->offset;
	job.end = header->offset + header->length;
	if (!(header->flags & FLAG_BY_SENDS)) {
		job.kind = JOB_CTS_WRITE;
		job.header.key = header->key;
		job.header.address = header->address;
	}
	if (header->length)
		outbox_reply(peer, &job);
	operation_release(operation);
}

void rendezvous_push(struct operation *operation)
{
	struct job job = { .operation = operation,
			   .end = operation->source.length,
			   .header = { .type = PACKET_PUSH, .id = operation->id } };

	operation->refs++;
	operation->is_rts = false;
	operation->awaited--;
	outbox_reply(operation->peer, &job);
	operation_release(operation);
}
