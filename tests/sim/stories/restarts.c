// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A peer's link goes, and perhaps another takes its place. */
#include "story.h"

static struct request *post_for_new_job(void)
{
	struct request *request = random_request(A, B);

	request->out.message.peer_known_at = now;
	return post(request);
}

static void expect_reported_at_once(enum presence absence, bool says_goodbye)
{
	const struct request *left, *queued;

	connect_them();
	left = post(request_new(A, B, SRD_OP_WRITE, LONGEST_REQUEST));
	queued = post(request_new(A, B, SRD_OP_WRITE, LONGEST_REQUEST));
	nic_leave(&nics[B], absence, says_goodbye);
	clock_advance(MOMENT);
	EXPECT(ended_with(left, SEFA_STATUS_REMOTE_ABORT));
	EXPECT(ended_with(queued, SEFA_STATUS_UNREACHABLE));
	EXPECT(info_of(A).no_link);
}

static void expect_unreachable(u64 within)
{
	for (int i = 0; i < 3; i++) {
		const struct request *later = post(new_send());

		clock_advance(within);
		EXPECT(ended_with(later, SEFA_STATUS_UNREACHABLE));
		clock_advance(random_below(200 * SECOND));
	}
}

STORY(a_goodbye_is_reported_at_once)
{
	expect_reported_at_once(ABSENT_SENDS_ICMP, true);
	expect_unreachable(MOMENT);
}

STORY(after_a_goodbye_silence_is_soon_final)
{
	expect_reported_at_once(ABSENT_SILENT, true);
	expect_unreachable(2 * SECOND + MOMENT);
}

STORY(a_host_with_no_link_is_reported_at_once)
{
	expect_reported_at_once(ABSENT_SAYS_NO_LINK, false);
	expect_unreachable(MOMENT);
}

STORY(a_link_that_is_made_late_is_reached)
{
	const struct request *request;

	nic_leave(&nics[B], chance(5000) ? ABSENT_SAYS_NO_LINK : ABSENT_SENDS_ICMP, false);
	request = post(new_send());
	clock_advance(MOMENT);
	EXPECT(ended_with(request, SEFA_STATUS_UNREACHABLE));
	nic_return(&nics[B]);
	request = post(new_send());
	clock_advance(MOMENT);
	EXPECT(ended_with(request, SEFA_STATUS_OK) && !info_of(A).no_link);
}

/* A firewall rejects A's own hellos, just after A has welcomed B. They must not multiply. */
STORY(icmp_does_not_end_what_the_peer_has_begun)
{
	const struct request *theirs = post(request_new(B, A, SRD_OP_SEND, 8)), *ours;
	u64 packets;

	clock_advance(3 * scenario.delay + 10 * US);
	network_cut(A, B, now, 2 * SECOND, true);
	ours = chance(5000) ? post_for_new_job() : post(new_send());
	packets = totals.packets;
	for (int i = 0; i < 4000; i++) {
		/* For a while, nothing of B's arrives that would complete A's handshake. */
		scenario.black_hole = i < 2000 ? 30 : 0;
		clock_advance(MS);
		EXPECT(totals.packets - packets < 1000);
	}
	EXPECT(ended_with(theirs, SEFA_STATUS_OK) && ended_with(ours, SEFA_STATUS_UNREACHABLE));
}

/* Of the old job, nothing may be left, or requests, or the notices of their ends. */
STORY(a_new_job_does_not_inherit_a_dead_connection)
{
	const struct request *request;

	connect_them();
	nic_leave(&nics[B], ABSENT_SILENT, chance(3000));
	if (chance(6000)) {
		struct request *leftover = post(random_request(A, B));

		if (chance(5000))
			request_cancel(leftover);
	}
	clock_advance(random_below(2 * SEFA_S * SECOND >> random_below(30)));
	nic_return(&nics[B]);
	request = post_for_new_job();
	clock_advance(2 * SECOND);
	EXPECT(ended_with(request, SEFA_STATUS_OK));
}

/* The old link's last ack arrives after the new job has begun. */
STORY(an_old_ack_confirms_nothing_for_a_new_job)
{
	const struct request *old, *request;

	connect_them();
	old = post(new_send());
	while (!old->whole)
		clock_advance(US);
	nic_leave(&nics[B], ABSENT_SILENT, chance(5000));
	nic_return(&nics[B]);
	clock_advance(US);
	request = post_for_new_job();
	clock_advance(MOMENT);
	EXPECT(ended_with(old, SEFA_STATUS_OK) && ended_with(request, SEFA_STATUS_OK));
}

STORY(a_new_job_gets_its_whole_give_up_time)
{
	const struct request *old, *request;

	if (chance(7000))
		connect_them();
	cut_both_ways(1800 * SECOND);
	old = post(new_send());
	clock_advance(900 * SECOND);
	request = post_for_new_job();
	clock_advance(902 * SECOND);
	EXPECT(old->status && ended_with(request, SEFA_STATUS_OK));
}

STORY(a_new_job_does_not_hold_up_an_old_one)
{
	struct request *request = new_send(), *old = new_send();

	connect_them();
	request->out.message.header.src_qpn = 1;
	request->out.message.peer_known_at = now;
	requests_post(request, 2);
	clock_advance(3 * scenario.delay);
	EXPECT(ended_with(old, SEFA_STATUS_OK) && !request->completions);
	clock_advance(2 * scenario.delay);
	EXPECT(ended_with(request, SEFA_STATUS_OK));
}
