// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A connection's creation, restart, trimming while idle, and closing. */
#include "internal.h"

static u64 new_id(struct srd_conn_state *c)
{
	u64 id = (c->host->ops->random(srd_conn_of(c)) & ~SRD_ID_STRIPE) | BIT_ULL(63);

	if (!c->stripe)
		return id;
	id |= (u64)c->stripe << SRD_ID_STRIPE_SHIFT;
	return c->out.messages ? id & ~SRD_ID_OPTIONAL : id | SRD_ID_OPTIONAL;
}

/* Resets everything that belongs to one pair of connection ids. */
static void renew(struct srd_conn_state *c, u64 now)
{
	struct srd_conn *conn = srd_conn_of(c);

	c->handshake = (struct srd_handshake){ .local_id = new_id(c) };
	srd_lease_start(c, now);
	c->out.next_id = (u32)c->handshake.local_id;
	c->naks.first = (u32)c->handshake.local_id;
	c->naks.unsent = c->naks.first;
	c->naks.end = c->naks.first;
	c->naks.confirm_owed = false;
	c->probe = (struct srd_probe){ .quiet_since = now, .wanted = c->out.messages };
	c->mtu = (struct srd_mtu){ .route = c->mtu.route, .size = c->mtu.route };
	srd_recovery_init(c);
	srd_congestion_init(&c->congestion, U32_MAX);
	srd_paths_init(&c->paths, c->host->ops->random(conn));
	srd_acks_init(&c->acks);
	c->active_at = now;
	c->epoch++;
}

void srd_conn_init(struct srd_conn *conn, const struct srd_host *host, u32 stripe, u64 now)
{
	struct srd_conn_state *c = &conn->state;

	memset(c, 0, sizeof(*c));
	c->host = host;
	c->stripe = stripe;
	c->trimmed = true;
	c->mtu.route = SRD_MIN_PACKET;
	c->resume_at = SRD_NEVER;
	INIT_LIST_HEAD(&c->out.pending);
	INIT_LIST_HEAD(&c->out.unacked);
	INIT_LIST_HEAD(&c->out.departed);
	srd_table_init(&c->out.requests);
	srd_table_init(&c->out.responses);
	srd_table_init(&c->in.open);
	srd_schedule_init(&c->schedule);
	srd_naks_init(&c->naks);
	renew(c, now);
}

static void end_started(struct srd_conn_state *c, u8 status)
{
	srd_messages_end_started(c, status);
	srd_recovery_clear(c);
	srd_inbound_abandon_all(c);
}

/* Fails all that the peer may have seen, and takes a new id. Queued requests stay. */
void srd_conn_restart(struct srd_conn_state *c, u8 status, u64 now)
{
	end_started(c, status);
	renew(c, now);
}

/* Frees what is kept only for speed. Nothing may be under way. */
void srd_conn_trim(struct srd_conn_state *c)
{
	srd_table_trim(c, &c->out.requests);
	srd_table_trim(c, &c->out.responses);
	srd_table_trim(c, &c->in.open);
	srd_schedule_trim(c);
	srd_naks_trim(c);
	srd_pool_trim(c);
	c->trimmed = !c->pool.nr_spare;
}

void srd_conn_close(struct srd_conn *conn, u8 status)
{
	struct srd_conn_state *c = &conn->state;

	end_started(c, status);
	srd_messages_end_queued(c, SRD_NEVER, status);
	c->naks.first = c->naks.end;
	do {
		srd_conn_trim(c);
	} while (!c->trimmed);
}

u32 srd_conn_min_rtt(const struct srd_conn *conn)
{
	u32 min_rtt = conn->state.congestion.min_rtt;

	return min_rtt == U32_MAX ? 0 : min_rtt;
}

void srd_conn_info(const struct srd_conn *conn, struct srd_info *info)
{
	const struct srd_conn_state *c = &conn->state;

	*info = (struct srd_info){
		.rtt_ns = c->recovery.srtt,
		.retransmits = c->retransmits,
		.window_bytes = c->congestion.window,
		.packet_size = c->mtu.size,
		.paths = srd_paths_in_use(&c->paths),
		.other_version = c->contact.other_version,
		.established = c->handshake.peer_id,
		.no_link = c->contact.no_link,
	};
}
