// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Running into limits, and into a receiver that is not ready. */
#include "bystander.h"

#include <arpa/inet.h>
#include <srd/wire.h>
#include <sys/mman.h>
#include <unistd.h>

#define MOST_CONNECTIONS 16384

static struct node *a, *b;

TEST(small_memlock_limits)
{
	static const size_t limits[] = { 8 * MIB, 64 * KIB };

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
		b = node_open((struct shape){ .host = 2 });
		limit_memlock(process_status("VmPin") * KIB + limits[i]);
		a = node_open((struct shape){ .size = limits[i] });
		node_aim(a, b);
		node_aim(b, a);
		CHECK(!ibv_reg_mr(a->pd, pages(1), 1, 0) && errno == ENOMEM);
		checked_round(a, b);
		limit_memlock(SIZE_MAX);
	}
}

/* The argument is "small" or "huge". */
TEST(one_region_over_most_of_memory)
{
	size_t size = read_number("/proc/meminfo", "MemAvailable") * KIB / 4 * 3 & -(2 * MIB);
	bool huge = !strcmp(test_argument, "huge");
	struct ibv_mr *mr;
	char *memory;

	if (huge)
		on_host(1, "echo %zu >/proc/sys/vm/nr_overcommit_hugepages", size / (2 * MIB));
	memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
		      MAP_PRIVATE | MAP_ANONYMOUS | (huge ? MAP_HUGETLB : 0), -1, 0);
	CHECK(memory != MAP_FAILED);
	OK(madvise(memory, size, MADV_NOHUGEPAGE));
	open_pair(&a, &b, (struct shape){ 0 });
	CHECK((mr = ibv_reg_mr(b->pd, memory, size, ALL_ACCESS)));
	for (size_t part = 0; part <= 8; part++) {
		char *place = memory + (size - 3 * MIB) / 8 * part;

		fill(place, 3 * MIB, part);
		post(a, (struct request){ IBV_WR_RDMA_READ, 0, a->memory, 3 * MIB, 0, false, place,
					  mr->rkey });
		COMPLETES(a, OK);
		CHECK(holds(a->memory, 3 * MIB, part));
	}
	OK(ibv_dereg_mr(mr));
	EQUAL(process_status("VmPin"), 2 * a->shape.size / KIB);
}

TEST(the_advertised_qp_limit_is_the_real_one)
{
	struct ibv_qp_init_attr one_more = { .cap = { 1, 1, 1, 1 }, .qp_type = IBV_QPT_UD };
	struct ibv_device_attr device;
	struct node *last = NULL;

	open_pair(&a, &b, (struct shape){ .depth = 2 });
	OK(ibv_query_device(a->context, &device));
	for (int count = 1; count < device.max_qp; count++) {
		last = node_clone(a);
		if (count % 128 == 0)
			checked_round(last, b);
	}
	one_more.send_cq = one_more.recv_cq = a->cq;
	CHECK(!ibv_create_qp(a->pd, &one_more) && errno == ENOMEM);
	checked_round(last, b);
	checked_round(a, b);
}

TEST(no_receive_for_five_seconds)
{
	static const unsigned int counts[] = { 0, 3, 7 };
	struct node *senders[ARRAY_SIZE(counts)], *receivers[ARRAY_SIZE(counts)];

	open_pair(&a, &b, (struct shape){ 0 });
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		open_pair(&senders[i], &receivers[i], (struct shape){ .rnr_retry = 1 + counts[i] });
		fill(senders[i]->memory, MAX_SEND, i);
		post_send(senders[i], 0, 0, MAX_SEND);
	}
	FOR_SECONDS (5)
		checked_round(a, b);
	COMPLETES(senders[0], REMOTE_RNR);
	COMPLETES(senders[1], REMOTE_RNR);
	stays_quiet(senders[2]);
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
		post_receive(receivers[i], 0, 0, MAX_SEND);
	COMPLETES(senders[2], OK);
	COMPLETES(receivers[2], OK);
	CHECK(holds(receivers[2]->memory, MAX_SEND, 2));
	stays_quiet(receivers[0]);
	stays_quiet(receivers[1]);
}

