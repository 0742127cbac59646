// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "bystander.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#define READ_SIZE 50000

static _Thread_local uint64_t dice;

void checked_round(struct node *a, struct node *b)
{
	static uint64_t round;

	fill(a->memory, MAX_SEND, ++round);
	fill(b->memory + MAX_SEND, READ_SIZE, round);
	post_receive(b, round, 0, MAX_SEND);
	post_send(a, 0, 0, MAX_SEND);
	post(a, (struct request){ IBV_WR_RDMA_READ, 0, a->memory + MAX_SEND, READ_SIZE, 0, false,
				  b->memory + MAX_SEND, b->mr->rkey });
	COMPLETES(a, OK);
	COMPLETES(a, OK);
	EQUAL(COMPLETES(b, OK).wr_id, round);
	CHECK(holds(b->memory, MAX_SEND, round) && holds(a->memory + MAX_SEND, READ_SIZE, round));
}

pid_t fork_on(int host)
{
	pid_t child = fork();

	CHECK(child >= 0);
	if (!child) {
		OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
		enter_host(host);
	}
	return child;
}

void seed_dice(uint64_t stream)
{
	dice = strtoull(test_argument, NULL, 10) << 8 | stream;
}

double seconds_to_run(void)
{
	const char *space = strchr(test_argument, ' ');

	CHECK(space);
	return strtod(space, NULL);
}

uint64_t below(uint64_t limit)
{
	dice = dice * 6364136223846793005 + 1442695040888963407;
	return (dice >> 24) % limit;
}

void spoil(void *bytes, size_t size)
{
	static const uint8_t extremes[] = { 0, 1, 0x7f, 0x80, 0xff };
	volatile uint8_t *byte = (uint8_t *)bytes + below(size);

	if (ONE_IN(2))
		*byte ^= 1 << below(8);
	else
		*byte = ONE_IN(2) ? below(256) : extremes[below(sizeof(extremes))];
}
