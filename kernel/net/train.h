/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Builds packets of one size, back to back, into as few GSO buffers as the
 * netdev can take. All calls need bottom halves off.
 */
#ifndef SEFA_NET_TRAIN_H
#define SEFA_NET_TRAIN_H

#include "route.h"

struct sefa_train {
	struct sk_buff_head skbs; /* unlocked; each holds whole packets */
	struct sk_buff *last;
	/* In this CPU's copy space: bytes that are not yet in a fragment, and room for more. */
	u8 *copied, *free, *end;
	u32 packet_size;
	u32 linear_size; /* not 0 if all of the train is copied to one linear buffer */
	bool apart; /* one buffer for each packet */
};

void sefa_train_start(struct sefa_train *train, u32 size, u32 packet_size, bool apart);
/* Starts a packet that attaches so many pages at most. These four fail for lack of memory. */
bool sefa_train_packet(struct sefa_train *train, u32 pages);
bool sefa_train_copy(struct sefa_train *train, const void *bytes, u32 length);
/* Takes a reference: the page is read whenever the packet is. */
bool sefa_train_attach(struct sefa_train *train, struct page *page, u32 offset, u32 length);
/* Leaves train->skbs ready for sefa_route_send(). */
bool sefa_train_finish(struct sefa_train *train, struct sefa_route *route, u16 path);
void sefa_train_discard(struct sefa_train *train);

void sefa_trains_exit(void);

#endif /* SEFA_NET_TRAIN_H */
