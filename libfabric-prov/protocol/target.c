// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The target's side of RMA and atomics. Of the device's RDMA it only hears afterwards, by an
 * immediate or a NOTICE. Atomics, and RMA by sends, it carries out in the order of their packets.
 */
#include "base/arithmetic.h"
#include "protocol/protocol.h"

/* Held from reading staged values to writing them back, since domains may share memory. */
static pthread_mutex_t staged_atomics_lock = PTHREAD_MUTEX_INITIALIZER;

/* Whether the packet has our secret, and the endpoint has all these capabilities. */
static bool may_access(const struct peer *peer, const struct header *header, uint64_t caps)
{
	const struct endpoint *endpoint = peer->endpoint;

	/* aws-ofi-nccl flushes by reading from its own endpoint, and asks only for FI_READ. */
	if (unlikely((endpoint->caps & caps) != caps) &&
	    address_equal(&peer->address, &endpoint->address))
		caps &= ~(FI_REMOTE_READ | FI_REMOTE_WRITE);
	if (unlikely(endpoint->domain->exiting))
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

/* Counts an access, and reports it if the header has CQ data. peer and mr may be NULL. */
static void report_access(struct endpoint *endpoint, const struct peer *peer, struct mr *mr,
			  uint64_t kind, const struct header *header)
{
	bool writes = kind & FI_REMOTE_WRITE;

	if (header->flags & FLAG_DATA)
		sfi_cq_add(endpoint->rx.cq,
			   &(struct completion){ .entry = { .flags = kind | FI_REMOTE_CQ_DATA,
							    .len = header->length,
							    .data = header->data },
						 .source = peer_index(peer) });
	counter_count(endpoint->counters[writes ? ROLE_REMOTE_WRITE : ROLE_REMOTE_READ], false);
	if (writes && mr)
		counter_count(mr->counter, false);
}

void sfi_target_take_immediate(struct endpoint *endpoint, uint64_t cookie, uint32_t data,
			       size_t length)
{
	struct header header = { .flags = data == WIRE_NO_DATA ? 0 : FLAG_DATA,
				 .data = data,
				 .length = length };

	report_access(endpoint, NULL, ids_find(&endpoint->domain->mrs, cookie),
		      FI_RMA | FI_REMOTE_WRITE, &header);
}

void sfi_target_take_notice(struct peer *peer, const struct packet *packet)
{
	const struct header *header = &packet->header;

	if (may_access(peer, header, FI_RMA))
		report_access(
			peer->endpoint, peer, sfi_mr_by_key(peer->endpoint->domain, header->key),
			FI_RMA | (header->flags & FLAG_READ ? FI_REMOTE_READ : FI_REMOTE_WRITE),
			header);
}

static const struct mr *locate_range(const struct peer *peer, const struct header *header,
				     uint64_t access, char **bytes)
{
	struct mr *mr = NULL;

	if (may_access(peer, header, FI_RMA | access))
		mr = sfi_mr_for_peer(peer->endpoint->domain, header->key, header->address,
				     header->length, access, bytes);
	if (mr && header->flags & FLAG_AFTER_NAK)
		sfi_mr_refresh(mr);
	return mr;
}

static bool place_write(const struct peer *peer, const struct mr *mr, char *bytes,
			const struct packet *packet)
{
	char *view = sfi_copy_view(peer->endpoint, mr, bytes);

	if (!sfi_mr_is_backed(mr, bytes, packet->size, true))
		return false;
	if (unlikely(!view))
		return !sfi_copy_stage_in(peer->endpoint, bytes, packet->payload, packet->size);
	sfi_copy_ascending(view, packet->payload, packet->size);
	return true;
}

/* Each packet names the whole range, so a write that is out of bounds touches nothing. */
void sfi_target_take_write(struct peer *peer, const struct packet *packet)
{
	const struct header *header = &packet->header;
	char *bytes;
	const struct mr *mr = locate_range(peer, header, FI_REMOTE_WRITE, &bytes);
	bool allowed = mr && place_write(peer, mr, bytes + header->offset, packet);

	if (header->offset + packet->size == header->length)
		sfi_response_send(peer, header, allowed ? 0 : FI_EACCES, NULL, 0);
	else if (!allowed)
		sfi_response_send_nak(peer, header, FI_EACCES);
}

void sfi_target_take_read(struct peer *peer, const struct packet *packet)
{
	const struct header *header = &packet->header;
	char *bytes, *view = NULL, staged[WIRE_MAX_PAYLOAD];
	const struct mr *mr = locate_range(peer, header, FI_REMOTE_READ, &bytes);

	if (mr && sfi_mr_is_backed(mr, bytes, header->length, false)) {
		view = sfi_copy_view(peer->endpoint, mr, bytes);
		if (unlikely(!view) &&
		    !sfi_copy_stage_out(peer->endpoint, bytes, staged, header->length))
			view = staged;
	}
	sfi_response_send(peer, header, view ? 0 : FI_EACCES, view, view ? header->length : 0);
}

/* Finds where each segment lies. Returns the number of values, or a negative error. */
static ssize_t locate_segments(struct peer *peer, const struct packet *packet, size_t size,
			       struct wire_segment *segments, struct mr **mrs, char **values)
{
	const struct header *header = &packet->header;
	bool reads_only = header->operation == FI_ATOMIC_READ;
	uint64_t access = reads_only ? FI_REMOTE_READ : FI_REMOTE_WRITE;
	size_t count = 0, arrays = !reads_only + arithmetic_compares(header->operation);

	if (!may_access(peer, header, FI_ATOMIC))
		return -FI_EACCES;
	memcpy(segments, packet->payload, header->length * sizeof(*segments));
	for (size_t i = 0; i < header->length; i++) {
		if (segments[i].count > WIRE_MAX_PAYLOAD / size - count)
			return -FI_EMSGSIZE;
		count += segments[i].count;
		mrs[i] = sfi_mr_for_peer(peer->endpoint->domain, segments[i].key,
					 segments[i].address, segments[i].count * size,
					 access | (header->flags & FLAG_READ ? FI_REMOTE_READ : 0),
					 &values[i]);
		if (!mrs[i] ||
		    !sfi_mr_is_backed(mrs[i], values[i], segments[i].count * size, !reads_only))
			return -FI_EACCES;
	}
	if (packet->size != header->length * sizeof(*segments) + arrays * count * size)
		return -FI_EINVAL;
	return (ssize_t)count;
}

/* The arguments of an atomic for one of its segments. */
struct update {
	char *values;
	const char *operands, *compares;
	char *old;
	size_t count, length;
};

static void apply_at(char *values, const struct header *header, const struct update *update)
{
	sfi_arithmetic_apply(header->datatype, header->operation, values, update->operands,
			     update->compares, update->old, update->count);
}

static int apply_staged(const struct endpoint *endpoint, const struct header *header,
			const struct update *update)
{
	_Alignas(max_align_t) char staged[WIRE_MAX_PAYLOAD];

	GUARD_MUTEX(&staged_atomics_lock);
	if (sfi_copy_stage_out(endpoint, update->values, staged, update->length))
		return -FI_EACCES;
	apply_at(staged, header, update);
	if (memcmp(staged, update->old, update->length) != 0 &&
	    sfi_copy_stage_in(endpoint, update->values, staged, update->length))
		return -FI_EACCES;
	return 0;
}

static int apply(const struct endpoint *endpoint, const struct mr *mr, const struct header *header,
		 const struct update *update)
{
	char *view = sfi_copy_view(endpoint, mr, update->values);

	if (unlikely(!view))
		return apply_staged(endpoint, header, update);
	apply_at(view, header, update);
	return 0;
}

/* Every segment is checked before any is changed. */
void sfi_target_take_atomic(struct peer *peer, const struct packet *packet)
{
	struct header header = packet->header;
	size_t size = sfi_arithmetic_size(header.datatype, header.operation);
	const char *operands = packet->payload + header.length * sizeof(struct wire_segment);
	bool fetches = header.flags & FLAG_READ;
	struct mr *mrs[IOV_LIMIT] = { 0 };
	struct wire_segment segments[IOV_LIMIT];
	char *values[IOV_LIMIT];
	ssize_t count = -FI_EOPNOTSUPP;
	char old[WIRE_MAX_PAYLOAD];
	size_t done = 0;
	int err;

	if (header.format != arithmetic_format(header.datatype))
		log_warn(EP_DATA, "refused an atomic: the peer's long double has another format");
	else if (size)
		count = locate_segments(peer, packet, size, segments, mrs, values);
	err = (int)MIN(count, 0);
	for (size_t i = 0; !err && i < header.length; done += segments[i++].count * size)
		err = apply(peer->endpoint, mrs[i], &header,
			    &(struct update){ values[i], operands + done,
					      operands + count * size + done, old + done,
					      segments[i].count, segments[i].count * size });
	if (err) {
		sfi_response_send(peer, &header, -err, NULL, 0);
		return;
	}
	sfi_response_send(peer, &header, 0, old, fetches ? done : 0);
	header.length = done;
	report_access(peer->endpoint, peer, mrs[0],
		      FI_ATOMIC | (fetches ? FI_REMOTE_READ : FI_REMOTE_WRITE), &header);
	/* The MR's counter is for whatever may change it. */
	if (fetches && header.operation != FI_ATOMIC_READ && mrs[0])
		counter_count(mrs[0]->counter, false);
}
