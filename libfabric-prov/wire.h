/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What endpoints say to each other: addresses, and the packets inside sends.
 *
 * SRD delivers at most once and in any order, so each endpoint numbers its
 * packets to a peer, and the peer handles them in that order. Every packet also
 * names the oldest one whose send has not ended. The device reports an arrival
 * before it acknowledges it, so an older packet that is still missing has failed,
 * or was handled by a peer that has since been forgotten. Neither is waited for.
 */
#ifndef SEFA_FI_WIRE_H
#define SEFA_FI_WIRE_H

#include "hash.h"

#include <string.h>

#define WIRE_VERSION 1
#define WIRE_MAX_PAYLOAD 8192
#define WIRE_MAX_EAGER (1 << 20)
/* A sender stays this close to its oldest packet in flight. */
#define WIRE_WINDOW 256
/* The immediate of a write that is only to be counted. CQ data of this value goes in a NOTICE. */
#define WIRE_NO_DATA 0x5efa0da7u
#define WIRE_SERVICE_QKEY 0x5efa5efau

/* What an endpoint asks of those who aim RMA at it. */
enum wish {
	WISH_EVENTS = 1 << 0, /* tell me of every read and write */
	WISH_NOTICES = 1 << 1, /* tell me by NOTICE, never by an immediate */
	WISH_SENDS = 1 << 2, /* use no RDMA */
};

struct address {
	uint8_t gid[16];
	uint32_t qkey; /* random but for a service, so a restarted endpoint has a new address */
	uint16_t qp_number;
	uint8_t version;
	uint8_t wishes;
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

/* Each is followed by the fields that it uses. */
enum packet_type {
	PACKET_FLAGS = 1, /* only carries flags */
	PACKET_MESSAGE, /* a whole message: tag, data, payload */
	PACKET_START, /* a message: tag, data, length, id, the first payload */
	PACKET_MORE, /* the rest of the last START: offset, payload */
	PACKET_OFFER, /* a message without its bytes: tag, data, length, id */
	PACKET_GRANT, /* send me a range of that offer: reply_to, id, offset, length, address, key
		       */
	PACKET_DATA, /* for a grant: reply_to, offset, payload; or status */
	PACKET_ANSWER, /* for an operation: reply_to, offset, payload; or status */
	PACKET_WRITE, /* key, address, length, id; offset within that, payload */
	PACKET_READ, /* key, address, length, id; offset for the ANSWER */
	PACKET_NOTICE, /* a read or write is complete: key, length, data */
	PACKET_ATOMIC, /* datatype, operation, data, id; length segments, operands, compares */
	PACKET_RESET, /* I have given up my operations, and yours from before sequence "address" */
	PACKET_TYPES
};

enum packet_flag {
	FLAG_FULL = 1 << 0, /* I hold too many unmatched messages: OFFER yours */
	FLAG_PING = 1 << 1, /* send me any packet */
	FLAG_TAGGED = 1 << 2,
	FLAG_DATA = 1 << 3, /* data is CQ data */
	FLAG_CONFIRM = 1 << 4, /* ANSWER once it has all arrived */
	FLAG_CONFIRM_MATCH = 1 << 5, /* ANSWER once it is in a receive buffer */
	FLAG_BY_SENDS = 1 << 6, /* OFFER, GRANT: the bytes go in DATA, not by RDMA */
	FLAG_LAST = 1 << 7, /* GRANT: no more follow */
	FLAG_ASCENDING = 1 << 8, /* place the message with ascending stores */
	FLAG_READ = 1 << 9, /* NOTICE: of a read. ATOMIC: answer with the old values */
};

/* Sent only as far as wire_header_size says. */
struct header {
	uint8_t type;
	uint8_t lag; /* sequence, less that of the oldest packet in flight */
	uint16_t flags;
	uint32_t qkey; /* the sender's; the device supplies the rest of its address */
	uint64_t sequence;

	union {
		uint64_t tag;
		uint64_t key;
	};
	uint32_t data;
	uint16_t status; /* a positive fi_errno */
	uint8_t datatype;
	uint8_t operation;

	uint64_t length;
	uint64_t offset;
	uint64_t address;
	uint64_t id; /* the sender's operation or grant */
	uint64_t reply_to; /* the receiver's */
};

struct wire_segment {
	uint64_t address;
	uint64_t count;
	uint64_t key;
};

#define WIRE_MAX_ATOMIC (IOV_LIMIT * sizeof(struct wire_segment) + WIRE_MAX_PAYLOAD)

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the wire is little-endian");
_Static_assert(sizeof(struct address) == 24 && sizeof(struct header) == 72, "wire layout");

struct packet {
	struct header header;
	const char *payload;
	size_t size;
};

static inline size_t wire_header_size(enum packet_type type)
{
	if (type == PACKET_MESSAGE)
		return offsetof(struct header, length);
	return type < PACKET_MESSAGE ? offsetof(struct header, tag) : sizeof(struct header);
}

/* Checks all that can be checked without state. The payload stays in bytes. */
bool wire_parse(struct packet *packet, const char *bytes, size_t size);

#endif /* SEFA_FI_WIRE_H */
