// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "state/operation.h"
#include "state/copy.h"

_Static_assert(sizeof(struct operation) <= 216, "with malloc's word and an id, 256 bytes at most");

struct operation *sfi_operation_create(struct peer *peer, uint64_t flags)
{
	bool has_result = operation_has_result(flags);
	struct operation *operation =
		malloc(sizeof(*operation) + has_result * sizeof(struct buffer));

	if (unlikely(!operation))
		return NULL;
	/* The iovs are most of its size, and need no clearing. */
	memset(operation, 0, offsetof(struct operation, source));
	operation->peer = peer;
	operation->flags = flags;
	operation->sequence = NOT_SENT;
	operation->source.length = operation->source.count = operation->source.hmem_parts = 0;
	if (has_result)
		operation->result->length = operation->result->count =
			operation->result->hmem_parts = 0;
	if (flags) {
		list_append(&peer->operations, &operation->link);
		peer->endpoint->operation_count++;
	}
	return operation;
}

static bool is_long_send(const struct operation *operation)
{
	return operation->id && operation->source.length >= SMALLEST_PINNED_PIECE;
}

void sfi_operation_free(struct operation *operation)
{
	struct endpoint *endpoint = operation->peer->endpoint;

	if (operation->flags) {
		list_remove(&operation->peer->operations, &operation->link);
		endpoint->operation_count--;
	}
	operation->peer->backlog -= operation->backlog;
	endpoint->long_sends -= is_long_send(operation);
	if (operation->id)
		sfi_ids_remove(&endpoint->operations, operation->id);
	if (operation->owns_source) {
		endpoint->copied -= sizeof(*operation) + operation->source.length;
		free(operation->source.parts[0].iov_base);
	}
	free(operation);
}

static void report(const struct operation *operation)
{
	struct endpoint *endpoint = operation->peer->endpoint;
	enum role role = ROLE_SEND;

	if (!(operation->flags & FI_SEND))
		role = operation->flags & FI_READ ? ROLE_READ : ROLE_WRITE;
	if (operation->reports_success || unlikely(operation->err))
		sfi_cq_add(endpoint->tx.cq,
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

void sfi_operation_complete(struct operation *operation)
{
	if (operation->flags)
		report(operation);
	sfi_operation_free(operation);
}

void sfi_operation_report_dropped(struct peer *peer)
{
	log_warn(EP_DATA, "a peer has dropped a message from this endpoint");
	report(&(struct operation){
		.peer = peer, .flags = FI_SEND, .is_silent = true, .err = FI_ECONNRESET });
}

void sfi_operation_set_lkeys(struct operation *operation, const struct buffer *buffer,
			     void **descriptors)
{
	const struct endpoint *endpoint = operation->peer->endpoint;

	for (size_t i = 0; i < buffer->count; i++) {
		bool has_descriptor = descriptors && (!buffer_part_is_hmem(buffer, i) ||
						      sfi_copy_part_is_direct(endpoint, buffer, i));

		operation->lkeys[i] =
			sfi_mr_lkey(endpoint->domain, has_descriptor ? descriptors[i] : NULL,
				    &buffer->parts[i], buffer == operation->result);
	}
}

char *sfi_operation_allocate_source(struct operation *operation, size_t length)
{
	char *copy = malloc(length ?: 1);

	if (copy) {
		buffer_set_one(&operation->source, copy, length);
		operation->owns_source = true;
		operation->lkeys[0] = SEFADV_LKEY_UNREGISTERED;
		operation->peer->endpoint->copied += sizeof(*operation) + length;
	}
	return copy;
}

int sfi_operation_copy_source(struct operation *operation)
{
	struct buffer original = operation->source;
	char *copy = sfi_operation_allocate_source(operation, original.length);

	if (!copy)
		return -FI_ENOMEM;
	return copy_from_buffer(operation->peer->endpoint, &original, 0, copy, original.length);
}

void sfi_operation_join_backlog(struct operation *operation)
{
	struct peer *peer = operation->peer;

	operation->backlog =
		MIN(operation->source.length / BACKLOG_UNIT, (size_t)UINT8_MAX - peer->backlog);
	peer->backlog += operation->backlog;
}

int sfi_operation_assign_id(struct operation *operation)
{
	operation->id = sfi_ids_add(&operation->peer->endpoint->operations, operation);
	operation->peer->endpoint->long_sends += is_long_send(operation);
	sfi_peer_watch(operation->peer);
	return operation->id ? 0 : -FI_ENOMEM;
}

/* An id can be guessed, so a reply counts only if a packet of the operation has left. */
struct operation *sfi_operation_find(struct peer *peer, uint64_t id)
{
	struct operation *found = ids_find(&peer->endpoint->operations, id);

	return found && found->peer == peer && found->sequence != NOT_SENT ? found : NULL;
}

void sfi_operation_fail(struct operation *operation, int err, int device_status)
{
	if (operation->err || !err)
		return;
	operation->err = err;
	operation->device_status = device_status;
	if (operation->is_injected && err != FI_ECONNREFUSED && err != FI_ECANCELED)
		operation->peer->endpoint->inject_error = err;
}

void sfi_operation_abandon(struct operation *operation, int err, int device_status)
{
	sfi_operation_fail(operation, err, device_status);
	operation->awaited = 0;
	operation->peer->responses_due -= operation->responses_due;
	operation->responses_due = 0;
	if (!operation->refs)
		sfi_operation_complete(operation);
}

void sfi_operation_abandon_up_to(struct peer *peer, uint64_t last, int err, int device_status)
{
	list_for_each (operation, &peer->operations, struct operation, link)
		if (operation->awaited && operation->sequence <= last)
			sfi_operation_abandon(operation, err, device_status);
}
