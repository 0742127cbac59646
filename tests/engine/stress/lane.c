// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "lane.h"

#include <linux/sizes.h>

#define NR_LANES (NR_PROCESSES * LANES_PER_PROCESS)
#define WINDOW_SIZE (calm ? SZ_16M : SZ_1M)
#define LONGEST_DATAGRAM 1000

bool calm;

/* How lanes find each other. It is read with no ordering, and is often out of date. */
static struct {
	u64 qp; /* the life, above the QP's number */
	u64 window; /* the rkey, above the number of bytes that have been given out */
	u32 source_rkey;
} directory[NR_LANES];

static bool is_unreliable(u32 index)
{
	return index % LANES_PER_PROCESS == LANES_PER_PROCESS - 1;
}

static void make_region(struct lane *lane, struct user_mr *mr, size_t size, u8 rights)
{
	user_reg_mr(&lane->device->context, mr, kmalloc(size, GFP_KERNEL), size, rights);
}

/* To the sanitizers, any access from now on is a use after free. */
static void drop_region(struct user_mr *mr)
{
	u8 *bytes = mr->bytes;

	if (bytes)
		user_dereg_mr(mr);
	kfree(bytes);
}

static void open_window(struct lane *lane)
{
	make_region(lane, &lane->window, WINDOW_SIZE,
		    SEFA_MAY_LOCAL_WRITE | SEFA_MAY_REMOTE_WRITE | SEFA_MAY_REMOTE_READ);
	WRITE_ONCE(directory[lane->index].window, (u64)lane->window.rkey << 32);
}

static void make_qp(struct lane *lane)
{
	u16 flags = 0;

	/* On link type efa, both ends would have to agree on the first. */
	if (!lane->device->context.efa)
		flags = (one_in(4) ? SEFA_CREATE_QP_UNSOLICITED_WRITE : 0) |
			(one_in(4) ? SEFA_CREATE_QP_NO_LOCAL_PATH : 0) |
			(one_in(6) ? SEFA_CREATE_QP_IN_ORDER_128 : 0);
	if (calm)
		flags &= ~SEFA_CREATE_QP_UNSOLICITED_WRITE;
	user_create_qp(&lane->device->context, &lane->qp,
		       (struct user_qp_attr){
			       .cq = &lane->device->cq,
			       .unreliable = is_unreliable(lane->index),
			       .counted = lane->device->context.efa && one_in(2),
			       .flags = flags,
			       .sq_depth = SQ_DEPTH,
			       .rq_depth = 2 * RECEIVES,
		       });
}

void lane_begin(struct lane *lane)
{
	u8 *source = memcpy(kmalloc(PATTERN_SIZE, GFP_KERNEL), pattern, PATTERN_SIZE);

	if (!lane->qp.qp)
		make_qp(lane);
	lane->life = ledger_new_life();
	lane->steps_left = 5 + below(1500);
	user_reg_mr(&lane->device->context, &lane->source, source, PATTERN_SIZE,
		    SEFA_MAY_REMOTE_READ);
	lane->source_lkey = lane->source.lkey;
	make_region(lane, &lane->inbox, RECEIVES * RECEIVE_SIZE, SEFA_MAY_LOCAL_WRITE);
	open_window(lane);
	user_start_qp(&lane->qp, lane->life, calm || below(4) ? SEFA_RNR_FOREVER : below(3));
	WRITE_ONCE(directory[lane->index].source_rkey, lane->source.rkey);
	/* For the CPU alone: ThreadSanitizer takes no order from a fence. */
	smp_mb();
	WRITE_ONCE(directory[lane->index].qp, (u64)lane->life << 16 | lane->qp.number);
}

void lane_fail(struct lane *lane)
{
	if (lane->failed)
		return;
	lane->failed = true;
	lane->receives_owed = smp_load_acquire(&lane->receives_posted);
	user_fail_qp(&lane->qp);
	count(qps_failed);
}

void lane_drop_source(struct lane *lane)
{
	drop_region(&lane->source);
}

bool lane_is_flushed(const struct lane *lane)
{
	for (u32 i = 0; i < RECEIVES; i++)
		if (lane->receives[i] && lane->receives[i] <= lane->receives_owed)
			return false;
	return !lane->nr_requests;
}

