// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "fixture.h"

static void *map_page(struct sefa_backing *backing, u64 offset, u32 *length)
{
	struct sefa_fixture *f = container_of(backing, struct sefa_fixture, backing);
	u32 position = SEFA_TEST_MARGIN + offset;

	*length = min_t(u32, *length, PAGE_SIZE - offset_in_page(position));
	return page_address(f->pages[position / PAGE_SIZE]) + offset_in_page(position);
}

static void unmap_page(struct sefa_backing *backing, u64 offset, void *bytes, u32 written)
{
}

static const struct sefa_backing_ops backing_ops = { .map = map_page, .unmap = unmap_page };

static void make_mr(struct kunit *test, struct sefa_fixture *f)
{
	struct sefa_key_name app_key = { SEFA_TEST_APP_KEY, SEFA_TEST_SPACE, SEFA_APP_KEY };
	int i;

	for (i = 0; i < SEFA_TEST_PAGES; i++) {
		f->pages[i] = alloc_page(GFP_KERNEL | __GFP_ZERO);
		KUNIT_ASSERT_NOT_NULL(test, f->pages[i]);
	}
	f->backing = (struct sefa_backing){ &backing_ops, SEFA_TEST_MARGIN };
	f->mr = sefa_mr_create(&f->backing, SEFA_TEST_LENGTH,
			       SEFA_MAY_LOCAL_WRITE | SEFA_MAY_REMOTE_READ);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, f->mr);
	f->mr->iova = SEFA_TEST_IOVA;
	KUNIT_ASSERT_EQ(test, sefa_keys_register(&f->pd, f->mr, &app_key), 0);
}

static void stop_polling(struct sefa_qp *qp)
{
	sefa_doorbell_stop_polling(qp, SEFA_IN_SOFTIRQ);
}

static void make_queues(struct kunit *test, struct sefa_fixture *f)
{
	const struct sefa_qp_config config = {
		.pd = &f->pd,
		.send_cq = &f->cq,
		.recv_cq = &f->cq,
		.ops = BIT(SEFA_OP_SEND) | BIT(SEFA_OP_READ),
		.sq_ring = f->sq,
		.sq_doorbell = &f->sq_doorbell,
		.sq_depth = SEFA_TEST_DEPTH,
		.wqe_size = sizeof(*f->sq),
		.max_inline = sizeof(f->sq->sge),
		.rq_ring = f->rq,
		.rq_doorbell = &f->rq_doorbell,
		.rq_depth = SEFA_TEST_DEPTH,
		.polling_idle = stop_polling,
	};

	f->cq = (struct sefa_cq){
		.nic = f->nic,
		.ring = f->cqes,
		.doorbell = &f->cq_doorbell,
		.depth = SEFA_TEST_DEPTH,
		.entry_size = sizeof(*f->cqes),
	};
	sefa_cq_init(&f->cq);
	f->qp = sefa_qp_create(&config);
	KUNIT_ASSERT_NOT_NULL(test, f->qp);
	KUNIT_ASSERT_EQ(test, sefa_qp_publish(f->qp, 0, 0), 0);
}

int sefa_fixture_init(struct kunit *test)
{
	static const struct sefa_features features = { .trapped_doorbell = true };
	struct sefa_fixture *f = kunit_kzalloc(test, sizeof(*f), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, f);
	f->nic = sefa_nic_create(&f->port, "kunit");
	KUNIT_ASSERT_NOT_NULL(test, f->nic);
	f->port.nic = f->nic;
	f->link = (struct sefa_link){ .features = &features, .give_up_s = 1 };
	seqlock_init(&f->port.address_lock);
	f->port.address.s6_addr[15] = 1;
	KUNIT_ASSERT_EQ(test, sefa_pd_init(&f->pd, f->nic, &f->link), 0);
	f->self = sefa_pd_get_ah(&f->pd, &f->port.address);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, f->self);
	make_mr(test, f);
	make_queues(test, f);
	test->priv = f;
	return 0;
}

void sefa_fixture_exit(struct kunit *test)
{
	struct sefa_fixture *f = test->priv;
	int i;

	if (!f)
		return;
	sefa_qp_destroy(f->qp);
	sefa_cq_destroy(&f->cq);
	sefa_pd_put_ah(&f->pd, f->self);
	sefa_keys_deregister(&f->pd, f->mr);
	KUNIT_EXPECT_EQ(test, refcount_read(&f->mr->refs), 1);
	sefa_mr_put(f->mr);
	for (i = 0; i < SEFA_TEST_PAGES; i++)
		__free_page(f->pages[i]);
	sefa_pd_destroy(&f->pd);
	sefa_nic_destroy(f->nic);
}
