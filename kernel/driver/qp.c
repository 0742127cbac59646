// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Making and destroying queue pairs. */
#include "efa/doorbell.h"
#include "command.h"
#include "comp_cntr.h"
#include "mmap.h"
#include "watch.h"

#define KNOWN_FLAGS \
	(SEFA_CREATE_QP_UNSOLICITED_WRITE | SEFA_CREATE_QP_RDMA_WITHOUT_AH | \
	 SEFA_CREATE_QP_NO_LOCAL_PATH | SEFA_CREATE_QP_IN_ORDER_128)

#define refuse(device, ...) sefa_refuse(device, SEFA_CREATE_QP_ERR, __VA_ARGS__)

/* Puts EFA's command in the native one's terms. */
static int read_efa_command(struct sefa_device *device, const struct ib_qp_init_attr *attr,
			    struct ib_udata *udata, struct sefa_create_qp_cmd *command,
			    bool *req_id_64)
{
	struct sefa_efa_create_qp_cmd efa;
	int err = sefa_read_command(device, SEFA_CREATE_QP_ERR, udata, &efa, sizeof(efa));
	u16 known_flags = 0;

	if (err)
		return err;
	if (device->caps & SEFA_CAP_UNSOLICITED_WRITE)
		known_flags |= SEFA_EFA_CREATE_QP_UNSOLICITED_WRITE;
	if (device->caps & SEFA_CAP_REQ_ID_64)
		known_flags |= SEFA_EFA_CREATE_QP_REQ_ID_64;
	if (attr->qp_type == IB_QPT_DRIVER && efa.driver_qp_type != SEFA_EFA_QP_SRD)
		return refuse(device, -EOPNOTSUPP, "a QP is UD or SRD");
	if (efa.flags & ~known_flags)
		return refuse(device, -EOPNOTSUPP, "the device lacks QP flags %#x",
			      efa.flags & ~known_flags);
	if (efa.comp_mask || memchr_inv(efa.reserved, 0, sizeof(efa.reserved)))
		return refuse(device, -EINVAL, "the QP command has an unknown field");
	*command = (struct sefa_create_qp_cmd){
		.rq_ring_size = efa.rq_ring_size,
		.sq_ring_size = efa.sq_ring_size,
	};
	if (efa.flags & SEFA_EFA_CREATE_QP_UNSOLICITED_WRITE)
		command->flags |= SEFA_CREATE_QP_UNSOLICITED_WRITE;
	if (device->caps & SEFA_CAP_POLLING_128)
		command->flags |= SEFA_CREATE_QP_IN_ORDER_128;
	*req_id_64 = efa.flags & SEFA_EFA_CREATE_QP_REQ_ID_64;
	return 0;
}

static int check_kind(struct sefa_device *device, const struct ib_qp_init_attr *attr,
		      const struct sefa_create_qp_cmd *command)
{
	if (attr->qp_type != IB_QPT_UD && attr->qp_type != IB_QPT_DRIVER)
		return refuse(device, -EOPNOTSUPP, "a QP is UD or SRD");
	if (attr->create_flags || attr->srq || attr->rwq_ind_tbl)
		return refuse(device, -EOPNOTSUPP, "a QP has no creation flags and no SRQ");
	if (command->flags & ~KNOWN_FLAGS)
		return refuse(device, -EOPNOTSUPP, "unknown QP flags in %#x", command->flags);
	if (command->qpn && command->qpn < SEFA_FIRST_QPN)
		return refuse(device, -EINVAL, "QP numbers start at %u", SEFA_FIRST_QPN);
	if (!attr->send_cq || !attr->recv_cq)
		return refuse(device, -EINVAL, "a QP needs a CQ for each queue");
	return 0;
}

/* The most WQEs that one doorbell may post, by the rules that libefa follows. 0 for any. */
static u32 max_batch(const struct sefa_device *device, const struct sefa_qp_config *config)
{
	u32 by_size = device->limits[SEFA_MAX_TX_BATCH] * SEFA_WQE_MIN_SIZE / config->wqe_size;

	if (device->limits[SEFA_MIN_SQ_WR] && config->sq_depth)
		return min_not_zero(by_size, config->sq_depth - 1);
	return by_size;
}

