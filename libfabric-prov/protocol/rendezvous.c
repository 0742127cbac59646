// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "protocol/rendezvous.h"
#include "protocol/rdma.h"
#include "state/endpoint.h"

#include <stdlib.h>

struct grant {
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

static void send_grant(struct receive *receive, const struct grant *grant, bool last)
{
	struct job job = { .header = { .type = PACKET_GRANT,
				       .flags = (last ? FLAG_LAST : 0) |
						(grant->mr ? 0 : FLAG_BY_SENDS),
				       .status = receive->envelope.err,
				       .length = grant->length,
				       .offset = grant->offset,
				       .id = grant->id,
				       .reply_to = receive->envelope.id } };

	if (grant->mr) {
		job.header.key = grant->mr->rkey;
		job.header.address = grant->address;
	}
	outbox_reply(receive->envelope.peer, &job);
}

static void pin(struct grant *grant, void *start)
{
	struct endpoint *endpoint = grant->receive->endpoint;
	struct sefadv_mr_attr attr = { .cookie = grant->id | GRANT_COOKIE };

	if (random_iova_offset(&attr.iova_offset))
		return;
	grant->address = (uintptr_t)start + attr.iova_offset;
	grant->mr = sefadv_reg_mr(endpoint->domain->device->pd, start, grant->length,
				  IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE, &attr,
				  sizeof(attr));
	if (grant->mr)
		endpoint->pinned_bytes += pin_cost(start, grant->length);
	else if (errno == ENOMEM || errno == EPERM)
		endpoint_warn_of_memlock(endpoint);
	else if (!memory_allows(start, grant->length, true))
		grant->receive->envelope.err = FI_EFAULT;
}

static size_t allowance(struct peer *peer, const struct run *run)
{
	struct endpoint *endpoint = peer->endpoint;

	/* The sender can start on an earlier grant while this one is being pinned. */
	port_flush(&endpoint->port);
	return rdma_pin_allowance(endpoint, run,
				  !endpoint->operation_count &&
					  endpoint->granting_peers == !!peer->grants.first);
}

/* Returns false if the next grant should wait for an earlier one to end. */
static bool add_grant(struct peer *peer, struct receive *receive)
{
	struct endpoint *endpoint = peer->endpoint;
	size_t left = wanted_length(receive) - receive->granted;
	struct run run = buffer_run(&receive->buffer, receive->granted, left);
	bool rdma = allows_rdma(receive) && left > WIRE_MAX_PAYLOAD;
	size_t allowed = rdma ? allowance(peer, &run) : 0;
	struct grant *grant;

	/* With none of its own to wait for, it does without: another peer may never finish. */
	if (rdma && !allowed && peer->grants.first)
		return false;
	grant = malloc(sizeof(*grant));
	if (grant)
		*grant = (struct grant){ .receive = receive,
					 .id = ids_add(&endpoint->grants, grant),
					 .offset = receive->granted };
	if (!grant || !grant->id) {
		free(grant);
		receive->envelope.err = FI_ENOMEM;
		return true;
	}
	grant->length = allowed ?: rdma ? MIN(left, SMALLEST_PINNED_PIECE) : left;
	grant->missing = grant->length;
	if (allowed)
		pin(grant, run.start);
	if (receive->envelope.err) {
		ids_remove(&endpoint->grants, grant->id);
		free(grant);
		return true;
	}
	endpoint->granting_peers += !peer->grants.first;
	list_append(&peer->grants, &grant->link);
	receive->holds++;
	receive->granted += grant->length;
	send_grant(receive, grant, grant->length == left);
	if (grant->length == left)
		list_remove(&peer->pulling, &receive->envelope.link);
	return true;
}

static void complete_if_done(struct receive *receive)
{
	if (!receive->holds && !is_linked(&receive->envelope.link))
		match_complete(receive);
}

static void grant_more(struct peer *peer)
{
	struct receive *receive;

	while ((receive = list_first(&peer->pulling, struct receive, envelope.link))) {
		if (!receive->envelope.err && wanted_length(receive)) {
			if (!add_grant(peer, receive))
				return;
			continue;
		}
		list_remove(&peer->pulling, &receive->envelope.link);
		send_grant(receive, &(struct grant){ 0 }, true);
		complete_if_done(receive);
	}
}

void rendezvous_pull(struct receive *receive)
{
	struct peer *peer = receive->envelope.peer;

	list_append(&peer->pulling, &receive->envelope.link);
	peer_watch(peer);
	grant_more(peer);
}

static void end_grant(struct grant *grant, int err)
{
	struct receive *receive = grant->receive;
	struct endpoint *endpoint = receive->endpoint;

	list_remove(&receive->envelope.peer->grants, &grant->link);
	endpoint->granting_peers -= !receive->envelope.peer->grants.first;
	ids_remove(&endpoint->grants, grant->id);
	/* The sender must have lost its access by the time the application has its buffer back. */
	if (grant->mr) {
		endpoint->pinned_bytes -= pin_cost(grant->mr->addr, grant->length);
		ibv_dereg_mr(grant->mr);
	}
	free(grant);
	receive->envelope.err = receive->envelope.err ?: err;
	receive->holds--;
	complete_if_done(receive);
}

static void account(struct grant *grant, size_t length, int err)
{
	struct peer *peer = grant->receive->envelope.peer;

	grant->missing -= MIN(length, grant->missing);
	if (grant->missing && !err)
		return;
	end_grant(grant, err);
	grant_more(peer);
}

void rendezvous_take_write(struct endpoint *endpoint, uint64_t cookie, size_t length)
{
	struct grant *grant = ids_find(&endpoint->grants, cookie & ~GRANT_COOKIE);

	if (grant)
		account(grant, length, 0);
}

void rendezvous_take_data(struct peer *peer, const struct packet *packet)
{
	const struct header *header = &packet->header;
	struct grant *grant = ids_find(&peer->endpoint->grants, header->reply_to);
	int err = (int)header->status;
	struct receive *receive;

	if (!grant || grant->receive->envelope.peer != peer)
		return;
	receive = grant->receive;
	if (!err && header->offset + packet->size > grant->length)
		err = FI_EIO;
	if (!err)
		buffer_write(&receive->buffer, grant->offset + header->offset, packet->payload,
			     packet->size, match_is_ascending(receive));
	account(grant, packet->size, err);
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
	list_for_each (grant, &peer->grants, struct grant, link) {
		if (grant->receive->envelope.id == packet->header.id) {
			account(grant, grant->length, place_pushed(grant->receive, packet));
			return;
		}
	}
	list_for_each (receive, &peer->pulling, struct receive, envelope.link) {
		if (receive->envelope.id == packet->header.id) {
			list_remove(&peer->pulling, &receive->envelope.link);
			receive->envelope.err = place_pushed(receive, packet);
			complete_if_done(receive);
			return;
		}
	}
}

bool rendezvous_is_finishing(const struct peer *peer)
{
	list_for_each (grant, &peer->grants, struct grant, link)
		if (!is_linked(&grant->receive->envelope.link))
			return true;
	return false;
}

void rendezvous_abandon(struct peer *peer, int err)
{
	list_for_each (receive, &peer->pulling, struct receive, envelope.link) {
		list_remove(&peer->pulling, &receive->envelope.link);
		receive->envelope.err = receive->envelope.err ?: err;
		complete_if_done(receive);
	}
	list_for_each (grant, &peer->grants, struct grant, link)
		end_grant(grant, err);
}

void rendezvous_take_grant(struct peer *peer, const struct packet *packet)
{
	const struct header *header = &packet->header;
	struct operation *operation = operation_awaiting(peer, header->reply_to);
	struct job job = { .header = { .type = PACKET_DATA, .reply_to = header->id } };

	if (!operation || !operation->is_offer ||
	    header->offset + header->length > operation->source.length) {
		job.header.status = FI_ECONNRESET;
		outbox_reply(peer, &job);
		return;
	}
	operation->holds++;
	if (header->status)
		operation_fail(operation, FI_ECONNABORTED, 0);
	if (header->flags & FLAG_LAST) {
		operation->is_offer = false;
		operation->awaited--;
	}
	job.operation = operation;
	job.offset = header->offset;
	job.end = header->offset + header->length;
	if (!(header->flags & FLAG_BY_SENDS)) {
		job.kind = JOB_GRANTED_WRITE;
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

	operation->holds++;
	operation->is_offer = false;
	operation->awaited--;
	outbox_reply(operation->peer, &job);
	operation_release(operation);
}
