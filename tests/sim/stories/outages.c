// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The network goes away for a while, or for good. */
#include "story.h"

#define OUTAGE ((SEFA_S - 1) * SECOND)
#define RESUMING (2 * SECOND)
#define BATCH 60

/* One way, the other, or both. */
static void cut_somehow(u64 start, u64 duration)
{
	u32 ways = 1 + random_below(3);

	if (ways & 1)
		network_cut(A, B, start, duration, false);
	if (ways & 2)
		network_cut(B, A, start, duration, false);
}

static void choose_the_other_link_type(void)
{
	nics[B].host.give_up_s = chance(5000) ? SEFA_S : EFA_S;
}

static struct request *post_batch(u32 from, u32 to)
{
	struct request *first = random_request(from, to);

	for (int i = 1; i < BATCH; i++)
		random_request(from, to);
	requests_post(first, BATCH);
	return first;
}

/* requests.c sees to it that any failure is one that the responder asked for. */
static void expect_ended(const struct request *first)
{
	for (const struct request *request = first; request < first + BATCH; request++) {
		EXPECT(request->completions && request->decisions == 1);
		EXPECT(request->status == request->nak || request->breaks_at != UINT32_MAX);
	}
}

/* The cut comes at any point from the first hello to the last ack. */
STORY(whatever_is_under_way_survives_an_outage)
{
	u64 start = now + random_below(3 * MS >> random_below(6)), end = start + OUTAGE;
	struct request *before, *back = NULL, *during;
	struct totals at_first;

	choose_the_other_link_type();
	scenario.naks = 2000;
	cut_somehow(start, OUTAGE);
	before = post_batch(A, B);
	if (nics[B].host.give_up_s == SEFA_S && chance(5000))
		back = post_batch(B, A);
	clock_advance(20 * SECOND);
	during = post_batch(A, B);
	clock_advance(10 * SECOND);
	at_first = totals;
	clock_advance(800 * SECOND);
	/* Each second, each end sends a probe, or a hello and a version check, and gets an answer.
	 */
	EXPECT(totals.packets - at_first.packets <= 5ULL * 800);
	EXPECT(totals.timer_runs - at_first.timer_runs <= 2ULL * 800 + 50);
	clock_advance(end + RESUMING - now);
	expect_ended(before);
	expect_ended(during);
	if (back)
		expect_ended(back);
}

STORY(work_resumes_soon_after_an_outage_of_any_length)
{
	u64 duration = 1 + random_below(OUTAGE >> random_below(12));
	const struct request *first;

	connect_them();
	cut_somehow(now + random_below(MS), duration);
	first = post_batch(A, B);
	clock_advance(duration + RESUMING);
	expect_ended(first);
}

/* B hears nothing of the request, and has no cause of its own to keep the connection. */
STORY(an_idle_peer_keeps_the_connection)
{
	const struct request *request;

	choose_the_other_link_type();
	connect_them();
	clock_advance(random_below(chance(8000) ? 16 * SECOND : 2ULL * SEFA_S * SECOND));
	cut_both_ways(OUTAGE);
	request = post(new_send());
	clock_advance(OUTAGE + RESUMING);
	EXPECT(ended_with(request, SEFA_STATUS_OK));
}

STORY(a_firewall_that_rejects_is_an_outage)
{
	const struct request *request;

	choose_the_other_link_type();
	connect_them();
	clock_advance(random_below(30 * SECOND));
	network_cut(A, B, now, OUTAGE, true);
	request = post(new_send());
	clock_advance(OUTAGE + RESUMING);
	EXPECT(ended_with(request, SEFA_STATUS_OK));
}

/* Of 3 MiB, on a connection that is at full speed. */
static u64 time_a_write(void)
{
	const struct request *write = NULL;

	for (int i = 0; i < 5; i++) {
		write = post(request_new(A, B, SRD_OP_WRITE, LONGEST_REQUEST));
		clock_advance(MOMENT);
		EXPECT(ended_with(write, SEFA_STATUS_OK));
	}
	return write->ended_at - write->posted_at;
}

