// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The calls of fi_rma(3), and what their targets do. */
#include "protocol/outbox.h"
#include "protocol/target.h"
#include "state/endpoint.h"

#include <rdma/fi_rma.h>

void target_report(struct endpoint *endpoint, const struct peer *peer, struct mr *mr, uint64_t kind,
		   const struct header *header)
{
	bool writes = kind & FI_REMOTE_WRITE;

	if (header->flags & FLAG_DATA)
		cq_add(endpoint->rx.cq,
		       &(struct completion){ .entry = { .flags = kind | FI_REMOTE_CQ_DATA,
							.len = header->length,
							.data = header->data },
					     .source = peer_index(peer) });
	counter_count(endpoint->counters[writes ? ROLE_REMOTE_WRITE : ROLE_REMOTE_READ], false);
	if (writes && mr)
		counter_count(mr->counter, false);
}

void target_take_immediate(struct endpoint *endpoint, uint64_t cookie, uint32_t data, size_t length)
{
	struct header header = { .flags = data == WIRE_NO_DATA ? 0 : FLAG_DATA,
				 .data = data,
				 .length = length };

	target_report(endpoint, NULL, ids_find(&endpoint->domain->mrs, cookie),
		      FI_RMA | FI_REMOTE_WRITE, &header);
}

void target_take_notice(struct peer *peer, const struct packet *packet)
{
	const struct header *header = &packet->header;

	if (target_admits(peer, header, FI_RMA))
		target_report(
			peer->endpoint, peer, mr_by_key(peer->endpoint->domain, header->key),
			FI_RMA | (header->flags & FLAG_READ ? FI_REMOTE_READ : FI_REMOTE_WRITE),
			header);
}

bool target_admits(const struct peer *peer, const struct header *header, uint64_t caps)
{
	const struct endpoint *endpoint = peer->endpoint;

	if (unlikely(endpoint->exiting))
		log_warn(EP_DATA, "refused a peer: this process is exiting");
	else if (header->secret != endpoint->domain->secret)
		log_warn(EP_DATA,
			 "refused a peer that does not have this endpoint's whole address");
	else if ((endpoint->caps & caps) != caps)
		log_warn(EP_DATA,
			 "refused a peer: this endpoint lacks the capability to be its target");
	else
		return true;
	return false;
}

static const struct mr *locate(const struct peer *peer, const struct header *header,
			       uint64_t access, char **bytes)
{
	struct mr *mr = NULL;

	if (target_admits(peer, header, FI_RMA | access))
		mr = mr_for_peer(peer->endpoint->domain, header->key, header->address,
				 header->length, access, bytes);
	if (mr && header->flags & FLAG_AFTER_NAK)
		mr_refresh(mr);
	return mr;
}

/* Each packet names the whole range, so a write that is out of bounds touches nothing. */
void target_take_write(struct peer *peer, const struct packet *packet)
{
	const struct header *header = &packet->header;
	char *bytes;
	const struct mr *mr = locate(peer, header, FI_REMOTE_WRITE, &bytes);
	bool allowed = mr && mr_is_backed(mr, bytes + header->offset, packet->size, true);

	if (allowed)
		copy_ascending(bytes + header->offset, packet->payload, packet->size);
	if (header->offset + packet->size == header->length)
		response_send(peer, header, allowed ? 0 : FI_EACCES, NULL, 0);
	else if (!allowed)
		response_send_nak(peer, header, FI_EACCES);
}

void target_take_read(struct peer *peer, const struct packet *packet)
{
	const struct header *header = &packet->header;
	char *bytes;
	const struct mr *mr = locate(peer, header, FI_REMOTE_READ, &bytes);

	if (mr && mr_is_backed(mr, bytes, header->length, false))
		response_send(peer, header, 0, bytes, header->length);
	else
		response_send(peer, header, FI_EACCES, NULL, 0);
}

static int check_segments(const struct fi_msg_rma *msg, size_t length)
{
	size_t total = 0;

	if (unlikely(msg->rma_iov_count > IOV_LIMIT))
		return refuse(FI_EINVAL, EP_DATA, "%zu remote iovs; the limit is %d",
			      msg->rma_iov_count, IOV_LIMIT);
	for (size_t i = 0; i < msg->rma_iov_count; i++)
		total += MIN(msg->rma_iov[i].len, length);
	if (unlikely(total < length))
		return refuse(FI_EINVAL, EP_DATA, "%zu local bytes, but only %zu remote ones",
			      length, total);
	return 0;
}

static void add_jobs(struct operation *operation, const struct fi_msg_rma *msg, size_t length,
		     bool by_sends)
{
	bool reads = operation->flags & FI_READ;
	size_t offset = 0;

	for (const struct fi_rma_iov *remote = msg->rma_iov; offset < length; remote++) {
		size_t part = MIN(remote->len, length - offset);
		struct job job = {
			.kind = by_sends ? JOB_PACKETS
				: reads	 ? JOB_READ
					 : JOB_WRITE,
			.operation = operation,
			.offset = offset,
			.end = offset + part,
			.header = { .type = reads ? PACKET_READ : PACKET_WRITE,
				    .key = remote->key,
				    .length = part,
				    .offset = reads ? offset : 0,
				    .address = remote->addr,
				    .id = operation->id },
		};

		if (part)
			outbox_request(operation->peer, &job);
		offset += part;
	}
}

