// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The calls of fi_atomic(3). Each is one packet, which protocol/target.c applies. */
#include "api/api.h"
#include "base/arithmetic.h"

struct values {
	const struct fi_ioc *ioc;
	void **desc;
	size_t count;
};

/* The arguments of any of the three families of calls. */
struct atomic_call {
	const struct fi_msg_atomic *msg;
	uint64_t family; /* 0, FI_FETCH_ATOMIC or FI_COMPARE_ATOMIC */
	struct values results, compares;
};

int sfi_atomic_query(struct fid_domain *domain, enum fi_datatype datatype, enum fi_op operation,
		     struct fi_atomic_attr *attr, uint64_t flags)
{
	size_t size = sfi_arithmetic_size(datatype, operation);
	bool compares = flags & FI_COMPARE_ATOMIC;

	if (flags & ~(FI_FETCH_ATOMIC | FI_COMPARE_ATOMIC))
		return flags & FI_TAGGED ? -FI_EOPNOTSUPP : -FI_EBADFLAGS;
	if (compares && flags & FI_FETCH_ATOMIC)
		return -FI_EBADFLAGS;
	if (!size || compares != arithmetic_compares(operation) ||
	    (operation == FI_ATOMIC_READ && !flags))
		return -FI_EOPNOTSUPP;
	attr->size = size;
	attr->count = WIRE_MAX_PAYLOAD / size / (compares ? 2 : 1);
	return 0;
}

static int set_values(const struct endpoint *endpoint, struct buffer *buffer,
		      const struct values *values, size_t size, size_t limit)
{
	const struct fi_ioc *ioc = values->ioc;
	struct iovec iov[IOV_LIMIT];

	for (size_t i = 0; i < MIN(values->count, IOV_LIMIT); i++)
		iov[i] = (struct iovec){ ioc[i].addr, MIN(ioc[i].count, SIZE_MAX / size) * size };
	return sfi_buffer_set(buffer, iov, values->count, limit)
		       ?: find_hmem(endpoint, buffer, values->desc);
}

/* Writes the segments that count values go to. Returns how many there are, or -1. */
static int put_segments(struct wire_segment *segments, const struct fi_msg_atomic *msg,
			size_t count)
{
	int used = 0;

	for (size_t i = 0; i < MIN(msg->rma_iov_count, IOV_LIMIT) && count; i++) {
		const struct fi_rma_ioc *remote = &msg->rma_iov[i];

		segments[used] = (struct wire_segment){ remote->addr, MIN(remote->count, count),
							remote->key };
		count -= segments[used++].count;
	}
	return count ? -1 : used;
}

/* Makes the packet's payload the operation's source. Returns the number of segments. */
static int pack_atomic(struct operation *operation, const struct atomic_call *atomic, size_t size,
		       size_t limit)
{
	const struct fi_msg_atomic *msg = atomic->msg;
	const struct endpoint *endpoint = operation->peer->endpoint;
	struct buffer operands, compares, *result = operation->result;
	bool reads_only = msg->op == FI_ATOMIC_READ;
	struct values given = { msg->msg_iov, msg->desc, reads_only ? 0 : msg->iov_count };
	struct wire_segment segments[IOV_LIMIT];
	char *payload;
	size_t length;
	int used, err;

	err = set_values(endpoint, &operands, &given, size, limit);
	err = err ?: set_values(endpoint, &compares, &atomic->compares, size, limit);
	err = err ?: set_values(endpoint, result, &atomic->results, size, limit);
	if (err)
		return err;
	length = reads_only ? result->length : operands.length;
	used = put_segments(segments, msg, length / size);
	if (used < 0 || (atomic->family && result->length < length) ||
	    (atomic->family == FI_COMPARE_ATOMIC && compares.length != length))
		return refuse(FI_EINVAL, EP_DATA, "the iovs of an atomic differ in length");

	length = used * sizeof(*segments);
	payload = sfi_operation_allocate_source(operation,
						length + operands.length + compares.length);
	if (!payload)
		return -FI_ENOMEM;
	memcpy(payload, segments, length);
	payload += length;
	err = copy_from_buffer(endpoint, &operands, 0, payload, operands.length);
	err = err
		      ?: copy_from_buffer(endpoint, &compares, 0, payload + operands.length,
					  compares.length);
	return err ?: used;
}

