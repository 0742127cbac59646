// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "channel/qp.h"
#include "base/heap.h"

#include <endian.h>
#include <sys/mman.h>

#define DEPTH 1024
#define MAX_INLINE_SEND SEFADV_MAX_INLINE_RECV
#define MAX_INLINE_WRITE (MAX_INLINE_SEND - 16)
/* Longer would only delay its first packet. */
#define MAX_BUNDLE CHANNEL_BUFFER_SIZE
#define SCRATCH_SIZE (64 << 10)
/* So that a stream of arrivals cannot keep the caller polling for ever. */
#define EVENTS_PER_BATCH 256

_Static_assert(sizeof(struct header) + WIRE_MAX_BULK <= SEFADV_MAX_POOLED_SEND, "one send");

/* A bundle is a send with several packets. Each follows one of these, on a multiple of 8. */
struct prefix {
	uint32_t zero;
	uint32_t length;
};

struct qp {
	struct channel channel;
	struct ibv_qp_ex *verbs;
	struct ibv_cq_ex *cq;
	struct device *device;
	struct ibv_qp *lookup_qp; /* a service's, with its number and the well-known qkey */
	struct ibv_mr *lookup_mr; /* the endpoint's present address, for that QP to serve */
	char *memory; /* pinned: the receive pool, then the heap */
	struct ibv_mr *mr;
	uint64_t iova_offset;
	bool is_posting; /* ibv_wr_start has been called */

	/* What is sent lies in the heap. If that is full, the kernel copies it from the scratch. */
	struct heap heap;
	char *scratch;
	size_t scratch_used;
	struct work open; /* posted but held back, while the channel has an open_context */
	char *open_end;

	unsigned int polled; /* completions in the present batch */
	union ibv_gid sender; /* of the last event, if we have no AH for it */
	struct channel_event bundle; /* what is left of one that has arrived */
};

static struct qp *to_qp(struct channel *channel)
{
	return container_of(channel, struct qp, channel);
}

static size_t pool_size(void)
{
	return MIN(MAX(sfi_settings.rx_buffers * CHANNEL_BUFFER_SIZE, SEFADV_MIN_POOL_SIZE),
		   SEFADV_MAX_POOL_SIZE);
}

static size_t heap_size(void)
{
	return MAX(sfi_settings.tx_buffers * CHANNEL_BUFFER_SIZE, 2 * SEFADV_MIN_POOL_SIZE);
}

static void set_reserved_bytes(struct qp *qp, const struct work *work)
{
	size_t max_inline = work->opcode == IBV_WR_SEND ? MAX_INLINE_SEND : MAX_INLINE_WRITE;
	struct ibv_sge parts[] = {
		{ (uintptr_t)work->bytes, work->length - work->tail_length, SEFADV_LKEY_COPIED },
		{ (uintptr_t)work->tail, work->tail_length, SEFADV_LKEY_COPIED },
	};

	if (heap_holds(&qp->heap, work->bytes)) {
		if (work->tail_length)
			memcpy(work->bytes + parts[0].length, work->tail, work->tail_length);
		ibv_wr_set_sge(qp->verbs, qp->mr->lkey, parts[0].addr, work->length);
	} else if (work->length <= max_inline && !work->tail_length) {
		ibv_wr_set_inline_data(qp->verbs, work->bytes, work->length);
	} else {
		/* A write has only one part. */
		ibv_wr_set_sge_list(qp->verbs, !!parts[0].length + !!parts[1].length,
				    parts + !parts[0].length);
	}
}

