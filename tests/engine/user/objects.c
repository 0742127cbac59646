// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <linux/random.h>

#include "../host/memory.h"
#include "user.h"

/* No load on the machine should make a peer seem dead. */
#define GIVE_UP_S 60

#define must(call) ((call) ? shim_fail("%s failed", #call) : (void)0)

/* What the driver keeps for a trapped doorbell. */
struct user_trap {
	struct mutex lock;
	struct sefa_qp *qp;
	bool polling;
	struct work_struct stop_polling_work;
};

void user_load_module(void)
{
	must(sefa_nics_init());
}

void user_unload_module(void)
{
	sefa_nics_exit();
}

void user_open(struct user_context *context, struct wire_netdev *netdev, bool efa)
{
	static const struct sefa_features of_efa = { .trapped_doorbell = true,
						     .unsolicited_must_match = true,
						     .strict_wqes = true };
	static const struct sefa_features of_sefa = { .unregistered_buffers = true,
						      .app_keys = true };

	*context = (struct user_context){
		.netdev = netdev,
		.nic = wire_attach(netdev, GIVE_UP_S),
		.efa = efa,
		.link = { .features = efa ? &of_efa : &of_sefa, .give_up_s = GIVE_UP_S },
	};
	must(sefa_pd_init(&context->pd, context->nic, &context->link));
}

void user_close(struct user_context *context)
{
	sefa_pd_destroy(&context->pd);
	wire_detach(context->netdev);
}

void user_create_ah(struct user_context *context, struct user_ah *ah, const struct wire_netdev *to)
{
	struct in6_addr gid = wire_address(to);

	ah->pd = &context->pd;
	ah->ah = sefa_pd_get_ah(ah->pd, &gid);
	must(IS_ERR(ah->ah));
	ah->number = ah->ah->number;
}

void user_destroy_ah(struct user_ah *ah)
{
	sefa_pd_put_ah(ah->pd, ah->ah);
}

void user_reg_mr(struct user_context *context, struct user_mr *mr, void *bytes, size_t size,
		 u8 rights)
{
	mr->pd = &context->pd;
	mr->mr = sefa_mr_create(memory_pin(bytes), size, rights);
	must(IS_ERR(mr->mr) || sefa_keys_register(mr->pd, mr->mr, NULL));
	mr->bytes = bytes;
	mr->lkey = mr->mr->keys[SEFA_LKEY].name.value;
	mr->rkey = mr->mr->keys[SEFA_RKEY].name.value;
}

void user_dereg_mr(struct user_mr *mr)
{
	sefa_keys_deregister(mr->pd, mr->mr);
	sefa_mr_uncharge(mr->mr);
	sefa_mr_destroy(mr->mr);
	*mr = (struct user_mr){};
}

struct driver_cq {
	struct sefa_cq cq;
	struct user_cq *user;
};

static void raise_event(struct sefa_cq *cq)
{
	struct user_cq *user = container_of(cq, struct driver_cq, cq)->user;

	WRITE_ONCE(user->events, user->events + 1);
}

void user_create_cq(struct user_context *context, struct user_cq *cq, u32 depth, u32 entry_size,
		    bool with_events)
{
	struct driver_cq *driver = kmalloc(sizeof(*driver), GFP_KERNEL);

	*cq = (struct user_cq){
		.cq = &driver->cq,
		.ring = kvcalloc(depth, entry_size, GFP_KERNEL),
		.doorbell = kzalloc(sizeof(*cq->doorbell), GFP_KERNEL),
		.depth = depth,
		.entry_size = entry_size,
	};
	driver->user = cq;
	driver->cq = (struct sefa_cq){
		.nic = context->nic,
		.ring = cq->ring,
		.doorbell = cq->doorbell,
		.depth = depth,
		.entry_size = entry_size,
		.arming = with_events ? SEFA_ARM_BY_COUNT : SEFA_ARM_NEVER,
		.raise_event = raise_event,
	};
	sefa_cq_init(cq->cq);
}

void user_destroy_cq(struct user_cq *cq)
{
	sefa_cq_destroy(cq->cq);
	kfree(container_of(cq->cq, struct driver_cq, cq));
	kfree(cq->ring);
	kfree(cq->doorbell);
}

u32 user_cq_end(struct user_cq *cq)
{
	u32 end;

	spin_lock_bh(&cq->cq->lock);
	end = cq->cq->producer + cq->cq->nr_held;
	spin_unlock_bh(&cq->cq->lock);
	return end;
}

static void stop_polling_work(struct work_struct *work)
{
	struct user_trap *trap = container_of(work, struct user_trap, stop_polling_work);

	mutex_lock(&trap->lock);
	if (trap->qp && trap->polling) {
		trap->polling = false;
		sefa_doorbell_stop_polling(trap->qp, SEFA_IN_WORKER);
	}
	mutex_unlock(&trap->lock);
}

static void polling_idle(struct sefa_qp *qp)
{
	struct user_trap *trap = qp->config.owner;

	queue_work(system_highpri_wq, &trap->stop_polling_work);
}

struct user_counter {
	struct sefa_comp_cntr counter;
	u64 successes, errors;
};

static void attach_counter(struct user_qp *qp)
{
	struct user_counter *own = kzalloc(sizeof(*own), GFP_KERNEL);

	sefa_tally_init(&own->counter.successes, memory_pin(&own->successes));
	sefa_tally_init(&own->counter.errors, memory_pin(&own->errors));
	sefa_qp_attach(qp->qp, &own->counter, BIT(SEFA_NR_COUNTED_OPS) - 1);
	qp->counter = own;
}

