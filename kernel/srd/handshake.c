// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Learning the peer's connection id, and noticing that it has lost its state.
 *
 * Only a packet that echoes our own id establishes a connection, and only one
 * that echoes the peer's ends it. Ids are never used twice, so a replay can do
 * neither.
 */
#include "internal.h"

/* A cookie is good for the period of its birth and the next: 2.1 to 4.3 s. */
#define COOKIE_PERIOD_SHIFT 31
#define DOUBT_INTERVAL SRD_MS

static void reply_with(struct srd_reply *reply, enum srd_type type, u64 id, u64 value)
{
	reply->size = srd_wire_put_control(reply->bytes, type, id, value);
}

static u64 make_cookie(const struct srd_host *host, const struct srd_address *peer, u64 id,
		       u64 period)
{
	struct {
		u64 id;
		u64 period;
		struct srd_address peer;
	} __aligned(8) input = { id, period, *peer };

	return host->ops->sign(host, &input, sizeof(input));
}

enum srd_verdict srd_screen(const struct srd_host *host, u64 now, const struct srd_address *peer,
			    const struct srd_packet *packet, struct srd_reply *reply)
{
	const struct srd_wire_control *control = (const void *)packet->header;
	u64 period = now >> COOKIE_PERIOD_SHIFT;
	struct srd_sections sections;
	enum srd_verdict verdict;
	u64 id, cookie, fresh;

	reply->size = 0;
	verdict = srd_wire_check(packet, &sections);
	if (verdict != SRD_ACCEPTED)
		return verdict;
	id = le64_to_cpu(control->id);
	if (control->prefix.type == SRD_TYPE_DATA)
		reply_with(reply, SRD_TYPE_RESET, id, 0);
	if (control->prefix.type != SRD_TYPE_HELLO)
		return SRD_DROP_STRANGER;

	cookie = le64_to_cpu(control->value);
	fresh = make_cookie(host, peer, id, period);
	if (cookie == fresh || cookie == make_cookie(host, peer, id, period - 1))
		return SRD_CONNECT;
	reply_with(reply, SRD_TYPE_CHALLENGE, id, fresh);
	return cookie ? SRD_DROP_STRANGER : SRD_ACCEPTED;
}

static void establish(struct srd_conn_state *c, u64 peer_id, u64 now)
{
	c->handshake.peer_id = peer_id;
	c->handshake.ever_answered = true;
	c->refusals.expected = (u32)peer_id;
	srd_inbound_start(&c->in, (u32)peer_id);
	c->probe = (struct srd_probe){ .quiet_since = now };
	c->recovery.progress_at = now;
	c->heard_at = now;
	c->active_at = now;
}

/* Someone claims to be the peer under a new id. If that is true, a probe draws a reset. */
static enum srd_verdict doubt(struct srd_conn_state *c, u64 now)
{
	if (!c->handshake.doubted_at || srd_since(now, c->handshake.doubted_at) >= DOUBT_INTERVAL) {
		c->handshake.doubted_at = now;
		c->probe.wanted = true;
		c->paths.current_path = srd_path_random(&c->paths);
	}
	return SRD_DROP_STRANGER;
}

static enum srd_verdict take_hello(struct srd_conn_state *c, u64 now, u64 id,
				   struct srd_reply *reply)
{
	if (c->handshake.peer_id && c->handshake.peer_id != id)
		return doubt(c, now);
	/* The sender is about to use our id, so it must not expire now. */
	if (!c->handshake.peer_id)
		c->active_at = now;
	c->handshake.greeted = true;
	reply_with(reply, SRD_TYPE_WELCOME, id, c->handshake.local_id);
	return SRD_ACCEPTED;
}

static enum srd_verdict take_reset(struct srd_conn_state *c, u64 now, u64 id)
{
	if (!id || id != c->handshake.peer_id)
		return SRD_DROP_STRANGER;
	if (!c->handshake.stale)
		srd_report(c, SRD_EVENT_RESTARTED, 1);
	srd_conn_restart(c, SEFA_STATUS_REMOTE_ABORT, now);
	return SRD_ACCEPTED;
}

noinline enum srd_verdict srd_handshake_control(struct srd_conn_state *c, u64 now,
						const struct srd_wire_control *control,
						struct srd_reply *reply)
{
	u64 value = le64_to_cpu(control->value);
	u64 id = le64_to_cpu(control->id);

	if (control->prefix.type == SRD_TYPE_HELLO)
		return take_hello(c, now, id, reply);
	if (control->prefix.type == SRD_TYPE_RESET)
		return take_reset(c, now, id);
	if (id != c->handshake.local_id || !value)
		return SRD_DROP_STRANGER;
	if (c->handshake.peer_id)
		return SRD_DROP_DUPLICATE;

	if (control->prefix.type == SRD_TYPE_CHALLENGE) {
		if (value == c->handshake.cookie)
			return SRD_DROP_DUPLICATE;
		c->handshake.cookie = value;
		c->probe.unanswered = 0;
		c->probe.wanted = c->out.messages;
		return SRD_ACCEPTED;
	}
	if (c->probe.sent_at) {
		u32 rtt = min(srd_since(now, c->probe.sent_at), SRD_SECOND);

		srd_recovery_sample(&c->recovery, rtt);
		srd_congestion_init(&c->congestion, rtt);
	}
	establish(c, value, now);
	return SRD_ACCEPTED;
}

/* For a data packet that has a source section, or does not fit the connection. */
noinline enum srd_verdict srd_handshake_data(struct srd_conn_state *c, u64 now,
					     const struct srd_wire_data *data,
					     const struct srd_wire_source *source,
					     struct srd_reply *reply)
{
	if (le64_to_cpu(data->id) != c->handshake.local_id) {
		reply_with(reply, SRD_TYPE_RESET, le64_to_cpu(data->id), 0);
		return SRD_DROP_STRANGER;
	}
	if (!source || !source->id)
		return SRD_DROP_STRANGER;
	if (!c->handshake.peer_id)
		establish(c, le64_to_cpu(source->id), now);
	return le64_to_cpu(source->id) == c->handshake.peer_id ? SRD_ACCEPTED : doubt(c, now);
}
