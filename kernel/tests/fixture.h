/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* For the KUnit suites: a NIC with no netdev, and one QP on it that sends to itself. */
#ifndef SEFA_TESTS_FIXTURE_H
#define SEFA_TESTS_FIXTURE_H

#include <kunit/test.h>

#include "../net/port.h"
#include "../nic/nic.h"

#define SEFA_TEST_DEPTH 8
#define SEFA_TEST_PAGES 3
/* The MR starts and ends this far inside its pages. */
#define SEFA_TEST_MARGIN 100
#define SEFA_TEST_LENGTH (SEFA_TEST_PAGES * PAGE_SIZE - 2 * SEFA_TEST_MARGIN)
#define SEFA_TEST_IOVA 0x10000ULL
#define SEFA_TEST_SPACE 5
#define SEFA_TEST_APP_KEY 0xabcd00000001ULL

struct sefa_fixture {
	struct sefa_port port;
	struct sefa_nic *nic;
	struct sefa_link link;
	struct sefa_pd pd;
	struct sefa_cq cq;
	struct sefa_qp *qp;
	struct sefa_ah *self;
	struct sefa_mr *mr;
	struct sefa_backing backing;
	struct page *pages[SEFA_TEST_PAGES];

	/* What a process would have mapped. */
	struct sefa_wqe sq[SEFA_TEST_DEPTH];
	struct sefa_recv_desc rq[SEFA_TEST_DEPTH];
	struct sefa_cqe cqes[SEFA_TEST_DEPTH];
	struct sefa_sq_doorbell sq_doorbell;
	struct sefa_rq_doorbell rq_doorbell;
	struct sefa_cq_doorbell cq_doorbell;
};

int sefa_fixture_init(struct kunit *test);
void sefa_fixture_exit(struct kunit *test);

#define SEFA_TEST_SUITE(suite, cases) \
	static struct kunit_suite sefa_##suite##_suite = { \
		.name = "sefa-" #suite, \
		.init = sefa_fixture_init, \
		.exit = sefa_fixture_exit, \
		.test_cases = cases, \
	}; \
	kunit_test_suite(sefa_##suite##_suite)

#endif /* SEFA_TESTS_FIXTURE_H */
