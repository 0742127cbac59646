/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A channel is an SRD or UD QP, with its CQ and its pinned buffers. It carries work requests to
 * peers, and returns what happens as events. It delivers each at most once and in any order. Of the
 * packets inside it knows only that none starts with a zero.
 */
#ifndef SEFA_FI_CHANNEL_H
#define SEFA_FI_CHANNEL_H

#include "base/heap.h"
#include "base/wire.h"
#include "channel/device.h"

/* The unit of FI_SEFA_RX_BUFFERS and FI_SEFA_TX_BUFFERS. */
#define CHANNEL_BUFFER_SIZE 8448
#define RNR_FOREVER 7

/* Where the local bytes of a work request are. */
enum carrier {
	CARRIER_NONE,
	CARRIER_RESERVED, /* in room that the channel has given, and then in the tail */
	CARRIER_REGISTERED, /* in the MR that has the lkey */
	CARRIER_UNREGISTERED, /* anywhere: they are pinned until the request ends */
};

struct work {
	enum ibv_wr_opcode opcode; /* a send, a read, or a write with or without an immediate */
	enum carrier carrier;
	void *context; /* comes back in its EVENT_DONE */
	const void *stream; /* sends in a row that have the same one may share a request; or NULL */
	const struct host *host;
	uint32_t qkey;
	uint16_t qp_number;
	bool joins; /* set by reserve: it shares the last request, and has no event of its own */
	bool has_app_key; /* otherwise key is an rkey */
	char *bytes;
	const char *tail; /* is copied by the next submit */
	uint32_t length, tail_length; /* the first includes the second */
	uint32_t lkey, immediate;
	uint64_t key, address;
};

enum event_type {
	EVENT_DONE, /* a work request has ended: context, status, over_memlock, round_trip */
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
	uint32_t round_trip; /* the path's least, in microseconds */
	uint64_t cookie; /* of the MR */
};

struct channel {
	/* Work requests: that its ring holds, that it has grown to take, and that are under way. */
	unsigned int depth, capacity, requests;
	bool always_has_buffers; /* for sends and writes */
	bool cannot_grow; /* and will not try until sfi_channel_check */
	bool has_batch; /* work has been posted and not yet submitted */
	bool broken; /* no more work may be posted, and no more events come */
	void *open_context; /* of the last request, if more sends may join it */

	struct ibv_qp_ex *verbs;
	struct ibv_cq_ex *cq;
	struct device *device;
	struct ibv_qp *lookup_qp; /* a service's, with its number and the well-known qkey */
	struct ibv_mr *lookup_mr; /* the endpoint's present address, for that QP to serve */
	char *memory; /* pinned: the receive pool, then the heap */
	struct ibv_mr *mr;
	uint64_t iova_offset;
	unsigned int posted; /* work requests since ibv_wr_start */

	/* What is sent lies in the heap. If that is full, the kernel copies it from the scratch. */
	struct heap heap;
	char *scratch;
	size_t scratch_used;
	struct work open; /* posted but held back, while the channel has an open_context */
	char *open_end;

	unsigned int polled; /* completions in the present batch */
	union ibv_gid sender; /* of the last event, if we have no AH for it */
	struct channel_event bundle; /* what is left of one that has arrived */
};

struct channel_config {
	struct device *device;
	struct ibv_comp_channel *comp_channel;
	struct address *address; /* opening sets its qp_number, if that is 0 */
	uint16_t service; /* if not 0, a second QP with this number lets peers read the address */
	uint32_t key_space; /* of the MRs that peers may reach; 0 for none */
	uint64_t iova_offset; /* of the domain's MRs */
	uint32_t flags; /* SEFADV_QP_* */
	uint8_t rnr_retry;
	bool unreliable;
};

int sfi_channel_open(const struct channel_config *config, struct channel **result);
/* Work that is under way ends without an event. */
void sfi_channel_close(struct channel *channel);

/*
 * Whether another work request can be posted. It grows the queue if need be. One more always can,
 * in place of the last that has ended.
 */
bool sfi_channel_make_room(struct channel *channel);
/*
 * Points work->bytes at room for all but its tail, or returns false. Unless it joins, *buffer may
 * become a pinned buffer, which holds all the bytes until it is given back to the heap.
 */
bool sfi_channel_reserve(struct channel *channel, struct work *work, bool must_join, char **buffer);
void sfi_channel_post(struct channel *channel, const struct work *work);
/* Starts all that has been posted, with one system call at most. */
void sfi_channel_submit(struct channel *channel);
/* Must be called until it returns false. An event's pointers last until the next call. */
bool sfi_channel_poll(struct channel *channel, struct channel_event *event);
/* Runs the packets that wait for the caller's CPU. */
void sfi_channel_kick(struct channel *channel);
/* Returns 0 if the channel still works, or an errno: EIO if the device has gone. */
int sfi_channel_check(struct channel *channel);

#endif /* SEFA_FI_CHANNEL_H */
