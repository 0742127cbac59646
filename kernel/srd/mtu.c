// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The packet size. It follows the route, and steps down when the network drops
 * large packets with no ICMP error (a black hole): flight after flight of them is
 * lost, while smaller ones arrive. Later the route's size is tried again.
 */
#include "internal.h"

/* Four of these fill a batch. */
#define LARGEST_PACKET (SRD_BATCH_BYTES / 4)
#define STRIKES 6
/* Under heavy loss STRIKES flights could outlast the give-up time, so then fewer will do. */
#define SLOW_STRIKES 2
#define SLOW_STRIKES_AFTER SRD_SECOND
#define MAX_BACK_OFF 6

/* The next size to try, or 0. The first two fit Ethernet and IPv6's least MTU. */
static u32 step_below(u32 size)
{
	if (size > 1500 - 48)
		return 1500 - 48;
	if (size > 1280 - 48)
		return 1280 - 48;
	return size > SRD_MIN_PACKET ? SRD_MIN_PACKET : 0;
}

void srd_set_mtu(struct srd_conn *conn, u32 size)
{
	struct srd_mtu *mtu = &conn->state.mtu;

	size = clamp_t(u32, size, SRD_MIN_PACKET, LARGEST_PACKET);
	if (size == mtu->route)
		return;
	mtu->route = size;
	mtu->size = size;
	mtu->strikes = 0;
}

void srd_mtu_acked(struct srd_mtu *mtu, u32 size)
{
	if (size >= mtu->struck_size)
		mtu->strikes = 0;
}

void srd_mtu_lost(struct srd_conn_state *c, const struct srd_record *record, u64 now)
{
	struct srd_mtu *mtu = &c->mtu;

	if (record->number < mtu->strike_end || record->packet_size <= SRD_MIN_PACKET ||
	    record->packet_size > mtu->size || record->pending != srd_low_bits(record->count))
		return;
	if (!mtu->strikes || record->packet_size < mtu->struck_size)
		mtu->struck_size = record->packet_size;
	mtu->strike_end = c->recovery.next_number;
	if (!mtu->strikes++)
		mtu->struck_at = now;
	if (mtu->strikes < (now > mtu->struck_at + SLOW_STRIKES_AFTER ? SLOW_STRIKES : STRIKES))
		return;

	/* A hole that is still there after a raise is retried less and less often. */
	if (srd_since(now, mtu->raise_at) > SRD_SECOND)
		mtu->backoff = 0;
	else if (mtu->size == mtu->route && mtu->backoff < MAX_BACK_OFF)
		mtu->backoff++;
	mtu->size = step_below(mtu->struck_size);
	mtu->strikes = 0;
	mtu->raise_at = now + max(SRD_SECOND << mtu->backoff, 256ULL * c->recovery.srtt);
	srd_report(c, SRD_EVENT_IMPAIRED, 1);
}
