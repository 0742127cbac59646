// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Packets that are changed, replayed or forged, sent to host 2's NIC. */
#include "bystander.h"
#include "capture.h"

#include <stdio.h>
#include <unistd.h>

#define MOST_RECORDED 400
#define STALL_SECONDS 0.03

static struct node *a, *b;

/* Every kind of request, and some that are refused. They stay in the first half of the memory. */
static void post_something(struct node *from, struct node *to)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_SEND, IBV_WR_SEND_WITH_IMM,
						      IBV_WR_RDMA_READ, IBV_WR_RDMA_WRITE,
						      IBV_WR_RDMA_WRITE_WITH_IMM };
	size_t kind = below(from->can_write ? 5 : 3);
	size_t longest_send = ONE_IN(2) ? MAX_SEND : 2 * SEFADV_MAX_INLINE_RECV;
	struct ibv_sge sge = { (uintptr_t)to->memory, MAX_SEND, to->mr->lkey };
	struct ibv_recv_wr *bad, receive = { .sg_list = &sge, .num_sge = 1 };

	/* Either queue may be full. */
	ibv_post_recv(to->qp, &receive, &bad);
	ibv_wr_start(from->qp_ex);
	build(from, (struct request){ opcodes[kind], 0, from->memory,
				      below(kind < 2 ? longest_send : 40000), 0, false, to->memory,
				      to->mr->rkey ^ ONE_IN(10) });
	ibv_wr_complete(from->qp_ex);
}

static size_t drain(struct node *node)
{
	struct ibv_wc wc;
	size_t count = 0;

	while (ibv_poll_cq(node->cq, 1, &wc) > 0)
		count++;
	return count;
}

/* An on-path attacker can break the connection, so this asks only that the hosts survive. */
static void mutate_and_inject(struct packet *packet)
{
	size_t header = srd_header_size(packet->bytes);

	/* Otherwise it would only be a duplicate. */
	if (packet->data.prefix.type == SRD_TYPE_DATA)
		packet->data.number += below(4);
	for (int changes = 1 + (int)below(3); changes; changes--)
		spoil(packet->bytes, header);
	if (ONE_IN(20))
		packet->size = below(packet->size);
	inject(packet);
}

static void reset_host_2(uint64_t id_of_host_1)
{
	struct packet reset;

	reset.size = srd_wire_put_control(reset.bytes, SRD_TYPE_RESET, id_of_host_1, 0);
	inject(&reset);
}

/* Ends the connection, however confused it is. */
static void reconnect(void)
{
	uint64_t id;

	capture_id_of_host_1();
	UNTIL ((id = capture_id_of_host_1())) {
		post_something(b, a);
		drain(a);
		drain(b);
	}
	reset_host_2(id);
}

/* Returns the requests that ended. A connection that stalls is reset, so that traffic goes on. */
static size_t mutate_for(double duration)
{
	double began = seconds(), moved_at = began;
	struct packet packet;
	size_t ended = 0;
	uint64_t id = 0;

	while (seconds() < began + duration) {
		size_t before = ended;

		post_something(a, b);
		post_something(b, a);
		for (int i = 0; i < 50 && capture_next(&packet); i++)
			mutate_and_inject(&packet);
		id = capture_id_of_host_1() ?: id;
		ended += drain(a) + drain(b);
		if (ended == before && seconds() < moved_at + STALL_SECONDS)
			continue;
		if (ended == before)
			reset_host_2(id);
		moved_at = seconds();
	}
	return ended;
}

static bool is_native(void)
{
	struct ibv_context *context = open_device(1);
	bool native = sefadv_is_supported(context->device);

	OK(ibv_close_device(context));
	return native;
}

TEST(mutated_packets)
{
	size_t half = 256 * KIB;

	seed_dice(0);
	open_pair(&a, &b,
		  (struct shape){ .size = 2 * half, .depth = 64, .inline_receives = is_native() });
	for (struct node **node = (struct node *[]){ a, b, NULL }; *node; node++) {
		OK(ibv_dereg_mr((*node)->mr));
		CHECK(((*node)->mr = ibv_reg_mr((*node)->pd, (*node)->memory, half, ALL_ACCESS)));
		fill((*node)->memory, half, 1);
	}
	capture_start();
	FOR_SECONDS (seconds_to_run()) {
		size_t ended = mutate_for(4);

		printf("%zu requests ended\n", ended);
		CHECK(ended);
		reconnect();
	}
	CHECK(is_zero(a->memory + half, half) && is_zero(b->memory + half, half));
	OK(ibv_destroy_qp(a->qp));
	OK(ibv_destroy_qp(b->qp));
	open_pair(&a, &b, (struct shape){ 0 });
	checked_round(a, b);
}

