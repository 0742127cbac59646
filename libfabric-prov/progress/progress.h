/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The calls of this folder, a paragraph to a file, lowest first. */
#ifndef SEFA_FI_PROGRESS_H
#define SEFA_FI_PROGRESS_H

#include "protocol/protocol.h"

/* Ends all that waits for the peer with an error. */
void sfi_recovery_abandon_peer(struct peer *peer, int err, int device_status);
/* Abandons it and owes it a RESET. FI_ECONNREFUSED means that its incarnation has ended. */
void sfi_recovery_fail_peer(struct peer *peer, int err, int device_status);
/* The endpoint that had its address has closed. A service may come back as another. */
void sfi_recovery_end_incarnation(struct peer *peer, int err, int device_status);
void sfi_recovery_take_reset(struct peer *peer, const struct packet *packet);
/*
 * Makes the peer's slots stale, and fails the operations of its packets and CTS writes. If err is 0
 * they end as the device says instead, and still not ahead of an earlier packet.
 */
void sfi_recovery_disown_slots(struct peer *peer, int err, int device_status);
void sfi_recovery_free_stale_packets(struct peer *peer);

/* Before an operation. Returns true if the service was idle, and is now being looked up again. */
bool sfi_lookup_if_idle(struct peer *peer);
/* Notes that the incarnation is in use, so that it is trusted for a little longer. */
void sfi_lookup_mark_used(struct peer *peer);
/* Frees the slot. */
void sfi_lookup_ended(struct slot *slot, int err, int device_status);
/* A packet has come from this QP of the service. False if it is to be dropped. */
bool sfi_lookup_admits(struct peer *peer, uint16_t qp_number, const struct header *header);

/* For each watched peer, once a tick. It may free the peer. */
void sfi_keepalive_check(struct peer *peer);

void sfi_completion_take(struct slot *slot, enum ibv_wc_status status);
/* Ends all that is under way or posted, for an endpoint that closes or has lost its device. */
void sfi_completion_end_all(struct endpoint *endpoint, int err);

/* Returns true if it took a packet. Draining takes all that a neighbour has sent so far. */
bool sfi_nearby_poll(struct endpoint *endpoint, packet_handler handle);
void sfi_nearby_drain(struct peer *peer, packet_handler handle);
/* A packet from a peer on this host has come by the device. Wakes its ring, or offers it one. */
void sfi_nearby_note_packet(struct peer *peer);
void sfi_nearby_take_offer(struct peer *peer, const struct packet *packet);
/* Sends all neighbours back to the device. False if a ring has a packet to take first. */
bool sfi_nearby_sleep(struct domain *domain);
void sfi_nearby_tick(struct endpoint *endpoint);

/* poll.c. Serves every endpoint once. True if there was work, so that there may be more. */
bool sfi_progress_run(struct domain *domain);
/* Takes the device's completion events, and asks for the next. */
void sfi_progress_rearm(struct domain *domain);

typedef bool (*wait_condition)(void *argument);
/* fi_control of an EQ with this descriptor, and of a CQ or counter. The second takes the lock. */
int sfi_wait_control_fd(int fd, int command, void *argument);
int sfi_wait_control(struct waiter *waiter, int command, void *argument);
/* 0 if the condition is false and any change will make exported readable; else -FI_EAGAIN. */
int sfi_wait_try(struct waiter *waiter, wait_condition condition, void *argument);
/*
 * Makes progress and sleeps, with the lock dropped, until the condition holds. Gives -FI_ETIMEDOUT
 * at the deadline, and -FI_EINTR if a signal's handler has run.
 */
int sfi_wait_until(struct waiter *waiter, wait_condition condition, void *argument,
		   uint64_t deadline);
/* The thread of FI_PROGRESS_AUTO. Both are called without the lock. */
int sfi_wait_start_thread(struct domain *domain);
void sfi_wait_stop_thread(struct domain *domain);

/* For fi_close, with the domain's lock. Fails if something injected was dropped. */
int sfi_linger_endpoint(struct endpoint *endpoint);
/* For exit: all endpoints of the seized domains at once, since they may be each other's peers. */
void sfi_linger_domains(struct domain *first);

#endif /* SEFA_FI_PROGRESS_H */
