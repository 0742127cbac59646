// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Dead peers and bad buffers. These change the cluster. */
#include "side.h"

#include <poll.h>
#include <sys/mman.h>

static struct side *a, *b, *healthy;
static char *memory;

/* Leaves a waiting for b in every way that there is. Returns how many entries are due. */
static int get_stuck(void)
{
	/* So that the pin budget is too small for all of b's message to get its CTS. */
	limit_memlock(16 * MIB);
	open_pair(&a, &b, (struct plan){ 0 });
	healthy = side_open((struct plan){ 0 });
	introduce(healthy, a);
	memory = pages(32 * MIB);
	POST(fi_tsend(b->ep, memory, 16 * MIB, NULL, b->peer, 1, NULL));
	stays_quiet(a);
	b->is_paused = true;
	POST(fi_trecv(a->ep, memory + 16 * MIB, 16 * MIB, NULL, a->peer, 1, 0, NULL));
	POST(fi_tsend(a->ep, memory, MIB, NULL, a->peer, 2, NULL));
	POST(fi_atomic(a->ep, memory, 1, NULL, a->peer, 0, 0, FI_UINT64, FI_SUM, NULL));
	stays_quiet(a);
	exchange(healthy, a, 5 * MIB);
	return 3;
}

TEST(a_peer_closes_and_comes_back)
{
	int due = get_stuck();

	/* Without a word, as if it had been killed. */
	on_host(0, "tc qdisc replace dev host1-0 root netem loss 100%%");
	on_host(2, "name=$(ls /sys/class/infiniband); rdma link delete $name;"
		   "rdma link add $name type sefa netdev eth0; sefa-on 0 rdma dev set $name netns "
		   "host2");
	on_host(0, "tc qdisc delete dev host1-0 root");
	while (due--)
		CHECK(next_entry(a, NULL).err);
	b = side_open((struct plan){ .host = 2 });
	POST(fi_inject(a->ep, "", 1, a->peer));
	ENDS(a, FI_ECONNREFUSED);
	stays_quiet(b);
	introduce(a, b);
	exchange(a, b, MIB);
}

/* Takes b's host off the network, and makes a's peer the healthy side, reached by the device. */
static fi_addr_t lose_b(void)
{
	fi_addr_t lost;

	OK(setenv("FI_SEFA_SHARED_MEMORY", "0", 1));
	OK(setenv("FI_SEFA_LINGER", "0", 1));
	open_pair(&a, &b, (struct plan){ 0 });
	exchange(a, b, 8);
	lost = a->peer;
	healthy = side_open((struct plan){ .host = 1 });
	introduce(healthy, a);
	introduce(a, healthy);
	memory = pages(MIB);
	on_host(0, "ip link set host2-0 nomaster");
	return lost;
}

/* Another endpoint of b's host. Its qkey, which follows the GID, tells it from the rest. */
static fi_addr_t insert_one_like_b(uint32_t number)
{
	char address[ADDRESS_SIZE];
	fi_addr_t peer;

	OK(fi_getname(&b->ep->fid, address, &(size_t){ sizeof(address) }));
	memcpy(address + 16, &(uint32_t){ 0x10000 + number }, sizeof(number));
	EQUAL(fi_av_insert(a->av, address, 1, &peer, 0, NULL), 1);
	return peer;
}

/* An inject is taken only if it can leave, so this is a new peer's share of the work requests. */
static int share_of(fi_addr_t peer)
{
	int share = 0;

	while (!fi_inject(a->ep, memory, 8, peer))
		share++;
	return share;
}

static void close_with_losses(void)
{
	EQUAL(fi_close(&a->ep->fid), -FI_ETIMEDOUT);
	a->ep = NULL;
}

TEST(ten_thousand_silent_peers_hold_up_no_other)
{
	uint32_t number = 0;

	lose_b();
	while (number < 10000)
		CHECK(share_of(insert_one_like_b(number++)));
	exchange(a, healthy, MIB);
	UNTIL (share_of(insert_one_like_b(number++)) > 500)
		FOR_SECONDS (0.5)
			progress();
	close_with_losses();
}

