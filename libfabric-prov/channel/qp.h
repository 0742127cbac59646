/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* An endpoint's QP, with its CQ and its pinned buffers. */
#ifndef SEFA_FI_PORT_H
#define SEFA_FI_PORT_H

#include "channel/device.h"

#define PORT_SLOTS 512
#define PORT_BUFFER_SIZE 8448
#define PORT_MAX_INLINE 224

enum slot_kind {
	SLOT_PACKET,
	SLOT_RDMA,
	SLOT_PROBE, /* an empty write, which the peer's device answers by itself */
	SLOT_LOOKUP, /* a read of a service's present address */
};

/* One request to the device. */
struct slot {
	struct link link; /* a packet: in its peer's in_flight; else in the port's free slots */
	struct peer *peer; /* NULL if free */
	struct operation *operation; /* NULL unless it carries a part of one */
	char *buffer; /* NULL if the bytes are inline or the application's */
	uint32_t length;
	uint32_t pinned; /* bytes */
	uint8_t kind;
	bool is_stale; /* its peer has failed since it began, so it is in no list and fails nothing
			  else */
	bool announces; /* its immediate stands for the operation's NOTICE */

	/* A packet. */
	uint8_t type;
	bool has_ended; /* it waits only for those before it */
	uint64_t sequence;

	/* RDMA: enough to do it again, or to tell the peer that it failed. */
	uint8_t job_kind;
	bool in_place; /* the device uses the application's buffer */
	uint64_t offset, key, address, cts;
};

struct port {
	struct ibv_qp_ex *qp;
	struct ibv_qp *lookup_qp; /* a service's, with its number and the well-known qkey */
	struct ibv_mr *lookup_mr; /* the endpoint's present address, for that QP to serve */
	struct ibv_cq_ex *cq;
	struct ibv_mr *mr;
	char *memory;
	size_t gap; /* before each received packet */
	size_t max_inline;
	bool batch_open;
	bool broken; /* the device has gone */
	bool reported_broken;

	struct slot *slots;
	struct list free_slots;
	unsigned int free_slot_count;
	char **free_buffers;
	unsigned int free_buffer_count;
};

int port_open(struct port *port);
/* Ends every request without a word to its peer. */
void port_close(struct port *port);
/* Returns true if there was a completion. */
bool port_poll(struct port *port);
/* Looks for a device that has gone. Returns true while requests are under way. */
bool port_tick(struct port *port);
/* Ends all that is under way or posted with FI_ENODEV. */
void port_lose_device(struct port *port);
bool port_is_idle(const struct port *port);

/* A peer gets at most half of what is left, so one that is stuck cannot take it all. NULL may. */
bool port_has_room(const struct port *port, const struct peer *peer, bool with_buffer);
/* Whether there are slots for what can be put off. Those to a dead host stay for minutes. */
bool port_has_slots_to_spare(const struct port *port);
struct slot *port_take(struct port *port, struct peer *peer, enum slot_kind kind, bool with_buffer);
void port_give_back_buffer(struct port *port, struct slot *slot);
void port_give_back(struct port *port, struct slot *slot);

/* Starts the slot's request. The caller gives the operation and data, then calls port_aim. */
struct ibv_qp_ex *port_begin(struct port *port, struct slot *slot);
void port_aim(struct port *port, const struct peer *peer);
void port_submit(struct port *port);

/* Hands the requests so far to the device, with one system call at most. */
static inline void port_flush(struct port *port)
{
	if (port->batch_open)
		port_submit(port);
}

#endif /* SEFA_FI_PORT_H */
