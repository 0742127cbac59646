// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The connection's one timer: when it is due, and what it then runs. */
#include "internal.h"

#define TRIM_AFTER SRD_SECOND
#define SHORTEST_EXPIRY (60 * SRD_SECOND)
/* A review walks all pending requests, so it waits to find several that are due. */
#define REVIEW_INTERVAL (50ULL * SRD_MS)
/* Any wait may be longer by an eighth, up to this. */
#define MOST_USUAL_SLACK ((u64)SRD_MS)
/* The scheduler's longest tick. With that much, the owner needs no interrupt of its own. */
#define MOST_EARNED_SLACK (10ULL * SRD_MS)

/*
 * When to free what is kept for a silent peer: half-received messages, read responses, NAKs and
 * notices. That ends the connection, so it waits for the requests that have left.
 */
static u64 conn_give_up_time(const struct srd_conn_state *c)
{
	u32 limit_s = c->lease.peer_s;

	if (c->out.requests.count || !c->handshake.peer_id)
		return SRD_NEVER;
	if (!list_empty(&c->out.pending))
		limit_s = max(limit_s, c->lease.told_s);
	return max(c->heard_at, c->busy_since) + limit_s * SRD_SECOND;
}

/* The peer may post a request while its confirmation lasts, and then wait its give-up time. */
static u64 expiry_time(const struct srd_conn_state *c)
{
	u32 give_up_s = c->contact.goodbye_at ? c->lease.told_s : 0;

	/* A peer that has never answered cannot be relying on the connection. */
	if (!c->contact.answered && !c->handshake.welcomed && !give_up_s)
		return c->active_at + TRIM_AFTER;
	give_up_s = max(give_up_s, c->lease.peer_s);
	return c->active_at +
	       max(give_up_s * SRD_SECOND + 2 * SRD_CONFIRMATION_LIFE, SHORTEST_EXPIRY);
}

u64 srd_deadline(const struct srd_conn *conn)
{
	const struct srd_conn_state *c = &conn->state;
	u64 deadline = c->acks.delay_until;

	if (srd_is_idle(c))
		return min(deadline, c->trimmed ? expiry_time(c) : c->active_at + TRIM_AFTER);
	if (!list_empty(&c->out.pending))
		deadline = min(deadline, c->out.review_at);
	deadline = min3(deadline, c->recovery.loss_at, c->resume_at);
	return min3(deadline, srd_probe_time(c), conn_give_up_time(c));
}

/* A delayed ack or a probe may be late. Data that waits for its pace, or to be resent, may not. */
bool srd_timer_is_loose(const struct srd_conn *conn)
{
	const struct srd_conn_state *c = &conn->state;

	return c->earned_slack && c->recovery.loss_at == SRD_NEVER && c->resume_at == SRD_NEVER;
}

u64 srd_timer_slack(const struct srd_conn *conn, u64 now, u64 deadline)
{
	u64 slack = min(srd_since(deadline, now) / 8, MOST_USUAL_SLACK);

	return srd_timer_is_loose(conn) ? max_t(u64, slack, conn->state.earned_slack) : slack;
}

/*
 * While packets come the deadline keeps moving later, and the timer runs for nothing. Each run adds
 * its lateness, which is about what its interrupt costs, to the slack. So a timeout is late by no
 * more than the timer has cost, and a VM, whose interrupts are dear, soon needs none for it. A loss
 * takes the slack back. A reply that has not come takes half, since the peer may be waiting.
 */
static void weigh_run(struct srd_conn_state *c, u64 now, u64 set_for)
{
	if (set_for >= c->acks.delay_until)
		c->earned_slack /= 2;
	else
		c->earned_slack = min(c->earned_slack + srd_since(now, set_for), MOST_EARNED_SLACK);
}

bool srd_conn_expired(const struct srd_conn *conn, u64 now)
{
	return srd_is_idle(&conn->state) && conn->state.trimmed && now >= expiry_time(&conn->state);
}

/* Requests that were waiting at the same time count as one event. */
static void report_give_up(struct srd_conn_state *c, u64 since, u64 now)
{
	if (since < c->contact.given_up_at)
		return;
	c->contact.given_up_at = now;
	srd_report(c, SRD_EVENT_UNRESPONSIVE, 1);
}

/* Fails the requests whose time is up. The others, and the connection, go on. */
static void review_requests(struct srd_conn_state *c, u64 now)
{
	u8 status = c->contact.answered ? SEFA_STATUS_UNRESPONSIVE : SEFA_STATUS_UNREACHABLE;
	struct srd_message *request, *next;

	c->out.review_at = SRD_NEVER;
	list_for_each_entry_safe(request, next, &c->out.pending, state.pending_link) {
		u64 time = srd_request_give_up_time(c, request);

		if (now < time) {
			c->out.review_at = min(c->out.review_at, max(time, now + REVIEW_INTERVAL));
			continue;
		}
		report_give_up(c, srd_request_waiting_since(c, request), now);
		srd_message_abort(c, request, status);
	}
}

void srd_timeout(struct srd_conn *conn, u64 now, u64 set_for)
{
	struct srd_conn_state *c = &conn->state;

	weigh_run(c, now, set_for);
	if (now >= c->acks.delay_until)
		srd_acks_end_delay(&c->acks);
	if (!list_empty(&c->out.pending) && now >= c->out.review_at)
		review_requests(c, now);
	if (srd_is_idle(c)) {
		if (!c->trimmed && now >= c->active_at + TRIM_AFTER)
			srd_conn_trim(c);
		return;
	}
	if (now >= conn_give_up_time(c)) {
		report_give_up(c, max(c->heard_at, c->busy_since), now);
		srd_conn_restart(c, SEFA_STATUS_UNRESPONSIVE, now);
		return;
	}
	if (now >= c->resume_at)
		c->resume_at = SRD_NEVER;
	if (now >= srd_probe_time(c)) {
		srd_acks_shorten_delay(&c->acks);
		srd_probe_timeout(c, now);
	}
	if (now >= c->recovery.loss_at)
		srd_recovery_detect(c, now);
}
