// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Processes that die, fork or stop under traffic. verbs/outages.c has the links that do. */
#include "bystander.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define READ_SIZE MIB

static struct node *a, *b;

/* How to reach the victim, once it has got that far. */
struct card {
	uint32_t qp, rkey;
	char *memory;
};

/* Makes objects, and has requests of its own and of its peer under way, until it is killed. */
static void be_victim(volatile struct card *card)
{
	struct node *node = node_open((struct shape){ .events = true, .size = 2 * READ_SIZE });

	fill(node->memory, READ_SIZE, 1);
	node_aim(node, b);
	card->memory = node->memory;
	card->rkey = node->mr->rkey;
	card->qp = node->qp->qp_num;
	for (;;) {
		struct node *clone = node_clone(node);

		post_send(clone, 0, 0, MAX_SEND);
		post(node, (struct request){ IBV_WR_RDMA_READ, 0, node->memory + READ_SIZE,
					     READ_SIZE, 0, false, b->memory, b->mr->rkey });
		COMPLETES(node, OK);
		OK(ibv_destroy_qp(clone->qp));
	}
}

static void read_from_victim(const volatile struct card *card)
{
	b->peer_qp = card->qp;
	memset(b->memory + READ_SIZE, 0, READ_SIZE);
	post(b, (struct request){ IBV_WR_RDMA_READ, 0, b->memory + READ_SIZE, READ_SIZE, 0, false,
				  card->memory, card->rkey });
}

/* Returns true if the victim had got as far as traffic. */
static bool kill_one(volatile struct card *card, bool early)
{
	pid_t victim;
	int status;

	card->qp = 0;
	victim = fork_on(1);
	if (!victim)
		be_victim(card);
	UNTIL (early || card->qp)
		usleep(1000);
	usleep(below(early ? 100000 : 30000));
	early = !card->qp;
	if (!early)
		read_from_victim(card);
	OK(kill(victim, SIGKILL));
	EQUAL(waitpid(victim, &status, 0), victim);
	EQUAL(status, SIGKILL);
	if (early)
		return false;
	status = (int)next_completion(b).vendor_err;
	/* The kernel frees a process's objects one by one. */
	CHECK(status == SEFA_STATUS_REMOTE_BAD_QP || status == SEFA_STATUS_REMOTE_BAD_KEY ||
	      status == SEFA_STATUS_REMOTE_NO_AH ||
	      (!status && holds(b->memory + READ_SIZE, READ_SIZE, 1)));
	return true;
}

TEST(killed_at_any_point)
{
	struct card *card = mmap(NULL, sizeof(*card), PROT_READ | PROT_WRITE,
				 MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	CHECK(card != MAP_FAILED);
	seed_dice(0);
	open_pair(&a, &b, (struct shape){ 0 });
	for (int round = 0; round < 16; round++)
		CHECK(kill_one(card, round % 2) || round % 2);
	checked_round(a, b);
}

TEST(a_fork_disturbs_nothing)
{
	int status;

	open_pair(&a, &b, (struct shape){ 0 });
	for (int round = 0; round < 10; round++) {
		pid_t child;

		fill(b->memory, b->shape.size, round);
		post(a, (struct request){ IBV_WR_RDMA_READ, 0, a->memory, a->shape.size, 0, false,
					  b->memory, b->mr->rkey });
		child = fork();
		if (!child) {
			memset(a->memory, 0, a->shape.size);
			memset(b->memory, 0, b->shape.size);
			/* The rings stay with the parent. */
			post_send(a, 0, 0, 8);
			_exit(0);
		}
		COMPLETES(a, OK);
		EQUAL(waitpid(child, &status, 0), child);
		CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
		CHECK(holds(a->memory, a->shape.size, round));
		checked_round(a, b);
	}
}

/* For test_safety.py, which deletes the links meanwhile. */
TEST(stops_under_traffic)
{
	struct ibv_async_event event;

	open_pair(&a, &b, (struct shape){ .events = true });
	for (int i = 0; i < 100; i++) {
		post_send(a, 0, 0, 8);
		post(b, (struct request){ IBV_WR_RDMA_READ, 0, b->memory, 4 * MIB, 0, false,
					  a->memory, a->mr->rkey });
	}
	printf("stopping %d\n", getpid());
	fflush(stdout);
	OK(raise(SIGSTOP));
	OK(ibv_get_async_event(a->context, &event));
	EQUAL(event.event_type, IBV_EVENT_DEVICE_FATAL);
	EQUAL(process_status("VmPin"), 0);
}
