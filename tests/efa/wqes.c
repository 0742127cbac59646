// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Hand-written WQEs on profile efa4: what fails, and 64-bit request ids. */
#include "raw.h"

#define AT(field) offsetof(struct sefa_wqe, field)

static struct raw *a, *b;

static void start(struct raw_shape shape)
{
	raw_pair(&a, &b, shape);
	raw_start(a);
	raw_start(b);
}

static uint8_t status_of(struct sefa_wqe wqe)
{
	struct sefa_cqe cqe;

	raw_post(a, wqe);
	cqe = raw_completion(a);
	EQUAL(cqe.req_id, wqe.req_id);
	return cqe.status;
}

TEST(a_flawed_wqe_fails_alone)
{
	static const struct {
		size_t byte;
		uint8_t flipped;
	} flaws[] = {
		{ AT(ctrl1), SEFA_WQE_META },
		{ AT(ctrl1), SEFA_WQE_META_EXT },
		{ AT(ctrl1), SEFA_WQE_HAS_IMM },
		{ AT(ctrl2), SEFA_WQE_PHASE },
		{ AT(ctrl2), SEFA_WQE_FIRST },
		{ AT(ctrl2), SEFA_WQE_LAST },
		{ AT(ctrl2), SEFA_WQE_COMPLETION },
		{ AT(ctrl2), 0x02 },
		{ AT(ctrl2), 0x80 },
		{ AT(hints), 0x04 },
		{ AT(native_flags), 1 },
		{ AT(app_key_hi), 1 },
		{ AT(reserved[1]), 1 },
		{ AT(req_id_high[2]), 1 },
		{ AT(local.key) + 3, 1 },
	};

	start((struct raw_shape){ .depth = 4 });
	fill(b->memory, KIB, 1);
	for (size_t i = 0; i < ARRAY_SIZE(flaws); i++) {
		struct sefa_wqe wqe = raw_wqe(a, SEFA_OP_READ, KIB);

		memset(a->memory, 0, KIB);
		((uint8_t *)&wqe)[flaws[i].byte] ^= flaws[i].flipped;
		EQUAL(status_of(wqe), SEFA_STATUS_LOCAL_UNSUPPORTED);
		CHECK(is_zero(a->memory, KIB));
		wqe = raw_wqe(a, SEFA_OP_READ, KIB);
		wqe.hints = 1;
		OK(status_of(wqe));
		CHECK(holds(a->memory, KIB, 1));
	}
}

TEST(a_flawed_receive_fails_alone)
{
	static const uint32_t flaws[] = { SEFA_RECV_FIRST, SEFA_LKEY_MASK + 1, 0 };

	start((struct raw_shape){ 0 });
	for (size_t i = 0; i < ARRAY_SIZE(flaws); i++) {
		struct sefa_recv_desc desc = raw_receive(b, KIB);

		desc.ctrl ^= flaws[i];
		raw_post_receive(b, desc);
		EQUAL(status_of(raw_wqe(a, SEFA_OP_SEND, KIB)),
		      flaws[i] ? SEFA_STATUS_REMOTE_BAD_KEY : 0);
		EQUAL(raw_completion(b).status, flaws[i] ? SEFA_STATUS_LOCAL_UNSUPPORTED : 0);
	}
}

/* As libfabric's direct data path writes them. */
TEST(every_descriptor_of_a_receive_may_be_first)
{
	struct sefa_recv_desc desc;

	start((struct raw_shape){ 0 });
	desc = raw_receive(b, KIB);
	desc.ctrl &= ~SEFA_RECV_LAST;
	raw_post_receive(b, desc);
	raw_post_receive(b, raw_receive(b, KIB));
	OK(status_of(raw_wqe(a, SEFA_OP_SEND, 2 * KIB)));
	EQUAL(raw_completion(b).length, 2 * KIB);
}

/* libefa keeps its phase, and other code starts again from 0. */
TEST(either_phase_may_follow_a_reset)
{
	start((struct raw_shape){ .depth = 2 });
	for (uint8_t first = 0; first <= SEFA_WQE_PHASE; first++) {
		raw_set_state(a, IBV_QPS_RESET);
		raw_start(a);
		for (int i = 0; i <= 5; i++) {
			struct sefa_wqe wqe = raw_wqe(a, SEFA_OP_WRITE, 8);

			wqe.ctrl2 ^= first ^ (i == 5);
			EQUAL(status_of(wqe), i == 5 ? SEFA_STATUS_LOCAL_UNSUPPORTED : 0);
		}
	}
}

static void post_with_id(struct sefa_wqe wqe, uint64_t id)
{
	wqe.req_id = id;
	for (int i = 0; i < 3; i++)
		wqe.req_id_high[i] = id >> 16 * (i + 1);
	raw_post(a, wqe);
}

static void completes_with_id(uint64_t id, uint8_t status)
{
	struct sefa_cqe cqe = raw_completion(a);

	EQUAL(cqe.status, status);
	EQUAL(cqe.req_id, id & UINT16_MAX);
	for (int i = 0; i < 3; i++)
		EQUAL(cqe.req_id_high[i], id >> 16 * (i + 1) & UINT16_MAX);
	EQUAL(cqe.imm, 0);
}

TEST(ids_have_64_bits_however_a_request_ends)
{
	const uint64_t id = 0xfedcba9876543210;
	struct sefa_wqe wqe;

	start((struct raw_shape){ .req_id_64 = true });
	post_with_id(raw_wqe(a, SEFA_OP_WRITE, KIB), id);
	completes_with_id(id, SEFA_STATUS_OK);
	wqe = raw_wqe(a, SEFA_OP_READ, KIB);
	wqe.remote.key++;
	post_with_id(wqe, id / 3);
	completes_with_id(id / 3, SEFA_STATUS_REMOTE_BAD_KEY);
	post_with_id(raw_wqe(a, SEFA_OP_SEND, MIB), id / 5);
	completes_with_id(id / 5, SEFA_STATUS_LOCAL_BAD_LENGTH);
	/* It waits for a receive. */
	post_with_id(raw_wqe(a, SEFA_OP_SEND, KIB), id / 7);
	raw_set_state(a, IBV_QPS_ERR);
	completes_with_id(id / 7, SEFA_STATUS_FLUSHED);
}

TEST(a_qp_with_64_bit_ids_needs_such_a_cq)
{
	a = raw_open((struct raw_shape){ 0 });
	OK(raw_make_cq(a));
	a->shape.req_id_64 = true;
	EQUAL(raw_make_qp(a), EINVAL);
	OK(raw_make_cq(a));
	OK(raw_make_qp(a));
	a->shape.req_id_64 = false;
	OK(raw_make_qp(a));
}
