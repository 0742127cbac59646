// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What must stay small while most of a large flight is lost. */
#include "story.h"

#define MIB (1 << 20)

static struct srd_conn_state *connected_sender(void)
{
	scenario.longest_round_trip = 0;
	connect_them();
	return &nics[A].links[B]->conn.state;
}

static void post_long_writes(u32 count)
{
	while (count--)
		post(request_new(A, B, SRD_OP_WRITE, LONGEST_REQUEST));
}

/* Losses are found late, so the packets that are gone keep the window full for many rounds. */
STORY(the_window_grows_only_with_what_arrives)
{
	u32 queue_bytes = scenario.queue_bytes;

	connected_sender()->recovery.reo_wnd = 20 * MS;
	scenario.queue_bytes = 3 * scenario.mtu;
	post_long_writes(4);
	clock_advance(15 * MS);
	EXPECT(info_of(A).window_bytes < MIB / 2);
	scenario.queue_bytes = queue_bytes;
}

/* The flight leaves in runs, with few records, and is sent again in batches of one packet. */
STORY(sending_again_takes_few_records)
{
	struct srd_conn_state *sender = connected_sender();

	sender->congestion.window = 32 * MIB;
	scenario.black_hole = 100;
	post_long_writes(6);
	scenario.black_hole = 0;
	sender->congestion.burst = sender->congestion.burst_limit = 0;
	clock_advance(MOMENT);
	EXPECT(totals.resent > 12000);
	EXPECT(sender->pool.nr_used + sender->pool.nr_spare < 9000);
}
