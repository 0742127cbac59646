// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The calls of fi_atomic(3). Each is one packet, which protocol/target.c applies. */
#include "api/transmit.h"
#include "base/arithmetic.h"

/* One of the three families of calls, with what it has beyond the message. */
struct extras {
	uint64_t family; /* 0, FI_FETCH_ATOMIC or FI_COMPARE_ATOMIC */
	const struct fi_ioc *results;
	size_t result_count;
	const struct fi_ioc *compares;
	size_t compare_count;
};

int atomic_query(struct fid_domain *domain, enum fi_datatype datatype, enum fi_op operation,
		 struct fi_atomic_attr *attr, uint64_t flags)
{
	size_t size = arithmetic_size(datatype, operation);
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

static int set_values(struct buffer *buffer, const struct fi_ioc *ioc, size_t count, size_t size,
		      size_t limit)
{
	struct iovec iov[IOV_LIMIT];

	for (size_t i = 0; i < MIN(count, IOV_LIMIT); i++)
		iov[i] = (struct iovec){ ioc[i].addr, MIN(ioc[i].count, SIZE_MAX / size) * size };
	return buffer_set(buffer, iov, count, limit);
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
static int pack(struct operation *operation, const struct fi_msg_atomic *msg,
		const struct extras *extras, size_t size, size_t limit)
{
	struct wire_segment segments[IOV_LIMIT];
	struct buffer operands, compares;
	char *payload;
	size_t length;
	int used, err;

	err = set_values(&operands, msg->msg_iov, msg->op == FI_ATOMIC_READ ? 0 : msg->iov_count,
			 size, limit);
	err = err ?: set_values(&compares, extras->compares, extras->compare_count, size, limit);
	err = err
		      ?: set_values(&operation->result, extras->results, extras->result_count, size,
				    limit);
	if (err)
		return err;
	length = msg->op == FI_ATOMIC_READ ? operation->result.length : operands.length;
	used = put_segments(segments, msg, length / size);
	if (used < 0 || (extras->family && operation->result.length < length) ||
	    (extras->family == FI_COMPARE_ATOMIC && compares.length != length))
		return refuse(FI_EINVAL, EP_DATA, "the iovs of an atomic differ in length");

	length = used * sizeof(*segments);
	payload = operation_allocate_source(operation, length + operands.length + compares.length);
	if (!payload)
		return -FI_ENOMEM;
	memcpy(payload, segments, length);
	buffer_read(&operands, 0, payload + length, operands.length);
	buffer_read(&compares, 0, payload + length + operands.length, compares.length);
	return used;
}

static int add_atomic_job(struct operation *operation, const struct fi_msg_atomic *msg,
			  const struct extras *extras, uint64_t flags)
{
	size_t limit =
		options_size_limit(&operation->peer->endpoint->options, TRANSFER_ATOMIC, flags);
	struct job job = { .operation = operation,
			   .header = { .type = PACKET_ATOMIC,
				       .flags = (extras->family ? FLAG_READ : 0) |
						(flags & FI_REMOTE_CQ_DATA ? FLAG_DATA : 0),
				       .data = msg->data,
				       .datatype = msg->datatype,
				       .operation = msg->op } };
	struct fi_atomic_attr attr;
	int result;

	if (atomic_query(NULL, msg->datatype, msg->op, &attr, extras->family))
		return refuse(FI_EOPNOTSUPP, EP_DATA, "this call has no operation %d on type %d",
			      msg->op, msg->datatype);
	result = pack(operation, msg, extras, attr.size, MIN(limit, attr.count * attr.size));
	if (result < 0)
		return result;
	job.header.length = result;
	result = operation_assign_id(operation);
	if (result)
		return result;
	job.header.id = operation->id;
	job.end = operation->source.length;
	outbox_fence(operation, flags);
	outbox_request(operation->peer, &job);
	return 0;
}

static ssize_t start_atomic(struct fid_ep *fid, const struct fi_msg_atomic *msg,
			    const struct extras *extras, uint64_t flags, bool silent)
{
	struct endpoint *endpoint = to_endpoint(fid);
	struct call call = { msg->addr, msg->context,
			     FI_ATOMIC | (extras->family ? FI_READ : FI_WRITE), flags, silent };
	struct operation *operation;
	int err;

	GUARD(endpoint->domain);
	err = transmit_begin(endpoint, &call, &operation);
	return err ?: transmit_end(operation, &call, add_atomic_job(operation, msg, extras, flags));
}

#define ONE_IOC(buffer, count) (&(struct fi_ioc){ (void *)(buffer), (count) })
/* The remote range is as long as the local one. */
#define MSG(iov, count, context)                                                                   \
	(&(struct fi_msg_atomic){ iov, NULL, count, to,                                            \
				  &(struct fi_rma_ioc){ address, SIZE_MAX, key }, 1, datatype, op, \
				  context, 0 })
#define PLAIN (&(struct extras){ 0 })
#define FETCH(results, count) (&(struct extras){ FI_FETCH_ATOMIC, results, count, NULL, 0 })
#define COMPARE(...) (&(struct extras){ FI_COMPARE_ATOMIC, __VA_ARGS__ })

static ssize_t plain(struct fid_ep *ep, const void *buffer, size_t count, void *desc, fi_addr_t to,
		     uint64_t address, uint64_t key, enum fi_datatype datatype, enum fi_op op,
		     void *context)
{
	return start_atomic(ep, MSG(ONE_IOC(buffer, count), 1, context), PLAIN, TX_FLAGS(ep),
			    false);
}

static ssize_t plain_vector(struct fid_ep *ep, const struct fi_ioc *iov, void **desc, size_t count,
			    fi_addr_t to, uint64_t address, uint64_t key, enum fi_datatype datatype,
			    enum fi_op op, void *context)
{
	return start_atomic(ep, MSG(iov, count, context), PLAIN, TX_FLAGS(ep), false);
}

static ssize_t plain_msg(struct fid_ep *ep, const struct fi_msg_atomic *msg, uint64_t flags)
{
	return start_atomic(ep, msg, PLAIN, flags, false);
}

static ssize_t inject(struct fid_ep *ep, const void *buffer, size_t count, fi_addr_t to,
		      uint64_t address, uint64_t key, enum fi_datatype datatype, enum fi_op op)
{
	return start_atomic(ep, MSG(ONE_IOC(buffer, count), 1, NULL), PLAIN, FI_INJECT, true);
}

static ssize_t fetch(struct fid_ep *ep, const void *buffer, size_t count, void *desc, void *result,
		     void *result_desc, fi_addr_t to, uint64_t address, uint64_t key,
		     enum fi_datatype datatype, enum fi_op op, void *context)
{
	return start_atomic(ep, MSG(ONE_IOC(buffer, count), 1, context),
			    FETCH(ONE_IOC(result, count), 1), TX_FLAGS(ep), false);
}

static ssize_t fetch_vector(struct fid_ep *ep, const struct fi_ioc *iov, void **desc, size_t count,
			    struct fi_ioc *results, void **result_desc, size_t result_count,
			    fi_addr_t to, uint64_t address, uint64_t key, enum fi_datatype datatype,
			    enum fi_op op, void *context)
{
	return start_atomic(ep, MSG(iov, count, context), FETCH(results, result_count),
			    TX_FLAGS(ep), false);
}

static ssize_t fetch_msg(struct fid_ep *ep, const struct fi_msg_atomic *msg, struct fi_ioc *results,
			 void **result_desc, size_t result_count, uint64_t flags)
{
	return start_atomic(ep, msg, FETCH(results, result_count), flags, false);
}

static ssize_t compare(struct fid_ep *ep, const void *buffer, size_t count, void *desc,
		       const void *compared, void *compare_desc, void *result, void *result_desc,
		       fi_addr_t to, uint64_t address, uint64_t key, enum fi_datatype datatype,
		       enum fi_op op, void *context)
{
	return start_atomic(ep, MSG(ONE_IOC(buffer, count), 1, context),
			    COMPARE(ONE_IOC(result, count), 1, ONE_IOC(compared, count), 1),
			    TX_FLAGS(ep), false);
}

static ssize_t compare_vector(struct fid_ep *ep, const struct fi_ioc *iov, void **desc,
			      size_t count, const struct fi_ioc *compares, void **compare_desc,
			      size_t compare_count, struct fi_ioc *results, void **result_desc,
			      size_t result_count, fi_addr_t to, uint64_t address, uint64_t key,
			      enum fi_datatype datatype, enum fi_op op, void *context)
{
	return start_atomic(ep, MSG(iov, count, context),
			    COMPARE(results, result_count, compares, compare_count), TX_FLAGS(ep),
			    false);
}

static ssize_t compare_msg(struct fid_ep *ep, const struct fi_msg_atomic *msg,
			   const struct fi_ioc *compares, void **compare_desc, size_t compare_count,
			   struct fi_ioc *results, void **result_desc, size_t result_count,
			   uint64_t flags)
{
	return start_atomic(ep, msg, COMPARE(results, result_count, compares, compare_count), flags,
			    false);
}

static int valid(struct fid_ep *ep, enum fi_datatype datatype, enum fi_op op, size_t *count,
		 uint64_t family)
{
	struct fi_atomic_attr attr;
	int err = atomic_query(NULL, datatype, op, &attr, family);

	if (!err)
		*count = MIN(attr.count,
			     options_size_limit(&to_endpoint(ep)->options, TRANSFER_ATOMIC, 0) /
				     attr.size);
	return err;
}

static int plain_valid(struct fid_ep *ep, enum fi_datatype datatype, enum fi_op op, size_t *count)
{
	return valid(ep, datatype, op, count, 0);
}

static int fetch_valid(struct fid_ep *ep, enum fi_datatype datatype, enum fi_op op, size_t *count)
{
	return valid(ep, datatype, op, count, FI_FETCH_ATOMIC);
}

static int compare_valid(struct fid_ep *ep, enum fi_datatype datatype, enum fi_op op, size_t *count)
{
	return valid(ep, datatype, op, count, FI_COMPARE_ATOMIC);
}

struct fi_ops_atomic atomic_ops = {
	.size = sizeof(atomic_ops),
	.write = plain,
	.writev = plain_vector,
	.writemsg = plain_msg,
	.inject = inject,
	.readwrite = fetch,
	.readwritev = fetch_vector,
	.readwritemsg = fetch_msg,
	.compwrite = compare,
	.compwritev = compare_vector,
	.compwritemsg = compare_msg,
	.writevalid = plain_valid,
	.readwritevalid = fetch_valid,
	.compwritevalid = compare_valid,
};
