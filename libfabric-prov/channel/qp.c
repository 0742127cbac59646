// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "channel/qp.h"
#include "protocol/inbox.h"
#include "protocol/outbox.h"
#include "protocol/rdma.h"
#include "state/endpoint.h"

#include <endian.h>
#include <stdlib.h>
#include <sys/mman.h>

#define UD_GAP 40
/* No domain has this one. */
#define EMPTY_KEY_SPACE 0
/* In one call, so that a stream of arrivals cannot keep it. */
#define COMPLETIONS_PER_POLL 256

static struct endpoint *endpoint_of(struct port *port)
{
	return container_of(port, struct endpoint, port);
}

static size_t memory_size(void)
{
	return (settings.rx_buffers + settings.tx_buffers) * PORT_BUFFER_SIZE;
}

static int post_receive(struct port *port, char *buffer)
{
	struct ibv_sge sge = { (uintptr_t)buffer, PORT_BUFFER_SIZE, port->mr->lkey };
	struct ibv_recv_wr *bad, wr = { .wr_id = sge.addr, .sg_list = &sge, .num_sge = 1 };

	return ibv_post_recv(&port->qp->qp_base, &wr, &bad);
}

static int make_buffers(struct port *port, struct device *device)
{
	port->memory = mmap(NULL, memory_size(), PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (port->memory == MAP_FAILED)
		port->memory = NULL;
	port->slots = calloc(PORT_SLOTS, sizeof(*port->slots));
	port->free_buffers = calloc(settings.tx_buffers, sizeof(*port->free_buffers));
	if (!port->memory || !port->slots || !port->free_buffers)
		return -FI_ENOMEM;
	port->mr = ibv_reg_mr(device->pd, port->memory, memory_size(), IBV_ACCESS_LOCAL_WRITE);
	if (!port->mr)
		return refuse(
			errno, EP_CTRL,
			"cannot pin %zu bytes of buffers: %s; %s, or lower FI_SEFA_RX_BUFFERS",
			memory_size(), strerror(errno), MEMLOCK_CURE);
	for (; port->free_slot_count < PORT_SLOTS; port->free_slot_count++)
		list_append(&port->free_slots, &port->slots[port->free_slot_count].link);
	for (size_t i = 0; i < settings.tx_buffers; i++)
		port->free_buffers[port->free_buffer_count++] =
			port->memory + (settings.rx_buffers + i) * PORT_BUFFER_SIZE;
	return 0;
}

static int make_cq(struct port *port, struct domain *domain)
{
	struct ibv_cq_init_attr_ex attr = {
		/* A full CQ only delays, so this need not bound what comes without a receive. */
		.cqe = MIN(PORT_SLOTS + WIRE_WINDOW + settings.rx_buffers,
			   (size_t)domain->device->attr.max_cqe),
		.channel = domain->channel,
		.wc_flags = IBV_WC_STANDARD_FLAGS,
		.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
		.flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED,
	};
	/* Or one batch of short packets could need more receives than we have. */
	struct sefadv_cq_attr extras = { SEFADV_CQ_INLINE_RECV };

	port->cq = sefadv_create_cq(domain->device->context, &attr, &extras, sizeof(extras));
	if (!port->cq)
		return refuse(errno, EP_CTRL, "cannot make a CQ: %s; see the device's max_cq",
			      strerror(errno));
	return -ibv_req_notify_cq(ibv_cq_ex_to_cq(port->cq), 0);
}

static uint32_t qp_flags(const struct endpoint *endpoint)
{
	const struct options *options = &endpoint->options;

	return SEFADV_QP_UNSOLICITED_WRITE | SEFADV_QP_RDMA_WITHOUT_AH | SEFADV_QP_SINGLE_THREADED |
	       (options->shared_memory ? 0 : SEFADV_QP_NO_LOCAL_PATH) |
	       (options->write_in_order ? SEFADV_QP_IN_ORDER_128 : 0);
}

static int refuse_qp(struct device *device, uint32_t number)
{
	if (errno == EADDRINUSE)
		return refuse(FI_EADDRINUSE, EP_CTRL, "service %u is taken; choose another",
			      number);
	return refuse(errno, EP_CTRL,
		      "cannot make a QP: %s; each endpoint takes one, and %s allows %d",
		      strerror(errno), device_name(device), device->attr.max_qp);
}

static int make_qp(struct port *port, struct endpoint *endpoint)
{
	struct device *device = endpoint->domain->device;
	bool is_target =
		endpoint->caps & FI_RMA && endpoint->caps & (FI_REMOTE_READ | FI_REMOTE_WRITE);
	struct sefadv_qp_attr extras = { qp_flags(endpoint),
					 is_target ? endpoint->domain->key_space : EMPTY_KEY_SPACE,
					 endpoint->address.qp_number };
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = ibv_cq_ex_to_cq(port->cq),
		.recv_cq = ibv_cq_ex_to_cq(port->cq),
		.cap = { PORT_SLOTS, settings.rx_buffers, 1, 1, PORT_MAX_INLINE },
		.qp_type = endpoint->unreliable ? IBV_QPT_UD : IBV_QPT_DRIVER,
		.sq_sig_all = 1,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = device->pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND,
	};
	struct ibv_qp *qp;

	if (!endpoint->unreliable)
		attr.send_ops_flags |= IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_RDMA_WRITE |
				       IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
	qp = sefadv_create_qp(device->context, &attr, &extras, sizeof(extras));
	if (!qp)
		return refuse_qp(device, extras.qp_num);
	endpoint->address.qp_number = qp->qp_num;
	port->qp = ibv_qp_to_qp_ex(qp);
	port->gap = endpoint->unreliable ? UD_GAP : 0;
	/* To send a packet again we need its bytes. */
	port->max_inline = endpoint->options.rnr_retry == RNR_FOREVER ? PORT_MAX_INLINE : 0;
	return 0;
}