/* From the handshake on. */
static size_t record_traffic(struct packet *packets)
{
	size_t count = 0;

	open_pair(&a, &b, (struct shape){ 0 });
	capture_start();
	for (int i = 0; i < 5; i++)
		checked_round(a, b);
	if (a->can_write) {
		post(a, (struct request){ IBV_WR_RDMA_WRITE, 0, a->memory, 30000, 0, false,
					  b->memory, b->mr->rkey });
		COMPLETES(a, OK);
	}
	while (count < MOST_RECORDED && capture_next(&packets[count]))
		count++;
	CHECK(count > 10 && packets[0].control.prefix.type == SRD_TYPE_HELLO);
	memset(b->memory, 0, b->shape.size);
	post_receive(b, 99, 0, MAX_SEND);
	return count;
}

static void nothing_has_happened(void)
{
	stays_quiet(b);
	CHECK(is_zero(b->memory, b->shape.size));
	post_send(a, 0, 0, 8);
	COMPLETES(a, OK);
	EQUAL(COMPLETES(b, OK).wr_id, 99);
	EQUAL(port_counter(1, "remote_restart_events") + port_counter(2, "remote_restart_events"),
	      0);
}

TEST(replayed_packets_do_nothing)
{
	struct packet *packets = pages(MOST_RECORDED * sizeof(*packets));
	size_t count = record_traffic(packets);

	for (size_t i = 0; i < 2 * count; i++)
		inject(&packets[i < count ? i : 2 * count - 1 - i]);
	nothing_has_happened();
	CHECK(port_counter(2, "rx_drop_duplicate") >= 20);
}

TEST(packets_without_the_connection_id_do_nothing)
{
	struct packet *packets = pages(MOST_RECORDED * sizeof(*packets));
	size_t count = record_traffic(packets);
	struct packet forged;

	for (size_t i = 0; i < count; i++) {
		forged = packets[i];
		forged.data.id ^= 1ull << i % 64;
		if (forged.data.prefix.type == SRD_TYPE_DATA)
			forged.data.number += 1000;
		inject(&forged);
		for (int type = SRD_TYPE_HELLO; type <= SRD_TYPE_MISMATCH; type++) {
			uint64_t id = i ? forged.data.id : 0;

			if (type == SRD_TYPE_HELLO || type == SRD_TYPE_WELCOME)
				forged.size = srd_wire_put_greeting(forged.bytes, type, id, i, 1);
			else
				forged.size = srd_wire_put_control(forged.bytes, type, id, i);
			inject(&forged);
		}
	}
	nothing_has_happened();
	CHECK(port_counter(2, "rx_drop_stranger") >= 6 * count);
}

/* Returns the bytes of padding. Every field is the transport's to set, so only that could leak. */
static size_t check_contents(const struct packet *packet)
{
	struct srd_packet view = { packet->bytes, srd_header_size(packet->bytes), packet->size };
	const struct srd_wire_chunk *chunk;
	struct srd_sections sections;
	size_t padding;

	/* A slow start draws a version check, which is a bare control packet. */
	if (packet->control.prefix.version == SRD_SILENT_VERSION) {
		EQUAL(packet->size, sizeof(packet->control));
		return 0;
	}
	EQUAL(srd_wire_check(&view, &sections), SRD_ACCEPTED);
	if (packet->data.prefix.type != SRD_TYPE_DATA)
		return 0;
	chunk = sections.chunks;
	for (int i = 0; i < packet->data.nr_chunks; i++)
		chunk = srd_chunk_next(chunk);
	padding = packet->bytes + view.header_size - (const uint8_t *)chunk;
	CHECK(is_zero(chunk, padding + packet->size - view.header_size));
	return padding;
}

/* All of the processes' memory is zero, so any other byte of payload or padding is the kernel's. */
TEST(packets_hold_no_kernel_memory)
{
	size_t padding = 0, count = 0;
	struct packet packet;

	open_pair(&a, &b, (struct shape){ 0 });
	capture_start();
	UNTIL (padding > 1000 && count > 1000) {
		ibv_wr_start(a->qp_ex);
		for (int i = 0; i < 60; i++) {
			post_receive(b, 0, 0, MAX_SEND);
			build(a, (struct request){ IBV_WR_SEND, 0, a->memory + below(4096),
						   below(2 << below(13)) });
		}
		OK(ibv_wr_complete(a->qp_ex));
		post(b, (struct request){ IBV_WR_RDMA_READ, 0, b->memory, below(100000), 0, false,
					  a->memory + below(4096), a->mr->rkey });
		for (int i = 0; i < 121; i++)
			COMPLETES(i < 60 ? a : b, OK);
		for (; capture_next(&packet); count++)
			padding += check_contents(&packet);
	}
}

TEST(a_flood_of_packets_starves_nobody)
{
	struct packet junk = { 1000 };

	open_pair(&a, &b, (struct shape){ 0 });
	capture_start();
	if (!fork_on(1))
		for (;;)
			inject(&junk);
	UNTIL (port_counter(2, "rx_drop_malformed") > 5000)
		checked_round(a, b);
}