static int size_sq(struct sefa_device *device, const struct ib_qp_cap *cap, u32 ring_size,
		   struct sefa_qp_config *config)
{
	u32 depth = cap->max_send_wr;

	config->sq_depth = depth;
	config->wqe_size = depth ? ring_size / depth : SEFA_WQE_MIN_SIZE;
	if (depth > device->limits[SEFA_MAX_SQ_WR] || (depth && !is_power_of_2(depth)))
		return refuse(device, -EINVAL, "a send queue holds a power of two up to %u, not %u",
			      device->limits[SEFA_MAX_SQ_WR], depth);
	if (depth && depth < device->limits[SEFA_MIN_SQ_WR])
		return refuse(device, -EINVAL, "a send queue holds at least %u, not %u",
			      device->limits[SEFA_MIN_SQ_WR], depth);
	if (config->wqe_size < SEFA_WQE_MIN_SIZE || config->wqe_size > device->type->max_wqe_size ||
	    !is_power_of_2(config->wqe_size) || config->wqe_size * depth != ring_size)
		return refuse(device, -EINVAL, "a ring of %u bytes does not hold %u WQEs",
			      ring_size, depth);
	config->max_batch = max_batch(device, config);
	config->max_inline = min_t(u32, device->profile->max_inline,
				   config->wqe_size - offsetof(struct sefa_wqe, sge));
	if (depth && cap->max_inline_data > config->max_inline)
		return refuse(device, -EINVAL, "max_inline_data may be at most %u, not %u",
			      config->max_inline, cap->max_inline_data);
	if (cap->max_send_sge > SEFA_WQE_SGES)
		return refuse(device, -EINVAL, "max_send_sge may be at most %u", SEFA_WQE_SGES);
	return 0;
}

static int size_rq(struct sefa_device *device, const struct ib_qp_cap *cap, u32 ring_size,
		   struct sefa_qp_config *config)
{
	config->rq_depth = ring_size / sizeof(struct sefa_recv_desc);
	if (cap->max_recv_sge > SEFA_RECV_SGES)
		return refuse(device, -EINVAL, "max_recv_sge may be at most %u", SEFA_RECV_SGES);
	if (config->rq_depth > device->limits[SEFA_MAX_RQ_WR])
		return refuse(device, -EINVAL, "max_recv_wr times max_recv_sge may be at most %u",
			      device->limits[SEFA_MAX_RQ_WR]);
	if ((ring_size && (!is_power_of_2(ring_size) || !config->rq_depth)) ||
	    (u64)cap->max_recv_wr * cap->max_recv_sge > config->rq_depth)
		return refuse(device, -EINVAL, "a ring of %u bytes does not hold %u receives",
			      ring_size, cap->max_recv_wr);
	return 0;
}

static int size_pool(struct sefa_device *device, const struct sefa_create_qp_cmd *command,
		     struct sefa_qp_config *config)
{
	if (command->reserved)
		return refuse(device, -EINVAL, "the QP command has an unknown field");
	if (!command->pool_size && command->overflow_size)
		return refuse(device, -EINVAL, "only a QP with a pool has an overflow_size");
	if (!command->pool_size)
		return 0;
	if (command->pool_size < SZ_32K || command->pool_size > SEFA_MAX_POOL_SIZE)
		return refuse(device, -EINVAL, "a pool has %u to %u bytes, not %u", SZ_32K,
			      SEFA_MAX_POOL_SIZE, command->pool_size);
	if (command->overflow_size > SZ_1G)
		return refuse(device, -EINVAL, "overflow_size may be at most %u", SZ_1G);
	if (!config->sq_depth)
		return refuse(device, -EINVAL, "a QP with a pool needs a send queue");
	config->pool_addr = command->pool_addr;
	config->pool_lkey = command->pool_lkey;
	config->pool_size = command->pool_size;
	config->overflow_size = command->overflow_size;
	return 0;
}

static void polling_idle(struct sefa_qp *nic_qp)
{
	struct sefa_ib_qp *qp = nic_qp->config.owner;

	sefa_doorbell_trap_polling_idle(qp->trap);
}

static u8 next_sub_cq(struct ib_cq *ib)
{
	u32 turn = atomic_fetch_inc(&sefa_ib_of(cq, ib)->queues);

	return turn % sefa_device_of(ib->device)->limits[SEFA_SUB_CQS];
}