static void drop_sink(struct request *request)
{
	if (request->mr.bytes)
		user_dereg_mr(&request->mr);
	kfree(request->sink);
	request->sink = NULL;
}

/* The NIC must have done with the buffer though it is still registered, or this store races. */
static void reuse(u8 *buffer, size_t size)
{
	if (buffer)
		memset(buffer, 0, size);
}

void lane_end(struct lane *lane)
{
	for (struct request *request = lane->requests; request < lane->requests + SQ_DEPTH;
	     request++) {
		if (request->record)
			reuse(request->sink, request->record->length);
		drop_sink(request);
	}
	reuse(lane->inbox.bytes, RECEIVES * RECEIVE_SIZE);
	drop_region(&lane->inbox);
	drop_region(&lane->window);
	drop_region(&lane->source);
	*lane = (struct lane){ .device = lane->device, .index = lane->index, .qp = lane->qp };
}

void lane_drop_inbox(struct lane *lane)
{
	drop_region(&lane->inbox);
	WRITE_ONCE(lane->damaged, true);
}

void lane_drop_memory(struct lane *lane)
{
	struct request *request = &lane->requests[below(SQ_DEPTH)];

	if (request->mr.bytes) {
		drop_sink(request);
	} else if (one_in(4)) {
		lane_drop_inbox(lane);
	} else {
		drop_region(&lane->window);
		open_window(lane);
	}
	count(mrs_deregistered);
}

/* Posting */

static u32 choose_length(const struct record *record)
{
	if (record->unreliable)
		return below(LONGEST_DATAGRAM);
	if (one_in(2))
		return below(one_in(2) ? 33 : 300);
	if (record->op == SEFA_OP_SEND || below(4))
		return below(SEFA_MAX_SEND + 1);
	return below(one_in(8) ? PATTERN_SIZE : 70000);
}

/* Returns false if the target's window is used up. */
static bool claim_window(struct record *record)
{
	u64 *window = &directory[record->target].window;
	u64 old = READ_ONCE(*window);

	do {
		if ((u32)old + record->length > WINDOW_SIZE)
			return false;
	} while (!__atomic_compare_exchange_n(window, &old, old + record->length, true,
					      __ATOMIC_RELAXED, __ATOMIC_RELAXED));
	record->rkey = old >> 32;
	record->offset = (u32)old;
	return true;
}

static void plan(struct record *record, u32 target, u64 qp)
{
	static const u8 ops[] = { SEFA_OP_SEND, SEFA_OP_SEND, SEFA_OP_WRITE, SEFA_OP_READ };

	record->target = target;
	record->life = qp >> 16;
	record->qpn = qp;
	record->unreliable = is_unreliable(target);
	record->op = record->unreliable ? SEFA_OP_SEND : ops[below(ARRAY_SIZE(ops))];
	record->length = choose_length(record);
	record->from = below(PATTERN_SIZE - record->length);
	if (record->op == SEFA_OP_WRITE && !claim_window(record))
		record->op = SEFA_OP_READ;
	if (record->op == SEFA_OP_READ) {
		record->rkey = READ_ONCE(directory[target].source_rkey);
		record->offset = record->from;
	}
	record->has_imm = record->op == SEFA_OP_SEND || (record->op == SEFA_OP_WRITE && one_in(2));
}

static void plan_read_back(struct record *record, const struct record *written)
{
	*record = (struct record){
		.op = SEFA_OP_READ,
		.length = written->length,
		.from = written->from,
		.target = written->target,
		.life = written->life,
		.qpn = written->qpn,
		.rkey = written->rkey,
		.offset = written->offset,
	};
}

static bool goes_unregistered(const struct lane *lane)
{
	if (lane->device->context.efa || below(4))
		return false;
	count(unregistered_buffers);
	return true;
}

static void describe_sink(struct lane *lane, struct request *request, struct sefa_wqe *wqe)
{
	u32 length = request->record->length;

	request->sink = kzalloc(length + 1, GFP_KERNEL);
	wqe->length = 1;
	wqe->local = (struct sefa_buf_desc){ length, SEFA_LKEY_UNREGISTERED,
					     (unsigned long)request->sink };
	if (goes_unregistered(lane))
		return;
	user_reg_mr(&lane->device->context, &request->mr, request->sink, length + 1,
		    SEFA_MAY_LOCAL_WRITE);
	wqe->local = (struct sefa_buf_desc){ length, request->mr.lkey, 0 };
}

