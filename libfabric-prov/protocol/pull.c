// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Takes in the bytes of an RTS that has no receive yet, so that its send completes as an eager one
 * would. A short one gets a PULL. A longer one gets an ordinary rendezvous, into a receive of our
 * own. The message keeps its place among the unexpected ones, and may be matched meanwhile.
 */
#include "protocol/protocol.h"
#include "protocol/receive.h"

struct pull {
	struct receive receive; /* its buffer belongs to the message, and then to the pull */
	struct message *message; /* until that is matched */
	struct receive *matched; /* from then on */
};

static bool start_rendezvous(struct message *message)
{
	struct endpoint *endpoint = message->envelope.peer->endpoint;
	struct pull *pull = malloc(sizeof(*pull));
	char *bytes = pull ? malloc(message->envelope.length) : NULL;

	if (!bytes) {
		free(pull);
		return false;
	}
	*pull = (struct pull){ .receive = { .endpoint = endpoint, .is_pull = true },
			       .message = message };
	sfi_receive_adopt(&pull->receive, &message->envelope);
	buffer_set_one(&pull->receive.buffer, bytes, message->envelope.length);
	message->envelope.is_rts = false;
	message->bytes = bytes;
	message->pull = pull;
	sfi_rendezvous_start(&pull->receive);
	return true;
}

bool sfi_pull_start(struct message *message)
{
	if (message->envelope.length > WIRE_MAX_PAYLOAD)
		return start_rendezvous(message);
	sfi_outbox_reply(message->envelope.peer,
			 &(struct job){ .header = { .type = PACKET_PULL,
						    .reply_to = message->envelope.id } });
	return true;
}

void sfi_pull_hand_over(struct message *message, struct receive *receive)
{
	struct pull *pull = message->pull;

	sfi_receive_adopt(receive, &message->envelope);
	if (sfi_rendezvous_replace(&pull->receive, receive)) {
		sfi_receive_free(&pull->receive);
		return;
	}
	pull->matched = receive;
	pull->message = NULL;
	message->bytes = NULL;
}

void sfi_pull_end(struct receive *receive)
{
	struct pull *pull = container_of(receive, struct pull, receive);
	struct envelope *envelope =
		pull->message ? &pull->message->envelope : &pull->matched->envelope;
	char *bytes = receive->buffer.parts[0].iov_base;

	envelope->err = receive->envelope.err;
	envelope->arrived = envelope->err ? 0 : envelope->length;
	if (pull->message) {
		pull->message->pull = NULL;
		sfi_envelope_confirm(envelope, FLAG_CONFIRM);
	} else {
		sfi_receive_write(pull->matched, 0, bytes, envelope->arrived);
		sfi_receive_complete(pull->matched);
		free(bytes);
	}
	sfi_receive_free(receive);
}
