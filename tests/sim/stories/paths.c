// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A network that is as bad as it can be while it still works. */
#include "story.h"

STORY(a_dead_path_a_black_hole_and_heavy_loss_are_no_outage)
{
	scenario.paths = 2;
	scenario.dead_path = true;
	scenario.black_hole = 1300;
	scenario.loss = 1500;
	scenario.delay = 5 * MS;
	scenario.longest_round_trip = 0;
	nics[A].host.give_up_s = EFA_S;
	for (int i = 0; i < 10; i++) {
		const struct request *request = post(request_new(A, B, SRD_OP_SEND, 4000));

		clock_advance(100 * SECOND);
		EXPECT(ended_with(request, SEFA_STATUS_OK));
	}
}
