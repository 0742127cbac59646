// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "state/operation.h"
#include "progress/lookup.h"
#include "protocol/outbox.h"
#include "state/endpoint.h"
#include "state/mr.h"

#include <stdlib.h>

/* Each offer is an entry in the peer's list of unexpected messages. */
#define MAX_OPERATIONS 65536

static struct operation *create(struct peer *peer)
{
	struct operation *operation = malloc(sizeof(*operation));

	if (unlikely(!operation))
		return NULL;
	memset(operation, 0, offsetof(struct operation, source));
	operation->peer = peer;
	operation->refs = 1;
	operation->sequence = UINT64_MAX;
	operation->source.length = operation->source.count = 0;
	operation->result.length = operation->result.count = 0;
	operation->copy = NULL;
	return operation;
}

/*
 * An injected request may be the application's last call, so it must be able to leave now. After a
 * failure one is let in to wait, or a caller that tries again would never see an error.
 */
static bool can_inject(const struct peer *peer, const struct request *request)
{
	if (peer->endpoint->copied > settings.unexpected_size)
		return false;
	if (unlikely(peer->just_failed))
		return true;
	return outbox_is_clear(peer) && !(peer->needs_sync && request->kind & FI_RMA);
}

static bool has_room(const struct peer *peer, const struct request *request)
{
	const struct endpoint *endpoint = peer->endpoint;

	return endpoint->operation_count < MAX_OPERATIONS && peer->jobs < endpoint->queue_size &&
	       (!request->silent || can_inject(peer, request));
}

static int start(struct endpoint *endpoint, const struct request *request,
		 struct operation **result)
{
	struct operation *operation;
	struct peer *peer;
	int err = endpoint_check_usable(endpoint);

	if (unlikely(err))
		return err;
	if (unlikely(endpoint->unreliable) && !(request->kind & FI_MSG))
		return refuse(FI_EOPNOTSUPP, EP_DATA, "FI_EP_DGRAM has only untagged messages");
	peer = peer_at(endpoint, request->destination);
	if (unlikely(!peer))
		return av_entry(endpoint->av, request->destination) ? -FI_ENOMEM : -FI_EINVAL;
	if (unlikely(peer_is_service(peer)))
		lookup_before_request(peer);
	if (unlikely(peer->needs_sync) && request->kind & FI_RMA && !peer->requests.first)
		outbox_sync(peer);
	if (unlikely(!outbox_is_clear(peer) || !has_room(peer, request)))
		progress_run(endpoint->domain);
	if (unlikely(peer->owes_reset))
		outbox_send_reset(peer);
	if (unlikely(!has_room(peer, request)))
		return -FI_EAGAIN;
	operation = create(peer);
	if (unlikely(!operation))
		return -FI_ENOMEM;
	operation->context = request->context;
	operation->flags = request->kind;
	operation->is_injected = request->flags & FI_INJECT && !(request->kind & FI_READ);
	operation->is_silent = request->silent;
	peer->just_failed = false;
	operation->reports_success =
		!request->silent && (!endpoint->tx.selective || request->flags & FI_COMPLETION);
	list_append(&peer->operations, &operation->link);
	endpoint->operation_count++;
	*result = operation;
	return 0;
}

/* A call that fails must send what FI_MORE has held back. */
int operation_start(struct endpoint *endpoint, const struct request *request,
		    struct operation **result)
{
	int err = start(endpoint, request, result);

	if (unlikely(err))
		port_flush(&endpoint->port);
	return err;
}

static void destroy(struct operation *operation)
{
	struct endpoint *endpoint = operation->peer->endpoint;

	if (operation->flags) {
		list_remove(&operation->peer->operations, &operation->link);
		endpoint->operation_count--;
	}
	if (operation->id)
		ids_remove(&endpoint->operations, operation->id);
	if (operation->copy)
		endpoint->copied -= operation->source.length;
	free(operation->copy);
	free(operation);
}

int operation_launch(struct operation *operation, const struct request *request, int err)
{
	struct port *port = &operation->peer->endpoint->port;

	if (unlikely(err))
		destroy(operation);
	else
		operation_release(operation);
	if (err || !(request->flags & FI_MORE))
		port_flush(port);
	return err;
}

void operation_set_lkeys(struct operation *operation, const struct buffer *buffer,
			 void **descriptors)
{
	for (size_t i = 0; i < buffer->count; i++)
		operation->lkeys[i] = mr_lkey(operation->peer->endpoint->domain,
					      descriptors ? descriptors[i] : NULL,
					      &buffer->parts[i], buffer == &operation->result);
}

int operation_copy_source(struct operation *operation)
{
	size_t length = operation->source.length;

	operation->copy = malloc(length ?: 1);
	if (!operation->copy)
		return -FI_ENOMEM;
	buffer_read(&operation->source, 0, operation->copy, length);
	buffer_set_one(&operation->source, operation->copy, length);
	operation->lkeys[0] = SEFADV_LKEY_UNREGISTERED;
	operation->peer->endpoint->copied += length;
	return 0;
}

int operation_assign_id(struct operation *operation)
{
	operation->id = ids_add(&operation->peer->endpoint->operations, operation);
	peer_watch(operation->peer);
	return operation->id ? 0 : -FI_ENOMEM;
}

