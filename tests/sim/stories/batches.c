// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What bulk data costs, in batches, packets and acks. Every packet arrives on its own. */
#include "story.h"

#define MIB (1 << 20)

static void warm_up(u8 op)
{
	for (int i = 0; i < 100; i++) {
		post(request_new(A, B, op, i < 90 ? 8 : MIB));
		clock_advance(10 * MS);
	}
}

STORY(a_burst_draws_one_ack)
{
	struct totals before;

	warm_up(SRD_OP_READ);
	before = totals;
	for (int i = 0; i < 8; i++) {
		const struct request *read = post(request_new(A, B, SRD_OP_READ, MIB));

		clock_advance(10 * MS);
		EXPECT(ended_with(read, SEFA_STATUS_OK));
	}
	EXPECT((totals.bare_packets - before.bare_packets) * 40 < totals.packets - before.packets);
}

STORY(a_burst_ends_with_a_shorter_packet)
{
	static const u32 lengths[] = { 20000, 32512, MIB };
	struct totals before;

	scenario.mtu = chance(5000) ? 1472 : 8972;
	warm_up(SRD_OP_WRITE);
	before = totals;
	for (int i = 0; i < 60; i++)
		post(request_new(A, B, SRD_OP_WRITE, lengths[i % ARRAY_SIZE(lengths)]));
	clock_advance(MOMENT);
	EXPECT(totals.succeeded - before.succeeded == 60);
	/* The end of a message may fill its packet by chance. */
	EXPECT(totals.full_burst_ends - before.full_burst_ends <= 1);
}

struct bulk {
	u8 op;
	u32 length, at_once;
	bool is_lost_at_first;
};

struct cost {
	u64 batches, wire_bytes;
	u64 slow_packets; /* that the receiver could not coalesce */
};

static void post_bulk(const struct bulk *bulk, u8 flags)
{
	struct request *first = NULL;

	for (u32 i = 0; i < bulk->at_once; i++) {
		struct request *request = request_new(A, B, bulk->op, bulk->length);

		request->out.message.header.flags = flags;
		request->out.message.header.phase = flags ? random_below(BLOCK) : 0;
		first = first ?: request;
	}
	requests_post(first, bulk->at_once);
}

static void add_cost(struct cost *cost, const struct bulk *bulk, u8 flags)
{
	struct totals before = totals;

	if (bulk->is_lost_at_first)
		scenario.black_hole = 100;
	post_bulk(bulk, flags);
	clock_advance(2 * scenario.delay);
	scenario.black_hole = 0;
	clock_advance(MOMENT);
	EXPECT(totals.succeeded - before.succeeded == bulk->at_once);
	EXPECT(!bulk->is_lost_at_first || totals.resent > before.resent);
	cost->batches += totals.batches - before.batches;
	cost->batches -= totals.bare_packets - before.bare_packets;
	cost->wire_bytes += totals.wire_bytes - before.wire_bytes;
	cost->slow_packets += totals.packets - before.packets;
	cost->slow_packets -= totals.coalesced - before.coalesced;
}

static void compare_ordered_with_plain(bool is_lost_at_first)
{
	static const u32 mtus[] = { 1452, 1472, 8972 }, lengths[] = { 60000, 300000 };
	struct bulk bulk = { .is_lost_at_first = is_lost_at_first };
	struct cost plain = { 0 }, ordered = { 0 };
	struct srd_congestion *cc, warm;
	u32 sender;

	bulk.op = chance(5000) ? SRD_OP_READ : SRD_OP_WRITE;
	bulk.length = lengths[random_below(ARRAY_SIZE(lengths))];
	/* One short message is a single batch, whose loss may double the count. */
	bulk.at_once = chance(5000) && !(is_lost_at_first && bulk.length < SRD_BATCH_BYTES) ? 1 : 4;
	scenario.mtu = mtus[random_below(ARRAY_SIZE(mtus))];
	scenario.slow_copies = 10000;
	warm_up(bulk.op);
	sender = bulk.op == SRD_OP_READ ? B : A;
	cc = &nics[sender].links[!sender]->conn.state.congestion;
	warm = *cc;
	/* A slow copy would otherwise look like a loss, until the sender has seen enough. */
	nics[sender].links[!sender]->conn.state.recovery.reo_wnd += is_lost_at_first ? 0 : 10 * MS;
	for (int round = 0; round < 32; round++) {
		bool is_ordered = round & 1;

		/* Each round gets the same window and burst, whatever the last one lost. */
		*cc = warm;
		add_cost(is_ordered ? &ordered : &plain, &bulk, is_ordered ? SRD_ORDERED : 0);
	}
	/* Whether a loss cuts the window is a matter of chance, so those figures vary more. */
	EXPECT(ordered.batches * 100 <= plain.batches * (is_lost_at_first ? 125 : 102));
	EXPECT(ordered.wire_bytes * 100 <= plain.wire_bytes * (is_lost_at_first ? 115 : 102));
	EXPECT(ordered.slow_packets <= plain.slow_packets + 8 * ordered.batches);
}

STORY(ordered_data_stays_on_the_fast_path)
{
	compare_ordered_with_plain(false);
}

STORY(ordered_data_stays_on_the_fast_path_when_resent)
{
	compare_ordered_with_plain(true);
}
