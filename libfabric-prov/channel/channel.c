// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "channel/channel.h"

#include <endian.h>
#include <stdio.h>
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

static size_t pool_size(void)
{
	return MIN(MAX(sfi_settings.rx_buffers * CHANNEL_BUFFER_SIZE, SEFADV_MIN_POOL_SIZE),
		   SEFADV_MAX_POOL_SIZE);
}

static size_t heap_size(void)
{
	return MAX(sfi_settings.tx_buffers * CHANNEL_BUFFER_SIZE, 2 * SEFADV_MIN_POOL_SIZE);
}

static void set_reserved_bytes(struct channel *channel, const struct work *work)
{
	size_t max_inline = work->opcode == IBV_WR_SEND ? MAX_INLINE_SEND : MAX_INLINE_WRITE;
	struct ibv_sge parts[] = {
		{ (uintptr_t)work->bytes, work->length - work->tail_length, SEFADV_LKEY_COPIED },
		{ (uintptr_t)work->tail, work->tail_length, SEFADV_LKEY_COPIED },
	};

	if (heap_holds(&channel->heap, work->bytes)) {
		if (work->tail_length)
			memcpy(work->bytes + parts[0].length, work->tail, work->tail_length);
		ibv_wr_set_sge(channel->verbs, channel->mr->lkey, parts[0].addr, work->length);
	} else if (work->length <= max_inline && !work->tail_length) {
		ibv_wr_set_inline_data(channel->verbs, work->bytes, work->length);
	} else {
		/* A write has only one part. */
		ibv_wr_set_sge_list(channel->verbs, !!parts[0].length + !!parts[1].length,
				    parts + !parts[0].length);
	}
}

static void complete_batch(struct channel *channel)
{
	channel->posted = 0;
	if (unlikely(ibv_wr_complete(channel->verbs)))
		channel->broken = true;
}

static void post_request(struct channel *channel, const struct work *work)
{
	struct ibv_qp_ex *verbs = channel->verbs;
	uint32_t rkey = work->has_app_key ? 0 : work->key;
	uintptr_t local = (uintptr_t)work->bytes;

	if (unlikely(channel->posted == channel->depth))
		complete_batch(channel);
	if (!channel->posted++)
		ibv_wr_start(verbs);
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
		set_reserved_bytes(channel, work);
	else if (work->carrier == CARRIER_REGISTERED)
		ibv_wr_set_sge(verbs, work->lkey, local + channel->iova_offset, work->length);
	else if (work->carrier == CARRIER_UNREGISTERED)
		ibv_wr_set_sge(verbs, SEFADV_LKEY_UNREGISTERED, local, work->length);
	ibv_wr_set_ud_addr(verbs, work->host->ah, work->qp_number, work->qkey);
}

static void close_open_send(struct channel *channel)
{
	if (!channel->open_context)
		return;
	channel->open_context = NULL;
	if (channel->open_end > channel->open.bytes + channel->open.length) {
		channel->open.bytes -= sizeof(struct prefix);
		channel->open.length = channel->open_end - channel->open.bytes;
	}
	post_request(channel, &channel->open);
}

void sfi_channel_submit(struct channel *channel)
{
	close_open_send(channel);
	channel->has_batch = false;
	channel->scratch_used = 0;
	complete_batch(channel);
}

bool sfi_channel_make_room(struct channel *channel)
{
	if (unlikely(channel->requests + 1 >= channel->capacity) && !channel->cannot_grow) {
		if (sefadv_grow_sq(&channel->verbs->qp_base))
			channel->cannot_grow = true;
		else
			channel->capacity *= 2;
	}
	return channel->requests + 1 < channel->capacity;
}

/* Reads have no other place than the heap, and lookups cannot even go as packets. */
static size_t blocks_to_leave(const struct channel *channel, const struct work *work)
{
	if (work->opcode != IBV_WR_RDMA_READ)
		return channel->heap.blocks / 7;
	return work->qkey == WIRE_SERVICE_QKEY ? 0 : channel->heap.blocks / 14;
}

static bool join_open_send(struct channel *channel, struct work *work)
{
	size_t at = roundup(channel->open_end - channel->open.bytes, 8) + sizeof(struct prefix);
	size_t size = at + work->length;

	if (work->stream != channel->open.stream || work->tail_length ||
	    sizeof(struct prefix) + size > MAX_BUNDLE)
		return false;
	if (heap_holds(&channel->heap, channel->open.bytes)
		    ? !sfi_heap_extend(&channel->heap, channel->open.bytes + size)
		    : channel->open.bytes - channel->scratch + size > SCRATCH_SIZE)
		return false;
	/* The padding must not show the peer what was sent to another. */
	memset(channel->open_end, 0, channel->open.bytes + at - channel->open_end);
	work->bytes = channel->open.bytes + at;
	return true;
}