/* It comes first, so that the endpoint's own QP cannot take the service's number. */
static int make_lookup_qp(struct port *port, struct endpoint *endpoint)
{
	struct device *device = endpoint->domain->device;
	struct sefadv_qp_attr extras = { SEFADV_QP_RDMA_WITHOUT_AH, device_new_key_space(device),
					 endpoint->service };
	struct sefadv_mr_attr mr_attr = { .flags = SEFADV_MR_APP_KEY,
					  .key_space = extras.key_space,
					  .app_key = WIRE_LOOKUP_KEY };
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = ibv_cq_ex_to_cq(port->cq),
		.recv_cq = ibv_cq_ex_to_cq(port->cq),
		.cap = { 1, 1, 1, 1, 0 },
		.qp_type = IBV_QPT_DRIVER,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = device->pd,
	};

	port->lookup_qp = sefadv_create_qp(device->context, &attr, &extras, sizeof(extras));
	if (!port->lookup_qp)
		return refuse_qp(device, extras.qp_num);
	port->lookup_mr = sefadv_reg_mr(device->pd, &endpoint->address, sizeof(endpoint->address),
					IBV_ACCESS_REMOTE_READ, &mr_attr, sizeof(mr_attr));
	if (!port->lookup_mr)
		return refuse(errno, EP_CTRL, "cannot pin the service's address: %s; %s",
			      strerror(errno), MEMLOCK_CURE);
	endpoint->pinned_bytes += pin_cost(&endpoint->address, sizeof(endpoint->address));
	return 0;
}

static int init_qp(struct ibv_qp *qp, uint32_t qkey)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .qkey = qkey, .port_num = 1 };

	return ibv_modify_qp(qp, &attr,
			     IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
}

static int start_qps(struct port *port, const struct endpoint *endpoint)
{
	struct ibv_qp_attr receiving = { .qp_state = IBV_QPS_RTR };
	struct ibv_qp_attr sending = { .qp_state = IBV_QPS_RTS,
				       .rnr_retry = endpoint->options.rnr_retry };
	struct ibv_qp *qp = &port->qp->qp_base;
	int err = init_qp(qp, endpoint->address.qkey);

	for (size_t i = 0; i < settings.rx_buffers && !err; i++)
		err = post_receive(port, port->memory + i * PORT_BUFFER_SIZE);
	err = err ?: ibv_modify_qp(qp, &receiving, IBV_QP_STATE);
	if (!err)
		err = ibv_modify_qp(qp, &sending,
				    IBV_QP_STATE | IBV_QP_SQ_PSN |
					    (endpoint->unreliable ? 0 : IBV_QP_RNR_RETRY));
	if (!err && port->lookup_qp)
		err = init_qp(port->lookup_qp, WIRE_SERVICE_QKEY)
			      ?: ibv_modify_qp(port->lookup_qp, &receiving, IBV_QP_STATE);
	return err ? refuse(err, EP_CTRL, "cannot start the QP: %s", strerror(err)) : 0;
}

int port_open(struct port *port)
{
	struct endpoint *endpoint = endpoint_of(port);
	int err;

	*port = (struct port){ 0 };
	err = make_buffers(port, endpoint->domain->device);
	err = err ?: make_cq(port, endpoint->domain);
	if (!err && endpoint->service)
		err = make_lookup_qp(port, endpoint);
	err = err ?: make_qp(port, endpoint);
	err = err ?: start_qps(port, endpoint);
	if (err)
		port_close(port);
	return err;
}

static void end_all_slots(struct port *port)
{
	port->broken = true;
	for (size_t i = 0; port->slots && i < PORT_SLOTS; i++)
		if (port->slots[i].peer && !port->slots[i].has_ended)
			outbox_completed(&port->slots[i], IBV_WC_FATAL_ERR, 0);
}

void port_close(struct port *port)
{
	port_flush(port);
	if (port->lookup_qp)
		ibv_destroy_qp(port->lookup_qp);
	if (port->lookup_mr)
		ibv_dereg_mr(port->lookup_mr);
	if (port->qp)
		ibv_destroy_qp(&port->qp->qp_base);
	end_all_slots(port);
	if (port->cq)
		ibv_destroy_cq(ibv_cq_ex_to_cq(port->cq));
	if (port->mr)
		ibv_dereg_mr(port->mr);
	if (port->memory)
		munmap(port->memory, memory_size());
	free(port->slots);
	free(port->free_buffers);
	*port = (struct port){ .broken = true };
}