static void describe_source(struct lane *lane, const struct record *record, struct sefa_wqe *wqe)
{
	bool is_send = record->op == SEFA_OP_SEND;
	struct sefa_buf_desc *desc = is_send ? wqe->sge : &wqe->local;

	if (record->length <= (is_send ? sizeof(wqe->sge) : sizeof(wqe->local)) && one_in(2)) {
		wqe->ctrl1 |= SEFA_WQE_INLINE;
		wqe->length = record->length;
		memcpy(desc, pattern + record->from, record->length);
		return;
	}
	wqe->length = is_send ? 1 + below(2) : 1;
	*desc = (struct sefa_buf_desc){ record->length, lane->source_lkey, record->from };
	if (goes_unregistered(lane))
		*desc = (struct sefa_buf_desc){ record->length, SEFA_LKEY_UNREGISTERED,
						(unsigned long)(pattern + record->from) };
	if (desc->key == SEFA_LKEY_UNREGISTERED && record->length <= SEFA_MAX_POOLED_SEND &&
	    one_in(2))
		desc->key = SEFA_LKEY_COPIED;
	if (wqe->length == 2) {
		desc[1] = desc[0];
		desc[0].length = below(record->length + 1);
		desc[1].length -= desc[0].length;
		desc[1].addr += desc[0].length;
	}
}

static void post(struct lane *lane, struct request *request)
{
	const struct record *record = request->record;
	struct sefa_wqe wqe = {
		.req_id = request - lane->requests,
		.ctrl1 = record->op | (record->has_imm ? SEFA_WQE_HAS_IMM : 0),
		.dest_qpn = record->qpn,
		.imm = ledger_number(record),
		.ah = READ_ONCE(lane->device->ah_numbers[netdev_of(record->target)]),
		.qkey = record->life,
		.remote = { record->length, record->rkey, record->offset },
	};

	if (record->op == SEFA_OP_READ)
		describe_sink(lane, request, &wqe);
	else
		describe_source(lane, record, &wqe);
	lane->nr_requests++;
	user_post_send(&lane->qp, &wqe);
}

static u32 choose_target(const struct lane *lane)
{
	u32 within =
		is_unreliable(lane->index) ? LANES_PER_PROCESS - 1 : below(LANES_PER_PROCESS - 1);

	return below(NR_PROCESSES) * LANES_PER_PROCESS + within;
}

/* One doorbell for each, in a hurry, makes the NIC poll it. */
bool lane_post_requests(struct lane *lane)
{
	u32 target = choose_target(lane), wanted = one_in(4) ? SQ_DEPTH : 1 + below(3), posted = 0;
	u64 qp = READ_ONCE(directory[target].qp);
	bool ring_for_each = one_in(2);

	smp_mb();
	for (u32 i = 0; qp && i < SQ_DEPTH && posted < wanted; i++) {
		struct request *request = &lane->requests[i];

		if (request->record)
			continue;
		request->record = ledger_add();
		if (!request->record)
			break;
		request->reads_back = lane->written;
		if (lane->written)
			plan_read_back(request->record, lane->written);
		else
			plan(request->record, target, qp);
		lane->written = NULL;
		post(lane, request);
		posted++;
		if (ring_for_each)
			user_ring(&lane->qp);
	}
	if (posted && !ring_for_each)
		user_ring(&lane->qp);
	return posted;
}

bool lane_post_receives(struct lane *lane)
{
	u32 before = lane->receives_posted;

	for (u32 i = 0; lane->inbox.bytes && i < RECEIVES; i++) {
		u32 cut = one_in(2) ? RECEIVE_SIZE : below(RECEIVE_SIZE);
		struct sefa_recv_desc descs[] = {
			{ i * RECEIVE_SIZE, i, cut, lane->inbox.lkey },
			{ i * RECEIVE_SIZE + cut, i, RECEIVE_SIZE - cut, lane->inbox.lkey },
		};

		if (lane->receives[i])
			continue;
		user_post_recv(&lane->qp, descs, cut < RECEIVE_SIZE ? 2 : 1);
		lane->receives[i] = lane->receives_posted + 1;
		smp_store_release(&lane->receives_posted, lane->receives[i]);
	}
	return lane->receives_posted != before;
}

