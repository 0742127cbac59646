// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Messages, tagged and not. These run on every kind of link. */
#include "side.h"

#include <sys/mman.h>

/* Around each change of protocol. */
static const size_t sizes[] = {
	0,     1,	  192,		 193,	    8192,	   8193,       32512,
	32513, 128 * KIB, 128 * KIB + 1, 512 * KIB, 512 * KIB + 1, 3 * MIB + 7
};
/* One packet, several, and a rendezvous. */
static const size_t kinds[] = { 100, 40000, 700000 };

#define MOST (4 * MIB)

static struct side *a, *b;
static char *out, *in;

static void begin(struct plan plan)
{
	open_pair(&a, &b, plan);
	out = pages(MOST);
	in = pages(MOST);
}

static ssize_t receive_with(uint64_t flags, size_t size, uint64_t tag, void *context)
{
	struct fi_msg_tagged msg = {
		&(struct iovec){ in, size }, NULL, 1, FI_ADDR_UNSPEC, tag, 0, context
	};

	return fi_trecvmsg(b->ep, &msg, flags);
}

static ssize_t send_with(uint64_t flags, size_t size, uint64_t tag, void *context)
{
	struct fi_msg_tagged msg = {
		&(struct iovec){ out, size }, NULL, 1, a->peer, tag, 0, context, 42
	};

	return fi_tsendmsg(a->ep, &msg, flags);
}

/* Waits until a message with the tag is there to be matched. */
static struct fi_cq_err_entry peek_until_found(uint64_t flags, uint64_t tag, void *context)
{
	struct fi_cq_err_entry entry;

	UNTIL (({
		OK(receive_with(FI_PEEK | flags, 0, tag, context));
		entry = next_entry(b, NULL);
		entry.err != FI_ENOMSG;
	}))
		progress();
	OK(entry.err);
	return entry;
}

TEST(every_size_expected_or_not)
{
	begin((struct plan){ 0 });
	for (size_t i = 0; i < 2 * ARRAY_SIZE(sizes); i++) {
		size_t size = sizes[i / 2];
		struct fi_cq_err_entry entry;

		fill(out + 3, size, i);
		if (i % 2) {
			POST(fi_tsenddata(a->ep, out + 3, size, NULL, 0xdada0000 + i, a->peer, ~i,
					  out));
			peek_until_found(0, ~i, NULL);
			POST(fi_trecv(b->ep, in + 5, MOST - 5, NULL, b->peer, ~i ^ 0xf0, 0xf0, in));
		} else {
			POST(fi_recv(b->ep, in + 5, MOST - 5, NULL, FI_ADDR_UNSPEC, in));
			POST(fi_send(a->ep, out + 3, size, NULL, a->peer, out));
		}
		entry = SUCCEEDS(b);
		CHECK(entry.op_context == in && entry.len == size);
		EQUAL(entry.flags, FI_RECV | (i % 2 ? FI_TAGGED | FI_REMOTE_CQ_DATA : FI_MSG));
		CHECK(i % 2 == 0 || (entry.tag == ~i && entry.data == 0xdada0000 + i));
		CHECK(holds(in + 5, size, i) && is_zero(in, 5) && is_zero(in + 5 + size, 100));
		entry = SUCCEEDS(a);
		CHECK(entry.op_context == out);
		EQUAL(entry.flags, FI_SEND | (i % 2 ? FI_TAGGED : FI_MSG));
	}
}

TEST(messages_match_in_the_order_sent)
{
	enum {
		COUNT = 900,
		ROOM = 80000
	};
	char *received = pages((size_t)COUNT * ROOM);

	begin((struct plan){ 0 });
	fill(out, ROOM, 1);
	for (int i = 0; i < COUNT / 2; i++)
		POST(fi_trecv(b->ep, received + i * ROOM, ROOM, NULL, FI_ADDR_UNSPEC, 0, ~0ull,
			      CONTEXT(i)));
	for (int i = 0; i < COUNT; i++) {
		if (i % 3)
			POST(fi_tinject(a->ep, out, i, a->peer, i));
		else
			POST(fi_tsend(a->ep, out,
				      i % 30   ? 9000
				      : i % 60 ? 30000
					       : ROOM,
				      NULL, a->peer, i, NULL));
	}
	for (int i = COUNT / 2; i < COUNT; i++)
		POST(fi_trecv(b->ep, received + i * ROOM, ROOM, NULL, FI_ADDR_UNSPEC, 0, ~0ull,
			      CONTEXT(i)));
	for (int i = 0; i < COUNT; i++) {
		struct fi_cq_err_entry entry = SUCCEEDS(b);

		EQUAL(entry.tag, entry.op_context);
		CHECK(holds(received + entry.tag * ROOM, entry.len, 1));
	}
	for (int i = 0; i < COUNT / 3; i++)
		SUCCEEDS(a);
	stays_quiet(a);
}

