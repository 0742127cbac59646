// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The calls of fi_msg(3) and fi_tagged(3). */
#include "api/api.h"
#include "protocol/receive.h"

#include <rdma/fi_tagged.h>

#define CONFIRM_FLAGS (FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE)

static uint16_t wire_flags(const struct endpoint *endpoint, const struct call *call)
{
	uint16_t flags = (call->kind & FI_TAGGED ? FLAG_TAGGED : 0) |
			 (call->flags & FI_REMOTE_CQ_DATA ? FLAG_DATA : 0);

	if (call->flags & CONFIRM_FLAGS && !call->silent && !endpoint->unreliable)
		flags |= call->flags & FI_MATCH_COMPLETE ? FLAG_CONFIRM_MATCH : FLAG_CONFIRM;
	if (endpoint->options.receive_in_order)
		flags |= FLAG_ASCENDING | FLAG_BY_SENDS;
	return flags | (endpoint->options.device_rdma ? 0 : FLAG_BY_SENDS);
}

/*
 * Behind a backlog, the wait for a CTS is no longer than that for credit, and saves two copies.
 * Within a host, the ring is quicker than pinning.
 */
static bool gains_by_rendezvous(const struct operation *operation, uint16_t flags)
{
	return operation->source.length >= BACKLOG_UNIT && peer_is_backlogged(operation->peer) &&
	       !(flags & FLAG_BY_SENDS) && !operation->peer->host->is_local;
}

static bool needs_rendezvous(const struct operation *operation, bool injected)
{
	const struct peer *peer = operation->peer;
	const struct buffer *source = &operation->source;
	bool has_room_to_copy =
		!source->hmem_parts || peer->endpoint->copied <= sfi_settings.unexpected_size;

	return !peer->endpoint->unreliable &&
	       (peer->is_full ||
		(!injected && (source->length > sfi_settings.eager_size || !has_room_to_copy)));
}

/*
 * The application may reuse an injected buffer as soon as we return. And an eager message must
 * not break off, so one from HMEM is read now, in one copy, while the call can still fail.
 */
static bool needs_own_source(const struct operation *operation, uint64_t flags)
{
	if (unlikely(operation->source.hmem_parts) && !operation->is_rts)
		return true;
	return flags & FI_INJECT &&
	       (operation->is_rts || flags & FI_FENCE || !sfi_outbox_is_clear(operation->peer));
}

/* Chooses the protocol: one MESSAGE, a START and its MOREs, or an RTS. */
static int add_message_job(struct operation *operation, const struct call *call)
{
	enum transfer transfer = call->kind & FI_TAGGED ? TRANSFER_TAGGED : TRANSFER_MSG;
	const struct fi_msg_tagged *msg = call->msg;
	struct peer *peer = operation->peer;
	int err = sfi_buffer_set(&operation->source, msg->msg_iov, msg->iov_count,
				 size_limit(peer->endpoint, transfer, call->flags));
	size_t length = operation->source.length;
	struct job job = { .operation = operation,
			   .end = length,
			   .header = { .type = PACKET_MESSAGE,
				       .flags = wire_flags(peer->endpoint, call),
				       .tag = msg->tag,
				       .data = msg->data,
				       .length = length } };
	bool confirmed = job.header.flags & (FLAG_CONFIRM | FLAG_CONFIRM_MATCH);
	bool injected = call->flags & FI_INJECT;

	err = err ?: find_hmem(peer->endpoint, &operation->source, msg->desc);
	if (unlikely(err))
		return err;
	operation->is_rts = needs_rendezvous(operation, injected) ||
			    gains_by_rendezvous(operation, job.header.flags);
	operation->is_eager_size = length <= sfi_settings.eager_size;
	/* One that waits for its match may hold no credit. */
	if (operation->is_eager_size && !(job.header.flags & FLAG_CONFIRM_MATCH))
		sfi_operation_join_backlog(operation);
	if (operation->is_rts) {
		job.header.flags |= operation->is_eager_size ? FLAG_EAGER : 0;
		sfi_operation_set_lkeys(operation, &operation->source, msg->desc);
		job.header.type = PACKET_RTS;
		job.end = 0;
	} else if (confirmed || length > WIRE_MAX_PAYLOAD) {
		job.header.type = PACKET_START;
	}
	if (needs_own_source(operation, call->flags))
		err = sfi_operation_copy_source(operation);
	if (!err && (operation->is_rts || confirmed))
		err = sfi_operation_assign_id(operation);
	if (unlikely(err))
		return err;
	job.header.id = operation->id;
	operation->awaited = operation->is_rts + confirmed;
	sfi_outbox_fence(operation, call->flags);
	if (!operation->is_rts || call->flags & FI_FENCE || !sfi_rtr_answer(&job))
		sfi_outbox_request(peer, &job);
	return 0;
}

