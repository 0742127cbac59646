/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Tests in which chosen things happen to two NICs, on a network that has no other fault. */
#ifndef SIM_STORY_H
#define SIM_STORY_H

#include "requests.h"

/* Give-up times, in seconds, of the two link types. Both NICs start with sefa's. */
#define SEFA_S 925
#define EFA_S 10
/* Time for a few round trips, and for the story's data to cross. */
#define MOMENT (50 * MS)

enum {
	A,
	B
};

struct story {
	const char *name;
	void (*tell)(void);
	struct story *next;
};

/* test_sim.py finds these by their text. */
#define STORY(name)                                                                                \
	static void name(void);                                                                    \
	__attribute__((constructor)) static void add_##name(void)                                  \
	{                                                                                          \
		static struct story story = { #name, name, NULL };                                 \
		story_add(&story);                                                                 \
	}                                                                                          \
	static void name(void)

#define EXPECT(condition) check(condition, "%s:%d: not so: %s", __FILE__, __LINE__, #condition)

void story_add(struct story *story);
const struct story *story_find(const char *name);
/* Afterwards, every request must end at both NICs, and every connection must be freed. */
void story_run(const struct story *story);

struct request *post(struct request *request);
/* Of 8 bytes, from A to B. */
struct request *new_send(void);
/* Requests that succeed, until A's connection has nothing left to ask or tell. */
void connect_them(void);
void cut_both_ways(u64 duration);
struct srd_info info_of(u32 nic);

static inline bool ended_with(const struct request *request, u8 status)
{
	return request->completions && request->status == status;
}

#endif /* SIM_STORY_H */
