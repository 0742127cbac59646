// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A service that closes or is killed, and starts again under the same address. */
#include "side.h"

#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define LONG (256 * KIB)

static const struct plan service = { .host = 2, .service = SERVICE };
static struct side *client, *server;

static void begin(void)
{
	client = side_open((struct plan){ 0 });
	introduce_service(client);
}

static void start_server(void)
{
	server = side_open(service);
	introduce(server, client);
}

/* A life in another process, which offers a message with tag 1 and then never polls again. */
static pid_t start_doomed_server(void)
{
	char address[ADDRESS_SIZE], *out = pages(LONG);
	struct side *side;
	pid_t child;

	OK(fi_getname(&client->ep->fid, address, &(size_t){ sizeof(address) }));
	child = fork_sides();
	if (child) {
		POST(fi_trecv(client->ep, NULL, 0, NULL, client->peer, 0, 0, NULL));
		SUCCEEDS(client);
		return child;
	}
	side = side_open(service);
	EQUAL(fi_av_insert(side->av, address, 1, &side->peer, 0, NULL), 1);
	fill(out, LONG, 1);
	POST(fi_tsend(side->ep, out, LONG, NULL, side->peer, 1, NULL));
	POST(fi_tinject(side->ep, NULL, 0, side->peer, 0));
	pause();
	_exit(1);
}

static void kill_server(pid_t child)
{
	OK(kill(child, SIGKILL));
	EQUAL(waitpid(child, NULL, 0), child);
}

/* Both lives give their first offer the same id. */
static void receive_from_both_lives(void)
{
	char *out = pages(LONG), *in = pages(LONG);

	start_server();
	fill(out, LONG, 2);
	POST(fi_tsend(server->ep, out, LONG, NULL, server->peer, 2, NULL));
	stays_quiet(client);
	POST(fi_trecv(client->ep, in, LONG, NULL, client->peer, 1, 0, NULL));
	CHECK(next_entry(client, NULL).err);
	CHECK(is_zero(in, LONG));
	stays_quiet(server);
	POST(fi_trecv(client->ep, in, LONG, NULL, client->peer, 2, 0, NULL));
	SUCCEEDS(client);
	SUCCEEDS(server);
	CHECK(holds(in, LONG, 2));
	side_stop(server);
}

TEST(an_old_offer_gets_no_bytes_from_a_new_life)
{
	begin();
	kill_server(start_doomed_server());
	receive_from_both_lives();

	start_server();
	POST(fi_tsend(server->ep, pages(LONG), LONG, NULL, server->peer, 1, NULL));
	stays_quiet(client);
	side_stop(server);
	receive_from_both_lives();
}

TEST(what_was_meant_for_an_old_life_fails_and_misses_the_new_one)
{
	enum {
		STUCK = 150
	};
	char *memory = pages(LONG), *window = pages(LONG);
	struct fi_msg_rma write = { &(struct iovec){ memory, LONG },	NULL, 1, 0,
				    &(struct fi_rma_iov){ 0, LONG, 1 }, 1 };
	int failed = 0;
	pid_t child;

	begin();
	child = start_doomed_server();
	fill(memory, LONG, 1);
	POST(fi_tsend(client->ep, memory, LONG, NULL, client->peer, 1, CONTEXT(1)));
	POST(fi_atomic(client->ep, memory, 1, NULL, client->peer, 0, 1, FI_UINT64, FI_SUM,
		       CONTEXT(1)));
	/* More than there is credit for, so some wait in its device and some in the provider. */
	for (int i = 0; i < STUCK; i++)
		POST(fi_tsend(client->ep, memory, 8000, NULL, client->peer, 1, NULL));
	POST(fi_writemsg(client->ep, &write, FI_FENCE));
	FOR_SECONDS (0.3)
		progress();
	client->is_paused = true;
	kill_server(child);
	start_server();
	expose(server, window, LONG, 1);
	POST(fi_trecv(server->ep, window, LONG, NULL, FI_ADDR_UNSPEC, 1, 0, NULL));
	client->is_paused = false;
	for (int i = 0; i < STUCK + 3; i++) {
		struct fi_cq_err_entry entry = next_entry(client, NULL);

		CHECK(entry.err || (!entry.op_context && entry.flags & FI_SEND));
		failed += !!entry.err;
	}
	CHECK(failed > 3);
	stays_quiet(server);
	CHECK(is_zero(window, LONG));
	exchange(client, server, LONG);

	/* With nothing in flight, the device has nothing to refuse. */
	POST(fi_tsend(client->ep, memory, LONG, NULL, client->peer, 2, NULL));
	stays_quiet(client);
	client->is_paused = true;
	side_stop(server);
	start_server();
	CHECK(next_entry(client, NULL).err);
}

TEST(a_request_after_a_restart_reaches_the_new_life)
{
	char *window = pages(8);
	pid_t child;

	begin();
	POST(fi_inject(client->ep, "", 1, client->peer));
	ENDS(client, FI_ECONNREFUSED);
	child = start_doomed_server();
	POST(fi_send(client->ep, "", 1, NULL, client->peer, NULL));
	SUCCEEDS(client);
	kill_server(child);
	usleep(50000);
	start_server();
	expose(server, window, 8, 0);
	/* Neither the lookup nor the write needs progress there. */
	server->is_paused = true;
	POST(fi_write(client->ep, "written", 8, NULL, client->peer, 0, 0, NULL));
	SUCCEEDS(client);
	OK(strcmp(window, "written"));
	exchange(client, server, 8);
}

/* Each report would take an entry of the device's CQ, which a service that does not poll fills. */
TEST(rma_that_waits_for_a_lookup_is_not_reported_unasked)
{
	struct pollfd readable = { .events = POLLIN };
	char *window = pages(8);

	begin();
	server = side_open((struct plan){ .host = 2, .service = SERVICE, .wait = FI_WAIT_FD });
	server->is_paused = true;
	expose(server, window, 8, 0);
	OK(fi_control(&server->cq->fid, FI_GETWAIT, &readable.fd));
	UNTIL (!fi_trywait(server->fabric, &(struct fid *){ &server->cq->fid }, 1) &&
	       !poll(&readable, 1, 0))
		progress();
	for (int i = 0; i < 5; i++) {
		POST(fi_write(client->ep, "written", 8, NULL, client->peer, 0, 0, NULL));
		SUCCEEDS(client);
		EQUAL(poll(&readable, 1, 50), 0);
	}
	OK(strcmp(window, "written"));
}
