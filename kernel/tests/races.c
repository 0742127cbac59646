// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Interleavings that are too rare to wait for, made by hand. */
#include <linux/delay.h>

#include "../nic/base/scratch.h"
#include "../nic/requester/sq.h"
#include "fixture.h"

struct late_nak {
	struct work_struct work;
	struct sefa_qp *qp;
	struct completion locked;
};

/* As retry_later() does, if it saw the gate open just before that closed. */
static void nak_late(struct work_struct *work)
{
	struct late_nak *nak = container_of(work, struct late_nak, work);
	struct sefa_qp *qp = nak->qp;
	int waited;

	spin_lock_bh(&qp->sq->lock);
	complete(&nak->locked);
	for (waited = 0; waited < 1000 && !sefa_gate_is_closed(&qp->gate); waited++)
		mdelay(1);
	mdelay(10);
	qp->sq->retry = SEFA_RETRY_TIMED;
	hrtimer_start(&qp->sq->timer, 10 * NSEC_PER_SEC, HRTIMER_MODE_REL_SOFT);
	spin_unlock_bh(&qp->sq->lock);
}

static long stop_beside_a_nak(void *qp)
{
	struct late_nak nak = { .qp = qp };

	INIT_WORK_ONSTACK(&nak.work, nak_late);
	init_completion(&nak.locked);
	schedule_work_on(cpumask_last(cpu_online_mask), &nak.work);
	wait_for_completion(&nak.locked);
	sefa_qp_set_mode(qp, SEFA_QP_FAILED);
	flush_work(&nak.work);
	destroy_work_on_stack(&nak.work);
	return 0;
}

static void a_stopped_qp_has_no_timer(struct kunit *test)
{
	struct sefa_fixture *f = test->priv;

	if (num_online_cpus() < 2)
		kunit_skip(test, "it needs two CPUs");
	work_on_cpu(cpumask_first(cpu_online_mask), stop_beside_a_nak, f->qp);
	KUNIT_EXPECT_FALSE(test, hrtimer_active(&f->qp->sq->timer));
}

/* The second user stands for a task that has preempted the first. */
static void scratch_memory_has_one_user(struct kunit *test)
{
	struct sefa_scratch scratch = { .size = sizeof(int) };
	int *first, *second;

	KUNIT_ASSERT_EQ(test, sefa_scratch_init(&scratch), 0);
	migrate_disable();
	first = sefa_scratch_get(&scratch);
	second = sefa_scratch_get(&scratch);
	KUNIT_EXPECT_TRUE(test, first && second && first != second);
	sefa_scratch_put(&scratch, second);
	sefa_scratch_put(&scratch, first);
	KUNIT_EXPECT_PTR_EQ(test, sefa_scratch_get(&scratch), (void *)second);
	sefa_scratch_put(&scratch, second);
	migrate_enable();
	sefa_scratch_destroy(&scratch);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(a_stopped_qp_has_no_timer),
	KUNIT_CASE(scratch_memory_has_one_user),
	{}
};

SEFA_TEST_SUITE(races, cases);
