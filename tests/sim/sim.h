/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A seeded network of NICs that run the module's own transport. */
#ifndef SIM_H
#define SIM_H

#include <sefa/rings.h>
#include <srd/srd.h>

#define MAX_NICS 6
#define MAX_PATHS 4
#define US 1000ULL
#define MS 1000000ULL
#define SECOND 1000000000ULL

/* What a seed has chosen. Odds are in 10,000ths. */
struct scenario {
	u32 nics, paths, mtu, requests;
	u64 delay, jitter, span;
	u64 longest_cut;
	u64 timer_jitter; /* on top of the lateness that the module's timers have by design */
	u64 timer_cost; /* half makes it late, and half delays the CPU's other work */
	u64 longest_round_trip; /* 0 if there is no bound */
	u32 bytes_per_us, queue_bytes, mark_bytes;
	u32 loss, burst_loss, duplication, long_delay;
	u32 failed_allocations, naks, cancels, slow_copies;
	u32 black_hole; /* larger packets vanish; 0 for none */
	bool dead_path, partitions, restarts, wraps;
	bool hollow; /* packets have a size, but no payload */
};

struct packet {
	u32 from, to, size;
	u16 port; /* the source's */
	bool congested;
	bool more_follow; /* in its GSO batch */
	bool is_icmp; /* "port unreachable", which quotes the bytes */
	u8 bytes[];
};

struct link {
	struct srd_conn conn;
	struct nic *nic;
	u32 peer;
	u64 timer_due, timer_latest; /* the second has the slack added */
	bool timer_is_loose;
	struct copy *leader; /* from the latest call on conn, if that may coalesce more */
	u32 copying; /* packets whose placements are open */
	bool closing;
	size_t allocated;
};

/* What a NIC's host does with the packets for it. */
enum presence {
	PRESENT,
	ABSENT_SILENT,
	ABSENT_SAYS_NO_LINK,
	ABSENT_SENDS_ICMP,
	PRESENCES
};

struct nic {
	struct srd_host host;
	u32 index;
	u64 secret;
	enum presence presence;
	u64 interrupted_until; /* by a timer */
	bool is_busy; /* its CPU has other work, and will call link_transmit() afterwards */
	u64 returned_at; /* from its last absence; 0 if it has had none */
	struct link **links; /* by peer */
};

/* clock.c */
extern struct scenario scenario;
extern u64 now;
/* Once this is set the network does no more harm than a full queue does. */
extern bool healed;

__attribute__((noreturn, format(printf, 1, 2))) void fail(const char *format, ...);
#define check(condition, ...) ((condition) ? (void)0 : fail(__VA_ARGS__))
void *allocate(size_t size);
u64 random_bits(void);
u64 random_below(u64 limit);
bool chance(u32 odds);
void schedule(u64 time, void (*run)(void *argument, u64 value), void *argument, u64 value);
void clock_start(u64 seed);
void clock_advance(u64 duration);
/* Until nothing is left to happen, which must be before end. */
void clock_run(u64 end);

/* network.c, scale/fabric.c or pair/hosts.c */
void network_start(void);
void network_send(struct packet *packet);

/* network.c */
/* For a packet that is not among the few with a long delay. */
u64 network_longest_way(void);
/* One way. A firewall that rejects also answers with ICMP. */
void network_cut(u32 from, u32 to, u64 start, u64 duration, bool rejects);
/* How much of a period the two were cut off from each other, either way. */
u64 network_time_cut(u32 one, u32 other, u64 start, u64 end);
bool network_has_rejected(u32 from, u32 to, u64 since);

/* nic.c */
extern struct nic *nics;
void nics_start(void);
struct link *nic_link(struct nic *nic, u32 peer);
void nic_receive(struct packet *packet);
/* It loses all its connections, and stays away until nic_return(). */
void nic_leave(struct nic *nic, enum presence absence, bool says_goodbye);
void nic_return(struct nic *nic);
/* Sends the packet back, as the quotation in an ICMP message. */
void send_icmp(struct packet *packet);
void link_transmit(struct link *link);
u32 open_links(void);

/* requests.c, or scale/hollow.c with a traffic.c */
struct totals {
	u64 succeeded, refused, failed, bytes, resent, coalesced;
	u64 batches, packets, wire_bytes, bare_packets, timer_runs, impaired, given_up;
	u64 delayed_acks, window_cuts, paced;
	u64 full_burst_ends; /* packets that ask for an ack, and are as long as the one before */
};

extern struct totals totals;
const u8 *message_bytes(const struct srd_message *message, u32 offset, u32 length);
void message_place(struct srd_placement *placement, const u8 *bytes);
struct srd_inbound *message_admit(struct srd_conn *conn, const struct srd_header *header,
				  u8 *status);
void message_finish(struct srd_conn *conn, struct srd_inbound *inbound, bool whole);
struct srd_message *message_admit_read(struct srd_conn *conn, const struct srd_header *header,
				       u8 *status);
void message_complete(struct srd_conn *conn, struct srd_message *message, u8 status);

#endif /* SIM_H */
