// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Learning the peer's connection id, and noticing that it has lost its state or its link, or
 * speaks another version.
 *
 * Only a packet that echoes our own id establishes a connection, and only one
 * that echoes the peer's ends it. Ids are never used twice, so a replay can do
 * neither.
 */
#include "internal.h"

/* A cookie is valid in the period in which it was made, and the next: 2.1 to 4.3 s. */
#define COOKIE_PERIOD_SHIFT 31
#define CHECK_INTERVAL SRD_MS
/* A NO_LINK or an ICMP error is assumed to be at most this old. */
#define MAX_ERROR_AGE SRD_SECOND
/* With no request waiting, only srd_connect() repeats a hello, and at most this often. */
#define CALL_INTERVAL (200ULL * SRD_MS)
/* After so many unanswered hellos, one in SRD_SILENT_VERSION follows each. */
#define HELLOS_BEFORE_VERSION_CHECK 8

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

static u32 put_in_silent_version(void *to, enum srd_type type, u64 id, u64 value)
{
	u32 size = srd_wire_put_control(to, type, id, value);

	((struct srd_wire_prefix *)to)->version = SRD_SILENT_VERSION;
	return size;
}

/* Every version's packets begin as a control packet does, and agree on DATA and HELLO. */
static enum srd_verdict screen_other_version(const struct srd_wire_control *control,
					     struct srd_reply *reply)
{
	bool is_silent = control->prefix.version == SRD_SILENT_VERSION;
	u64 id = le64_to_cpu(control->id);

	if (control->prefix.type == SRD_TYPE_HELLO) {
		/* This is the version check of a host of our own version. */
		if (is_silent && le64_to_cpu(control->value) == SRD_VERSION)
			return SRD_ACCEPTED;
		reply_with(reply, SRD_TYPE_MISMATCH, id, 0);
	} else if (control->prefix.type == SRD_TYPE_DATA && is_silent) {
		/* It ignores hellos until its connection from before our upgrade is reset. */
		reply->size = put_in_silent_version(reply->bytes, SRD_TYPE_RESET, id, 0);
	}
	return SRD_DROP_VERSION;
}

