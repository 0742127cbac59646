/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What endpoints say to each other: addresses, and the packets inside sends.
 *
 * SRD delivers at most once and in any order, so each endpoint numbers its
 * packets to a peer, and the peer handles them in that order. A packet is in flight
 * until the device has delivered it and all before it.
 *
 * Every packet also names the oldest one in flight. The device reports an arrival
 * before it acknowledges it, so the receiver has seen all before that one, and a
 * receiver that has no record of the sender can start there. A packet that fails
 * is followed by a RESET, and by nothing else until the RESET has arrived. So a
 * receiver passes over a lost packet only when it is told to.
 *
 * Credit bounds what a receiver's device holds for one sender. The sender numbers a mark in every
 * 256 KiB, and the receiver returns each in a RECEIPT once it has polled that far.
 */
#ifndef SEFA_FI_WIRE_H
#define SEFA_FI_WIRE_H

#include "base/hash.h"

#define WIRE_VERSION 5
#define WIRE_MAX_PAYLOAD 8192
/* Of the packets that carry on from each other: START, MORE, DATA and WRITE. */
#define WIRE_MAX_BULK (254 * 128)
#define WIRE_MAX_EAGER (1 << 20)
/* A sender stays this close to its oldest packet in flight. */
#define WIRE_WINDOW 16384
/* Marks count modulo this, which is added to the one in a header. */
#define WIRE_MARKS 128
/* The immediate of a write that is only to be counted. CQ data of this value goes in a NOTICE. */
#define WIRE_NO_DATA 0x5efa0da7u
/* The qkey of the QP where a service is looked up. */
#define WIRE_SERVICE_QKEY 0x5efa5efbu
/* The application key, at that QP, of the address that the service has now. */
#define WIRE_LOOKUP_KEY 0
/* With WANTS_BASE_IN_KEY, these bits of a key are those of its MR's first address. */
#define WIRE_BASE_MASK ((1ull << 40) - 1)

/* What an endpoint asks of those who aim RMA at it. */
enum address_want {
	WANTS_EVENTS = 1 << 0, /* tell me of every read and write */
	WANTS_NOTICES = 1 << 1, /* tell me by NOTICE, never by an immediate */
	WANTS_SENDS = 1 << 2, /* use no RDMA */
	WANTS_BASE_IN_KEY = 1 << 3, /* my MRs have virtual addresses; give the device offsets */
};

struct address {
	uint8_t gid[16];
	uint32_t qkey; /* random but for a service, so a restarted endpoint has a new address */
	uint16_t qp_number;
	uint8_t version;
	uint8_t wants;
	uint64_t secret; /* its domain's, which all access to its MRs needs; 0 for a service */
};

static inline bool address_equal(const struct address *a, const struct address *b)
{
	return !memcmp(a, b, offsetof(struct address, version));
}

static inline uint64_t gid_hash(const uint8_t *gid)
{
	uint64_t words[2];

	memcpy(words, gid, sizeof(words));
	return hash_mix(hash_mix(0, words[0]), words[1]);
}

static inline uint64_t address_hash(const struct address *address)
{
	return hash_mix(gid_hash(address->gid), (uint64_t)address->qp_number << 32 | address->qkey);
}

/* After each colon are the fields that the packet uses. */
enum packet_type {
	PACKET_FLAGS = 1, /* only carries flags */
	PACKET_SYNC, /* reply once you have handled all before this: data, a serial number */
	PACKET_SYNCED, /* the reply: data */
	PACKET_RECEIPT, /* I have handled the packet with this mark: data */
	PACKET_MESSAGE, /* a whole eager message: tag, data, payload */
	PACKET_START, /* the beginning of one: tag, data, length, id, payload */
	PACKET_MORE, /* the rest of the last START: offset, payload */
	PACKET_RTS, /* a message without its bytes: tag, data, length, id; reply_to if FOR_RTR */
	PACKET_PULL, /* I have room for the bytes of this short RTS, though no receive: reply_to */
	PACKET_PUSH, /* those bytes, which a sender that is closing does not wait to send: id */
	PACKET_CTS, /* send a range of an RTS: reply_to, id, offset, length, address, key, status */
	/*
	 * Ready to receive. If this receive takes your next message, write that with no CTS: tag,
	 * ignore, id, length, address, rkey; and expected, the sequence that I expect next.
	 */
	PACKET_RTR,
	PACKET_MISSED, /* the write for your RTR was refused, so I await a CTS: reply_to */
	PACKET_DATA, /* for a CTS: reply_to, offset in the message, payload; or status */
	PACKET_RESPONSE, /* for an operation: reply_to, offset, payload; or status */
	PACKET_RING, /* here is a ring for your packets: key (its token), pid, fd */
	/* These four also have the secret. */
	PACKET_WRITE, /* RMA by sends: key, address, length, id; offset within that, payload */
	PACKET_READ, /* the same: key, address, length, id; offset for the RESPONSE */
	PACKET_NOTICE, /* a read or write is complete: key, length, data */
	PACKET_ATOMIC, /* datatype, operation, format, data, id; length segments, the values */
	PACKET_RESET, /* I have given up my operations, and yours from before sequence "address" */
	PACKET_TYPES
};

