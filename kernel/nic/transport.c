// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What the transport calls: it leads up from a connection to the requester and the responder. */
#include <linux/random.h>

#include "responder/admit.h"
#include "link/peer.h"
#include "requester/retry.h"
#include "transport.h"

static struct sefa_peer *peer_of(struct srd_conn *conn)
{
	struct sefa_peer *peer = container_of(conn, struct sefa_peer, conn);

	lockdep_assert_held(&peer->lock);
	return peer;
}

static void *conn_alloc(struct srd_conn *conn, size_t size)
{
	return sefa_account_alloc(&peer_of(conn)->account, size);
}

static void conn_free(struct srd_conn *conn, void *memory)
{
	sefa_account_free(&peer_of(conn)->account, memory);
}

static u64 conn_random(struct srd_conn *conn)
{
	return get_random_u64();
}

static u64 host_sign(const struct srd_host *host, const void *data, size_t size)
{
	return siphash(data, size, &container_of(host, struct sefa_peers, host)->secret);
}

static __flatten struct srd_inbound *conn_admit(struct srd_conn *conn,
						const struct srd_header *header, u8 *status)
{
	struct sefa_peer *peer = peer_of(conn);
	struct sefa_inbound *inbound =
		sefa_responder_admit(peer->nic, &peer->route.to, header, true, status);

	return inbound ? &inbound->transport : NULL;
}

static u8 conn_unstage(struct srd_conn *conn, struct srd_inbound *inbound)
{
	return sefa_inbound_unstage(sefa_inbound_of(inbound));
}

static __flatten void conn_finish(struct srd_conn *conn, struct srd_inbound *inbound, bool whole)
{
	sefa_responder_finish(sefa_inbound_of(inbound), whole);
}

static struct srd_message *conn_admit_read(struct srd_conn *conn, const struct srd_header *header,
					   u8 *status)
{
	struct sefa_peer *peer = peer_of(conn);
	struct sefa_outbound *response =
		sefa_responder_admit_read(peer->nic, &peer->route.to, header, status);

	return response ? &response->message : NULL;
}

static __flatten void conn_complete(struct srd_conn *conn, struct srd_message *message, u8 status)
{
	struct sefa_outbound *outbound = sefa_outbound_of(message);

	/* The peer places no more of a message that it has taken whole, or has refused. */
	if (unlikely(status) && status != SEFA_STATUS_REMOTE_RNR && status < SEFA_NAK_RECUT)
		peer_of(conn)->aborts++;
	if (outbound->is_response)
		sefa_responder_end_read(peer_of(conn)->nic, outbound, !status);
	else
		sefa_request_ended(sefa_request_of(outbound), status);
}

static void conn_event(struct srd_conn *conn, enum srd_event event, u32 amount)
{
	static const u8 counters[] = {
		[SRD_EVENT_RETRANSMIT] = SEFA_RETRANS_PKTS,
		[SRD_EVENT_TIMEOUT] = SEFA_TIMEOUTS,
		[SRD_EVENT_UNRESPONSIVE] = SEFA_UNRESPONSIVE,
		[SRD_EVENT_IMPAIRED] = SEFA_IMPAIRED,
		[SRD_EVENT_RESTARTED] = SEFA_RESTARTS,
		[SRD_EVENT_ACK_DELAYED] = SEFA_DELAYED_ACKS,
		[SRD_EVENT_WINDOW_CUT] = SEFA_WINDOW_CUTS,
		[SRD_EVENT_PACED] = SEFA_PACED_SENDS,
	};
	struct sefa_nic *nic = peer_of(conn)->nic;

	sefa_count(nic, counters[event], 1);
	if (event == SRD_EVENT_RETRANSMIT)
		sefa_count(nic, SEFA_RETRANS_BYTES, amount);
}

const struct srd_ops sefa_transport_ops = {
	.alloc = conn_alloc,
	.free = conn_free,
	.random = conn_random,
	.sign = host_sign,
	.admit = conn_admit,
	.unstage = conn_unstage,
	.finish = conn_finish,
	.admit_read = conn_admit_read,
	.complete = conn_complete,
	.event = conn_event,
};
