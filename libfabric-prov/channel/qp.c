// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "channel/qp.h"

#include <endian.h>
#include <sys/mman.h>

#define UD_GRH_SIZE 40
/* So that a stream of arrivals cannot keep the caller polling for ever. */
#define EVENTS_PER_BATCH 256

struct qp {
	struct channel channel;
	struct ibv_qp_ex *verbs;
	struct ibv_cq_ex *cq;
	struct device *device;
	struct ibv_qp *lookup_qp; /* a service's, with its number and the well-known qkey */
	struct ibv_mr *lookup_mr; /* the endpoint's present address, for that QP to serve */
	char *memory; /* the receive buffers, then the send buffers */
	struct ibv_mr *mr;
	uint64_t iova_offset;
	size_t grh_size; /* before each received packet */

	unsigned int polled; /* completions in the present batch */
	char *lent_buffer; /* holds the last event's packet, and is posted again after that */
	union ibv_gid sender; /* of the last event, if we have no AH for it */
	char *free_buffers[];
};

static struct qp *to_qp(struct channel *channel)
{
	return container_of(channel, struct qp, channel);
}

static size_t memory_size(void)
{
	return (sfi_settings.rx_buffers + sfi_settings.tx_buffers) * CHANNEL_BUFFER_SIZE;
}

static int post_receive(struct qp *qp, char *buffer)
{
	struct ibv_sge sge = { (uintptr_t)buffer, CHANNEL_BUFFER_SIZE, qp->mr->lkey };
	struct ibv_recv_wr *bad, wr = { .wr_id = sge.addr, .sg_list = &sge, .num_sge = 1 };

	return ibv_post_recv(&qp->verbs->qp_base, &wr, &bad);
}

static void sfi_qp_post(struct channel *channel, const struct work *work)
{
	struct qp *qp = to_qp(channel);
	struct ibv_qp_ex *verbs = qp->verbs;
	uint32_t rkey = work->has_app_key ? 0 : work->key;
	uintptr_t local = (uintptr_t)work->bytes;

	if (!channel->has_batch)
		ibv_wr_start(verbs);
	channel->has_batch = true;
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

	if (work->carrier == CARRIER_INLINE)
		ibv_wr_set_inline_data(verbs, work->bytes, work->length);
	else if (work->carrier == CARRIER_BUFFER)
		ibv_wr_set_sge(verbs, qp->mr->lkey, local, work->length);
	else if (work->carrier == CARRIER_REGISTERED)
		ibv_wr_set_sge(verbs, work->lkey, local + qp->iova_offset, work->length);
	else if (work->carrier == CARRIER_UNREGISTERED)
		ibv_wr_set_sge(verbs, SEFADV_LKEY_UNREGISTERED, local, work->length);
	ibv_wr_set_ud_addr(verbs, work->host->ah, work->qp_number, work->qkey);
}

static void sfi_qp_submit(struct channel *channel)
{
	channel->has_batch = false;
	if (unlikely(ibv_wr_complete(to_qp(channel)->verbs)))
		channel->broken = true;
}

static bool read_packet(struct qp *qp, struct channel_event *event)
{
	uint32_t ah_number = ibv_wc_read_slid(qp->cq);
	const struct host *host = NULL;

	event->type = EVENT_PACKET;
	event->qp_number = ibv_wc_read_src_qp(qp->cq);
	event->length = ibv_wc_read_byte_len(qp->cq) - qp->grh_size;
	/* A short packet is inside its completion, and has used no receive. */
	event->bytes = sefadv_wc_read_inline(qp->cq);
	if (!event->bytes) {
		qp->lent_buffer = (char *)(uintptr_t)qp->cq->wr_id;
		event->bytes = qp->lent_buffer + qp->grh_size;
	}
	if (ah_number != SEFADV_AH_NONE)
		host = sfi_device_host_by_number(qp->device, ah_number);
	event->gid = host ? host->gid.raw : qp->sender.raw;
	return host || !sefadv_wc_read_sgid(qp->cq, &qp->sender);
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
	}
	return true;
}

