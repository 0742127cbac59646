// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "story.h"

#define MOST_REQUESTS 1000
#define LONGEST_AFTERMATH (3ULL * SEFA_S * SECOND)

static struct story *stories;

void story_add(struct story *story)
{
	story->next = stories;
	stories = story;
}

const struct story *story_find(const char *name)
{
	const struct story *story = stories;

	while (story && strcmp(story->name, name) != 0)
		story = story->next;
	return story;
}

void story_run(const struct story *story)
{
	scenario = (struct scenario){
		.nics = 2,
		.paths = 1,
		.mtu = 1472,
		.delay = 50 * US,
		.longest_round_trip = 20 * MS,
		.bytes_per_us = 1250,
		.queue_bytes = 16 << 20,
		.mark_bytes = UINT32_MAX,
	};
	nics_start();
	network_start();
	requests_start(MOST_REQUESTS);
	nics[A].host.give_up_s = SEFA_S;
	nics[B].host.give_up_s = SEFA_S;
	story->tell();
	clock_run(now + LONGEST_AFTERMATH);
	requests_verify();
}

struct request *post(struct request *request)
{
	requests_post(request, 1);
	return request;
}

struct request *new_send(void)
{
	return request_new(A, B, SRD_OP_SEND, 8);
}

void connect_them(void)
{
	for (int i = 0; i < 2; i++) {
		const struct request *request = post(new_send());

		clock_advance(MOMENT);
		EXPECT(ended_with(request, SEFA_STATUS_OK));
	}
}

void cut_both_ways(u64 duration)
{
	network_cut(A, B, now, duration, false);
	network_cut(B, A, now, duration, false);
}

struct srd_info info_of(u32 nic)
{
	struct srd_info info;

	EXPECT(nics[nic].links[!nic]);
	srd_conn_info(&nics[nic].links[!nic]->conn, &info);
	return info;
}