/* The usual short message to a neighbour. Any other, and any bad call, is for add_message_job. */
static bool send_at_once(struct peer *peer, const struct call *call)
{
	enum transfer transfer = call->kind & FI_TAGGED ? TRANSFER_TAGGED : TRANSFER_MSG;
	const struct fi_msg_tagged *msg = call->msg;
	struct endpoint *endpoint = peer->endpoint;
	struct header header = { .type = PACKET_MESSAGE,
				 .flags = wire_flags(endpoint, call),
				 .tag = msg->tag,
				 .data = msg->data };
	size_t most = MIN(size_limit(endpoint, transfer, call->flags),
			  MIN(sfi_settings.eager_size, WIRE_MAX_PAYLOAD));

	if (msg->iov_count != 1 || msg->msg_iov->iov_len > most ||
	    call->flags & (FI_FENCE | CONFIRM_FLAGS) || peer_is_service(peer) ||
	    domain_has_hmem(endpoint->domain) ||
	    !sfi_outbox_send_at_once(peer, &header, msg->msg_iov->iov_base, msg->msg_iov->iov_len))
		return false;
	if (call_reports_success(endpoint, call))
		sfi_cq_add(endpoint->tx.cq,
			   &(struct completion){
				   .entry = { .op_context = call->context, .flags = call->kind },
				   .source = FI_ADDR_NOTAVAIL });
	counter_count(endpoint->counters[ROLE_SEND], false);
	return true;
}

static ssize_t send_message(struct fid_ep *ep, const struct fi_msg_tagged *msg, uint64_t kind,
			    uint64_t flags, bool silent)
{
	return sfi_transmit(ep, &(struct call){ msg->addr, msg->context, FI_SEND | kind, flags,
						silent, add_message_job, msg, send_at_once });
}

static int post_receive(struct endpoint *endpoint, const struct fi_msg_tagged *msg, uint64_t kind,
			uint64_t flags)
{
	bool has_buffer = !(flags & (FI_PEEK | FI_DISCARD));
	struct receive *receive;
	struct peer *source = NULL;
	int err = 0;

	if (unlikely(flags & FI_MULTI_RECV) && msg->iov_count != 1)
		return refuse(FI_EINVAL, EP_DATA, "FI_MULTI_RECV takes one iov");
	if (unlikely(flags & FI_DISCARD) && !(flags & (FI_PEEK | FI_CLAIM)))
		return refuse(FI_EBADFLAGS, EP_DATA, "FI_DISCARD needs FI_PEEK or FI_CLAIM");
	if (unlikely(flags & FI_PEEK))
		sfi_progress_run(endpoint->domain);
	/* The address of a claim means nothing. */
	if (endpoint->caps & FI_DIRECTED_RECV && msg->addr != FI_ADDR_UNSPEC &&
	    (flags & (FI_PEEK | FI_CLAIM)) != FI_CLAIM)
		err = sfi_peer_at(endpoint, msg->addr, &source);
	receive = err ? NULL : malloc(sizeof(*receive));
	if (unlikely(!receive))
		return err ?: -FI_ENOMEM;
	*receive = (struct receive){
		.envelope = { .peer = source,
			      .tag = msg->tag,
			      .flags = kind == FI_TAGGED ? FLAG_TAGGED : 0 },
		.endpoint = endpoint,
		.context = msg->context,
		.ignore = msg->ignore,
		.flags = flags,
	};
	err = sfi_buffer_set(&receive->buffer, msg->msg_iov, has_buffer ? msg->iov_count : 0,
			     SIZE_MAX);
	err = err ?: find_hmem(endpoint, &receive->buffer, msg->desc);
	err = err ?: sfi_match_post(receive);
	if (unlikely(err))
		free(receive);
	return err;
}