bool sfi_channel_reserve(struct channel *channel, struct work *work, bool must_join, char **buffer)
{
	bool needs_heap = work->opcode == IBV_WR_RDMA_READ || !channel->always_has_buffers;
	size_t size = sizeof(struct prefix) + work->length;
	char *room = NULL;

	work->joins = channel->open_context && join_open_send(channel, work);
	if (work->joins || must_join)
		return work->joins;
	close_open_send(channel);
	if (needs_heap || work->length > MAX_INLINE_SEND)
		room = sfi_heap_take(&channel->heap, size, blocks_to_leave(channel, work));
	if (room) {
		*buffer = work->bytes = room + sizeof(struct prefix);
		return true;
	}
	if (needs_heap)
		return false;
	if (channel->scratch_used + size - work->tail_length > SCRATCH_SIZE)
		sfi_channel_submit(channel);
	work->bytes = channel->scratch + channel->scratch_used + sizeof(struct prefix);
	return true;
}

void sfi_channel_post(struct channel *channel, const struct work *work)
{
	bool may_share = work->stream && channel->always_has_buffers && !work->tail_length;

	if (!work->joins) {
		close_open_send(channel);
		channel->requests++;
	}
	channel->has_batch = true;
	if (work->carrier == CARRIER_RESERVED && !heap_holds(&channel->heap, work->bytes))
		channel->scratch_used = roundup(
			work->bytes - channel->scratch + work->length - work->tail_length, 8);
	if (!may_share) {
		post_request(channel, work);
		return;
	}
	((struct prefix *)work->bytes)[-1] = (struct prefix){ .length = work->length };
	channel->open_end = work->bytes + work->length;
	if (!work->joins) {
		channel->open = *work;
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

static bool read_packet(struct channel *channel, struct channel_event *event)
{
	uint32_t ah_number = ibv_wc_read_slid(channel->cq);
	const struct host *host = NULL;

	event->type = EVENT_PACKET;
	event->qp_number = ibv_wc_read_src_qp(channel->cq);
	event->length = ibv_wc_read_byte_len(channel->cq);
	event->bytes = sefadv_wc_read_inline(channel->cq);
	if (ah_number != SEFADV_AH_NONE)
		host = sfi_device_host_by_number(channel->device, ah_number);
	event->gid = host ? host->gid.raw : channel->sender.raw;
	if (!host && sefadv_wc_read_sgid(channel->cq, &channel->sender))
		return false;
	if (event->length && !event->bytes[0]) {
		channel->bundle = *event;
		split_bundle(&channel->bundle, event);
	}
	return true;
}

/* Returns false if the present completion makes no event. */
static bool read_event(struct channel *channel, struct channel_event *event)
{
	struct ibv_cq_ex *cq = channel->cq;
	enum ibv_wc_opcode opcode = ibv_wc_read_opcode(cq);

	if (opcode == IBV_WC_RECV)
		return cq->status == IBV_WC_SUCCESS && read_packet(channel, event);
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
		channel->requests--;
	}
	return true;
}

static bool next_completion(struct channel *channel)
{
	if (!channel->polled)
		return !channel->broken &&
		       !ibv_start_poll(channel->cq, &(struct ibv_poll_cq_attr){ 0 });
	if (channel->polled < EVENTS_PER_BATCH && !ibv_next_poll(channel->cq))
		return true;
	ibv_end_poll(channel->cq);
	channel->polled = 0;
	return false;
}

bool sfi_channel_poll(struct channel *channel, struct channel_event *event)
{
	if (channel->bundle.length) {
		split_bundle(&channel->bundle, event);
		return true;
	}
	while (next_completion(channel)) {
		channel->polled++;
		if (read_event(channel, event))
			return true;
	}
	return false;
}

/* If the device has gone, the tick will notice. */
void sfi_channel_kick(struct channel *channel)
{
	sefadv_kick_qp(&channel->verbs->qp_base);
}

int sfi_channel_check(struct channel *channel)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	channel->cannot_grow = false;
	return ibv_query_qp(&channel->verbs->qp_base, &attr, IBV_QP_STATE, &init);
}