static int add_atomic_job(struct operation *operation, const struct call *call)
{
	const struct atomic_call *atomic = call->msg;
	const struct fi_msg_atomic *msg = atomic->msg;
	size_t limit = size_limit(operation->peer->endpoint, TRANSFER_ATOMIC, call->flags);
	struct job job = { .operation = operation,
			   .header = { .type = PACKET_ATOMIC,
				       .flags = (atomic->family ? FLAG_READ : 0) |
						(call->flags & FI_REMOTE_CQ_DATA ? FLAG_DATA : 0),
				       .data = msg->data,
				       .datatype = msg->datatype,
				       .operation = msg->op,
				       .format = arithmetic_format(msg->datatype) } };
	struct fi_atomic_attr attr;
	int segments;

	if (sfi_atomic_query(NULL, msg->datatype, msg->op, &attr, atomic->family))
		return refuse(FI_EOPNOTSUPP, EP_DATA, "this call has no operation %d on type %d",
			      msg->op, msg->datatype);
	segments = pack_atomic(operation, atomic, attr.size, MIN(limit, attr.count * attr.size));
	if (segments < 0)
		return segments;
	if (sfi_operation_assign_id(operation))
		return -FI_ENOMEM;
	job.header.length = segments;
	job.header.id = operation->id;
	job.end = operation->source.length;
	sfi_outbox_fence(operation, call->flags);
	sfi_outbox_request(operation->peer, &job);
	return 0;
}

static ssize_t start_atomic(struct fid_ep *ep, const struct atomic_call *atomic, uint64_t flags,
			    bool silent)
{
	uint64_t kind = FI_ATOMIC | (atomic->family ? FI_READ : FI_WRITE);

	return sfi_transmit(ep, &(struct call){ atomic->msg->addr, atomic->msg->context, kind,
						flags, silent, add_atomic_job, atomic, NULL });
}

static ssize_t sfi_atomic_writemsg(struct fid_ep *ep, const struct fi_msg_atomic *msg,
				   uint64_t flags)
{
	return start_atomic(ep, &(struct atomic_call){ .msg = msg }, flags, false);
}

static ssize_t sfi_atomic_fetchmsg(struct fid_ep *ep, const struct fi_msg_atomic *msg,
				   struct fi_ioc *results, void **result_desc, size_t result_count,
				   uint64_t flags)
{
	struct atomic_call atomic = {
		msg, FI_FETCH_ATOMIC, { results, result_desc, result_count }, { 0 }
	};

	return start_atomic(ep, &atomic, flags, false);
}

static ssize_t sfi_atomic_comparemsg(struct fid_ep *ep, const struct fi_msg_atomic *msg,
				     const struct fi_ioc *compares, void **compare_desc,
				     size_t compare_count, struct fi_ioc *results,
				     void **result_desc, size_t result_count, uint64_t flags)
{
	struct atomic_call atomic = { msg,
				      FI_COMPARE_ATOMIC,
				      { results, result_desc, result_count },
				      { compares, compare_desc, compare_count } };

	return start_atomic(ep, &atomic, flags, false);
}

#define ONE_IOC(buffer, count) (&(struct fi_ioc){ (void *)(buffer), (count) })
/* The remote range is as long as the local one. */
#define MSG(iov, desc, count, context)                                                             \
	(&(struct fi_msg_atomic){ iov, desc, count, to,                                            \
				  &(struct fi_rma_ioc){ address, SIZE_MAX, key }, 1, datatype, op, \
				  context, 0 })

static ssize_t sfi_atomic_write(struct fid_ep *ep, const void *buffer, size_t count, void *desc,
				fi_addr_t to, uint64_t address, uint64_t key,
				enum fi_datatype datatype, enum fi_op op, void *context)
{
	return sfi_atomic_writemsg(ep, MSG(ONE_IOC(buffer, count), &desc, 1, context),
				   TX_FLAGS(ep));
}

static ssize_t sfi_atomic_writev(struct fid_ep *ep, const struct fi_ioc *iov, void **desc,
				 size_t count, fi_addr_t to, uint64_t address, uint64_t key,
				 enum fi_datatype datatype, enum fi_op op, void *context)
{
	return sfi_atomic_writemsg(ep, MSG(iov, desc, count, context), TX_FLAGS(ep));
}