static ssize_t receive_message(struct fid_ep *fid, const struct fi_msg_tagged *msg, uint64_t kind,
			       uint64_t flags)
{
	struct endpoint *endpoint = OBJECT(fid, endpoint);
	int err;

	GUARD(endpoint->domain);
	err = endpoint_check_usable(endpoint);
	if (unlikely(err))
		return err;
	err = post_receive(endpoint, msg, kind, kind == FI_TAGGED ? flags & ~FI_MULTI_RECV : flags);
	endpoint_submit(endpoint);
	return err;
}

#define MSG(...) (&(struct fi_msg_tagged){ __VA_ARGS__ })
#define RX_FLAGS(fid) (OBJECT(fid, endpoint)->rx.flags)

static ssize_t sfi_msg_recvv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			     fi_addr_t source, void *context)
{
	return receive_message(ep, MSG(iov, desc, count, source, 0, 0, context, 0), FI_MSG,
			       RX_FLAGS(ep));
}

static ssize_t sfi_msg_recv(struct fid_ep *ep, void *buffer, size_t length, void *desc,
			    fi_addr_t source, void *context)
{
	return sfi_msg_recvv(ep, ONE_IOV(buffer, length), &desc, 1, source, context);
}

static ssize_t sfi_msg_recvmsg(struct fid_ep *ep, const struct fi_msg *msg, uint64_t flags)
{
	return receive_message(
		ep, MSG(msg->msg_iov, msg->desc, msg->iov_count, msg->addr, 0, 0, msg->context, 0),
		FI_MSG, flags);
}

static ssize_t sfi_msg_sendv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			     fi_addr_t to, void *context)
{
	return send_message(ep, MSG(iov, desc, count, to, 0, 0, context, 0), FI_MSG, TX_FLAGS(ep),
			    false);
}

static ssize_t sfi_msg_send(struct fid_ep *ep, const void *buffer, size_t length, void *desc,
			    fi_addr_t to, void *context)
{
	return sfi_msg_sendv(ep, ONE_IOV(buffer, length), &desc, 1, to, context);
}

static ssize_t sfi_msg_sendmsg(struct fid_ep *ep, const struct fi_msg *msg, uint64_t flags)
{
	return send_message(ep,
			    MSG(msg->msg_iov, msg->desc, msg->iov_count, msg->addr, 0, 0,
				msg->context, msg->data),
			    FI_MSG, flags, false);
}

static ssize_t sfi_msg_inject(struct fid_ep *ep, const void *buffer, size_t length, fi_addr_t to)
{
	return send_message(ep, MSG(ONE_IOV(buffer, length), NULL, 1, to, 0, 0, NULL, 0), FI_MSG,
			    FI_INJECT, true);
}

static ssize_t sfi_msg_senddata(struct fid_ep *ep, const void *buffer, size_t length, void *desc,
				uint64_t data, fi_addr_t to, void *context)
{
	return send_message(ep, MSG(ONE_IOV(buffer, length), &desc, 1, to, 0, 0, context, data),
			    FI_MSG, TX_FLAGS(ep) | FI_REMOTE_CQ_DATA, false);
}

static ssize_t sfi_msg_injectdata(struct fid_ep *ep, const void *buffer, size_t length,
				  uint64_t data, fi_addr_t to)
{
	return send_message(ep, MSG(ONE_IOV(buffer, length), NULL, 1, to, 0, 0, NULL, data), FI_MSG,
			    FI_INJECT | FI_REMOTE_CQ_DATA, true);
}