void srd_screen_no_link(const struct srd_packet *packet, struct srd_reply *reply)
{
	const struct srd_wire_control *control = (const void *)packet->header;
	struct srd_sections sections;

	reply->size = 0;
	if (srd_wire_check(packet, &sections) == SRD_ACCEPTED &&
	    (control->prefix.type == SRD_TYPE_DATA || control->prefix.type == SRD_TYPE_HELLO))
		reply_with(reply, SRD_TYPE_NO_LINK, le64_to_cpu(control->id), 0);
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
	if (verdict == SRD_DROP_VERSION)
		return screen_other_version(control, reply);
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

/* Writes a hello, and perhaps a shorter packet after it. Returns the size of both. */
u32 srd_handshake_put_hello(const struct srd_conn_state *c, void *to)
{
	const struct srd_handshake *handshake = &c->handshake;
	u32 size = srd_wire_put_greeting(to, SRD_TYPE_HELLO, handshake->local_id, handshake->cookie,
					 c->lease.told_s);

	if (!handshake->cookie && c->probe.pto_count >= HELLOS_BEFORE_VERSION_CHECK)
		size += put_in_silent_version(to + size, SRD_TYPE_HELLO, handshake->local_id,
					      SRD_VERSION);
	return size;
}

void srd_connect(struct srd_conn *conn, u64 now)
{
	struct srd_conn_state *c = &conn->state;

	if (!c->handshake.calling || srd_since(now, c->probe.sent_at) >= CALL_INTERVAL)
		c->probe.wanted = true;
	c->handshake.calling = true;
}

void srd_goodbye(const struct srd_conn *conn, struct srd_reply *reply)
{
	const struct srd_handshake *handshake = &conn->state.handshake;

	reply->size = 0;
	if (handshake->peer_id || handshake->welcomed)
		reply_with(reply, SRD_TYPE_NO_LINK, handshake->local_id, 0);
}

static void establish(struct srd_conn_state *c, u64 peer_id, u64 now)
{
	c->handshake.peer_id = peer_id;
	c->contact = (struct srd_contact){ .answered = true };
	c->naks.expected = (u32)peer_id;
	srd_inbound_start(&c->in, (u32)peer_id);
	c->probe = (struct srd_probe){ .quiet_since = now };
	c->recovery.progress_at = now;
	c->heard_at = now;
	c->active_at = now;
	srd_lease_ask(c, now);
	/* Blocked flows may have been waiting for the previous connection's lease. */
	list_splice_init(&c->schedule.blocked, &c->schedule.active);
}

/* Someone claims to be the peer under a new id. If that is true, a probe draws a reset. */
static enum srd_verdict check_for_restart(struct srd_conn_state *c, u64 now)
{
	if (!c->handshake.checked_at || srd_since(now, c->handshake.checked_at) >= CHECK_INTERVAL) {
		c->handshake.checked_at = now;
		c->probe.wanted = true;
		c->paths.current_path = srd_path_random(&c->paths);
	}
	return SRD_DROP_STRANGER;
}

static enum srd_verdict take_hello(struct srd_conn_state *c, u64 now, u64 id, u32 give_up_s,
				   struct srd_reply *reply)
{
	if (c->handshake.peer_id && c->handshake.peer_id != id)
		return check_for_restart(c, now);
	/* The sender is about to use our id, so it must not expire now. */
	if (!c->handshake.peer_id) {
		c->active_at = now;
		c->lease.peer_s = max(c->lease.peer_s, give_up_s);
	}
	c->handshake.welcomed = true;
	reply->size = srd_wire_put_greeting(reply->bytes, SRD_TYPE_WELCOME, id,
					    c->handshake.local_id, c->lease.told_s);
	return SRD_ACCEPTED;
}

/* A peer that may just have dropped an idle connection has not restarted. */
static void report_restart(struct srd_conn_state *c, u64 now)
{
	if (c->out.requests.count || srd_since(now, c->heard_at) <= SRD_CONFIRMATION_LIFE)
		srd_report(c, SRD_EVENT_RESTARTED, 1);
}

static enum srd_verdict take_reset(struct srd_conn_state *c, u64 now, u64 id)
{
	if (!id || id != c->handshake.peer_id)
		return SRD_DROP_STRANGER;
	report_restart(c, now);
	srd_conn_restart(c, SEFA_STATUS_REMOTE_ABORT, now);
	return SRD_ACCEPTED;
}

/*
 * Nothing at the peer's address can take our requests: it has no link, or speaks other_version.
 * Requests that may be newer than this report stay queued, and say hello again.
 */
static void peer_unreachable(struct srd_conn_state *c, u64 now, u8 other_version)
{
	u64 known_by = c->lease.confirmed_at;

	c->contact.answered = false;
	c->contact.no_link = !other_version;
	c->contact.other_version = other_version;
	c->out.review_at = now;
	/*
	 * A peer that we have welcomed may be using our id, while a firewall rejects our hellos.
	 * The id must then stay, so it cannot date the report, and we assume the greatest age.
	 */
	if (c->handshake.welcomed && !c->handshake.peer_id)
		known_by = max(known_by, srd_since(now, MAX_ERROR_AGE));
	else
		srd_conn_restart(c, SEFA_STATUS_REMOTE_ABORT, now);
	srd_messages_end_queued(c, known_by, SEFA_STATUS_UNREACHABLE);
	if (!c->out.messages)
		c->probe.wanted = false;
}

static bool answers_hello(const struct srd_conn_state *c, u64 id)
{
	return !c->handshake.peer_id && id == c->handshake.local_id;
}

static enum srd_verdict take_no_link(struct srd_conn_state *c, u64 now, u64 id)
{
	if (id && id == c->handshake.peer_id) {
		report_restart(c, now);
		c->contact.goodbye_at = now;
	} else if (!answers_hello(c, id)) {
		return SRD_DROP_STRANGER;
	}
	peer_unreachable(c, now, 0);
	return SRD_ACCEPTED;
}

/* Once there is a connection, this more likely comes from a firewall, and counts as loss. */
void srd_port_unreachable(struct srd_conn *conn, u64 now, const u8 *quoted, u32 size)
{
	const struct srd_wire_control *hello = (const void *)quoted;

	if (size >= offsetof(struct srd_wire_control, value) &&
	    hello->prefix.type == SRD_TYPE_HELLO &&
	    answers_hello(&conn->state, le64_to_cpu(hello->id)))
		peer_unreachable(&conn->state, now, 0);
}

enum srd_verdict srd_handshake_other_version(struct srd_conn_state *c, u64 now,
					     const struct srd_wire_control *control,
					     struct srd_reply *reply)
{
	/* A connection to our own address sees its own hellos. */
	if (control->prefix.type != SRD_TYPE_HELLO && control->prefix.version &&
	    answers_hello(c, le64_to_cpu(control->id)))
		peer_unreachable(c, now, control->prefix.version);
	return screen_other_version(control, reply);
}

enum srd_verdict srd_handshake_control(struct srd_conn_state *c, u64 now,
				       const struct srd_wire_control *control,
				       const struct srd_wire_lease *lease,
				       struct srd_reply *reply)
{
	u64 value = le64_to_cpu(control->value);
	u64 id = le64_to_cpu(control->id);

	switch (control->prefix.type) {
	case SRD_TYPE_HELLO:
		return take_hello(c, now, id, le32_to_cpu(lease->give_up_s), reply);
	case SRD_TYPE_RESET:
		return take_reset(c, now, id);
	case SRD_TYPE_NO_LINK:
		return take_no_link(c, now, id);
	case SRD_TYPE_MISMATCH:
		return SRD_DROP_STRANGER;
	}
	if (id != c->handshake.local_id || !value)
		return SRD_DROP_STRANGER;
	if (c->handshake.peer_id)
		return SRD_DROP_DUPLICATE;

	if (control->prefix.type == SRD_TYPE_CHALLENGE) {
		if (value == c->handshake.cookie)
			return SRD_DROP_DUPLICATE;
		c->handshake.cookie = value;
		c->contact.goodbye_at = 0;
		c->heard_at = now;
		c->probe.pto_count = 0;
		c->probe.wanted = c->out.messages || c->handshake.calling;
		return SRD_ACCEPTED;
	}
	/* Karn's rule: if the hello was repeated, the welcome may be for any of the copies. */
	if (c->probe.sent_at && !c->probe.pto_count) {
		u32 rtt = min(srd_since(now, c->probe.sent_at), SRD_SECOND);

		srd_recovery_sample(&c->recovery, rtt);
		srd_congestion_init(&c->congestion, rtt);
	}
	c->lease.peer_s = le32_to_cpu(lease->give_up_s);
	establish(c, value, now);
	return SRD_ACCEPTED;
}

/* For a data packet that has a source section, or does not fit the connection. */
enum srd_verdict srd_handshake_data(struct srd_conn_state *c, u64 now,
				    const struct srd_wire_data *data,
				    const struct srd_wire_source *source,
				    struct srd_reply *reply)
{
	if (le64_to_cpu(data->id) != c->handshake.local_id) {
		/* The peer lives, but ignores our hellos until a reset has got through. */
		if (!c->handshake.peer_id)
			c->heard_at = now;
		reply_with(reply, SRD_TYPE_RESET, le64_to_cpu(data->id), 0);
		return SRD_DROP_STRANGER;
	}
	if (!source || !source->id)
		return SRD_DROP_STRANGER;
	if (!c->handshake.peer_id)
		establish(c, le64_to_cpu(source->id), now);
	if (le64_to_cpu(source->id) != c->handshake.peer_id)
		return check_for_restart(c, now);
	return SRD_ACCEPTED;
}
