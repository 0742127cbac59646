// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The calls of fi_rma(3). */
#include "api/api.h"

#include <rdma/fi_rma.h>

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

static void add_job_per_segment(struct operation *operation, const struct fi_msg_rma *msg,
				size_t length, bool by_sends)
{
	bool reads = operation->flags & FI_READ;
	enum job_kind rdma = reads ? JOB_READ : JOB_WRITE;
	size_t offset = 0;

	for (const struct fi_rma_iov *remote = msg->rma_iov; offset < length; remote++) {
		size_t part = MIN(remote->len, length - offset);
		struct job job = {
			.kind = by_sends ? JOB_PACKETS : rdma,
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
			sfi_outbox_request(operation->peer, &job);
		offset += part;
	}
}

static int add_rma_jobs(struct operation *operation, const struct call *call)
{
	const struct fi_msg_rma *msg = call->msg;
	uint64_t flags = call->flags;
	struct peer *peer = operation->peer;
	bool reads = operation->flags & FI_READ;
	struct buffer *local = reads ? operation->result : &operation->source;
	bool by_sends = !peer->endpoint->options.device_rdma || peer->address.wants & WANTS_SENDS;
	int err = sfi_buffer_set(local, msg->msg_iov, msg->iov_count,
				 size_limit(peer->endpoint, TRANSFER_RMA, reads ? 0 : flags));

	err = err ?: check_segments(msg, local->length);
	err = err ?: find_hmem(peer->endpoint, local, msg->desc);
	if (unlikely(err))
		return err;
	sfi_operation_set_lkeys(operation, local, msg->desc);
	operation->notice_flags = reads ? FLAG_READ : flags & FI_REMOTE_CQ_DATA ? FLAG_DATA : 0;
	/* What a service's next incarnation wants is not known yet, so the lookup decides. */
	operation->needs_notice = operation->notice_flags & FLAG_DATA ||
				  peer->address.wants & WANTS_EVENTS || peer->needs_lookup;
	operation->data = msg->data;
	operation->key = msg->rma_iov_count ? msg->rma_iov[0].key : 0;
	/* Even a write that leaves now may be refused, and have to be sent again. */
	if (flags & FI_INJECT && !reads)
		err = sfi_operation_copy_source(operation);
	if (!err && by_sends)
		err = sfi_operation_assign_id(operation);
	if (unlikely(err))
		return err;
	sfi_outbox_fence(operation, flags);
	add_job_per_segment(operation, msg, local->length, by_sends);
	return 0;
}

static ssize_t start_rma(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t kind,
			 uint64_t flags, bool silent)
{
	return sfi_transmit(ep, &(struct call){ msg->addr, msg->context, FI_RMA | kind, flags,
						silent, add_rma_jobs, msg, NULL });
}

/* The remote range is as long as the local one. */
#define MSG(iov, desc, count, peer, address, key, context, data)                                   \
	(&(struct fi_msg_rma){ iov, desc, count, peer,                                             \
			       &(struct fi_rma_iov){ address, SIZE_MAX, key }, 1, context, data })

static ssize_t sfi_rma_readv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			     fi_addr_t from, uint64_t address, uint64_t key, void *context)
{
	return start_rma(ep, MSG(iov, desc, count, from, address, key, context, 0), FI_READ,
			 TX_FLAGS(ep), false);
}

static ssize_t sfi_rma_read(struct fid_ep *ep, void *buffer, size_t length, void *desc,
			    fi_addr_t from, uint64_t address, uint64_t key, void *context)
{
	return sfi_rma_readv(ep, ONE_IOV(buffer, length), &desc, 1, from, address, key, context);
}

static ssize_t sfi_rma_readmsg(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
	return start_rma(ep, msg, FI_READ, flags, false);
}

static ssize_t sfi_rma_writev(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			      fi_addr_t to, uint64_t address, uint64_t key, void *context)
{
	return start_rma(ep, MSG(iov, desc, count, to, address, key, context, 0), FI_WRITE,
			 TX_FLAGS(ep), false);
}

static ssize_t sfi_rma_write(struct fid_ep *ep, const void *buffer, size_t length, void *desc,
			     fi_addr_t to, uint64_t address, uint64_t key, void *context)
{
	return sfi_rma_writev(ep, ONE_IOV(buffer, length), &desc, 1, to, address, key, context);
}

static ssize_t sfi_rma_writemsg(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
	return start_rma(ep, msg, FI_WRITE, flags, false);
}

static ssize_t sfi_rma_inject(struct fid_ep *ep, const void *buffer, size_t length, fi_addr_t to,
			      uint64_t address, uint64_t key)
{
	return start_rma(ep, MSG(ONE_IOV(buffer, length), NULL, 1, to, address, key, NULL, 0),
			 FI_WRITE, FI_INJECT, true);
}

static ssize_t sfi_rma_writedata(struct fid_ep *ep, const void *buffer, size_t length, void *desc,
				 uint64_t data, fi_addr_t to, uint64_t address, uint64_t key,
				 void *context)
{
	return start_rma(ep,
			 MSG(ONE_IOV(buffer, length), &desc, 1, to, address, key, context, data),
			 FI_WRITE, TX_FLAGS(ep) | FI_REMOTE_CQ_DATA, false);
}

static ssize_t sfi_rma_injectdata(struct fid_ep *ep, const void *buffer, size_t length,
				  uint64_t data, fi_addr_t to, uint64_t address, uint64_t key)
{
	return start_rma(ep, MSG(ONE_IOV(buffer, length), NULL, 1, to, address, key, NULL, data),
			 FI_WRITE, FI_INJECT | FI_REMOTE_CQ_DATA, true);
}

struct fi_ops_rma sfi_rma_ops = {
	.size = sizeof(sfi_rma_ops),
	.read = sfi_rma_read,
	.readv = sfi_rma_readv,
	.readmsg = sfi_rma_readmsg,
	.write = sfi_rma_write,
	.writev = sfi_rma_writev,
	.writemsg = sfi_rma_writemsg,
	.inject = sfi_rma_inject,
	.writedata = sfi_rma_writedata,
	.injectdata = sfi_rma_injectdata,
};
