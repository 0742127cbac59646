// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What must not take many round trips, on a path where each is long. */
#include "story.h"

#define ROUND_TRIP (20 * MS)

static void lengthen_path(void)
{
	scenario.delay = ROUND_TRIP / 2;
	scenario.longest_round_trip = 0;
}

STORY(a_path_that_has_grown_long_is_soon_filled)
{
	struct request *first;

	connect_them();
	lengthen_path();
	clock_advance(2 * SECOND);
	first = post(request_new(A, B, SRD_OP_WRITE, LONGEST_REQUEST));
	clock_advance(8 * ROUND_TRIP);
	EXPECT(ended_with(first, SEFA_STATUS_OK));
}

STORY(many_naks_cross_in_one_round_trip)
{
	const u32 count = 900;
	struct request *first = NULL;

	lengthen_path();
	post(new_send());
	clock_advance(10 * ROUND_TRIP);
	for (u32 i = 0; i < count; i++) {
		struct request *request = new_send();

		request->nak = SEFA_STATUS_REMOTE_RNR;
		first = first ?: request;
	}
	requests_post(first, count);
	clock_advance(ROUND_TRIP * 3 / 2);
	for (u32 i = 0; i < count; i++)
		EXPECT(ended_with(first + i, SEFA_STATUS_REMOTE_RNR));
}
