/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A channel carries work requests to peers, and returns what happens as events. It delivers each at
 * most once and in any order, and knows nothing of the packets inside. qp.c implements it.
 */
#ifndef SEFA_FI_CHANNEL_H
#define SEFA_FI_CHANNEL_H

#include "channel/device.h"

#define CHANNEL_DEPTH 512 /* work requests under way */
#define CHANNEL_BUFFER_SIZE 8448
#define CHANNEL_MAX_INLINE 224

/* Where the local bytes of a work request are. */
enum carrier {
	CARRIER_NONE,
	CARRIER_INLINE, /* anywhere: they are copied within the call */
	CARRIER_BUFFER, /* in one of the channel's free_buffers */
	CARRIER_REGISTERED, /* in the MR that has the lkey */
	CARRIER_UNREGISTERED, /* anywhere: they are pinned until the request ends */
};

struct work {
	enum ibv_wr_opcode opcode; /* a send, a read, or a write with or without an immediate */
	void *context; /* comes back in its EVENT_DONE */
	const struct host *host;
	uint32_t qkey;
	uint16_t qp_number;
	enum carrier carrier;
	void *bytes;
	uint32_t length, lkey, immediate;
	bool has_app_key; /* otherwise key is an rkey */
	uint64_t key, address;
};

enum event_type {
	EVENT_DONE, /* a work request has ended: context, status, over_memlock */
	EVENT_PACKET, /* a send has arrived: gid, qp_number, bytes, length */
	EVENT_WRITE, /* a write with an immediate has been placed: cookie, immediate, length */
};

struct channel_event {
	enum event_type type;
	void *context;
	enum ibv_wc_status status;
	bool over_memlock; /* the memlock limit is why it failed */
	uint16_t qp_number;
	const uint8_t *gid;
	const char *bytes;
	uint32_t length, immediate;
	uint64_t cookie; /* of the MR */
};

struct channel {
	const struct channel_ops *ops;
	size_t max_inline; /* for a send */
	bool has_batch; /* work has been posted and not yet submitted */
	bool broken; /* no more work may be posted, and no more events come */
	char **free_buffers; /* a stack: the caller takes one for a request, and puts it back */
	unsigned int free_buffer_count;
};

struct channel_ops {
	void (*post)(struct channel *channel, const struct work *work);
	/* Starts all that has been posted, with one system call at most. */
	void (*submit)(struct channel *channel);
	/* Must be called until it returns false. An event's pointers last until the next call. */
	bool (*poll)(struct channel *channel, struct channel_event *event);
	/* Returns 0 if the channel still works, or an errno: EIO if the device has gone. */
	int (*check)(struct channel *channel);
	/* Work that is under way ends without an event. */
	void (*close)(struct channel *channel);
};

#endif /* SEFA_FI_CHANNEL_H */
