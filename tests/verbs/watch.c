// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The watch words of link type sefa. */
#include "node.h"

#include <sys/mman.h>

#define SET_LOSS "echo %d >/sys/class/infiniband/sefa%d/sefa/fault_loss"

static const volatile uint32_t *watch(struct node *node, uint32_t qp_number)
{
	const uint32_t *word = sefadv_watch_qp(make_ah(node->pd, node->gid), qp_number);

	CHECK(word);
	return word;
}

TEST(a_watch_word_tells_of_its_own_host_alone)
{
	struct node *here = node_open((struct shape){ .host = 1 });
	struct node *neighbour = node_open((struct shape){ .host = 1 });
	struct node *far = node_open((struct shape){ .host = 2 });
	const volatile uint32_t *word = watch(here, far->qp->qp_num);
	uint32_t before = *word, during;

	CHECK(!sefadv_watch_qp(make_ah(here->pd, far->gid), far->qp->qp_num) && errno == EREMOTE);
	OK(ibv_destroy_qp(far->qp));
	on_host(2, SET_LOSS, 1, 1);
	during = *word;
	on_host(2, SET_LOSS, 0, 1);
	EQUAL(during, before);

	on_host(1, SET_LOSS, 1, 0);
	during = *word;
	on_host(1, SET_LOSS, 0, 0);
	EQUAL(during, before | SEFADV_WATCH_FAULTS);

	word = watch(here, neighbour->qp->qp_num);
	before = *word;
	OK(ibv_destroy_qp(neighbour->qp));
	CHECK(*word != before);
	CHECK(mprotect((void *)((uintptr_t)word & -PAGE), PAGE, PROT_READ | PROT_WRITE));
}
