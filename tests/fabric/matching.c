// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The provider's matching queues on their own, with no device. "order" compares every search with
 * a plain list's. "cost" counts the basic blocks that queue.c runs for each match.
 */
#include <protocol/queue.h>
#include <stdio.h>

#define REQUIRE(condition)                                                                         \
	((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))

static struct posted_queue posted;
static struct unexpected_queue unexpected;
static struct peer peers[3];
static size_t blocks;

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void __sanitizer_cov_trace_pc(void)
{
	blocks++;
}

static uint64_t below(uint64_t limit)
{
	static uint64_t state;

	return hash_mix(hash_mix(0, ++state), 0) % limit;
}

static bool wants(const struct receive *receive, const struct envelope *message)
{
	if (receive->envelope.peer && receive->envelope.peer != message->peer)
		return false;
	return message->is_loss ||
	       (receive->envelope.tag | receive->ignore) == (message->tag | receive->ignore);
}

static void arrive(uint64_t tag, struct peer *peer, bool is_loss)
{
	struct message *message = calloc(1, sizeof(*message));
	struct receive *oldest = NULL;

	REQUIRE(message);
	message->envelope = (struct envelope){ .peer = peer, .tag = tag, .is_loss = is_loss };
	list_for_each (receive, &posted.list, struct receive, envelope.link)
		if (!oldest && wants(receive, &message->envelope))
			oldest = receive;
	REQUIRE(sfi_queue_find_receive(&posted, &message->envelope) == oldest);
	if (oldest) {
		sfi_queue_remove_receive(&posted, oldest);
		free(oldest);
		free(message);
	} else {
		sfi_queue_add_message(&unexpected, message);
	}
}

static void post(uint64_t tag, struct peer *peer, uint64_t ignore)
{
	struct receive *receive = calloc(1, sizeof(*receive));
	struct message *oldest = NULL;

	REQUIRE(receive);
	receive->envelope = (struct envelope){ .peer = peer, .tag = tag };
	receive->ignore = ignore;
	list_for_each (message, &unexpected.list, struct message, envelope.link)
		if (!oldest && wants(receive, &message->envelope))
			oldest = message;
	REQUIRE(sfi_queue_find_message(&unexpected, receive) == oldest);
	if (oldest) {
		sfi_queue_remove_message(&unexpected, oldest);
		free(oldest);
		free(receive);
	} else {
		sfi_queue_add_receive(&posted, receive);
	}
}

static void empty_queues(void)
{
	list_for_each (receive, &posted.list, struct receive, envelope.link) {
		sfi_queue_remove_receive(&posted, receive);
		free(receive);
	}
	list_for_each (message, &unexpected.list, struct message, envelope.link) {
		sfi_queue_remove_message(&unexpected, message);
		free(message);
	}
	REQUIRE(!posted.index.buckets);
	for (size_t i = 0; i < MESSAGE_VIEWS; i++)
		REQUIRE(!unexpected.views[i].index.buckets);
}

static void take_random_step(uint64_t tags, uint64_t masks, bool arrives)
{
	struct peer *peer = &peers[below(ARRAY_SIZE(peers))];
	bool is_loss = !below(500);

	if (arrives)
		arrive(is_loss ? 0 : below(tags), peer, is_loss);
	else
		post(below(tags), below(2) ? peer : NULL, below(100) ? below(masks) : UINT64_MAX);
}

/* Either queue grows and shrinks in turn, under more masks than are indexed, or fewer. */
static void check_order(void)
{
	for (int round = 0; round < 60; round++) {
		uint64_t tags = 4 << below(10), masks = 1 << below(5);

		for (int phase = 0; phase < 4; phase++) {
			uint64_t arrivals = below(2) ? 1 : 9;

			for (uint64_t steps = below(1500); steps; steps--)
				take_random_step(tags, masks, below(10) < arrivals);
		}
		empty_queues();
	}
}

/* As MPI libraries do, receives may ignore a bit of their own, and some name their source. */
static void post_exact(uint64_t tag)
{
	post(tag, tag & 1 ? peers : NULL, tag & 2 ? 1ull << 62 : 0);
}

/* Prints the blocks for each match, when tags are matched in reverse order. */
static void print_cost(uint64_t count)
{
	for (int posts_first = 0; posts_first < 2; posts_first++) {
		blocks = 0;
		for (uint64_t i = 0; i < 2 * count; i++) {
			uint64_t tag = i < count ? i : 2 * count - 1 - i;

			if ((i < count) == posts_first)
				post_exact(tag);
			else
				arrive(tag, peers, false);
		}
		REQUIRE(!posted.count && !unexpected.count);
		printf("%zu\n", (size_t)(blocks / count));
	}
}

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "order"))
		check_order();
	else if (argc == 3 && !strcmp(argv[1], "cost"))
		print_cost(strtoul(argv[2], NULL, 10));
	else
		return 2;
	return 0;
}