STORY(an_outage_leaves_no_scar)
{
	u64 usual = time_a_write(), impaired = totals.impaired;

	/* More outages than the flights that show a black hole, with no large packet in between. */
	post(request_new(A, B, SRD_OP_WRITE, LONGEST_REQUEST));
	for (int i = 0; i < 8; i++) {
		u64 duration = 2 * SECOND + random_below(3 * SECOND);
		u64 resent = totals.resent;

		network_cut(A, B, now, duration, false);
		scenario.black_hole = i < 7 ? 100 : 0;
		clock_advance(duration);
		while (totals.resent == resent)
			clock_advance(20 * US);
	}
	clock_advance(MOMENT);
	EXPECT(totals.impaired == impaired && info_of(A).packet_size == scenario.mtu);
	EXPECT(info_of(A).rtt_ns < 5 * MS);
	EXPECT(time_a_write() < usual + usual / 4);
}

STORY(each_request_has_its_own_give_up_time)
{
	bool has_answered = chance(7000);
	struct request *patient, *hasty[3];

	if (has_answered)
		connect_them();
	cut_both_ways(100 * SECOND);
	patient = post(random_request(A, B));
	for (size_t i = 0; i < ARRAY_SIZE(hasty); i++) {
		hasty[i] = random_request(A, B);
		hasty[i]->out.message.give_up_s = EFA_S;
		post(hasty[i]);
		clock_advance(random_below(20 * SECOND));
	}
	clock_advance(100 * SECOND + RESUMING);
	EXPECT(ended_with(patient, SEFA_STATUS_OK));
	for (size_t i = 0; i < ARRAY_SIZE(hasty); i++) {
		EXPECT(ended_with(hasty[i], has_answered ? SEFA_STATUS_UNRESPONSIVE
							 : SEFA_STATUS_UNREACHABLE));
		EXPECT(hasty[i]->ended_at - hasty[i]->posted_at - EFA_S * SECOND < 100 * MS);
	}
}

STORY(a_request_fails_at_its_give_up_time)
{
	u64 given_up = totals.given_up;
	const struct request *first;

	connect_them();
	cut_both_ways(2ULL * SEFA_S * SECOND);
	first = post_batch(A, B);
	clock_advance(SEFA_S * SECOND - MS);
	EXPECT(!first->completions);
	clock_advance(MOMENT);
	for (int i = 0; i < BATCH; i++)
		EXPECT(ended_with(first + i, SEFA_STATUS_UNRESPONSIVE));
	EXPECT(totals.given_up == given_up + 1);
}

/* The cut comes before or after B has been told. */
STORY(a_longer_give_up_time_holds_at_once)
{
	const struct request *request;

	nics[A].host.give_up_s = EFA_S;
	nics[B].host.give_up_s = EFA_S;
	connect_them();
	nics[A].host.give_up_s = SEFA_S;
	cut_somehow(now + random_below(8) * scenario.delay, OUTAGE);
	request = post(request_new(A, B, SRD_OP_WRITE, 100000));
	clock_advance(OUTAGE + RESUMING);
	EXPECT(ended_with(request, SEFA_STATUS_OK));
}

/* The sender's time may also have been shortened since it connected. */
STORY(a_dead_senders_receive_is_released_at_its_give_up_time)
{
	const struct request *request;

	choose_the_other_link_type();
	connect_them();
	nics[A].host.give_up_s = chance(5000) ? SEFA_S : 3;
	request = post(request_new(A, B, SRD_OP_WRITE, LONGEST_REQUEST));
	clock_advance(4 * scenario.delay);
	nic_leave(&nics[A], ABSENT_SILENT, false);
	clock_advance(nics[A].host.give_up_s * SECOND - MOMENT);
	EXPECT(request->admitted && !request->finishes);
	clock_advance(2 * MOMENT);
	EXPECT(request->finishes && !request->whole);
}

STORY(an_idle_connection_is_freed)
{
	nics[A].host.give_up_s = EFA_S;
	connect_them();
	clock_advance(61 * SECOND);
	EXPECT(nics[A].links[B] && !nics[B].links[A]);
	clock_advance((SEFA_S - 30) * SECOND);
	EXPECT(!nics[A].links[B]);
}

/* The last waits for a slot, and nothing of ours is acknowledged, for over the give-up time. */
STORY(reads_that_wait_behind_slow_ones_are_not_given_up)
{
	const struct request *last;

	nics[A].host.give_up_s = 1;
	scenario.bytes_per_us = 2;
	scenario.longest_round_trip = 0;
	scenario.queue_bytes = 64 << 10;
	for (int i = 0; i < 128; i++)
		post(request_new(A, B, SRD_OP_READ, i ? 270000 : LONGEST_REQUEST));
	last = post(request_new(A, B, SRD_OP_READ, 8));
	clock_advance(60 * SECOND);
	EXPECT(ended_with(last, SEFA_STATUS_OK));
}