static void post_request(struct qp *qp, const struct work *work)
{
	struct ibv_qp_ex *verbs = qp->verbs;
	uint32_t rkey = work->has_app_key ? 0 : work->key;
	uintptr_t local = (uintptr_t)work->bytes;

	if (!qp->is_posting)
		ibv_wr_start(verbs);
	qp->is_posting = true;
	verbs->wr_id = (uintptr_t)work->context;
	if (work->opcode == IBV_WR_SEND)
		ibv_wr_send(verbs);
	else if (work->opcode == IBV_WR_RDMA_READ)
		ibv_wr_rdma_read(verbs, rkey, work->address);
	else if (work->opcode == IBV_WR_RDMA_WRITE)
		ibv_wr_rdma_write(verbs, rkey, work->address);
	else
		ibv_wr_rdma_write_imm(verbs, rkey, work->address, htobe32(work->immediate));
	if (work->has_app_key)
		sefadv_wr_set_app_key(verbs, work->key);

	if (work->carrier == CARRIER_RESERVED)
		set_reserved_bytes(qp, work);
	else if (work->carrier == CARRIER_REGISTERED)
		ibv_wr_set_sge(verbs, work->lkey, local + qp->iova_offset, work->length);
	else if (work->carrier == CARRIER_UNREGISTERED)
		ibv_wr_set_sge(verbs, SEFADV_LKEY_UNREGISTERED, local, work->length);
	ibv_wr_set_ud_addr(verbs, work->host->ah, work->qp_number, work->qkey);
}

static void close_open_send(struct qp *qp)
{
	if (!qp->channel.open_context)
		return;
	qp->channel.open_context = NULL;
	if (qp->open_end > qp->open.bytes + qp->open.length) {
		qp->open.bytes -= sizeof(struct prefix);
		qp->open.length = qp->open_end - qp->open.bytes;
	}
	post_request(qp, &qp->open);
}

static void sfi_qp_submit(struct channel *channel)
{
	struct qp *qp = to_qp(channel);

	close_open_send(qp);
	channel->has_batch = qp->is_posting = false;
	qp->scratch_used = 0;
	if (unlikely(ibv_wr_complete(qp->verbs)))
		channel->broken = true;
}

static bool join_open_send(struct qp *qp, struct work *work)
{
	size_t at = roundup(qp->open_end - qp->open.bytes, 8) + sizeof(struct prefix);
	size_t size = at + work->length;

	if (work->stream != qp->open.stream || work->tail_length ||
	    sizeof(struct prefix) + size > MAX_BUNDLE)
		return false;
	if (heap_holds(&qp->heap, qp->open.bytes)
		    ? !sfi_heap_extend(&qp->heap, qp->open.bytes + size)
		    : qp->open.bytes - qp->scratch + size > SCRATCH_SIZE)
		return false;
	/* The padding must not show the peer what was sent to another. */
	memset(qp->open_end, 0, qp->open.bytes + at - qp->open_end);
	work->bytes = qp->open.bytes + at;
	return true;
}

static bool sfi_qp_reserve(struct channel *channel, struct work *work, bool must_join,
			   char **buffer)
{
	struct qp *qp = to_qp(channel);
	bool reads = work->opcode == IBV_WR_RDMA_READ;
	bool needs_heap = reads || !channel->always_has_buffers;
	size_t size = sizeof(struct prefix) + work->length;
	char *room = NULL;

	work->joins = channel->open_context && join_open_send(qp, work);
	if (work->joins || must_join)
		return work->joins;
	close_open_send(qp);
	/* Sends and writes leave some for reads, which have no other place. */
	if (needs_heap || work->length > MAX_INLINE_SEND)
		room = sfi_heap_take(&qp->heap, size, reads ? 0 : qp->heap.blocks / 7);
	if (room) {
		*buffer = work->bytes = room + sizeof(struct prefix);
		return true;
	}
	if (needs_heap)
		return false;
	if (qp->scratch_used + size - work->tail_length > SCRATCH_SIZE)
		sfi_qp_submit(channel);
	work->bytes = qp->scratch + qp->scratch_used + sizeof(struct prefix);
	return true;
}

static void sfi_qp_release(struct channel *channel, char *buffer)
{
	sfi_heap_give_back(&to_qp(channel)->heap, buffer);
}

static void sfi_qp_post(struct channel *channel, const struct work *work)
{
	struct qp *qp = to_qp(channel);
	bool may_share = work->stream && channel->always_has_buffers && !work->tail_length;

	if (!work->joins) {
		close_open_send(qp);
		channel->room--;
	}
	channel->has_batch = true;
	if (work->carrier == CARRIER_RESERVED && !heap_holds(&qp->heap, work->bytes))
		qp->scratch_used =
			roundup(work->bytes - qp->scratch + work->length - work->tail_length, 8);
	if (!may_share) {
		post_request(qp, work);
		return;
	}
	((struct prefix *)work->bytes)[-1] = (struct prefix){ .length = work->length };
	qp->open_end = work->bytes + work->length;
	if (!work->joins) {
		qp->open = *work;
		channel->open_context = work->context;
	}
}

