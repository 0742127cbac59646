// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* QP states. SRD has UD's, and may set rnr_retry on the way to RTS. */
#include "efa/doorbell.h"
#include "command.h"

#define KNOWN_ATTRIBUTES \
	(IB_QP_STATE | IB_QP_CUR_STATE | IB_QP_EN_SQD_ASYNC_NOTIFY | IB_QP_PKEY_INDEX | \
	 IB_QP_PORT | IB_QP_QKEY | IB_QP_SQ_PSN | IB_QP_RNR_RETRY)

#define refuse(device, ...) sefa_refuse(device, SEFA_CMDS_ERR, __VA_ARGS__)

static const struct {
	const char *name;
	enum sefa_qp_mode mode;
} states[] = {
	[IB_QPS_RESET] = { "RESET", SEFA_QP_RESET },
	[IB_QPS_INIT] = { "INIT", SEFA_QP_IDLE },
	[IB_QPS_RTR] = { "RTR", SEFA_QP_RECEIVING },
	[IB_QPS_RTS] = { "RTS", SEFA_QP_RUNNING },
	[IB_QPS_SQD] = { "SQD", SEFA_QP_RECEIVING },
	[IB_QPS_SQE] = { "SQE", SEFA_QP_RECEIVING },
	[IB_QPS_ERR] = { "ERR", SEFA_QP_FAILED },
};

static int check(const struct sefa_ib_qp *qp, const struct ib_qp_attr *attr, int mask,
		 enum ib_qp_state next)
{
	struct sefa_device *device = sefa_device_of(qp->ib.device);
	bool may_set_rnr = qp->ib.qp_type == IB_QPT_DRIVER && qp->state == IB_QPS_RTR &&
			   next == IB_QPS_RTS;

	if (mask & ~KNOWN_ATTRIBUTES)
		return refuse(device, -EOPNOTSUPP, "a QP has no attributes %#x",
			      mask & ~KNOWN_ATTRIBUTES);
	if (next >= ARRAY_SIZE(states) ||
	    (mask & IB_QP_CUR_STATE && attr->cur_qp_state != qp->state))
		return refuse(device, -EINVAL, "QP %u is in %s, or there is no such state",
			      qp->ib.qp_num, states[qp->state].name);
	if (!ib_modify_qp_is_ok(qp->state, next, IB_QPT_UD,
				mask & ~(may_set_rnr ? IB_QP_RNR_RETRY : 0)))
		return refuse(device, -EINVAL, "QP %u cannot go from %s to %s with attributes %#x",
			      qp->ib.qp_num, states[qp->state].name, states[next].name, mask);
	if ((mask & IB_QP_PORT && attr->port_num != 1) ||
	    (mask & IB_QP_PKEY_INDEX && attr->pkey_index))
		return refuse(device, -EOPNOTSUPP, "the port must be 1, and the P_Key index 0");
	if (mask & IB_QP_RNR_RETRY && !(device->caps & SEFA_CAP_RNR_RETRY))
		return refuse(device, -EOPNOTSUPP, "profile %s cannot set rnr_retry",
			      device->profile->name);
	if (mask & IB_QP_RNR_RETRY && attr->rnr_retry > SEFA_RNR_FOREVER)
		return refuse(device, -EINVAL, "rnr_retry is 0 to %u", SEFA_RNR_FOREVER);
	return 0;
}

static void apply(struct sefa_ib_qp *qp, const struct ib_qp_attr *attr, int mask,
		  enum ib_qp_state next)
{
	lockdep_assert_held(&qp->lock);
	if (mask & IB_QP_QKEY)
		WRITE_ONCE(qp->qp->qkey, attr->qkey);
	if (mask & IB_QP_RNR_RETRY)
		WRITE_ONCE(qp->qp->rnr_retry, attr->rnr_retry);
	if (mask & IB_QP_SQ_PSN)
		qp->sq_psn = attr->sq_psn;
	if (next != qp->state && qp->trap)
		sefa_doorbell_trap_set_mode(qp->trap, states[next].mode);
	else if (next != qp->state)
		sefa_qp_set_mode(qp->qp, states[next].mode);
	if (next == IB_QPS_RESET)
		WRITE_ONCE(qp->qp->rnr_retry, SEFA_RNR_FOREVER);
	qp->state = next;
}

static int modify_qp(struct ib_qp *ib, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
	struct sefa_ib_qp *qp = sefa_ib_of(qp, ib);
	enum ib_qp_state next;
	int err;

	sefa_count_command(sefa_device_of(ib->device));
	mutex_lock(&qp->lock);
	next = mask & IB_QP_STATE ? attr->qp_state : qp->state;
	err = check(qp, attr, mask, next);
	if (!err)
		apply(qp, attr, mask, next);
	mutex_unlock(&qp->lock);
	return err;
}

/* Without the lock: `rdma resource` asks too, and must not wait for a process. */
static int query_qp(struct ib_qp *ib, struct ib_qp_attr *attr, int mask,
		    struct ib_qp_init_attr *init_attr)
{
	struct sefa_ib_qp *qp = sefa_ib_of(qp, ib);
	enum ib_qp_state state = READ_ONCE(qp->state);

	*attr = (struct ib_qp_attr){
		.qp_state = state,
		.cur_qp_state = state,
		.qkey = READ_ONCE(qp->qp->qkey),
		.sq_psn = READ_ONCE(qp->sq_psn),
		.rnr_retry = READ_ONCE(qp->qp->rnr_retry),
		.port_num = 1,
		.cap = qp->cap,
	};
	*init_attr = (struct ib_qp_init_attr){
		.qp_context = ib->qp_context,
		.send_cq = ib->send_cq,
		.recv_cq = ib->recv_cq,
		.qp_type = ib->qp_type,
		.cap = qp->cap,
	};
	return 0;
}

const struct ib_device_ops sefa_qp_state_ops = {
	.modify_qp = modify_qp,
	.query_qp = query_qp,
};
