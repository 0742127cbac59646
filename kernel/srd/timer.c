// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Everything that happens because time has passed.
 *
 * A probe is an empty packet that asks for an ack. The ack shows what was lost,
 * so a peer that is merely slow is never sent data twice.
 */
#include "internal.h"

#define FIRST_RTT SRD_MS
#define SLOWEST_PROBE (200ULL * SRD_MS)
#define PROBES_PER_TIMEOUT 4
#define REPLIES_PER_STRETCH 256
#define LONGEST_STRETCH 8
#define TRIM_AFTER SRD_SECOND

/*
 * The least wait before a probe, and the longest that an ack is held. They are
 * equal so that requests and replies only ever move the deadline later. It
 * also sets how often a busy connection's timer fires for nothing, which is
 * worth paying more for only while packets are being lost. A long exchange of
 * prompt replies earns a longer wait: its one stall, at the end, costs it little.
 */
u32 srd_patience(const struct srd_conn_state *c, u64 now)
{
	u32 patience = 16 * clamp(c->recovery.srtt, 10 * SRD_US, 125 * SRD_US);

	/* On a slow path the probe waits this long anyway. */
	patience = max(patience, 2 * min(c->recovery.srtt, 4 * SRD_MS));
	if (now < c->recovery.lossy_until)
		return patience / 2;
	return patience * min(1 + c->acks.streak / REPLIES_PER_STRETCH, LONGEST_STRETCH);
}

static bool is_sending(const struct srd_conn_state *c)
{
	return c->out.messages > c->out.reads || c->pool.nr_used;
}

static bool is_idle(const struct srd_conn_state *c)
{
	return !c->out.messages && !c->pool.nr_used && !c->in.open.count &&
	       !srd_refusals_pending(&c->refusals);
}

static u64 probe_time(const struct srd_conn_state *c)
{
	u64 wait = 2ULL * (c->recovery.srtt ?: FIRST_RTT);
	u64 slowest = max(wait, SLOWEST_PROBE);
	u64 since = c->probe.quiet_since;

	/* With nothing in flight, a probe only asks whether the peer still lives. */
	if (list_empty(&c->recovery.sent) && c->handshake.peer_id && !c->handshake.stale)
		return max(since, c->heard_at) + slowest;
	wait = max_t(u64, wait, srd_patience(c, since));
	/* Each try takes another path, so the first few come quickly. */
	return since + min(wait << min(c->probe.unanswered / 2, 16), slowest);
}

static u64 give_up_time(const struct srd_conn_state *c)
{
	u64 since = SRD_NEVER - SRD_GIVE_UP;

	if (is_sending(c))
		since = c->recovery.progress_at;
	/* What we wait for may be queued behind other data, so any data shows progress. */
	if (c->out.reads)
		since = min(since, max(c->in.chunk_at, c->recovery.progress_at));
	if (c->in.open.count)
		since = min(since, c->in.chunk_at);
	if (srd_refusals_pending(&c->refusals))
		since = min(since, c->heard_at);
	return since + SRD_GIVE_UP;
}

/* Where nobody has ever answered, nobody counts on the connection. */
static u64 expiry_time(const struct srd_conn_state *c)
{
	bool known = c->handshake.ever_answered || c->handshake.greeted;

	return c->active_at + (known ? SRD_EXPIRY : TRIM_AFTER);
}

u64 srd_deadline(const struct srd_conn *conn)
{
	const struct srd_conn_state *c = &conn->state;
	u64 deadline = c->acks.hold_until;

	if (is_idle(c))
		return min(deadline, c->trimmed ? expiry_time(c) : c->active_at + TRIM_AFTER);
	deadline = min3(deadline, c->recovery.loss_at, c->pool.retry_at);
	return min3(deadline, probe_time(c), give_up_time(c));
}

bool srd_conn_expired(const struct srd_conn *conn, u64 now)
{
	return is_idle(&conn->state) && conn->state.trimmed && now >= expiry_time(&conn->state);
}

static void give_up(struct srd_conn_state *c, u64 now)
{
	u8 status = c->handshake.ever_answered ? SEFA_STATUS_UNRESPONSIVE : SEFA_STATUS_UNREACHABLE;

	srd_report(c, SRD_EVENT_UNRESPONSIVE, 1);
	srd_conn_restart(c, status, now);
	srd_schedule_flush(c, status);
	c->probe.wanted = false;
}

static void probe(struct srd_conn_state *c, u64 now)
{
	c->probe.wanted = true;
	c->probe.quiet_since = now;
	if (c->probe.unanswered < U8_MAX)
		c->probe.unanswered++;
	if (c->probe.unanswered == PROBES_PER_TIMEOUT && !list_empty(&c->recovery.sent))
		srd_report(c, SRD_EVENT_TIMEOUT, 1);
}

void srd_timeout(struct srd_conn *conn, u64 now)
{
	struct srd_conn_state *c = &conn->state;

	if (now >= c->acks.hold_until)
		srd_acks_hold_expired(&c->acks);
	if (is_idle(c)) {
		if (!c->trimmed && now >= c->active_at + TRIM_AFTER)
			srd_conn_trim(c);
		return;
	}
	if (now >= give_up_time(c)) {
		give_up(c, now);
		return;
	}
	if (now >= c->pool.retry_at)
		c->pool.retry_at = SRD_NEVER;
	if (now >= probe_time(c))
		probe(c, now);
	if (now >= c->recovery.loss_at)
		srd_recovery_detect(c, now);
}