/* Makes the bundle's next packet the event. What is malformed becomes an empty one. */
static void split_bundle(struct channel_event *bundle, struct channel_event *event)
{
	struct prefix prefix = { .length = UINT32_MAX };
	size_t size = bundle->length;

	*event = *bundle;
	event->length = 0;
	if (size >= sizeof(prefix))
		memcpy(&prefix, bundle->bytes, sizeof(prefix));
	if (size >= sizeof(prefix) && prefix.length <= size - sizeof(prefix)) {
		event->bytes += sizeof(prefix);
		event->length = prefix.length;
		size = MIN(size, sizeof(prefix) + roundup(prefix.length, 8));
	}
	bundle->bytes += size;
	bundle->length -= size;
}

static bool read_packet(struct qp *qp, struct channel_event *event)
{
	uint32_t ah_number = ibv_wc_read_slid(qp->cq);
	const struct host *host = NULL;

	event->type = EVENT_PACKET;
	event->qp_number = ibv_wc_read_src_qp(qp->cq);
	event->length = ibv_wc_read_byte_len(qp->cq);
	event->bytes = sefadv_wc_read_inline(qp->cq);
	if (ah_number != SEFADV_AH_NONE)
		host = sfi_device_host_by_number(qp->device, ah_number);
	event->gid = host ? host->gid.raw : qp->sender.raw;
	if (!host && sefadv_wc_read_sgid(qp->cq, &qp->sender))
		return false;
	if (event->length && !event->bytes[0]) {
		qp->bundle = *event;
		split_bundle(&qp->bundle, event);
	}
	return true;
}

/* Returns false if the present completion makes no event. */
static bool read_event(struct qp *qp, struct channel_event *event)
{
	struct ibv_cq_ex *cq = qp->cq;
	enum ibv_wc_opcode opcode = ibv_wc_read_opcode(cq);

	if (opcode == IBV_WC_RECV)
		return cq->status == IBV_WC_SUCCESS && read_packet(qp, event);
	if (opcode == IBV_WC_RECV_RDMA_WITH_IMM) {
		event->type = EVENT_WRITE;
		event->cookie = sefadv_wc_read_mr_cookie(cq);
		event->immediate = be32toh(ibv_wc_read_imm_data(cq));
		event->length = ibv_wc_read_byte_len(cq);
	} else {
		event->type = EVENT_DONE;
		event->context = (void *)(uintptr_t)cq->wr_id;
		event->status = cq->status;
		event->over_memlock =
			cq->status && ibv_wc_read_vendor_err(cq) == SEFADV_VENDOR_ERR_MEMLOCK;
		event->round_trip = sefadv_wc_read_round_trip(cq);
		qp->channel.room++;
	}
	return true;
}

static bool next_completion(struct qp *qp)
{
	if (!qp->polled)
		return !qp->channel.broken &&
		       !ibv_start_poll(qp->cq, &(struct ibv_poll_cq_attr){ 0 });
	if (qp->polled < EVENTS_PER_BATCH && !ibv_next_poll(qp->cq))
		return true;
	ibv_end_poll(qp->cq);
	qp->polled = 0;
	return false;
}

static bool sfi_qp_poll(struct channel *channel, struct channel_event *event)
{
	struct qp *qp = to_qp(channel);

	if (qp->bundle.length) {
		split_bundle(&qp->bundle, event);
		return true;
	}
	while (next_completion(qp)) {
		qp->polled++;
		if (read_event(qp, event))
			return true;
	}
	return false;
}

static int sfi_qp_check(struct channel *channel)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	return ibv_query_qp(&to_qp(channel)->verbs->qp_base, &attr, IBV_QP_STATE, &init);
}