TEST(directed_receives_and_sources)
{
	struct side *c;
	fi_addr_t source, from_a;

	begin((struct plan){ .extra_caps = FI_SOURCE });
	from_a = b->peer;
	c = side_open((struct plan){ 0 });
	introduce(c, b);
	POST(fi_trecv(b->ep, in, 8, NULL, from_a, 1, 0, CONTEXT(1)));
	/* b has never heard of c. */
	POST(fi_tinject(c->ep, "first", 6, c->peer, 1));
	POST(fi_tinject(c->ep, "second", 7, c->peer, 1));
	POST(fi_trecv(b->ep, in, 8, NULL, FI_ADDR_UNSPEC, 1, 0, CONTEXT(2)));
	EQUAL(next_entry(b, &source).op_context, 2);
	EQUAL(source, FI_ADDR_NOTAVAIL);
	peek_until_found(0, 1, NULL);
	POST(fi_trecv(b->ep, in, 8, NULL, introduce(b, c), 1, 0, CONTEXT(3)));
	EQUAL(next_entry(b, &source).op_context, 3);
	CHECK(source == b->peer && !strcmp(in, "second"));
	POST(fi_tinject(a->ep, "third", 6, a->peer, 1));
	EQUAL(next_entry(b, &source).op_context, 1);
	EQUAL(source, from_a);
}

TEST(an_injected_buffer_is_free_at_once)
{
	begin((struct plan){ 0 });
	EQUAL(fi_inject(a->ep, out, a->info->tx_attr->inject_size + 1, a->peer), -FI_EMSGSIZE);
	/* With a paused target, most of these have to wait at the sender. */
	b->is_paused = true;
	for (int i = 0; i < 400; i++) {
		fill(out, 8192, i);
		OK(send_with(FI_INJECT, 8192, 0, NULL));
	}
	memset(out, 0, 8192);
	b->is_paused = false;
	for (int i = 0; i < 400; i++) {
		POST(receive_with(0, 8192, 0, NULL));
		SUCCEEDS(b);
		CHECK(holds(in, 8192, i));
	}
}

TEST(an_injected_message_needs_no_further_call)
{
	begin((struct plan){ 0 });
	a->is_paused = true;
	OK(fi_injectdata(a->ep, "bye", 4, 7, a->peer));
	POST(fi_recv(b->ep, in, 4, NULL, FI_ADDR_UNSPEC, NULL));
	EQUAL(SUCCEEDS(b).data, 7);
	OK(fi_inject(a->ep, "end", 4, a->peer));
	side_stop(a);
	POST(fi_recv(b->ep, in, 4, NULL, FI_ADDR_UNSPEC, NULL));
	SUCCEEDS(b);
	OK(strcmp(in, "end"));
}

TEST(short_messages_need_no_receive_buffer)
{
	enum {
		COUNT = 600,
		LONGEST = 192
	};

	begin((struct plan){ 0 });
	b->is_paused = true;
	for (int i = 0; i < COUNT; i++) {
		fill(out + i * LONGEST, LONGEST, i);
		POST(fi_send(a->ep, out + i * LONGEST, LONGEST, NULL, a->peer, NULL));
	}
	for (int i = 0; i < COUNT; i++)
		SUCCEEDS(a);
	b->is_paused = false;
	for (int i = 0; i < COUNT; i++) {
		POST(fi_recv(b->ep, in, LONGEST, NULL, FI_ADDR_UNSPEC, NULL));
		SUCCEEDS(b);
		CHECK(holds(in, LONGEST, i));
	}
}

