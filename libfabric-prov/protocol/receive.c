// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "protocol/receive.h"
#include "protocol/protocol.h"

void sfi_envelope_set_peer(struct envelope *envelope, struct peer *peer)
{
	if (envelope->peer)
		envelope->peer->refs--;
	envelope->peer = peer;
	if (peer)
		peer->refs++;
}

void sfi_envelope_confirm(struct envelope *envelope, uint16_t flags)
{
	if (unlikely(envelope->flags & flags)) {
		envelope->flags &= ~(FLAG_CONFIRM | FLAG_CONFIRM_MATCH);
		sfi_response_send(envelope->peer, &(struct header){ .id = envelope->id },
				  envelope->err, NULL, 0);
	}
}

void sfi_receive_free(struct receive *receive)
{
	sfi_envelope_set_peer(&receive->envelope, NULL);
	free(receive);
}

void sfi_receive_adopt(struct receive *receive, const struct envelope *message)
{
	uint64_t tag = unlikely(message->is_loss) ? receive->envelope.tag : message->tag;

	sfi_envelope_set_peer(&receive->envelope, message->peer);
	receive->envelope = *message;
	receive->envelope.tag = tag;
	receive->envelope.link.next = NULL;
	receive->envelope.is_matched = true;
	receive->envelope.arrived = 0;
}

void sfi_receive_write(struct receive *receive, size_t offset, const char *bytes, size_t size)
{
	bool ascending = receive->endpoint->options.receive_in_order ||
			 receive->envelope.flags & FLAG_ASCENDING;
	int err = 0;

	if (offset < receive->buffer.length)
		err = copy_to_buffer(receive->endpoint, &receive->buffer, offset, bytes,
				     MIN(size, receive->buffer.length - offset), ascending);
	if (unlikely(err))
		receive->envelope.err = -err;
}

struct completion sfi_receive_describe(const struct receive *receive,
				       const struct envelope *envelope)
{
	return (struct completion){
		.entry = { .op_context = receive->context,
			   .flags = FI_RECV | (envelope_is_tagged(envelope) ? FI_TAGGED : FI_MSG) |
				    (envelope->flags & FLAG_DATA ? FI_REMOTE_CQ_DATA : 0),
			   .len = envelope->length,
			   .data = envelope->data,
			   .tag = envelope->tag },
		.source = peer_index(envelope->peer),
		.err = envelope->err,
	};
}

void sfi_receive_end_unmatched(struct receive *receive)
{
	struct completion completion = sfi_receive_describe(receive, &receive->envelope);

	completion.entry.flags |= receive->flags & FI_MULTI_RECV;
	if (!completion.err)
		completion.entry.flags = FI_MULTI_RECV;
	sfi_cq_add(receive->endpoint->rx.cq, &completion);
	if (completion.err)
		counter_count(receive->endpoint->counters[ROLE_RECV], true);
	sfi_receive_free(receive);
}

void sfi_receive_complete(struct receive *receive)
{
	struct envelope *envelope = &receive->envelope;
	struct completion completion = sfi_receive_describe(receive, envelope);
	struct receive *parent = receive->parent;
	bool releases = parent && !--parent->refs;
	bool reports;

	sfi_envelope_confirm(envelope, FLAG_CONFIRM | FLAG_CONFIRM_MATCH);
	if (unlikely(envelope->length > receive->buffer.length) && !(receive->flags & FI_DISCARD)) {
		completion.entry.len = receive->buffer.length;
		completion.overflow = envelope->length - receive->buffer.length;
		completion.err = completion.err ?: FI_ETRUNC;
	}
	if (receive->buffer.count)
		completion.entry.buf = receive->buffer.parts[0].iov_base;
	reports = completion.err || !receive->endpoint->rx.selective ||
		  receive->flags & FI_COMPLETION;
	/* The entry of a buffer's last part also releases the buffer, if there is such an entry. */
	if (releases && reports && !parent->envelope.err) {
		completion.entry.flags |= FI_MULTI_RECV;
		sfi_receive_free(parent);
		releases = false;
	}
	if (reports)
		sfi_cq_add(receive->endpoint->rx.cq, &completion);
	counter_count(receive->endpoint->counters[ROLE_RECV], completion.err);
	if (releases)
		sfi_receive_end_unmatched(parent);
	sfi_receive_free(receive);
}