static void sfi_qp_close(struct channel *channel)
{
	struct qp *qp = to_qp(channel);

	if (qp->lookup_qp)
		ibv_destroy_qp(qp->lookup_qp);
	if (qp->lookup_mr)
		ibv_dereg_mr(qp->lookup_mr);
	if (qp->verbs)
		ibv_destroy_qp(&qp->verbs->qp_base);
	if (qp->cq)
		ibv_destroy_cq(ibv_cq_ex_to_cq(qp->cq));
	if (qp->mr)
		ibv_dereg_mr(qp->mr);
	if (qp->memory != MAP_FAILED)
		munmap(qp->memory, pool_size() + heap_size());
	free(qp->heap.states);
	free(qp->scratch);
	free(qp);
}

static int make_buffers(struct qp *qp)
{
	size_t size = pool_size() + heap_size();

	qp->memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	qp->heap.blocks = heap_size() / HEAP_BLOCK;
	qp->heap.states = calloc(qp->heap.blocks + 1, 1);
	qp->scratch = malloc(SCRATCH_SIZE);
	if (qp->memory == MAP_FAILED || !qp->heap.states || !qp->scratch)
		return -FI_ENOMEM;
	qp->heap.memory = qp->memory + pool_size();
	qp->mr = ibv_reg_mr(qp->device->pd, qp->memory, size, IBV_ACCESS_LOCAL_WRITE);
	if (!qp->mr)
		return refuse(
			errno, EP_CTRL,
			"cannot pin %zu bytes of buffers: %s; %s, or lower FI_SEFA_RX_BUFFERS",
			size, strerror(errno), MEMLOCK_CURE);
	return 0;
}

static int make_cq(struct qp *qp, const struct qp_config *config)
{
	struct ibv_cq_init_attr_ex attr = {
		/* The device keeps what does not fit. */
		.cqe = MIN(DEPTH, qp->device->attr.max_cqe),
		.channel = config->comp_channel,
		.wc_flags = IBV_WC_STANDARD_FLAGS,
		.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
		.flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED,
	};
	struct sefadv_cq_attr extras = { SEFADV_CQ_INLINE_RECV };

	qp->cq = sefadv_create_cq(qp->device->context, &attr, &extras, sizeof(extras));
	if (!qp->cq)
		return refuse(errno, EP_CTRL, "cannot make a CQ: %s; see the device's max_cq",
			      strerror(errno));
	return -ibv_req_notify_cq(ibv_cq_ex_to_cq(qp->cq), 0);
}