static int submit(struct operation *operation, const struct fi_msg_rma *msg, uint64_t flags)
{
	struct peer *peer = operation->peer;
	const struct options *options = &peer->endpoint->options;
	bool reads = operation->flags & FI_READ;
	struct buffer *local = reads ? &operation->result : &operation->source;
	bool by_sends = !options->device_rdma || peer->address.wants & WANTS_SENDS;
	int err = buffer_set(local, msg->msg_iov, msg->iov_count,
			     options_size_limit(options, TRANSFER_RMA, reads ? 0 : flags));

	err = err ?: check_segments(msg, local->length);
	if (unlikely(err))
		return err;
	operation_set_lkeys(operation, local, msg->desc);
	operation->notice_flags = reads ? FLAG_READ : flags & FI_REMOTE_CQ_DATA ? FLAG_DATA : 0;
	/* The wishes of a service's next life are not known yet, so the lookup decides. */
	operation->needs_notice = operation->notice_flags & FLAG_DATA ||
				  peer->address.wants & WANTS_EVENTS || peer->needs_lookup;
	operation->data = msg->data;
	operation->key = msg->rma_iov_count ? msg->rma_iov[0].key : 0;
	/* The device may hand a write back, to be done again or by packets. */
	if (flags & FI_INJECT && !reads)
		err = operation_copy_source(operation);
	if (!err && by_sends)
		err = operation_assign_id(operation);
	if (unlikely(err))
		return err;
	outbox_fence(operation, flags);
	add_jobs(operation, msg, local->length, by_sends);
	return 0;
}

static ssize_t transfer(struct fid_ep *fid, const struct fi_msg_rma *msg, uint64_t kind,
			uint64_t flags, bool silent)
{
	struct endpoint *endpoint = to_endpoint(fid);
	struct request request = { msg->addr, msg->context, FI_RMA | kind, flags, silent };
	struct operation *operation;
	int err;

	domain_lock(endpoint->domain);
	err = operation_start(endpoint, &request, &operation);
	if (!err)
		err = operation_launch(operation, &request, submit(operation, msg, flags));
	domain_unlock(endpoint->domain);
	return err;
}

/* The remote range is as long as the local one. */
#define MSG(iov, desc, count, peer, address, key, context, data)                                   \
	(&(struct fi_msg_rma){ iov, desc, count, peer,                                             \
			       &(struct fi_rma_iov){ address, SIZE_MAX, key }, 1, context, data })

static ssize_t rma_read(struct fid_ep *ep, void *buffer, size_t length, void *desc, fi_addr_t from,
			uint64_t address, uint64_t key, void *context)
{
	return transfer(ep, MSG(ONE_IOV(buffer, length), &desc, 1, from, address, key, context, 0),
			FI_READ, TX_FLAGS(ep), false);
}

static ssize_t rma_readv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			 fi_addr_t from, uint64_t address, uint64_t key, void *context)
{
	return transfer(ep, MSG(iov, desc, count, from, address, key, context, 0), FI_READ,
			TX_FLAGS(ep), false);
}

static ssize_t rma_readmsg(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
	return transfer(ep, msg, FI_READ, flags, false);
}

static ssize_t rma_write(struct fid_ep *ep, const void *buffer, size_t length, void *desc,
			 fi_addr_t to, uint64_t address, uint64_t key, void *context)
{
	return transfer(ep, MSG(ONE_IOV(buffer, length), &desc, 1, to, address, key, context, 0),
			FI_WRITE, TX_FLAGS(ep), false);
}

static ssize_t rma_writev(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			  fi_addr_t to, uint64_t address, uint64_t key, void *context)
{
	return transfer(ep, MSG(iov, desc, count, to, address, key, context, 0), FI_WRITE,
			TX_FLAGS(ep), false);
}

static ssize_t rma_writemsg(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
	return transfer(ep, msg, FI_WRITE, flags, false);
}

static ssize_t rma_inject(struct fid_ep *ep, const void *buffer, size_t length, fi_addr_t to,
			  uint64_t address, uint64_t key)
{
	return transfer(ep, MSG(ONE_IOV(buffer, length), NULL, 1, to, address, key, NULL, 0),
			FI_WRITE, FI_INJECT, true);
}

static ssize_t rma_writedata(struct fid_ep *ep, const void *buffer, size_t length, void *desc,
			     uint64_t data, fi_addr_t to, uint64_t address, uint64_t key,
			     void *context)
{
	return transfer(ep, MSG(ONE_IOV(buffer, length), &desc, 1, to, address, key, context, data),
			FI_WRITE, TX_FLAGS(ep) | FI_REMOTE_CQ_DATA, false);
}

static ssize_t rma_injectdata(struct fid_ep *ep, const void *buffer, size_t length, uint64_t data,
			      fi_addr_t to, uint64_t address, uint64_t key)
{
	return transfer(ep, MSG(ONE_IOV(buffer, length), NULL, 1, to, address, key, NULL, data),
			FI_WRITE, FI_INJECT | FI_REMOTE_CQ_DATA, true);
}

struct fi_ops_rma rma_ops = {
	.size = sizeof(rma_ops),
	.read = rma_read,
	.readv = rma_readv,
	.readmsg = rma_readmsg,
	.write = rma_write,
	.writev = rma_writev,
	.writemsg = rma_writemsg,
	.inject = rma_inject,
	.writedata = rma_writedata,
	.injectdata = rma_injectdata,
};