static int configure(struct sefa_ib_qp *qp, const struct ib_qp_init_attr *attr,
		     struct ib_udata *udata, struct sefa_qp_config *config)
{
	struct sefa_device *device = sefa_device_of(qp->ib.device);
	struct sefa_create_qp_cmd command = {};
	u32 caps = device->caps;
	bool req_id_64 = false;
	int err;

	if (device->type->native)
		err = sefa_read_command(device, SEFA_CREATE_QP_ERR, udata, &command,
					sizeof(command));
	else
		err = read_efa_command(device, attr, udata, &command, &req_id_64);
	err = err ?: check_kind(device, attr, &command);
	if (err)
		return err;
	if (req_id_64 && !sefa_ib_of(cq, attr->send_cq)->req_id_64)
		return refuse(device, -EINVAL, "a QP with 64-bit ids needs a send CQ with them");
	*config = (struct sefa_qp_config){
		.pd = sefa_pd_of(qp->ib.pd),
		.send_cq = &sefa_ib_of(cq, attr->send_cq)->cq,
		.recv_cq = &sefa_ib_of(cq, attr->recv_cq)->cq,
		.send_sub_cq = next_sub_cq(attr->send_cq),
		.recv_sub_cq = next_sub_cq(attr->recv_cq),
		.mm = sefa_context_of(udata)->mm,
		.unreliable = attr->qp_type == IB_QPT_UD,
		.req_id_64 = req_id_64,
		.ops = BIT(SEFA_OP_SEND),
		.flags = command.flags,
		.key_space = command.key_space,
		.wanted_number = command.qpn,
		.polling_idle = polling_idle,
		.owner = qp,
	};
	if (!config->unreliable)
		config->ops |= (caps & SEFA_CAP_RDMA_READ ? BIT(SEFA_OP_READ) : 0) |
			       (caps & SEFA_CAP_RDMA_WRITE ? BIT(SEFA_OP_WRITE) : 0);
	return size_sq(device, &attr->cap, command.sq_ring_size, config) ?:
	       size_rq(device, &attr->cap, command.rq_ring_size, config) ?:
	       size_pool(device, &command, config);
}

static bool map_queue(struct sefa_ib_queue *queue, struct ib_ucontext *context, size_t size,
		      struct sefa_doorbell_trap *trap)
{
	struct sefa_trap *faults = sefa_doorbell_trap_faults(trap);

	queue->ring = sefa_mmap_create(context, size, true, faults);
	queue->doorbell = sefa_mmap_create(context, PAGE_SIZE, true, faults);
	return queue->ring && queue->doorbell;
}

static int make_rings(struct sefa_ib_qp *qp, struct ib_ucontext *context,
		      struct sefa_qp_config *config, struct sefa_create_qp_resp *response)
{
	bool is_trapped = config->pd->link->features->trapped_doorbell;

	if (config->sq_depth) {
		qp->trap = is_trapped ? sefa_doorbell_trap_create() : NULL;
		if ((is_trapped && !qp->trap) ||
		    !map_queue(&qp->sq, context, config->sq_depth * config->wqe_size, qp->trap))
			return -ENOMEM;
		config->sq_ring = qp->sq.ring->memory;
		config->sq_doorbell = qp->sq.doorbell->memory;
		response->sq_ring_key = qp->sq.ring->key;
		response->sq_doorbell_key = qp->sq.doorbell->key;
	}
	if (config->rq_depth) {
		if (!map_queue(&qp->rq, context, config->rq_depth * sizeof(*config->rq_ring), NULL))
			return -ENOMEM;
		config->rq_ring = qp->rq.ring->memory;
		config->rq_doorbell = qp->rq.doorbell->memory;
		response->rq_ring_key = qp->rq.ring->key;
		response->rq_ring_size = qp->rq.ring->size;
		response->rq_doorbell_key = qp->rq.doorbell->key;
	}
	return 0;
}

/* User space finds a QP by the low bits of its number: its slot. */
static u32 slot_mask(const struct sefa_device *device)
{
	return roundup_pow_of_two(device->limits[SEFA_MAX_QP]) - 1;
}