TEST(peek_claim_and_discard)
{
	struct fi_context *claim = pages(sizeof(*claim));

	begin((struct plan){ 0 });
	OK(mprotect(claim, sizeof(*claim), PROT_READ));
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		struct fi_cq_err_entry entry;

		OK(receive_with(FI_PEEK, 0, 5, claim));
		CHECK(ENDS(b, FI_ENOMSG).op_context == claim);
		fill(out, kinds[i], i);
		for (int copy = 0; copy < 3; copy++)
			POST(send_with(FI_REMOTE_CQ_DATA, kinds[i] - copy, 5, NULL));
		entry = peek_until_found(FI_CLAIM, 5, claim);
		CHECK(entry.len == kinds[i] && entry.tag == 5 && entry.data == 42);
		EQUAL(peek_until_found(FI_DISCARD, 5, NULL).len, kinds[i] - 1);
		EQUAL(peek_until_found(FI_CLAIM, 5, claim + 1).len, kinds[i] - 2);
		OK(receive_with(FI_CLAIM | FI_DISCARD, 0, 0, claim + 1));
		SUCCEEDS(b);
		OK(receive_with(FI_CLAIM, MOST, 0, claim));
		EQUAL(SUCCEEDS(b).len, kinds[i]);
		CHECK(holds(in, kinds[i], i));
		for (int copy = 0; copy < 3; copy++)
			SUCCEEDS(a);
	}
	EQUAL(receive_with(FI_CLAIM, MOST, 0, claim), -FI_ENOMSG);
}

TEST(cancel)
{
	struct fi_cq_err_entry entry;

	begin((struct plan){ 0 });
	OK(receive_with(0, 8, 0xe8, CONTEXT(1)));
	OK(fi_cancel(&b->ep->fid, CONTEXT(1)));
	entry = ENDS(b, FI_ECANCELED);
	CHECK(entry.op_context == CONTEXT(1) && entry.flags == (FI_TAGGED | FI_RECV));
	EQUAL(fi_cancel(&b->ep->fid, CONTEXT(1)), -FI_ENOENT);
	exchange(a, b, 8);
}

TEST(truncation)
{
	begin((struct plan){ 0 });
	for (size_t i = 0; i < 2 * ARRAY_SIZE(kinds); i++) {
		size_t size = kinds[i / 2], room = i % 2 ? size / 2 : 0;
		struct fi_cq_err_entry entry;

		fill(out, size, i);
		POST(receive_with(0, room, 9, in));
		POST(send_with(FI_REMOTE_CQ_DATA, size, 9, NULL));
		entry = ENDS(b, FI_ETRUNC);
		CHECK(entry.op_context == in && entry.tag == 9 && entry.data == 42);
		CHECK(entry.len == room && entry.olen == size - room);
		CHECK(holds(in, room, i) && is_zero(in + room, size));
		memset(in, 0, room);
		SUCCEEDS(a);
	}
}

TEST(selective_completion)
{
	struct fid_cntr *sent;

	begin((struct plan){ .bind_flags = FI_SELECTIVE_COMPLETION, .tx_flags = FI_COMPLETION });
	sent = count(a, FI_SEND);
	POST(receive_with(0, 8, 1, CONTEXT(1)));
	POST(receive_with(FI_COMPLETION, 8, 1, CONTEXT(2)));
	POST(receive_with(0, 4, 1, CONTEXT(3)));
	POST(send_with(0, 8, 1, CONTEXT(4)));
	POST(fi_tinject(a->ep, out, 8, a->peer, 1));
	POST(fi_tsend(a->ep, out, 8, NULL, a->peer, 1, CONTEXT(5)));
	EQUAL(SUCCEEDS(b).op_context, 2);
	EQUAL(ENDS(b, FI_ETRUNC).op_context, 3);
	EQUAL(SUCCEEDS(a).op_context, 5);
	OK(fi_cntr_wait(sent, 3, PATIENCE * 1000));
	stays_quiet(a);
	stays_quiet(b);
}