/* Makes a QP in the state INIT. After a failure the caller must still destroy *result. */
static int create_qp(struct qp *qp, struct ibv_qp_init_attr_ex attr, struct sefadv_qp_attr extras,
		     uint32_t qkey, struct ibv_qp **result)
{
	struct ibv_qp_attr init = { .qp_state = IBV_QPS_INIT, .qkey = qkey, .port_num = 1 };
	int err;

	attr.send_cq = attr.recv_cq = ibv_cq_ex_to_cq(qp->cq);
	attr.comp_mask |= IBV_QP_INIT_ATTR_PD;
	attr.pd = qp->device->pd;
	extras.flags |= SEFADV_QP_RDMA_WITHOUT_AH;
	*result = sefadv_create_qp(qp->device->context, &attr, &extras, sizeof(extras));
	if (!*result && errno == EADDRINUSE)
		return refuse(FI_EADDRINUSE, EP_CTRL, "service %u is taken; choose another",
			      extras.qp_num);
	if (!*result)
		return refuse(errno, EP_CTRL,
			      "cannot make a QP: %s; each endpoint takes one, and %s allows %d",
			      strerror(errno), device_name(qp->device), qp->device->attr.max_qp);
	err = ibv_modify_qp(*result, &init,
			    IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
	return err ? refuse(err, EP_CTRL, "cannot set up the QP: %s", strerror(err)) : 0;
}

static int make_lookup_qp(struct qp *qp, const struct qp_config *config)
{
	struct ibv_qp_init_attr_ex attr = { .cap = { 1, 1, 1, 1, 0 }, .qp_type = IBV_QPT_DRIVER };
	struct sefadv_qp_attr extras = { .key_space = sfi_device_new_key_space(qp->device),
					 .qp_num = config->service };
	struct sefadv_mr_attr mr_attr = { .flags = SEFADV_MR_APP_KEY,
					  .key_space = extras.key_space,
					  .app_key = WIRE_LOOKUP_KEY };

	qp->lookup_mr = sefadv_reg_mr(qp->device->pd, config->address, sizeof(*config->address),
				      IBV_ACCESS_REMOTE_READ, &mr_attr, sizeof(mr_attr));
	if (!qp->lookup_mr)
		return refuse(errno, EP_CTRL, "cannot pin the service's address: %s; %s",
			      strerror(errno), MEMLOCK_CURE);
	return create_qp(qp, attr, extras, WIRE_SERVICE_QKEY, &qp->lookup_qp);
}

static int make_data_qp(struct qp *qp, const struct qp_config *config)
{
	uint64_t rdma = IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_RDMA_WRITE |
			IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
	struct ibv_qp_init_attr_ex attr = {
		.cap = { qp->channel.depth, 0, 2, 1, MAX_INLINE_SEND },
		.qp_type = config->unreliable ? IBV_QPT_UD : IBV_QPT_DRIVER,
		.sq_sig_all = 1,
		.comp_mask = IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.send_ops_flags = IBV_QP_EX_WITH_SEND | (config->unreliable ? 0 : rdma),
	};
	struct sefadv_qp_attr extras = {
		.flags = config->flags | SEFADV_QP_UNSOLICITED_WRITE | SEFADV_QP_SINGLE_THREADED,
		.key_space = config->key_space,
		.qp_num = config->address->qp_number,
		.pool_lkey = qp->mr->lkey,
		.pool_addr = (uintptr_t)qp->memory,
		.pool_size = pool_size(),
		/* Datagrams have no credit to bound them. */
		.overflow_size = config->unreliable ? 0 : sfi_settings.overflow_size,
	};
	struct ibv_qp *verbs;
	int err = create_qp(qp, attr, extras, config->address->qkey, &verbs);

	if (verbs) {
		config->address->qp_number = verbs->qp_num;
		qp->verbs = ibv_qp_to_qp_ex(verbs);
	}
	return err;
}

/* The lookup QP starts last, so that no peer reads an address that does not work yet. */
static int start_qps(struct qp *qp, const struct qp_config *config)
{
	struct ibv_qp_attr receiving = { .qp_state = IBV_QPS_RTR };
	struct ibv_qp_attr sending = { .qp_state = IBV_QPS_RTS, .rnr_retry = config->rnr_retry };
	int mask = IBV_QP_STATE | IBV_QP_SQ_PSN | (config->unreliable ? 0 : IBV_QP_RNR_RETRY);
	int err = ibv_modify_qp(&qp->verbs->qp_base, &receiving, IBV_QP_STATE);

	err = err ?: ibv_modify_qp(&qp->verbs->qp_base, &sending, mask);
	if (!err && qp->lookup_qp)
		err = ibv_modify_qp(qp->lookup_qp, &receiving, IBV_QP_STATE);
	return err ? refuse(err, EP_CTRL, "cannot start the QP: %s", strerror(err)) : 0;
}

int sfi_qp_open(const struct qp_config *config, struct channel **channel)
{
	static const struct channel_ops ops = { sfi_qp_reserve, sfi_qp_release, sfi_qp_post,
						sfi_qp_submit,	sfi_qp_poll,	sfi_qp_check,
						sfi_qp_close };
	unsigned int depth = MIN(DEPTH, config->device->attr.max_qp_wr);
	struct qp *qp = calloc(1, sizeof(*qp));
	int err;

	if (!qp)
		return -FI_ENOMEM;
	qp->channel = (struct channel){
		.ops = &ops,
		.depth = depth,
		.room = depth,
		/* If RNR can fail a send, its bytes must stay in the heap to be sent again. */
		.always_has_buffers = config->rnr_retry == RNR_FOREVER,
	};
	qp->device = config->device;
	qp->iova_offset = config->iova_offset;
	err = make_buffers(qp) ?: make_cq(qp, config);
	/* The lookup QP is made first, so that the other cannot take the service's number. */
	if (!err && config->service)
		err = make_lookup_qp(qp, config);
	err = err ?: make_data_qp(qp, config) ?: start_qps(qp, config);
	if (err)
		sfi_qp_close(&qp->channel);
	else
		*channel = &qp->channel;
	return err;
}
