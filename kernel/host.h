/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What a NIC needs of its host: memory, and a way for packets. In the module, memory/ and
 * net/ supply it. tests/engine supplies it in a user program.
 */
#ifndef SEFA_HOST_H
#define SEFA_HOST_H

#include <linux/gfp.h>
#include <linux/in6.h>
#include <linux/types.h>

struct dst_entry;
struct mem_cgroup;
struct mm_struct;
struct sefa_gso;
struct sefa_nic;
struct sefa_port;
struct sock;
struct work_struct;

/* The memory behind an MR. Each kind embeds this. */
struct sefa_backing {
	const struct sefa_backing_ops *ops;
	u32 page_offset; /* of its first byte */
};

struct sefa_backing_ops {
	/* In any context. Gives the bytes at offset, and cuts *length to the contiguous ones. */
	void *(*map)(struct sefa_backing *backing, u64 offset, u32 *length);
	/* In the reverse order of map, and before the caller sleeps. written counts bytes. */
	void (*unmap)(struct sefa_backing *backing, u64 offset, void *bytes, u32 written);
	/* In any context, once, before release. Gives the process its memlock allowance back. */
	void (*uncharge)(struct sefa_backing *backing);
	/* May sleep. */
	void (*release)(struct sefa_backing *backing);
};

/*
 * Pins an unregistered buffer of the caller. Fails with -EPERM if mm is not the caller's,
 * -EDQUOT past its RLIMIT_MEMLOCK, -ENOMEM or -EFAULT.
 */
struct sefa_backing *sefa_pin_for_request(struct mm_struct *mm, u64 start, u64 length,
					  bool writable);
/* Copies from the caller's memory instead. May sleep. False if mm is not its, or on a fault. */
bool sefa_copy_for_request(struct mm_struct *mm, void *to, u64 start, u32 length);

/* Counted references to the cgroup that pays for kernel memory. NULL stands for nobody. */
struct mem_cgroup *sefa_memcg_of_caller(void);
struct mem_cgroup *sefa_memcg_get(struct mem_cgroup *memcg);
void sefa_memcg_put(struct mem_cgroup *memcg);
/* As kzalloc(), at the cgroup's cost. */
void *sefa_memcg_zalloc(struct mem_cgroup *memcg, size_t size, gfp_t flags);

/* The way from a port to one peer. Its user sets to, and serialises the calls, under RCU. */
struct sefa_route {
	struct in6_addr to;

	/* The host's; zeroed at first. */
	struct in6_addr from;
	struct dst_entry *dst;
	struct sock *tether; /* the port's, if dst leads into its tunnel */
	struct sock *meter; /* counts what waits in the host's own queue */
	u32 flow_hash;
	u32 cookie;
	u32 generation; /* of the stacks, when dst was found */
};

/* Makes the route current. Returns the largest UDP payload, or 0 if there is no route. */
u32 sefa_route_refresh(struct sefa_route *route, const struct sefa_port *port);
void sefa_route_release(struct sefa_route *route);
/*
 * Do limit bytes of the route's batches wait in the host's own queue? If so, waiter is queued when
 * they no longer do, or never if a grace period has passed since the route's release. Batches
 * count from the first call until sefa_route_rest(), which frees what that takes.
 */
bool sefa_route_is_full(struct sefa_route *route, u32 limit, struct work_struct *waiter);
void sefa_route_rest(struct sefa_route *route);

/*
 * A GSO batch is packets for one peer, back to back. Only the last may be shorter than
 * segment_size. These calls need bottom halves off, and RCU.
 */
#define SEFA_GSO_MAX_SIZE 65536

/* NULL for lack of memory. The caller must write all of its bytes. */
struct sefa_gso *sefa_gso_alloc(u32 size, u32 segment_size);
/* Its bytes lie in blocks. Gives one of those, which must exist, and its size. */
void *sefa_gso_block(struct sefa_gso *gso, u32 index, u32 *size);
/* The path chooses the source port. Returns false if the route has been released. */
bool sefa_gso_address(struct sefa_gso *gso, const struct sefa_route *route, u16 path);
/* Takes the batch over. No spinlock may be held, since the host may deliver it at once. */
void sefa_gso_send(struct sefa_gso *gso);
/* In any context. */
void sefa_gso_free(struct sefa_gso *gso);

/* A GRO batch is packets from one peer, back to back. Only the last may be shorter. */
struct sefa_gro {
	const void *buffer; /* the host's */
	struct in6_addr from;
	u32 size;
	u32 segment_size;
	bool congested; /* it carried ECN's CE mark */
};

/* Walks a GRO batch in place. It starts zeroed, but for next = gro->buffer. */
struct sefa_gro_cursor {
	const u8 *block; /* bytes that lie together */
	u32 block_start, block_end; /* their offsets in the batch */

	/* The host's. */
	const void *buffer, *next;
	u32 index;
};

/* Moves to the next block, which may be empty. Returns false if that cannot be read. */
bool sefa_gro_advance(struct sefa_gro_cursor *cursor);

enum sefa_port_drop {
	SEFA_PORT_DROP_CHECKSUM,
	SEFA_PORT_DROP_ADDRESS,
	SEFA_PORT_DROP_NO_MEMORY,
};

/* What a move of the GID would break. */
enum sefa_gid_use {
	SEFA_GID_UNUSED,
	SEFA_GID_PUBLISHED, /* there are QPs, whose peers may have been told */
	SEFA_GID_TALKING, /* and address handles */
};

/* A port is a NIC's place on the network, with one address, the GID. It calls its NIC by these. */
struct sefa_port_ops {
	/* These four run in softirq, under RCU, on any number of CPUs at once. */
	void (*receive)(struct sefa_nic *nic, const struct sefa_gro *gro);
	void (*dropped)(struct sefa_nic *nic, enum sefa_port_drop reason);
	/* The packets are for an address that no port has. The route is current. */
	void (*no_port)(const struct sefa_gro *gro, const struct sefa_route *back);
	/* ICMP says that nothing listens at the peer, and quotes the start of our payload. */
	void (*port_closed)(struct sefa_nic *nic, const struct in6_addr *peer, const u8 *quoted,
			    u32 size);

	enum sefa_gid_use (*gid_use)(struct sefa_nic *nic);
	/* The GID has changed or the port has gone. Releases all routes and packets. May sleep. */
	void (*reset)(struct sefa_nic *nic);
};

struct in6_addr sefa_port_address(const struct sefa_port *port);
/* False while the netdev has lost the address that is still the GID. */
bool sefa_port_is_addressed(const struct sefa_port *port);
/* Under RCU. The NIC of the same host that has the GID, which may be the port's own; or NULL. */
struct sefa_nic *sefa_port_neighbour(const struct sefa_port *port, const struct in6_addr *gid);
/* After what gid_use reports has gone down: a better address may be waiting for that. */
void sefa_port_less_used(struct sefa_port *port);

#endif /* SEFA_HOST_H */