bool port_is_idle(const struct port *port)
{
	return port->free_slot_count == PORT_SLOTS;
}

void port_lose_device(struct port *port)
{
	if (!port->reported_broken)
		log_warn(EP_DATA, "the device has gone; close the endpoint and its domain");
	port->reported_broken = true;
	end_all_slots(port);
	recovery_abandon_endpoint(endpoint_of(port), FI_ENODEV);
}

bool port_tick(struct port *port)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;
	int err = ibv_query_qp(&port->qp->qp_base, &attr, IBV_QP_STATE, &init);

	if (err == EIO)
		endpoint_of(port)->domain->device_gone = true;
	if (err || port->broken)
		port_lose_device(port);
	return !port_is_idle(port);
}

bool port_has_room(const struct port *port, const struct peer *peer, bool with_buffer)
{
	return (peer ? peer->slots : 0) < port->free_slot_count &&
	       (!with_buffer || (peer ? peer->buffers : 0) < port->free_buffer_count);
}

bool port_has_slots_to_spare(const struct port *port)
{
	return port->free_slot_count > PORT_SLOTS * 3 / 4;
}

struct slot *port_take(struct port *port, struct peer *peer, enum slot_kind kind, bool with_buffer)
{
	struct slot *slot = list_first(&port->free_slots, struct slot, link);

	list_remove(&port->free_slots, &slot->link);
	port->free_slot_count--;
	slot->peer = peer;
	slot->operation = NULL;
	slot->kind = kind;
	slot->is_stale = slot->has_ended = false;
	slot->buffer = with_buffer ? port->free_buffers[--port->free_buffer_count] : NULL;
	peer->slots++;
	peer->buffers += with_buffer;
	return slot;
}

void port_give_back_buffer(struct port *port, struct slot *slot)
{
	if (slot->buffer) {
		port->free_buffers[port->free_buffer_count++] = slot->buffer;
		slot->peer->buffers--;
		slot->buffer = NULL;
	}
}

void port_give_back(struct port *port, struct slot *slot)
{
	port_give_back_buffer(port, slot);
	slot->peer->slots--;
	slot->peer = NULL;
	list_insert_after(&port->free_slots, NULL, &slot->link);
	port->free_slot_count++;
}

struct ibv_qp_ex *port_begin(struct port *port, struct slot *slot)
{
	if (!port->batch_open)
		ibv_wr_start(port->qp);
	port->batch_open = true;
	port->qp->wr_id = (uintptr_t)slot;
	return port->qp;
}

void port_aim(struct port *port, const struct peer *peer)
{
	ibv_wr_set_ud_addr(port->qp, peer->host->ah, peer->qp_number, peer->qkey);
}

/* After a failure the next tick ends the requests, since no caller here could. */
void port_submit(struct port *port)
{
	port->batch_open = false;
	if (unlikely(ibv_wr_complete(port->qp)))
		port->broken = true;
	domain_schedule_tick(endpoint_of(port)->domain);
}

static void take_packet(struct port *port)
{
	struct endpoint *endpoint = endpoint_of(port);
	const char *in_entry = sefadv_wc_read_inline(port->cq);
	char *buffer = (char *)(uintptr_t)port->cq->wr_id;
	uint32_t number = ibv_wc_read_slid(port->cq);
	const struct host *host = NULL;
	union ibv_gid gid;

	if (number != SEFADV_AH_NONE)
		host = device_host_by_number(endpoint->domain->device, number);
	if (host || !sefadv_wc_read_sgid(port->cq, &gid))
		inbox_take(endpoint, host ? host->gid.raw : gid.raw, ibv_wc_read_src_qp(port->cq),
			   in_entry ?: buffer + port->gap,
			   ibv_wc_read_byte_len(port->cq) - port->gap);
	if (!in_entry)
		post_receive(port, buffer);
}

static void take_completion(struct port *port)
{
	struct ibv_cq_ex *cq = port->cq;
	enum ibv_wc_opcode opcode = ibv_wc_read_opcode(cq);

	if (opcode == IBV_WC_RECV_RDMA_WITH_IMM)
		inbox_take_write(endpoint_of(port), sefadv_wc_read_mr_cookie(cq),
				 be32toh(ibv_wc_read_imm_data(cq)), ibv_wc_read_byte_len(cq));
	else if (opcode != IBV_WC_RECV)
		outbox_completed((struct slot *)(uintptr_t)cq->wr_id, cq->status,
				 ibv_wc_read_vendor_err(cq));
	else if (cq->status == IBV_WC_SUCCESS)
		take_packet(port);
}

bool port_poll(struct port *port)
{
	unsigned int count = 0;

	if (unlikely(port->broken) || ibv_start_poll(port->cq, &(struct ibv_poll_cq_attr){ 0 }))
		return false;
	do
		take_completion(port);
	while (++count < COMPLETIONS_PER_POLL && !ibv_next_poll(port->cq));
	ibv_end_poll(port->cq);
	return true;
}