TEST(reads_from_a_silent_peer_hold_up_no_other)
{
	fi_addr_t lost = lose_b();
	char *source = pages(MIB);

	fill(source, MIB, 1);
	expose(healthy, source, MIB, 7);
	for (int i = 0; i < 100; i++)
		POST(fi_read(a->ep, memory, 4096, NULL, lost, 0, 0, NULL));
	POST(fi_read(a->ep, memory, 8000, NULL, a->peer, 0, 7, source));
	CHECK(SUCCEEDS(a).op_context == source);
	CHECK(holds(memory, 8000, 1));
}

TEST(reads_need_no_progress_at_their_target_beside_a_silent_peer)
{
	fi_addr_t lost = lose_b();
	char *source = pages(MIB);

	fill(source, MIB, 1);
	expose(healthy, source, MIB, 7);
	healthy->is_paused = true;
	CHECK(share_of(lost) > 500);
	FOR_SECONDS (3)
		progress();
	/* More than the pinned send memory holds. */
	for (size_t at = 0; at < MIB; at += 4096)
		POST(fi_read(a->ep, memory + at, 4096, NULL, a->peer, at, 7, NULL));
	for (size_t at = 0; at < MIB; at += 4096)
		SUCCEEDS(a);
	CHECK(holds(memory, MIB, 1));
	close_with_losses();
}

TEST(a_host_falls_silent_and_answers_again)
{
	int due = get_stuck();

	on_host(1, "echo 3 >/sys/class/infiniband/sefa0/sefa/give_up");
	on_host(0, "ip link set host2-0 nomaster");
	for (int i = 0; i < 600; i++, due++)
		POST(fi_send(a->ep, memory, 8000, NULL, a->peer, NULL));
	exchange(healthy, a, 5 * MIB);
	while (due--)
		ENDS(a, FI_ETIMEDOUT);
	OK(fi_av_remove(a->av, &a->peer, 1, 0));
	on_host(0, "ip link set host2-0 master br0");
	b->is_paused = false;
	/* b learns that its own send was given up, and that messages are missing. */
	CHECK(next_entry(b, NULL).err);
	POST(fi_recv(b->ep, memory, 8000, NULL, b->peer, NULL));
	ENDS(b, FI_ECONNABORTED);
	introduce(a, b);
	exchange(a, b, MIB);
	exchange(b, a, MIB);
}

TEST(a_sender_learns_that_a_granted_message_was_given_up)
{
	open_pair(&a, &b, (struct plan){ .option = OPT_USE_DEVICE_RDMA });
	memory = pages(2 * MIB);
	exchange(b, a, 8);
	POST(fi_send(b->ep, memory, 130 * KIB, NULL, b->peer, NULL));
	b->is_paused = true;
	POST(fi_recv(a->ep, memory + MIB, MIB, NULL, a->peer, NULL));
	FOR_SECONDS (0.5)
		progress();
	on_host(1, "echo 2 >/sys/class/infiniband/sefa0/sefa/give_up");
	on_host(0, "ip link set host2-0 nomaster");
	ENDS(a, FI_ETIMEDOUT);
	on_host(0, "ip link set host2-0 master br0");
	/* The send may complete first, since a's device takes all of its packets. */
	b->is_paused = false;
	UNTIL (next_entry(b, NULL).err == FI_ECONNRESET)
		progress();
}