static bool next_completion(struct qp *qp)
{
	if (!qp->polled)
		return !qp->channel.broken &&
		       !ibv_start_poll(qp->cq, &(struct ibv_poll_cq_attr){ 0 });
	if (qp->lent_buffer)
		post_receive(qp, qp->lent_buffer);
	qp->lent_buffer = NULL;
	if (qp->polled < EVENTS_PER_BATCH && !ibv_next_poll(qp->cq))
		return true;
	ibv_end_poll(qp->cq);
	qp->polled = 0;
	return false;
}

static bool sfi_qp_poll(struct channel *channel, struct channel_event *event)
{
	struct qp *qp = to_qp(channel);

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
		munmap(qp->memory, memory_size());
	free(qp);
}

static int make_buffers(struct qp *qp)
{
	qp->memory = mmap(NULL, memory_size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);
	if (qp->memory == MAP_FAILED)
		return -FI_ENOMEM;
	qp->mr = ibv_reg_mr(qp->device->pd, qp->memory, memory_size(), IBV_ACCESS_LOCAL_WRITE);
	if (!qp->mr)
		return refuse(
			errno, EP_CTRL,
			"cannot pin %zu bytes of buffers: %s; %s, or lower FI_SEFA_RX_BUFFERS",
			memory_size(), strerror(errno), MEMLOCK_CURE);
	for (size_t i = 0; i < sfi_settings.tx_buffers; i++)
		qp->free_buffers[i] =
			qp->memory + (sfi_settings.rx_buffers + i) * CHANNEL_BUFFER_SIZE;
	return 0;
}

static int make_cq(struct qp *qp, const struct qp_config *config)
{
	struct ibv_cq_init_attr_ex attr = {
		/* A full CQ only delays senders, so this need not cover every short packet. */
		.cqe = MIN(CHANNEL_DEPTH + WIRE_WINDOW + sfi_settings.rx_buffers,
			   (size_t)qp->device->attr.max_cqe),
		.channel = config->comp_channel,
		.wc_flags = IBV_WC_STANDARD_FLAGS,
		.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
		.flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED,
	};
	/* Otherwise one batch of short packets could need more receives than we have. */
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
	struct sefadv_qp_attr extras = { 0, sfi_device_new_key_space(qp->device), config->service };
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
		.cap = { CHANNEL_DEPTH, sfi_settings.rx_buffers, 1, 1, CHANNEL_MAX_INLINE },
		.qp_type = config->unreliable ? IBV_QPT_UD : IBV_QPT_DRIVER,
		.sq_sig_all = 1,
		.comp_mask = IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.send_ops_flags = IBV_QP_EX_WITH_SEND | (config->unreliable ? 0 : rdma),
	};
	struct sefadv_qp_attr extras = { config->flags | SEFADV_QP_UNSOLICITED_WRITE |
						 SEFADV_QP_SINGLE_THREADED,
					 config->key_space, config->address->qp_number };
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
	int err = 0;

	for (size_t i = 0; i < sfi_settings.rx_buffers && !err; i++)
		err = post_receive(qp, qp->memory + i * CHANNEL_BUFFER_SIZE);
	err = err ?: ibv_modify_qp(&qp->verbs->qp_base, &receiving, IBV_QP_STATE);
	err = err ?: ibv_modify_qp(&qp->verbs->qp_base, &sending, mask);
	if (!err && qp->lookup_qp)
		err = ibv_modify_qp(qp->lookup_qp, &receiving, IBV_QP_STATE);
	return err ? refuse(err, EP_CTRL, "cannot start the QP: %s", strerror(err)) : 0;
}

int sfi_qp_open(const struct qp_config *config, struct channel **channel)
{
	static const struct channel_ops ops = { sfi_qp_post, sfi_qp_submit, sfi_qp_poll,
						sfi_qp_check, sfi_qp_close };
	struct qp *qp = calloc(1, sizeof(*qp) + sfi_settings.tx_buffers * sizeof(char *));
	int err;

	if (!qp)
		return -FI_ENOMEM;
	qp->channel = (struct channel){
		.ops = &ops,
		/* If RNR can fail a send, its bytes must stay in a buffer to be sent again. */
		.max_inline = config->rnr_retry == RNR_FOREVER ? CHANNEL_MAX_INLINE : 0,
		.free_buffers = qp->free_buffers,
		.free_buffer_count = sfi_settings.tx_buffers,
	};
	qp->device = config->device;
	qp->iova_offset = config->iova_offset;
	qp->grh_size = config->unreliable ? UD_GRH_SIZE : 0;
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