static ssize_t sfi_atomic_inject(struct fid_ep *ep, const void *buffer, size_t count, fi_addr_t to,
				 uint64_t address, uint64_t key, enum fi_datatype datatype,
				 enum fi_op op)
{
	return start_atomic(
		ep, &(struct atomic_call){ .msg = MSG(ONE_IOC(buffer, count), NULL, 1, NULL) },
		FI_INJECT, true);
}

static ssize_t sfi_atomic_fetch(struct fid_ep *ep, const void *buffer, size_t count, void *desc,
				void *result, void *result_desc, fi_addr_t to, uint64_t address,
				uint64_t key, enum fi_datatype datatype, enum fi_op op,
				void *context)
{
	return sfi_atomic_fetchmsg(ep, MSG(ONE_IOC(buffer, count), &desc, 1, context),
				   ONE_IOC(result, count), &result_desc, 1, TX_FLAGS(ep));
}

static ssize_t sfi_atomic_fetchv(struct fid_ep *ep, const struct fi_ioc *iov, void **desc,
				 size_t count, struct fi_ioc *results, void **result_desc,
				 size_t result_count, fi_addr_t to, uint64_t address, uint64_t key,
				 enum fi_datatype datatype, enum fi_op op, void *context)
{
	return sfi_atomic_fetchmsg(ep, MSG(iov, desc, count, context), results, result_desc,
				   result_count, TX_FLAGS(ep));
}

static ssize_t sfi_atomic_compare(struct fid_ep *ep, const void *buffer, size_t count, void *desc,
				  const void *compared, void *compare_desc, void *result,
				  void *result_desc, fi_addr_t to, uint64_t address, uint64_t key,
				  enum fi_datatype datatype, enum fi_op op, void *context)
{
	return sfi_atomic_comparemsg(ep, MSG(ONE_IOC(buffer, count), &desc, 1, context),
				     ONE_IOC(compared, count), &compare_desc, 1,
				     ONE_IOC(result, count), &result_desc, 1, TX_FLAGS(ep));
}

static ssize_t sfi_atomic_comparev(struct fid_ep *ep, const struct fi_ioc *iov, void **desc,
				   size_t count, const struct fi_ioc *compares, void **compare_desc,
				   size_t compare_count, struct fi_ioc *results, void **result_desc,
				   size_t result_count, fi_addr_t to, uint64_t address,
				   uint64_t key, enum fi_datatype datatype, enum fi_op op,
				   void *context)
{
	return sfi_atomic_comparemsg(ep, MSG(iov, desc, count, context), compares, compare_desc,
				     compare_count, results, result_desc, result_count,
				     TX_FLAGS(ep));
}

static int most_values(struct fid_ep *ep, enum fi_datatype datatype, enum fi_op op, size_t *count,
		       uint64_t family)
{
	size_t limit = size_limit(OBJECT(ep, endpoint), TRANSFER_ATOMIC, 0);
	struct fi_atomic_attr attr;
	int err = sfi_atomic_query(NULL, datatype, op, &attr, family);

	if (!err)
		*count = MIN(attr.count, limit / attr.size);
	return err;
}

static int sfi_atomic_writevalid(struct fid_ep *ep, enum fi_datatype datatype, enum fi_op op,
				 size_t *count)
{
	return most_values(ep, datatype, op, count, 0);
}

static int sfi_atomic_fetchvalid(struct fid_ep *ep, enum fi_datatype datatype, enum fi_op op,
				 size_t *count)
{
	return most_values(ep, datatype, op, count, FI_FETCH_ATOMIC);
}

static int sfi_atomic_comparevalid(struct fid_ep *ep, enum fi_datatype datatype, enum fi_op op,
				   size_t *count)
{
	return most_values(ep, datatype, op, count, FI_COMPARE_ATOMIC);
}

struct fi_ops_atomic sfi_atomic_ops = {
	.size = sizeof(sfi_atomic_ops),
	.write = sfi_atomic_write,
	.writev = sfi_atomic_writev,
	.writemsg = sfi_atomic_writemsg,
	.inject = sfi_atomic_inject,
	.readwrite = sfi_atomic_fetch,
	.readwritev = sfi_atomic_fetchv,
	.readwritemsg = sfi_atomic_fetchmsg,
	.compwrite = sfi_atomic_compare,
	.compwritev = sfi_atomic_comparev,
	.compwritemsg = sfi_atomic_comparemsg,
	.writevalid = sfi_atomic_writevalid,
	.readwritevalid = sfi_atomic_fetchvalid,
	.compwritevalid = sfi_atomic_comparevalid,
};