struct fi_ops_msg sfi_msg_ops = {
	.size = sizeof(sfi_msg_ops),
	.recv = sfi_msg_recv,
	.recvv = sfi_msg_recvv,
	.recvmsg = sfi_msg_recvmsg,
	.send = sfi_msg_send,
	.sendv = sfi_msg_sendv,
	.sendmsg = sfi_msg_sendmsg,
	.inject = sfi_msg_inject,
	.senddata = sfi_msg_senddata,
	.injectdata = sfi_msg_injectdata,
};

static ssize_t sfi_tagged_recvv(struct fid_ep *ep, const struct iovec *iov, void **desc,
				size_t count, fi_addr_t source, uint64_t tag, uint64_t ignore,
				void *context)
{
	return receive_message(ep, MSG(iov, desc, count, source, tag, ignore, context, 0),
			       FI_TAGGED, RX_FLAGS(ep));
}

static ssize_t sfi_tagged_recv(struct fid_ep *ep, void *buffer, size_t length, void *desc,
			       fi_addr_t source, uint64_t tag, uint64_t ignore, void *context)
{
	return sfi_tagged_recvv(ep, ONE_IOV(buffer, length), &desc, 1, source, tag, ignore,
				context);
}

static ssize_t sfi_tagged_recvmsg(struct fid_ep *ep, const struct fi_msg_tagged *msg,
				  uint64_t flags)
{
	return receive_message(ep, msg, FI_TAGGED, flags);
}

static ssize_t sfi_tagged_sendv(struct fid_ep *ep, const struct iovec *iov, void **desc,
				size_t count, fi_addr_t to, uint64_t tag, void *context)
{
	return send_message(ep, MSG(iov, desc, count, to, tag, 0, context, 0), FI_TAGGED,
			    TX_FLAGS(ep), false);
}

static ssize_t sfi_tagged_send(struct fid_ep *ep, const void *buffer, size_t length, void *desc,
			       fi_addr_t to, uint64_t tag, void *context)
{
	return sfi_tagged_sendv(ep, ONE_IOV(buffer, length), &desc, 1, to, tag, context);
}

static ssize_t sfi_tagged_sendmsg(struct fid_ep *ep, const struct fi_msg_tagged *msg,
				  uint64_t flags)
{
	return send_message(ep, msg, FI_TAGGED, flags, false);
}

static ssize_t sfi_tagged_inject(struct fid_ep *ep, const void *buffer, size_t length, fi_addr_t to,
				 uint64_t tag)
{
	return send_message(ep, MSG(ONE_IOV(buffer, length), NULL, 1, to, tag, 0, NULL, 0),
			    FI_TAGGED, FI_INJECT, true);
}

static ssize_t sfi_tagged_senddata(struct fid_ep *ep, const void *buffer, size_t length, void *desc,
				   uint64_t data, fi_addr_t to, uint64_t tag, void *context)
{
	return send_message(ep, MSG(ONE_IOV(buffer, length), &desc, 1, to, tag, 0, context, data),
			    FI_TAGGED, TX_FLAGS(ep) | FI_REMOTE_CQ_DATA, false);
}

static ssize_t sfi_tagged_injectdata(struct fid_ep *ep, const void *buffer, size_t length,
				     uint64_t data, fi_addr_t to, uint64_t tag)
{
	return send_message(ep, MSG(ONE_IOV(buffer, length), NULL, 1, to, tag, 0, NULL, data),
			    FI_TAGGED, FI_INJECT | FI_REMOTE_CQ_DATA, true);
}

struct fi_ops_tagged sfi_tagged_ops = {
	.size = sizeof(sfi_tagged_ops),
	.recv = sfi_tagged_recv,
	.recvv = sfi_tagged_recvv,
	.recvmsg = sfi_tagged_recvmsg,
	.send = sfi_tagged_send,
	.sendv = sfi_tagged_sendv,
	.sendmsg = sfi_tagged_sendmsg,
	.inject = sfi_tagged_inject,
	.senddata = sfi_tagged_senddata,
	.injectdata = sfi_tagged_injectdata,
};
