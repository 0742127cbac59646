/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Builds packets of one size, back to back, into one GSO buffer. All calls need
 * bottom halves off.
 *
 * Payload is copied, never attached by reference. A packet can wait in the stack
 * or in a device for any time and cannot be called back, so one that referred to
 * a process's pages could carry what is written there after its request has ended.
 */
#ifndef SEFA_NET_TRAIN_H
#define SEFA_NET_TRAIN_H

#include "route.h"

/* The most bytes in a train. They fit one buffer even in single pages, starting anywhere. */
#define SEFA_TRAIN_SIZE SZ_64K
/* Of 32 KiB, as a rule. */
#define SEFA_TRAIN_PAGES 36

/* Pages for trains, used in turn and again once sent: a fresh one may have to be zeroed. */
struct sefa_train_pages {
	struct page_frag ring[SEFA_TRAIN_PAGES];
	u32 index;
};

struct sefa_train {
	struct sk_buff_head skbs; /* unlocked; each holds whole packets */
	struct sk_buff *last;
	struct sefa_train_pages *pages;
	/* In the current page: bytes that are not yet in a fragment, and room for more. */
	u8 *copied, *free, *end;
	u32 packet_size;
	u32 linear_size; /* not 0 if all of the train is copied to one linear buffer */
	bool apart; /* one buffer for each packet */
};

/* A train of up to 1 KiB needs no pages. */
void sefa_train_start(struct sefa_train *train, struct sefa_train_pages *pages, u32 size,
		      u32 packet_size, bool apart);
/* These two fail for lack of memory. The first starts a packet. */
bool sefa_train_packet(struct sefa_train *train);
bool sefa_train_copy(struct sefa_train *train, const void *bytes, u32 length);
/* Leaves train->skbs ready for sefa_route_send(). */
void sefa_train_finish(struct sefa_train *train, struct sefa_route *route, u16 path);
void sefa_train_discard(struct sefa_train *train);

static inline bool sefa_train_pages_held(const struct sefa_train_pages *pages)
{
	return pages->index || pages->ring[0].page;
}

void sefa_train_pages_release(struct sefa_train_pages *pages);

#endif /* SEFA_NET_TRAIN_H */