/* Completing */

static void check_bytes(const u8 *bytes, const struct record *record)
{
	if (memcmp(bytes, pattern + record->from, record->length) != 0)
		shim_fail("request %u, of %u bytes, carried wrong ones", ledger_number(record),
			  record->length);
}

static void count_success(struct lane *lane, const struct request *request)
{
	const struct record *record = request->record;

	if (lane->device->context.efa)
		count(efa_requests);
	if (record->unreliable)
		count(datagrams);
	else if (record->op == SEFA_OP_SEND)
		count(sends);
	else if (record->op == SEFA_OP_WRITE)
		count(writes);
	else if (request->reads_back)
		count(writes_read_back);
	else
		count(reads);
}

static void count_failure(u8 status)
{
	count_by(flushed_requests, status == SEFA_STATUS_FLUSHED);
	count_by(bad_local_keys, status == SEFA_STATUS_LOCAL_BAD_KEY);
	count_by(bad_remote_keys, status == SEFA_STATUS_REMOTE_BAD_KEY);
	count_by(bad_qps, status == SEFA_STATUS_REMOTE_BAD_QP);
	count_by(rnr_failures, status == SEFA_STATUS_REMOTE_RNR);
}

static void complete_request(struct lane *lane, const struct sefa_cqe *cqe)
{
	struct request *request = &lane->requests[cqe->req_id % SQ_DEPTH];
	struct record *record = request->record;

	if (cqe->req_id >= SQ_DEPTH || !record)
		shim_fail("a request completed that was not posted, or had completed before");
	record->ended = true;
	record->status = cqe->status;
	if (cqe->status) {
		count_failure(cqe->status);
	} else {
		count_success(lane, request);
		if (request->sink)
			check_bytes(request->sink, record);
		if (record->op == SEFA_OP_WRITE)
			lane->written = record;
	}
	reuse(request->sink, record->length);
	drop_sink(request);
	request->record = NULL;
	lane->nr_requests--;
}

/* With no buffer, the message lies in the CQE, or its memory has been taken away. */
static void check_arrival(struct lane *lane, const struct user_completion *completion,
			  const u8 *buffer)
{
	const struct sefa_cqe *cqe = &completion->cqe;
	const struct record *record = ledger_deliver(cqe->imm);
	u32 gap = record->unreliable ? SEFA_UD_GAP : 0;

	shim_assert(record->life == lane->life);
	shim_assert((cqe->flags & SEFA_CQE_OP_MASK) >> SEFA_CQE_OP_SHIFT == record->op);
	shim_assert(cqe->length == (u16)(gap + record->length));
	if (record->op == SEFA_OP_WRITE) {
		if (record->rkey == lane->window.rkey)
			check_bytes(lane->window.bytes + record->offset, record);
		count(writes_with_imm);
		return;
	}
	if (cqe->flags & SEFA_CQE_UNSOLICITED)
		check_bytes(completion->message, record);
	else if (buffer)
		check_bytes(buffer + gap, record);
	count(receives);
}

static void complete_receive(struct lane *lane, const struct user_completion *completion)
{
	const struct sefa_cqe *cqe = &completion->cqe;
	u8 *buffer = NULL;

	if (!(cqe->flags & SEFA_CQE_UNSOLICITED)) {
		if (cqe->req_id >= RECEIVES || !lane->receives[cqe->req_id])
			shim_fail(
				"a receive completed that was not posted, or had completed before");
		lane->receives[cqe->req_id] = 0;
		if (lane->inbox.bytes)
			buffer = lane->inbox.bytes + cqe->req_id * RECEIVE_SIZE;
	}
	if (!cqe->status)
		check_arrival(lane, completion, buffer);
	count_by(flushed_receives, cqe->status == SEFA_STATUS_FLUSHED);
	reuse(buffer, RECEIVE_SIZE);
}

void lane_complete(struct lane *lane, const struct user_completion *completion)
{
	u8 status = completion->cqe.status;

	if (calm && status && !lane->failed)
		shim_fail("a completion has status %u, though nothing was broken", status);
	if (completion->cqe.flags & SEFA_CQE_SEND_QUEUE)
		complete_request(lane, &completion->cqe);
	else
		complete_receive(lane, completion);
}
