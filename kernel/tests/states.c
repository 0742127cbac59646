// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* QP states, against EFA's table for SRD. */
#include "../driver/verbs.h"
#include "fixture.h"

#define TO_INIT (IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_QKEY)
#define TO_RTR (IB_QP_PKEY_INDEX | IB_QP_QKEY)
#define TO_RTS (IB_QP_CUR_STATE | IB_QP_QKEY)

static const struct transition {
	enum ib_qp_state from, to;
	int required, optional;
} transitions[] = {
	{ IB_QPS_RESET, IB_QPS_INIT, TO_INIT, 0 },
	{ IB_QPS_INIT, IB_QPS_INIT, 0, TO_INIT },
	{ IB_QPS_INIT, IB_QPS_RTR, 0, TO_RTR },
	{ IB_QPS_RTR, IB_QPS_RTS, IB_QP_SQ_PSN, TO_RTS | IB_QP_RNR_RETRY },
	{ IB_QPS_RTS, IB_QPS_RTS, 0, TO_RTS },
	{ IB_QPS_RTS, IB_QPS_SQD, 0, IB_QP_EN_SQD_ASYNC_NOTIFY },
	{ IB_QPS_SQD, IB_QPS_SQD, 0, TO_RTR },
	{ IB_QPS_SQD, IB_QPS_RTS, 0, TO_RTS },
	{ IB_QPS_SQE, IB_QPS_RTS, 0, TO_RTS },
};

static struct sefa_ib_qp *make_qp(struct kunit *test)
{
	struct sefa_device *device = kunit_kzalloc(test, sizeof(*device), GFP_KERNEL);
	struct sefa_ib_qp *qp = kunit_kzalloc(test, sizeof(*qp), GFP_KERNEL);
	struct sefa_fixture *f = test->priv;

	KUNIT_ASSERT_TRUE(test, device && qp);
	device->nic = f->nic;
	device->type = &sefa_native_type;
	sefa_device_set_profile(device, sefa_native_type.default_profile);
	qp->ib.device = &device->ib;
	qp->ib.qp_type = IB_QPT_DRIVER;
	qp->qp = f->qp;
	mutex_init(&qp->lock);
	return qp;
}

static int modify(struct sefa_ib_qp *qp, enum ib_qp_state from, enum ib_qp_state to, int mask)
{
	struct ib_qp_attr attr = { .qp_state = to, .cur_qp_state = from, .port_num = 1 };

	qp->state = from;
	return sefa_qp_state_ops.modify_qp(&qp->ib, &attr, IB_QP_STATE | mask, NULL);
}

static bool is_allowed(enum ib_qp_state from, enum ib_qp_state to, int mask)
{
	const struct transition *row;

	for (row = transitions; row < transitions + ARRAY_SIZE(transitions); row++)
		if (row->from == from && row->to == to)
			return (mask & ~row->optional) == row->required;
	return !mask && (to == IB_QPS_RESET || (to == IB_QPS_ERR && from != IB_QPS_RESET));
}

static void every_transition(struct kunit *test)
{
	static const int masks[] = {
		0, TO_INIT, TO_RTR, TO_RTS, IB_QP_SQ_PSN, IB_QP_SQ_PSN | TO_RTS | IB_QP_RNR_RETRY,
		IB_QP_RNR_RETRY, IB_QP_EN_SQD_ASYNC_NOTIFY, IB_QP_TIMEOUT,
	};
	struct sefa_ib_qp *qp = make_qp(test);
	enum ib_qp_state from, to;
	int i;

	for (from = IB_QPS_RESET; from <= IB_QPS_ERR; from++) {
		for (to = IB_QPS_RESET; to <= IB_QPS_ERR; to++) {
			for (i = 0; i < ARRAY_SIZE(masks); i++) {
				bool allowed = is_allowed(from, to, masks[i]);

				KUNIT_EXPECT_EQ_MSG(test, !modify(qp, from, to, masks[i]), allowed,
						    "%d to %d with %#x", from, to, masks[i]);
				KUNIT_EXPECT_EQ(test, qp->state, allowed ? to : from);
			}
		}
	}
}

static void reset_rewinds_and_forgets_the_rnr_count(struct kunit *test)
{
	struct sefa_ib_qp *qp = make_qp(test);
	struct sefa_fixture *f = test->priv;

	KUNIT_EXPECT_EQ(test, 0,
			modify(qp, IB_QPS_RTR, IB_QPS_RTS, IB_QP_SQ_PSN | IB_QP_RNR_RETRY));
	KUNIT_EXPECT_EQ(test, f->qp->rnr_retry, 0);
	f->sq[1].ctrl1 = SEFA_WQE_META;
	f->rq[0].ctrl = SEFA_RECV_LAST;
	f->rq_doorbell.producer = cpu_to_le32(1);
	f->sq_doorbell.producer = cpu_to_le32(2);
	KUNIT_EXPECT_EQ(test, modify(qp, IB_QPS_RTS, IB_QPS_RESET, 0), 0);
	KUNIT_EXPECT_EQ(test, f->qp->rnr_retry, SEFA_RNR_FOREVER);
	KUNIT_EXPECT_FALSE(test, f->sq[1].ctrl1 || f->cq.producer);
	KUNIT_EXPECT_FALSE(test, f->rq_doorbell.producer || f->sq_doorbell.producer);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(every_transition),
	KUNIT_CASE(reset_rewinds_and_forgets_the_rnr_count),
	{}
};

SEFA_TEST_SUITE(states, cases);