TEST(senders_on_a_dead_host_are_forgotten_but_for_the_last_128)
{
	const size_t senders = 160, least_peer_size = 200;
	struct side *sender;
	size_t before;

	OK(setenv("FI_SEFA_RX_BUFFERS", "2", 1));
	OK(setenv("FI_SEFA_TX_BUFFERS", "2", 1));
	a = side_open((struct plan){ 0 });
	b = side_open((struct plan){ .host = 2 });
	introduce(b, a);
	memory = pages(8);
	expose(a, memory, 8, 0);
	/* Each atomic reaches a's device, and a responds only once their host has gone. */
	a->is_paused = true;
	for (size_t i = 0; i < senders; i++) {
		sender = i < senders - 1 ? side_open((struct plan){ .shares = b }) : b;
		POST(fi_atomic(sender->ep, &(uint64_t){ 1 }, 1, NULL, b->peer, 0, 0, FI_UINT64,
			       FI_SUM, NULL));
		if (sender != b)
			side_stop(sender);
	}
	stays_quiet(b);
	b->is_paused = true;
	on_host(1, "echo 2 >/sys/class/infiniband/sefa0/sefa/give_up");
	on_host(0, "ip link set host2-0 nomaster");
	a->is_paused = false;
	UNTIL (*(volatile uint64_t *)memory == senders)
		progress();
	before = heap_bytes();
	UNTIL (heap_bytes() + (senders - 128) * least_peer_size <= before)
		progress();
	/* The last one is still waiting for its response, and must learn that none will come. */
	on_host(0, "ip link set host2-0 master br0");
	b->is_paused = false;
	ENDS(b, FI_ECONNRESET);
	exchange(b, a, 8);
}

TEST(closing_waits_out_an_outage)
{
	char in[4];

	OK(setenv("FI_SEFA_LINGER", "300", 1));
	open_pair(&a, &b, (struct plan){ 0 });
	exchange(a, b, 8);
	on_host(0, "ip link set host2-0 nomaster; (sleep 3; ip link set host2-0 master br0) "
		   ">/dev/null 2>&1 &");
	POST(fi_inject(a->ep, "end", 4, a->peer));
	side_stop(a);
	POST(fi_recv(b->ep, in, sizeof(in), NULL, FI_ADDR_UNSPEC, NULL));
	SUCCEEDS(b);
	OK(strcmp(in, "end"));
}

TEST(the_device_goes)
{
	int due = get_stuck();

	POST(fi_recv(a->ep, memory, 8, NULL, FI_ADDR_UNSPEC, NULL));
	on_host(1, "rdma link delete $(ls /sys/class/infiniband)");
	for (due++; due; due--)
		ENDS(a, FI_ENODEV);
	EQUAL(fi_inject(a->ep, "", 1, a->peer), -FI_ENODEV);
	side_stop(a);
}

TEST(the_device_goes_from_endpoints_that_only_receive)
{
	struct pollfd readable = { .events = POLLIN };
	struct fi_cq_tagged_entry entry;

	a = side_open((struct plan){ .wait = FI_WAIT_FD });
	b = side_open((struct plan){ 0 });
	POST(fi_recv(a->ep, NULL, 0, NULL, FI_ADDR_UNSPEC, NULL));
	POST(fi_recv(b->ep, NULL, 0, NULL, FI_ADDR_UNSPEC, NULL));
	on_host(1, "rdma link delete $(ls /sys/class/infiniband)");
	/* One sleeps and the other polls. */
	EQUAL(fi_cq_sread(a->cq, &entry, 1, NULL, PATIENCE * 1000), -FI_EAVAIL);
	ENDS(a, FI_ENODEV);
	ENDS(b, FI_ENODEV);
	OK(fi_control(&a->cq->fid, FI_GETWAIT, &readable.fd));
	UNTIL (!fi_trywait(a->fabric, &(struct fid *){ &a->cq->fid }, 1) && !poll(&readable, 1, 0))
		progress();
}

TEST(a_bad_buffer_fails_both_ends_of_its_message_alone)
{
	char *good = pages(2 * MIB), *holed = pages(2 * MIB);

	open_pair(&a, &b, (struct plan){ 0 });
	OK(mprotect(holed + MIB, PAGE, PROT_NONE));
	for (int bad_source = 0; bad_source < 2; bad_source++) {
		POST(fi_recv(b->ep, bad_source ? good : holed, 2 * MIB, NULL, b->peer, NULL));
		POST(fi_send(a->ep, bad_source ? holed : good, 2 * MIB, NULL, a->peer, NULL));
		ENDS(b, bad_source ? FI_ECONNABORTED : FI_EFAULT);
		CHECK(next_entry(a, NULL).err);
		exchange(a, b, MIB);
	}
}