/* The senders are on hosts 1, 3 and 4. */
TEST(many_senders_flood_a_slow_receiver)
{
	enum {
		SENDERS = 12,
		EACH = 30,
		SIZE = 3000,
		RECEIVES = 4
	};
	struct node *senders[SENDERS];
	bool seen[SENDERS * EACH] = { 0 };

	b = node_open((struct shape){ .host = 2 });
	for (int i = 0; i < SENDERS; i++) {
		senders[i] =
			node_open((struct shape){ .host = i % 3 ? 2 + i % 3 : 1, .size = MIB });
		node_aim(senders[i], b);
	}
	for (uint32_t number = 0; number < SENDERS * EACH; number++) {
		char *bytes = senders[number % SENDERS]->memory + (size_t)number / SENDERS * SIZE;

		fill(bytes, SIZE, number);
		post(senders[number % SENDERS],
		     (struct request){ IBV_WR_SEND_WITH_IMM, 0, bytes, SIZE, .imm = number });
	}
	for (size_t slot = 0; slot < RECEIVES; slot++)
		post_receive(b, slot, slot * SIZE, SIZE);
	for (int i = 0; i < SENDERS * EACH; i++) {
		struct ibv_wc wc = COMPLETES(b, OK);
		uint32_t number = be32toh(wc.imm_data);

		CHECK(number < SENDERS * EACH && !seen[number]);
		CHECK(holds(b->memory + wc.wr_id * SIZE, SIZE, number));
		seen[number] = true;
		usleep(1000);
		post_receive(b, wc.wr_id, wc.wr_id * SIZE, SIZE);
	}
	for (int i = 0; i < SENDERS * EACH; i++)
		COMPLETES(senders[i % SENDERS], OK);
	stays_quiet(b);
}

/* Returns the type of host 2's answer, or 0. */
static int say_hello(int fd, uint32_t from, uint64_t *cookie)
{
	struct sockaddr_in to = { AF_INET, htons(4793), { htonl(0xc0000202) } };
	struct in_pktinfo info = { .ipi_spec_dst = { htonl(from) } };
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(info))];
	} source = { { CMSG_LEN(sizeof(info)), IPPROTO_IP, IP_PKTINFO } };
	struct srd_wire_greeting packet;
	struct iovec part = { &packet,
			      srd_wire_put_greeting(&packet, SRD_TYPE_HELLO, from, *cookie, 60) };

	memcpy(CMSG_DATA(&source.header), &info, sizeof(info));
	CHECK(sendmsg(fd, &(struct msghdr){ &to, sizeof(to), &part, 1, &source, sizeof(source) },
		      0) > 0);
	if (recv(fd, &packet, sizeof(packet), 0) < 0)
		return 0;
	*cookie = packet.control.value;
	return packet.control.prefix.type;
}

/* Host 1 has no link here, and greets host 2 from many addresses. Host 3 is the bystander. */
TEST(connections_are_limited)
{
	struct sockaddr_in any = { AF_INET, htons(4793) };
	int fd, welcomed = 0;

	on_host(1, "rdma link delete $(ls /sys/class/infiniband);"
		   "ip route add local 198.19.0.0/16 dev lo");
	on_host(2, "ip route add 198.19.0.0/16 via 192.0.2.1");
	fd = socket(AF_INET, SOCK_DGRAM, 0);
	OK(bind(fd, (void *)&any, sizeof(any)));
	OK(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ 0, 300000 },
		      sizeof(struct timeval)));
	for (uint32_t i = 0; i < MOST_CONNECTIONS + 3; i++) {
		uint64_t cookie = 0;

		EQUAL(say_hello(fd, 0xc6130001 + i, &cookie), SRD_TYPE_CHALLENGE);
		welcomed += say_hello(fd, 0xc6130001 + i, &cookie) == SRD_TYPE_WELCOME;
	}
	EQUAL(welcomed, MOST_CONNECTIONS);
	a = node_open((struct shape){ .host = 2 });
	b = node_open((struct shape){ .host = 3 });
	node_aim(a, b);
	node_aim(b, a);
	checked_round(a, b);
}