static int take_slot(struct sefa_device *device, struct sefa_qp *qp, u16 number)
{
	u32 slot = number & slot_mask(device);
	int err;

	if (test_and_set_bit(slot, device->qp_slots))
		return -EBUSY;
	err = sefa_qp_publish(qp, number, qp->config.wanted_number ? U16_MAX : slot_mask(device));
	if (err)
		clear_bit(slot, device->qp_slots);
	return err;
}

static int give_number(struct sefa_device *device, struct sefa_qp *qp)
{
	u16 first = qp->config.wanted_number ?: atomic_xchg(&device->spare_qpn, 0);
	int tries, err = first ? take_slot(device, qp, first) : -EBUSY;

	if (qp->config.wanted_number)
		return err == -EBUSY ? -EADDRINUSE : err;
	for (tries = 0; err == -EBUSY && tries <= U16_MAX; tries++)
		err = take_slot(device, qp, SEFA_FIRST_QPN + atomic_fetch_inc(&device->next_slot));
	return err ? -ENOMEM : 0;
}

/*
 * Hardware hands a slot out again at once, and libfabric's unit tests rely on that. We do unless
 * a CQE may still name it, which libefa would credit to the new QP. The high bits move on.
 */
static void free_slot(struct sefa_device *device, const struct ib_qp *ib)
{
	clear_bit(ib->qp_num & slot_mask(device), device->qp_slots);
	if (!device->type->native && sefa_cq_is_read(&sefa_ib_of(cq, ib->send_cq)->cq) &&
	    sefa_cq_is_read(&sefa_ib_of(cq, ib->recv_cq)->cq))
		atomic_set(&device->spare_qpn, ib->qp_num);
}

/* Also undoes a QP that was only partly made. */
static int destroy_qp(struct ib_qp *ib, struct ib_udata *udata)
{
	struct sefa_device *device = sefa_device_of(ib->device);
	struct sefa_ib_qp *qp = sefa_ib_of(qp, ib);

	if (qp->trap)
		sefa_doorbell_trap_detach(qp->trap);
	if (qp->qp)
		sefa_qp_destroy(qp->qp);
	sefa_comp_cntrs_detach(qp);
	if (qp->trap)
		sefa_doorbell_trap_destroy(qp->trap);
	if (ib->qp_num) {
		sefa_watch_qp_ended(device, ib->qp_num);
		free_slot(device, ib);
	}
	sefa_mmap_remove(qp->sq.ring);
	sefa_mmap_remove(qp->sq.doorbell);
	sefa_mmap_remove(qp->rq.ring);
	sefa_mmap_remove(qp->rq.doorbell);
	sefa_unclaim(device, SEFA_MAX_QP);
	return 0;
}

static int build(struct sefa_ib_qp *qp, struct sefa_qp_config *config, struct ib_udata *udata)
{
	struct sefa_create_qp_resp response = {
		.send_sub_cq = config->send_sub_cq,
		.recv_sub_cq = config->recv_sub_cq,
	};
	int err = make_rings(qp, &sefa_context_of(udata)->ib, config, &response);

	if (err)
		return err;
	qp->qp = sefa_qp_create(config);
	if (!qp->qp)
		return -ENOMEM;
	err = give_number(sefa_device_of(qp->ib.device), qp->qp);
	if (err)
		return err;
	qp->ib.qp_num = qp->qp->number;
	if (qp->trap)
		sefa_doorbell_trap_attach(qp->trap, qp->qp, qp->sq.ring, qp->sq.doorbell);
	return sefa_respond(udata, &response, sizeof(response));
}

static int create_qp(struct ib_qp *ib, struct ib_qp_init_attr *attr, struct ib_udata *udata)
{
	struct sefa_device *device = sefa_device_of(ib->device);
	struct sefa_ib_qp *qp = sefa_ib_of(qp, ib);
	struct sefa_qp_config config;
	int err;

	err = configure(qp, attr, udata, &config) ?: sefa_claim(device, SEFA_MAX_QP);
	if (err)
		return err;
	mutex_init(&qp->lock);
	qp->cap = attr->cap;
	err = build(qp, &config, udata);
	if (!err)
		return 0;
	destroy_qp(ib, udata);
	return refuse(device, err, "cannot make a QP's rings, or give it a number");
}

const struct ib_device_ops sefa_qp_ops = {
	.create_qp = create_qp,
	.destroy_qp = destroy_qp,

	INIT_RDMA_OBJ_SIZE(ib_qp, sefa_ib_qp, ib),
};