TEST(several_iovs_and_read_only_sources)
{
	char *whole = pages(MOST);

	begin((struct plan){ 0 });
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		size_t size = kinds[i], third = size / 3;
		struct iovec from[] = { { out + MIB, third },
					{ out, 0 },
					{ out + 2 * MIB, 1 },
					{ out, size - third - 1 } };
		struct iovec to[] = { { in + 2 * MIB, 7 }, { in + MIB, size / 2 }, { in, size } };

		fill(whole, size, i);
		OK(mprotect(out, MOST, PROT_READ | PROT_WRITE));
		memcpy(out + MIB, whole, third);
		out[2 * MIB] = whole[third];
		memcpy(out, whole + third + 1, size - third - 1);
		OK(mprotect(out, MOST, PROT_READ));
		POST(fi_recvv(b->ep, to, NULL, 3, FI_ADDR_UNSPEC, NULL));
		POST(fi_sendv(a->ep, from, NULL, 4, a->peer, NULL));
		EQUAL(SUCCEEDS(b).len, size);
		SUCCEEDS(a);
		OK(memcmp(in + 2 * MIB, whole, 7));
		OK(memcmp(in + MIB, whole + 7, size / 2));
		OK(memcmp(in, whole + 7 + size / 2, size - 7 - size / 2));
	}
	EQUAL(fi_sendv(a->ep, (struct iovec[5]){ 0 }, NULL, 5, a->peer, NULL), -FI_EINVAL);
}

TEST(multi_receive_buffers)
{
	size_t least = 1000, total = 0;

	begin((struct plan){ .extra_caps = FI_MULTI_RECV });
	OK(fi_setopt(&b->ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &least, sizeof(least)));
	fill(out, MIB, 1);
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		total += kinds[i];
	for (int early = 0; early < 2; early++) {
		struct fi_msg msg = { &(struct iovec){ in, total + least - 1 }, NULL, 1,
				      FI_ADDR_UNSPEC, in };
		size_t starts = 0;

		if (early)
			POST(fi_recvmsg(b->ep, &msg, FI_MULTI_RECV));
		for (size_t i = ARRAY_SIZE(kinds); i--;)
			POST(fi_send(a->ep, out, kinds[i], NULL, a->peer, NULL));
		if (!early) {
			stays_quiet(b);
			POST(fi_recvmsg(b->ep, &msg, FI_MULTI_RECV));
		}
		for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
			struct fi_cq_err_entry entry = SUCCEEDS(b);

			CHECK(entry.op_context == in && holds(entry.buf, entry.len, 1));
			EQUAL(!!(entry.flags & FI_MULTI_RECV), i == ARRAY_SIZE(kinds) - 1);
			starts += (char *)entry.buf - in;
			SUCCEEDS(a);
		}
		EQUAL(starts, 2 * kinds[2] + kinds[1]);
	}
}

TEST(delivery_and_match_complete)
{
	begin((struct plan){ 0 });
	b->is_paused = true;
	POST(send_with(FI_DELIVERY_COMPLETE, 20000, 1, CONTEXT(1)));
	POST(send_with(FI_MATCH_COMPLETE, 8, 2, CONTEXT(2)));
	stays_quiet(a);
	b->is_paused = false;
	EQUAL(SUCCEEDS(a).op_context, 1);
	stays_quiet(a);
	POST(receive_with(0, 8, 2, NULL));
	EQUAL(SUCCEEDS(a).op_context, 2);
	POST(send_with(FI_DELIVERY_COMPLETE, MIB, 3, CONTEXT(3)));
	POST(receive_with(0, MIB, 3, NULL));
	EQUAL(SUCCEEDS(a).op_context, 3);
}

TEST(more_is_sent_with_what_follows)
{
	uint64_t kicks;

	begin((struct plan){ 0 });
	exchange(a, b, 8);
	kicks = port_counter(1, "doorbells");
	for (int i = 0; i < 20; i++)
		OK(send_with(i < 19 ? FI_MORE : 0, 8, 1, NULL));
	EQUAL(port_counter(1, "doorbells") - kicks, 1);
	for (int i = 0; i < 20; i++)
		SUCCEEDS(a);

	/* A call that fails sends it too. */
	a->is_paused = true;
	for (int bad_address = 0; bad_address < 2; bad_address++) {
		POST(receive_with(0, 8, 2, NULL));
		OK(send_with(FI_MORE, 8, 2, NULL));
		CHECK(fi_inject(a->ep, out, MIB, a->peer + bad_address));
		SUCCEEDS(b);
	}
}