enum packet_flag {
	/* These four are a RESET's, and fit in a byte. */
	FLAG_LOST_UNTAGGED = 1 << 0, /* such messages of mine may not have reached you */
	FLAG_LOST_TAGGED = 1 << 1,
	FLAG_DROPPED = 1 << 2, /* I have dropped a message of yours */
	FLAG_CLOSED = 1 << 3, /* nothing more will come from this endpoint */
	/* An RTS's: its send must not wait for a match, so pull it when you have room. */
	FLAG_EAGER = 1 << 0,

	FLAG_FULL = 1 << 4, /* I hold too many unmatched messages of yours: send RTSs */
	FLAG_PING = 1 << 5, /* its mark is only the latest again, to draw a RECEIPT */
	FLAG_TAGGED = 1 << 6,
	FLAG_DATA = 1 << 7, /* data is CQ data */
	FLAG_CONFIRM = 1 << 8, /* send a RESPONSE once it has all arrived */
	FLAG_CONFIRM_MATCH = 1 << 9, /* send a RESPONSE once it is in a receive buffer */
	FLAG_BY_SENDS = 1 << 10, /* RTS, CTS: the bytes go in DATA, not by RDMA */
	FLAG_LAST = 1 << 11, /* CTS: no more follow. RESPONSE: the final one, not a NAK */
	FLAG_ASCENDING = 1 << 12, /* place the message with ascending stores */
	FLAG_READ = 1 << 13, /* NOTICE: of a read. ATOMIC: respond with the old values */
	FLAG_AFTER_NAK = 1 << 14, /* WRITE, READ: your device has refused this as RDMA */
	FLAG_FOR_RTR = 1 << 15, /* RTS: it answers an RTR, and its bytes are being written */
};

/* Sent only as far as wire_header_size says. */
struct header {
	uint8_t type;
	uint8_t mark; /* 0 for none */
	uint16_t flags;
	uint32_t qkey; /* the sender's; the device supplies the rest of its address */
	uint64_t sequence;

	union {
		uint64_t tag;
		uint64_t key;
	};
	union {
		uint32_t data;
		uint32_t status; /* a positive fi_errno */
		uint32_t pid;
		uint32_t rkey;
	};
	uint16_t service; /* the sender's, or 0 */
	uint16_t lag; /* sequence, less that of the oldest packet in flight */

	uint64_t length;
	uint64_t offset;
	union {
		uint64_t address;
		uint16_t fd;
		struct {
			uint8_t datatype;
			uint8_t operation;
			uint8_t format; /* see arithmetic_format */
		};
	};
	uint64_t id; /* the sender's operation or CTS */
	union {
		uint64_t reply_to; /* the receiver's */
		uint64_t expected;
	};
	union {
		uint64_t secret; /* from the receiver's address */
		uint64_t ignore;
	};
};

struct wire_segment {
	uint64_t address;
	uint64_t count;
	uint64_t key;
};

#define WIRE_MAX_ATOMIC (IOV_LIMIT * sizeof(struct wire_segment) + WIRE_MAX_PAYLOAD)

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the wire is little-endian");
_Static_assert(sizeof(struct address) == 32 && sizeof(struct header) == 80, "wire layout");

struct packet {
	struct header header;
	const char *payload;
	size_t size;
};

#define WIRE_SHORT_HEADER offsetof(struct header, length)

static inline size_t wire_header_size(enum packet_type type)
{
	return type <= PACKET_MESSAGE ? WIRE_SHORT_HEADER : sizeof(struct header);
}

/* Two copies of fixed sizes, which need no call. */
static inline void wire_copy_header(void *to, const void *from, size_t size)
{
	if (size == WIRE_SHORT_HEADER)
		memcpy(to, from, WIRE_SHORT_HEADER);
	else
		memcpy(to, from, sizeof(struct header));
}

static inline size_t wire_max_payload(enum packet_type type)
{
	if (type == PACKET_START || type == PACKET_MORE || type == PACKET_DATA ||
	    type == PACKET_WRITE)
		return WIRE_MAX_BULK;
	return type == PACKET_ATOMIC ? WIRE_MAX_ATOMIC : WIRE_MAX_PAYLOAD;
}

/* The others are few, and are what gives credit back or finds a peer gone. */
static inline bool wire_takes_credit(enum packet_type type)
{
	return type >= PACKET_MESSAGE && type != PACKET_RESET;
}

static inline bool wire_needs_secret(enum packet_type type)
{
	return type >= PACKET_WRITE && type <= PACKET_ATOMIC;
}

/* The flag of a RESET that stands for a lost message of this kind. */
static inline uint8_t wire_lost_flag(bool tagged)
{
	return tagged ? FLAG_LOST_TAGGED : FLAG_LOST_UNTAGGED;
}

static inline bool wire_begins_message(enum packet_type type)
{
	return type == PACKET_MESSAGE || type == PACKET_START || type == PACKET_RTS;
}

/* An RTR holds only if its sender has handled all such packets. */
static inline bool wire_outdates_rtr(enum packet_type type)
{
	return wire_begins_message(type) || wire_needs_secret(type) || type == PACKET_RESET;
}

static inline bool wire_fills_receive(enum packet_type type)
{
	return type == PACKET_MESSAGE || type == PACKET_START || type == PACKET_MORE ||
	       type == PACKET_PUSH || type == PACKET_DATA;
}

/* Checks all that can be checked without state. The payload stays in bytes, which may change. */
bool sfi_wire_parse(struct packet *packet, const char *bytes, size_t size);

#endif /* SEFA_FI_WIRE_H */
