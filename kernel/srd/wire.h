/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The wire format, which docs/protocol.md explains. */
#ifndef SEFA_SRD_WIRE_H
#define SEFA_SRD_WIRE_H

#include "srd.h"

#define SRD_VERSION 2
/* The only version that drops packets of other versions with no reply. */
#define SRD_SILENT_VERSION 1

/* An ICMP message, which anyone can forge, can bring Linux down to an MTU of 552. */
#define SRD_MIN_PACKET (552 - 28)
#define SRD_MAX_LENGTH BIT(30)
#define SRD_MAX_NUMBER BIT_ULL(62)
#define SRD_ORDERED_BLOCK 128u
/* A new message's id is less than this far ahead of any that awaits its first ack. */
#define SRD_ID_WINDOW 8000

/* Both ids of a connection have its stripe, and every packet has one of the ids. */
#define SRD_ID_STRIPE_SHIFT 60
#define SRD_ID_STRIPE ((u64)(SRD_NR_STRIPES - 1) << SRD_ID_STRIPE_SHIFT)
/* Unless the stripe is 0: no request waited for the connection when the id was made. */
#define SRD_ID_OPTIONAL BIT_ULL(59)

enum srd_type {
	SRD_TYPE_DATA,
	SRD_TYPE_HELLO, /* id: the sender's; value: a cookie, or 0 */
	SRD_TYPE_CHALLENGE, /* id: the receiver's; value: a cookie */
	SRD_TYPE_WELCOME, /* id: the receiver's; value: the sender's id */
	SRD_TYPE_RESET, /* id: one that the sender does not have; value: 0 */
	SRD_TYPE_NO_LINK, /* id: that of a hello or data packet, or the sender's; value: 0 */
	SRD_TYPE_MISMATCH, /* id: that of a hello in another version; value: 0 */
};

struct srd_wire_prefix {
	u8 version;
	u8 type;
	__le16 header_size;
} __packed;

struct srd_wire_control {
	struct srd_wire_prefix prefix;
	__le64 id;
	__le64 value;
} __packed;

struct srd_wire_lease {
	__le32 give_up_s; /* the sender's */
} __packed;

/* A hello or a welcome. */
struct srd_wire_greeting {
	struct srd_wire_control control;
	struct srd_wire_lease lease;
} __packed;

/* srd_wire_data.flags. SOURCE, LEASE, CONFIRM and ACK announce sections, in this order. */
#define SRD_DATA_SOURCE 0x01
#define SRD_DATA_CONFIRM 0x02
#define SRD_DATA_ACK 0x04
#define SRD_DATA_ACK_NOW 0x08
#define SRD_DATA_PROBE 0x10
#define SRD_DATA_ACK_LATER 0x20 /* more of the burst follows at once */
#define SRD_DATA_LEASE 0x40
#define SRD_DATA_FLAGS 0x7f

#define SRD_NO_FLOOR 0xffff

/* Sections, chunks and padding follow; then the payload of each chunk. */
struct srd_wire_data {
	struct srd_wire_prefix prefix;
	__le64 id; /* the receiver's */
	__le64 number;
	__le16 floor; /* no packet before (number - floor) needs an ack */
	u8 flags;
	u8 nr_chunks;
} __packed;

struct srd_wire_source {
	__le64 id;
} __packed;

struct srd_wire_confirm {
	__le32 serial; /* of the first NAK that has not arrived */
} __packed;

/* Each range lies below the one before it. */
struct srd_wire_range {
	__le16 gap;
	__le16 length;
} __packed;

/* The ranges follow, and then, if nr_naks is not 0, srd_wire_naks. */
struct srd_wire_ack {
	__le64 top; /* 1 + the highest number acknowledged */
	__le16 delay_us;
	__le16 marks; /* running count of packets that had ECN's CE mark */
	u8 nr_ranges;
	u8 nr_naks;
	struct srd_wire_range ranges[];
} __packed;

struct srd_wire_nak {
	__le32 id;
	u8 status;
} __packed;

struct srd_wire_naks {
	__le32 serial; /* of the first entry */
	__le32 end; /* the ranges count only once every serial before this has arrived */
	struct srd_wire_nak entries[];
} __packed;

enum srd_kind {
	/* The values of enum srd_op come first. Their chunks carry the whole request header. */
	SRD_KIND_MORE = SRD_OP_WRITE + 1, /* of a request that the peer has admitted */
	SRD_KIND_RESPONSE, /* id is the read's */
	SRD_KIND_ABANDON, /* the sender has ended its request */
	SRD_KIND_FAIL, /* the sender has ended its read response; flags is the status */
};

#define SRD_REQUEST_FLAGS \
	(SRD_HAS_IMM | SRD_APP_KEY | SRD_ORDERED | SRD_UNRELIABLE | SRD_UNSOLICITED)

struct srd_wire_chunk {
	u8 kind;
	u8 flags;
	__le16 length;
	__le32 id;
	__le32 offset;
} __packed;

/*
 * Then, as they apply: srd_wire_remote (not for a send), the immediate, the
 * key's high half, and one byte of phase.
 */
struct srd_wire_request {
	__le32 length;
	__le32 qkey;
	__le16 dest_qpn;
	__le16 src_qpn;
} __packed;

struct srd_wire_remote {
	__le64 addr;
	__le32 key;
} __packed;

struct srd_wire_word {
	__le32 value;
} __packed;

/* The parts of a well-formed packet; NULL where absent. */
struct srd_sections {
	const struct srd_wire_source *source;
	const struct srd_wire_lease *lease;
	const struct srd_wire_confirm *confirm;
	const struct srd_wire_ack *ack;
	const struct srd_wire_naks *naks;
	const struct srd_wire_chunk *chunks;
};

static inline u32 srd_chunk_size(u8 kind, u8 flags)
{
	u32 size = sizeof(struct srd_wire_chunk);

	if (kind > SRD_OP_WRITE)
		return size;
	size += sizeof(struct srd_wire_request);
	if (kind != SRD_OP_SEND)
		size += sizeof(struct srd_wire_remote);
	if (flags & SRD_HAS_IMM)
		size += sizeof(struct srd_wire_word);
	if (flags & SRD_APP_KEY)
		size += sizeof(struct srd_wire_word);
	return size + !!(flags & SRD_ORDERED);
}

static inline const struct srd_wire_chunk *srd_chunk_next(const struct srd_wire_chunk *chunk)
{
	return (const void *)chunk + srd_chunk_size(chunk->kind, chunk->flags);
}

enum srd_verdict srd_wire_check(const struct srd_packet *packet, struct srd_sections *sections);
bool srd_wire_continues(const struct srd_wire_data *first, const struct srd_wire_data *data,
			u64 number, u32 offset);
void srd_wire_get_request(const struct srd_wire_chunk *chunk, struct srd_header *header);
void srd_wire_put_request(struct srd_wire_chunk *chunk, const struct srd_header *header);
u32 srd_wire_put_control(void *to, enum srd_type type, u64 id, u64 value);
u32 srd_wire_put_greeting(void *to, enum srd_type type, u64 id, u64 value, u32 give_up_s);

#endif /* SEFA_SRD_WIRE_H */