void sfi_channel_close(struct channel *channel)
{
	if (channel->lookup_qp)
		ibv_destroy_qp(channel->lookup_qp);
	if (channel->lookup_mr)
		ibv_dereg_mr(channel->lookup_mr);
	if (channel->verbs)
		ibv_destroy_qp(&channel->verbs->qp_base);
	if (channel->cq)
		ibv_destroy_cq(ibv_cq_ex_to_cq(channel->cq));
	if (channel->mr)
		ibv_dereg_mr(channel->mr);
	if (channel->memory != MAP_FAILED)
		munmap(channel->memory, pool_size() + heap_size());
	free(channel->heap.states);
	free(channel->scratch);
	free(channel);
}

/*
 * Open MPI hides why it got no endpoint, and libfabric's log is off by default. So a process's
 * first such failure goes to its standard error, unless the log has it.
 */
static int refuse_to_pin(size_t size, int err)
{
	static bool has_told;
	char cause[256];

	snprintf(cause, sizeof(cause),
		 "cannot pin %zu bytes for an endpoint: %s; %s, or lower FI_SEFA_RX_BUFFERS", size,
		 strerror(err), MEMLOCK_CURE);
	if (!fi_log_enabled(&sfi_provider, FI_LOG_WARN, FI_LOG_EP_CTRL) &&
	    !__atomic_exchange_n(&has_told, true, __ATOMIC_RELAXED))
		fprintf(stderr, PROVIDER_NAME ": %s\n", cause);
	return refuse(err, EP_CTRL, "%s", cause);
}

static int make_buffers(struct channel *channel)
{
	size_t size = pool_size() + heap_size();

	channel->memory =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	channel->heap.blocks = heap_size() / HEAP_BLOCK;
	channel->heap.states = calloc(channel->heap.blocks + 1, 1);
	channel->scratch = malloc(SCRATCH_SIZE);
	if (channel->memory == MAP_FAILED || !channel->heap.states || !channel->scratch)
		return -FI_ENOMEM;
	channel->heap.memory = channel->memory + pool_size();
	channel->mr =
		ibv_reg_mr(channel->device->pd, channel->memory, size, IBV_ACCESS_LOCAL_WRITE);
	if (!channel->mr)
		return refuse_to_pin(size, errno);
	return 0;
}

static int make_cq(struct channel *channel, const struct channel_config *config)
{
	struct ibv_cq_init_attr_ex attr = {
		/* The device keeps what does not fit. */
		.cqe = MIN(DEPTH, channel->device->attr.max_cqe),
		.channel = config->comp_channel,
		.wc_flags = IBV_WC_STANDARD_FLAGS,
		.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
		.flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED,
	};
	struct sefadv_cq_attr extras = { SEFADV_CQ_INLINE_RECV };

	channel->cq = sefadv_create_cq(channel->device->context, &attr, &extras, sizeof(extras));
	if (!channel->cq)
		return refuse(errno, EP_CTRL, "cannot make a CQ: %s; see the device's max_cq",
			      strerror(errno));
	return -ibv_req_notify_cq(ibv_cq_ex_to_cq(channel->cq), 0);
}

/* Makes a QP in the state INIT. After a failure the caller must still destroy *result. */
static int create_qp(struct channel *channel, struct ibv_qp_init_attr_ex attr,
		     struct sefadv_qp_attr extras, uint32_t qkey, struct ibv_qp **result)
{
	struct ibv_qp_attr init = { .qp_state = IBV_QPS_INIT, .qkey = qkey, .port_num = 1 };
	int err;