/* Straight after the QP, so that the sanitizers see a count that comes late. */
static void destroy_counter(struct user_counter *own)
{
	shim_assert(own->successes == sefa_tally_read(&own->counter.successes));
	sefa_tally_destroy(&own->counter.successes);
	sefa_tally_destroy(&own->counter.errors);
	kfree(own);
}

void user_create_qp(struct user_context *context, struct user_qp *qp, struct user_qp_attr attr)
{
	static atomic_t nr_qps;

	*qp = (struct user_qp){
		.trap = context->efa ? kzalloc(sizeof(*qp->trap), GFP_KERNEL) : NULL,
		.sq = kvcalloc(attr.sq_depth, sizeof(*qp->sq), GFP_KERNEL),
		.rq = kvcalloc(attr.rq_depth, sizeof(*qp->rq), GFP_KERNEL),
		.sq_doorbell = kzalloc(sizeof(*qp->sq_doorbell), GFP_KERNEL),
		.rq_doorbell = kzalloc(sizeof(*qp->rq_doorbell), GFP_KERNEL),
		.sq_depth = attr.sq_depth,
		.rq_depth = attr.rq_depth,
	};
	qp->qp = sefa_qp_create(&(struct sefa_qp_config){
		.pd = &context->pd,
		.send_cq = attr.cq->cq,
		.recv_cq = attr.cq->cq,
		.unreliable = attr.unreliable,
		.ops = BIT(SEFA_OP_SEND) |
		       (attr.unreliable ? 0 : BIT(SEFA_OP_READ) | BIT(SEFA_OP_WRITE)),
		.flags = attr.flags,
		.sq_ring = qp->sq,
		.sq_doorbell = qp->sq_doorbell,
		.sq_depth = attr.sq_depth,
		.wqe_size = sizeof(*qp->sq),
		.max_inline = sizeof(qp->sq->sge),
		.rq_ring = qp->rq,
		.rq_doorbell = qp->rq_doorbell,
		.rq_depth = attr.rq_depth,
		.polling_idle = polling_idle,
		.owner = qp->trap,
	});
	must(!qp->qp);
	if (attr.counted)
		attach_counter(qp);
	while (sefa_qp_publish(qp->qp, __atomic_add_fetch(&nr_qps.counter, 1, __ATOMIC_RELAXED),
			       0xff))
		;
	qp->number = qp->qp->number;
	if (qp->trap) {
		qp->trap->qp = qp->qp;
		INIT_WORK(&qp->trap->stop_polling_work, stop_polling_work);
	}
}

static void set_mode(struct user_qp *qp, enum sefa_qp_mode mode)
{
	if (qp->trap)
		mutex_lock(&qp->trap->lock);
	sefa_qp_set_mode(qp->qp, mode);
	if (qp->trap)
		mutex_unlock(&qp->trap->lock);
}

void user_start_qp(struct user_qp *qp, u32 qkey, u8 rnr_retry)
{
	WRITE_ONCE(qp->qp->qkey, qkey);
	set_mode(qp, SEFA_QP_IDLE);
	set_mode(qp, SEFA_QP_RECEIVING);
	WRITE_ONCE(qp->qp->rnr_retry, rnr_retry);
	set_mode(qp, SEFA_QP_RUNNING);
}

void user_fail_qp(struct user_qp *qp)
{
	set_mode(qp, SEFA_QP_FAILED);
}

void user_reset_qp(struct user_qp *qp)
{
	set_mode(qp, SEFA_QP_RESET);
	qp->sq_producer = 0;
	qp->rq_producer = 0;
}

void user_destroy_qp(struct user_qp *qp)
{
	if (qp->trap) {
		mutex_lock(&qp->trap->lock);
		qp->trap->qp = NULL;
		mutex_unlock(&qp->trap->lock);
	}
	sefa_qp_destroy(qp->qp);
	qp->qp = NULL;
	if (qp->counter)
		destroy_counter(qp->counter);
	if (qp->trap)
		cancel_work_sync(&qp->trap->stop_polling_work);
	kfree(qp->trap);
	kfree(qp->sq);
	kfree(qp->rq);
	kfree(qp->sq_doorbell);
	kfree(qp->rq_doorbell);
}

void user_kick(struct user_qp *qp)
{
	sefa_doorbell_ring(qp->qp, SEFA_IN_KICK, SEFA_READ_WORD, ktime_get_ns());
}

/* The lock also stands for the page's mapping, which cannot go in the middle of a store. */
void user_store_doorbell(struct user_qp *qp)
{
	struct user_trap *trap = qp->trap;
	bool decoded = get_random_u32() & 1;
	u64 began_at = ktime_get_ns();

	mutex_lock(&trap->lock);
	if (decoded)
		smp_store_release(&qp->sq_doorbell->producer, cpu_to_le32(qp->sq_producer));
	if (!trap->polling)
		trap->polling =
			sefa_doorbell_ring(qp->qp, SEFA_IN_FAULT,
					   decoded ? SEFA_READ_WORD : SEFA_READ_MARKS, began_at);
	if (!decoded)
		smp_store_release(&qp->sq_doorbell->producer, cpu_to_le32(qp->sq_producer));
	mutex_unlock(&trap->lock);
}
