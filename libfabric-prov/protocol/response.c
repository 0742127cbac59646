// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The RESPONSE that ends an atomic, RMA by sends, or a message that asked to be confirmed. */
#include "protocol/protocol.h"

void sfi_response_send(struct peer *peer, const struct header *request, int err, const void *bytes,
		       size_t length)
{
	struct job job = {
		.end = length,
		.header = { .type = PACKET_RESPONSE,
			    .flags = FLAG_LAST,
			    .status = err,
			    .offset = request->offset,
			    .reply_to = request->id },
	};

	if (!length) {
		sfi_outbox_reply(peer, &job);
		return;
	}
	job.operation = sfi_operation_create(peer, 0);
	if (!job.operation) {
		sfi_peer_lose_packet(peer);
		return;
	}
	buffer_set_one(&job.operation->source, (void *)bytes, length);
	if (sfi_outbox_can_reply(peer) || !sfi_operation_copy_source(job.operation))
		sfi_outbox_reply(peer, &job);
	else
		sfi_peer_lose_packet(peer);
	sfi_outbox_settle(job.operation);
}

void sfi_response_send_nak(struct peer *peer, const struct header *request, int err)
{
	sfi_outbox_reply(peer, &(struct job){ .header = { .type = PACKET_RESPONSE,
							  .status = err,
							  .reply_to = request->id } });
}

void sfi_response_take(struct peer *peer, const struct packet *packet)
{
	const struct header *header = &packet->header;
	struct operation *operation = sfi_operation_find(peer, header->reply_to);

	if (!operation)
		return;
	sfi_operation_fail(operation, (int)header->status, 0);
	/* A RESPONSE cannot stand for the CTS that an RTS awaits. */
	if (!(header->flags & FLAG_LAST) || operation->awaited <= operation->is_rts)
		return;
	if (packet->size && (!operation_has_result(operation->flags) ||
			     header->offset + packet->size > operation->result->length))
		sfi_operation_fail(operation, FI_EIO, 0);
	else if (unlikely(peer->endpoint->domain->exiting) && packet->size)
		sfi_operation_fail(operation, FI_ECANCELED, 0);
	else if (!header->status && packet->size)
		sfi_operation_fail(operation,
				   -copy_to_buffer(peer->endpoint, operation->result,
						   header->offset, packet->payload, packet->size,
						   false),
				   0);
	if (operation->responses_due) {
		operation->responses_due--;
		peer->responses_due--;
	}
	operation->awaited--;
	sfi_outbox_settle(operation);
}