	attr.send_cq = attr.recv_cq = ibv_cq_ex_to_cq(channel->cq);
	attr.comp_mask |= IBV_QP_INIT_ATTR_PD;
	attr.pd = channel->device->pd;
	extras.flags |= SEFADV_QP_RDMA_WITHOUT_AH;
	*result = sefadv_create_qp(channel->device->context, &attr, &extras, sizeof(extras));
	if (!*result && errno == EADDRINUSE)
		return refuse(FI_EADDRINUSE, EP_CTRL, "service %u is taken; choose another",
			      extras.qp_num);
	if (!*result)
		return refuse(errno, EP_CTRL,
			      "cannot make a QP: %s; each endpoint takes one, and %s allows %d",
			      strerror(errno), device_name(channel->device),
			      channel->device->attr.max_qp);
	err = ibv_modify_qp(*result, &init,
			    IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
	return err ? refuse(err, EP_CTRL, "cannot set up the QP: %s", strerror(err)) : 0;
}

static int make_lookup_qp(struct channel *channel, const struct channel_config *config)
{
	struct ibv_qp_init_attr_ex attr = { .cap = { 1, 1, 1, 1, 0 }, .qp_type = IBV_QPT_DRIVER };
	struct sefadv_qp_attr extras = { .key_space = sfi_device_new_key_space(channel->device),
					 .qp_num = config->service };
	struct sefadv_mr_attr mr_attr = { .flags = SEFADV_MR_APP_KEY,
					  .key_space = extras.key_space,
					  .app_key = WIRE_LOOKUP_KEY };

	channel->lookup_mr =
		sefadv_reg_mr(channel->device->pd, config->address, sizeof(*config->address),
			      IBV_ACCESS_REMOTE_READ, &mr_attr, sizeof(mr_attr));
	if (!channel->lookup_mr)
		return refuse_to_pin(sizeof(*config->address), errno);
	return create_qp(channel, attr, extras, WIRE_SERVICE_QKEY, &channel->lookup_qp);
}

static int make_data_qp(struct channel *channel, const struct channel_config *config)
{
	uint64_t rdma = IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_RDMA_WRITE |
			IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
	struct ibv_qp_init_attr_ex attr = {
		.cap = { channel->depth, 0, 2, 1, MAX_INLINE_SEND },
		.qp_type = config->unreliable ? IBV_QPT_UD : IBV_QPT_DRIVER,
		.sq_sig_all = 1,
		.comp_mask = IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.send_ops_flags = IBV_QP_EX_WITH_SEND | (config->unreliable ? 0 : rdma),
	};
	struct sefadv_qp_attr extras = {
		.flags = config->flags | SEFADV_QP_UNSOLICITED_WRITE | SEFADV_QP_SINGLE_THREADED,
		.key_space = config->key_space,
		.qp_num = config->address->qp_number,
		.pool_lkey = channel->mr->lkey,
		.pool_addr = (uintptr_t)channel->memory,
		.pool_size = pool_size(),
		/* Datagrams have no credit to bound them. */
		.overflow_size = config->unreliable ? 0 : sfi_settings.overflow_size,
	};
	struct ibv_qp *verbs;
	int err = create_qp(channel, attr, extras, config->address->qkey, &verbs);

	if (verbs) {
		config->address->qp_number = verbs->qp_num;
		channel->verbs = ibv_qp_to_qp_ex(verbs);
	}
	return err;
}

/* The lookup QP starts last, so that no peer reads an address that does not work yet. */
static int start_qps(struct channel *channel, const struct channel_config *config)
{
	struct ibv_qp_attr receiving = { .qp_state = IBV_QPS_RTR };
	struct ibv_qp_attr sending = { .qp_state = IBV_QPS_RTS, .rnr_retry = config->rnr_retry };
	int mask = IBV_QP_STATE | IBV_QP_SQ_PSN | (config->unreliable ? 0 : IBV_QP_RNR_RETRY);
	int err = ibv_modify_qp(&channel->verbs->qp_base, &receiving, IBV_QP_STATE);

	err = err ?: ibv_modify_qp(&channel->verbs->qp_base, &sending, mask);
	if (!err && channel->lookup_qp)
		err = ibv_modify_qp(channel->lookup_qp, &receiving, IBV_QP_STATE);
	return err ? refuse(err, EP_CTRL, "cannot start the QP: %s", strerror(err)) : 0;
}

int sfi_channel_open(const struct channel_config *config, struct channel **result)
{
	unsigned int depth = MIN(DEPTH, config->device->attr.max_qp_wr);
	struct channel *channel = calloc(1, sizeof(*channel));
	int err;

	if (!channel)
		return -FI_ENOMEM;
	*channel = (struct channel){
		.depth = depth,
		.capacity = depth,
		.device = config->device,
		.iova_offset = config->iova_offset,
		/* If RNR can fail a send, its bytes must stay in the heap to be sent again. */
		.always_has_buffers = config->rnr_retry == RNR_FOREVER,
	};
	err = make_buffers(channel) ?: make_cq(channel, config);
	/* The lookup QP is made first, so that the other cannot take the service's number. */
	if (!err && config->service)
		err = make_lookup_qp(channel, config);
	err = err ?: make_data_qp(channel, config) ?: start_qps(channel, config);
	if (err)
		sfi_channel_close(channel);
	else
		*result = channel;
	return err;
}
