// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Parsing packet headers. KASAN sees a read past one, since each is in a buffer of its size. */
#include "../srd/wire.h"
#include "fixture.h"

#define PAYLOAD 10

/* A write, with every section. */
static const struct sample {
	struct srd_wire_data data;
	struct srd_wire_source source;
	struct srd_wire_confirm confirm;
	u8 ack[sizeof(struct srd_wire_ack)];
	struct srd_wire_range range;
	u8 naks[sizeof(struct srd_wire_naks)];
	struct srd_wire_nak nak;
	struct srd_wire_chunk chunk;
	struct srd_wire_request request;
	struct srd_wire_remote remote;
	struct srd_wire_word imm, key_high;
	u8 phase;
} __packed sample = {
	.data = { .prefix = { SRD_VERSION, SRD_TYPE_DATA, cpu_to_le16(sizeof(sample)) },
		  .flags = SRD_DATA_SOURCE | SRD_DATA_CONFIRM | SRD_DATA_ACK,
		  .nr_chunks = 1 },
	.ack = { 5, [offsetof(struct srd_wire_ack, nr_ranges)] = 1, 1 },
	.range = { cpu_to_le16(2), cpu_to_le16(3) },
	.nak.status = SEFA_STATUS_REMOTE_RNR,
	.chunk = { SRD_OP_WRITE, SRD_HAS_IMM | SRD_APP_KEY | SRD_ORDERED, cpu_to_le16(PAYLOAD), 0,
		   cpu_to_le32(90) },
	.request = { cpu_to_le32(100), cpu_to_le32(1), cpu_to_le16(2), cpu_to_le16(3) },
	.remote = { cpu_to_le64(4), cpu_to_le32(5) },
	.imm = { cpu_to_le32(6) },
	.key_high = { cpu_to_le32(7) },
	.phase = SRD_ORDERED_BLOCK + 8,
};

static enum srd_verdict check(struct kunit *test, const void *header, u32 header_size, u32 size)
{
	struct srd_packet packet = { kmemdup(header, header_size, GFP_KERNEL), header_size, size };
	struct srd_sections sections;
	enum srd_verdict verdict;

	KUNIT_ASSERT_NOT_NULL(test, packet.header);
	verdict = srd_wire_check(&packet, &sections);
	kfree(packet.header);
	return verdict;
}

static void a_request_is_read_whole(struct kunit *test)
{
	struct srd_header header;

	KUNIT_ASSERT_EQ(test, SRD_ACCEPTED,
			check(test, &sample, sizeof(sample), sizeof(sample) + PAYLOAD));
	srd_wire_get_request(&sample.chunk, &header);
	KUNIT_EXPECT_EQ(test, header.length, 100);
	KUNIT_EXPECT_TRUE(test, header.qkey == 1 && header.dest_qpn == 2 && header.src_qpn == 3);
	KUNIT_EXPECT_TRUE(test, header.addr == 4 && header.imm == 6 && header.phase == 8);
	KUNIT_EXPECT_EQ(test, header.key, 0x700000005);
}

static void every_truncation_is_refused(struct kunit *test)
{
	u32 size;

	for (size = 1; size < sizeof(sample); size++)
		KUNIT_EXPECT_EQ(test, SRD_DROP_MALFORMED,
				check(test, &sample, size, size + PAYLOAD));
	for (size = PAYLOAD - 1; size <= PAYLOAD + 1; size += 2)
		KUNIT_EXPECT_EQ(test, SRD_DROP_MALFORMED,
				check(test, &sample, sizeof(sample), sizeof(sample) + size));
}

#define AT(field) offsetof(struct sample, field)

static void a_bad_field_is_refused(struct kunit *test)
{
	static const struct {
		u32 offset;
		u8 value;
	} changes[] = {
		{ AT(data.prefix.version), SRD_VERSION + 1 },
		{ AT(data.prefix.type), SRD_TYPE_HELLO },
		{ AT(data.prefix.type), SRD_TYPE_RESET + 1 },
		{ AT(data.number) + 7, 0x40 },
		{ AT(data.flags), 0xff },
		{ AT(data.nr_chunks), 2 },
		{ AT(ack), 4 },
		{ AT(ack) + offsetof(struct srd_wire_ack, nr_ranges), 255 },
		{ AT(ack) + offsetof(struct srd_wire_ack, nr_naks), 255 },
		{ AT(range.length), 0 },
		{ AT(nak.status), 0 },
		{ AT(chunk.kind), SRD_OP_READ },
		{ AT(chunk.kind), SRD_KIND_FAIL + 1 },
		{ AT(chunk.flags), SRD_UNRELIABLE },
		{ AT(chunk.offset), 91 },
		{ AT(chunk.offset) + 3, 0xff },
		{ AT(request.length) + 3, 0x40 },
	};
	int i;

	for (i = 0; i < ARRAY_SIZE(changes); i++) {
		struct sample changed = sample;

		((u8 *)&changed)[changes[i].offset] = changes[i].value;
		KUNIT_EXPECT_EQ_MSG(test, i ? SRD_DROP_MALFORMED : SRD_DROP_VERSION,
				    check(test, &changed, sizeof(sample), sizeof(sample) + PAYLOAD),
				    "change %d", i);
	}
}

static struct kunit_case cases[] = {
	KUNIT_CASE(a_request_is_read_whole),
	KUNIT_CASE(every_truncation_is_refused),
	KUNIT_CASE(a_bad_field_is_refused),
	{}
};

SEFA_TEST_SUITE(headers, cases);