/* An id can be guessed, so a reply counts only if a packet of the operation has left. */
static struct operation *find_sent(struct peer *peer, uint64_t id)
{
	struct operation *operation = ids_find(&peer->endpoint->operations, id);

	return operation && operation->peer == peer && operation->sequence != UINT64_MAX ? operation
											 : NULL;
}

struct operation *operation_awaiting(struct peer *peer, uint64_t id)
{
	struct operation *operation = find_sent(peer, id);

	return operation && operation->awaited ? operation : NULL;
}

void response_send(struct peer *peer, const struct header *request, int err, const void *bytes,
		   size_t length)
{
	struct job job = {
		.kind = JOB_PACKETS,
		.end = length,
		.header = { .type = PACKET_RESPONSE,
			    .flags = FLAG_LAST,
			    .status = err,
			    .offset = request->offset,
			    .reply_to = request->id },
	};

	if (!length) {
		outbox_reply(peer, &job);
		return;
	}
	job.operation = create(peer);
	if (!job.operation) {
		peer_lose_packet(peer);
		return;
	}
	buffer_set_one(&job.operation->source, bytes, length);
	if (outbox_can_reply(peer) || !operation_copy_source(job.operation))
		outbox_reply(peer, &job);
	else
		peer_lose_packet(peer);
	operation_release(job.operation);
} /* NOLINT(clang-analyzer-unix.Malloc): a job or a slot holds it. */

void response_send_nak(struct peer *peer, const struct header *request, int err)
{
	outbox_reply(peer, &(struct job){ .header = { .type = PACKET_RESPONSE,
						      .status = err,
						      .reply_to = request->id } });
}

void response_take(struct peer *peer, const struct packet *packet)
{
	const struct header *header = &packet->header;
	struct operation *operation = find_sent(peer, header->reply_to);

	if (!operation)
		return;
	operation_fail(operation, (int)header->status, 0);
	if (!(header->flags & FLAG_LAST) || operation->awaited == operation->is_rts ||
	    !operation->awaited)
		return;
	if (packet->size && header->offset + packet->size > operation->result.length)
		operation_fail(operation, FI_EIO, 0);
	else if (unlikely(peer->endpoint->exiting) && packet->size)
		operation_fail(operation, FI_ECANCELED, 0);
	else if (!header->status)
		buffer_write(&operation->result, header->offset, packet->payload, packet->size,
			     false);
	if (operation->responses_due) {
		operation->responses_due--;
		peer->responses_due--;
	}
	operation->awaited--;
	operation->refs++;
	operation_release(operation);
}

void operation_fail(struct operation *operation, int err, int device_status)
{
	if (operation->err || !err)
		return;
	operation->err = err;
	operation->device_status = device_status;
	if (operation->is_injected && err != FI_ECONNREFUSED && err != FI_ECANCELED)
		operation->peer->endpoint->inject_error = err;
}

/* A read is complete whether or not its target has yet heard of it. */
static void send_notice(struct operation *operation)
{
	bool is_read = operation->notice_flags & FLAG_READ;
	struct job job = {
		.kind = JOB_PACKETS,
		.operation = is_read ? NULL : operation,
		.header = { .type = PACKET_NOTICE,
			    .flags = operation->notice_flags,
			    .key = operation->key,
			    .data = operation->data,
			    .length =
				    is_read ? operation->result.length : operation->source.length },
	};

	operation->needs_notice = false;
	outbox_reply(operation->peer, &job);
}

static void complete(const struct operation *operation)
{
	struct endpoint *endpoint = operation->peer->endpoint;
	enum role role = ROLE_SEND;

	if (!(operation->flags & FI_SEND))
		role = operation->flags & FI_READ ? ROLE_READ : ROLE_WRITE;
	if (operation->reports_success || unlikely(operation->err))
		cq_add(endpoint->tx.cq,
		       &(struct completion){
			       .entry = { .op_context = operation->context,
					  .flags = operation->flags },
			       .source = FI_ADDR_NOTAVAIL,
			       .err = operation->err,
			       .device_status = operation->device_status,
			       .fails_read = operation->is_silent && endpoint->follows_contexts,
		       });
	counter_count(endpoint->counters[role], operation->err);
}

void operation_report_dropped(struct peer *peer)
{
	log_warn(EP_DATA, "a peer has dropped a message from this endpoint");
	complete(&(struct operation){
		.peer = peer, .flags = FI_SEND, .is_silent = true, .err = FI_ECONNRESET });
}

void operation_release(struct operation *operation)
{
	if (operation->refs == 1 && !operation->awaited && operation->needs_notice &&
	    !operation->err)
		send_notice(operation);
	if (--operation->refs || operation->awaited)
		return;
	if (operation->flags)
		complete(operation);
	destroy(operation);
}

void operation_abandon(struct operation *operation, int err, int device_status)
{
	operation_fail(operation, err, device_status);
	operation->awaited = 0;
	operation->peer->responses_due -= operation->responses_due;
	operation->responses_due = 0;
	operation->refs++;
	operation_release(operation);
}

void operation_abandon_up_to(struct peer *peer, uint64_t last, int err, int device_status)
{
	list_for_each (operation, &peer->operations, struct operation, link)
		if (operation->awaited && operation->sequence <= last)
			operation_abandon(operation, err, device_status);
}
