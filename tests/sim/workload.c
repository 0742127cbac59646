// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The requests, their targets, and what must hold for each of them. */
#include "sim.h"

#include <stdlib.h>

#define LONGEST (3 << 20)
#define PATTERN_STARTS 4093
#define LATE_REQUESTS 10
#define BLOCK 128

struct outgoing {
	struct srd_message message;
	struct request *request;
};

struct request {
	struct outgoing out, answer;
	struct srd_inbound inbound;
	struct link *link; /* until it completes */
	u32 from, to;
	u8 refusal; /* what the target is to say at once */
	u32 breaks_at; /* the target's buffer fails when this byte is placed */
	bool cancelled, is_late;

	u8 *placed; /* a flag for each byte */
	u32 placed_bytes;
	u32 decisions, finishes, answer_completions, completions;
	bool admitted, whole;
	u8 status;
};

struct totals totals;
static struct request *requests;
static u32 count;
static u8 pattern[LONGEST + PATTERN_STARTS];

static u32 number(const struct request *request)
{
	return request - requests;
}

static struct request *request_of(const struct srd_message *message)
{
	return container_of(message, struct outgoing, message)->request;
}

static bool is_unreliable(const struct request *request)
{
	return request->out.message.header.flags & SRD_UNRELIABLE;
}

static const u8 *bytes_of(const struct request *request, u32 offset, u32 length)
{
	check((u64)offset + length <= request->out.message.header.length,
	      "request %u: a range lies outside it", number(request));
	return pattern + number(request) * 17 % PATTERN_STARTS + offset;
}

const u8 *message_bytes(const struct srd_message *message, u32 offset, u32 length)
{
	const struct request *request = request_of(message);

	check(message == &request->out.message ? !request->completions
					       : !request->answer_completions,
	      "request %u: read after its completion", number(request));
	return bytes_of(request, offset, length);
}

static void check_cut(const struct request *request, u32 offset)
{
	const struct srd_header *header = &request->out.message.header;

	check(!(header->flags & SRD_ORDERED) || !offset || offset == header->length ||
		      !((header->phase + offset) % BLOCK),
	      "request %u: an ordered block is cut in two", number(request));
}

void message_place(struct srd_placement *placement, const u8 *bytes)
{
	struct request *request =
		placement->inbound ? container_of(placement->inbound, struct request, inbound)
				   : request_of(placement->read);
	u32 offset = placement->offset, length = placement->length;

	check(placement->inbound ? !request->finishes : !request->completions,
	      "request %u: placed after its end", number(request));
	if (!length)
		return;
	check(!request->completions || request->status || is_unreliable(request),
	      "request %u: placed after its success", number(request));
	check(!memcmp(bytes, bytes_of(request, offset, length), length), "request %u: wrong bytes",
	      number(request));
	check_cut(request, offset);
	check_cut(request, offset + length);
	if (request->breaks_at - offset < length) {
		placement->status = SEFA_STATUS_REMOTE_BAD_KEY;
		return;
	}
	if (!request->placed)
		request->placed = allocate(request->out.message.header.length);
	check(!memchr(request->placed + offset, 1, length), "request %u: a byte is placed twice",
	      number(request));
	memset(request->placed + offset, 1, length);
	request->placed_bytes += length;
}

/* Returns NULL if it is refused, or lost for lack of memory. */
static struct request *decide(const struct srd_header *header, u8 *status)
{
	const struct srd_header *sent;
	struct request *request;

	check(header->qkey < count, "a request that nobody sent");
	request = &requests[header->qkey];
	sent = &request->out.message.header;
	check(header->addr == sent->addr && header->key == sent->key && header->imm == sent->imm &&
		      header->length == sent->length && header->op == sent->op &&
		      header->flags == sent->flags && header->phase == sent->phase &&
		      header->src_qpn == sent->src_qpn && header->dest_qpn == sent->dest_qpn,
	      "request %u: its header has changed", number(request));
	*status = 0;
	if (!healed && chance(scenario.failed_allocations))
		return NULL;
	check(!request->decisions++, "request %u: delivered twice", number(request));
	*status = request->refusal;
	request->admitted = !*status;
	return request->admitted ? request : NULL;
}

struct srd_inbound *message_admit(struct srd_conn *conn, const struct srd_header *header,
				  u8 *status)
{
	struct request *request = decide(header, status);

	return request ? &request->inbound : NULL;
}

struct srd_message *message_answer(struct srd_conn *conn, const struct srd_header *header,
				   u8 *status)
{
	struct request *request = decide(header, status);

	return request ? &request->answer.message : NULL;
}

void message_finish(struct srd_conn *conn, struct srd_inbound *inbound, bool whole)
{
	struct request *request = container_of(inbound, struct request, inbound);

	check(!request->finishes++, "request %u: finished twice", number(request));
	check(!whole || request->placed_bytes == request->out.message.header.length,
	      "request %u: finished with bytes missing", number(request));
	request->whole = whole;
}

static bool may_lose_connection(const struct request *request)
{
	/* With all three, most probes fail as well as all data: that is as good as a partition. */
	bool hopeless = scenario.loss > 1000 && scenario.dead_path && scenario.black_hole;

	return !request->is_late && (scenario.partitions || scenario.restarts || hopeless);
}

static void check_failure(const struct request *request, u8 status)
{
	if (status == request->refusal)
		check(request->decisions, "request %u: refused by nobody", number(request));
	else if (status == SEFA_STATUS_REMOTE_BAD_KEY)
		check(request->breaks_at != UINT32_MAX, "request %u: no key was bad",
		      number(request));
	else if (status == SEFA_STATUS_FLUSHED)
		check(request->cancelled, "request %u: not cancelled", number(request));
	else
		check(may_lose_connection(request),
		      "request %u: failed with status %u for no cause", number(request), status);
}

void message_complete(struct srd_conn *conn, struct srd_message *message, u8 status)
{
	struct request *request = request_of(message);

	if (message == &request->answer.message) {
		check(!request->answer_completions++, "request %u: answered twice",
		      number(request));
		return;
	}
	check(!request->completions++, "request %u: completed twice", number(request));
	request->status = status;
	request->link = NULL;
	if (status) {
		check_failure(request, status);
		*(status == request->refusal ? &totals.refused : &totals.failed) += 1;
	} else if (!is_unreliable(request)) {
		check(request->admitted && request->placed_bytes == message->header.length &&
			      (request->whole || message->header.op == SRD_OP_READ),
		      "request %u: succeeded before it was in place", number(request));
		totals.succeeded++;
		totals.bytes += message->header.length;
	}
}

static void cancel(void *argument, u64 unused)
{
	struct request *request = argument;
	struct link *link = request->link;

	if (!link)
		return;
	request->cancelled = true;
	srd_cancel(&link->conn, &request->out.message, SEFA_STATUS_FLUSHED, now);
	link_flush(link);
}

static void post(void *argument, u64 in_batch)
{
	struct request *first = argument;
	struct link *link = nic_link(&nics[first->from], first->to);

	for (struct request *request = first; request < first + in_batch; request++) {
		request->link = link;
		srd_send(&link->conn, &request->out.message, now);
		if (!request->is_late && chance(scenario.cancels))
			schedule(now + random_below(4 * scenario.delay), cancel, request, 0);
	}
	link_flush(link);
}

static u32 choose_length(u8 op)
{
	if (chance(6000))
		return random_below(100);
	if (op == SRD_OP_SEND || chance(8000))
		return random_below(8929);
	return random_below(chance(300) && scenario.requests <= 100 ? LONGEST : 200000);
}

static void make_request(struct request *request)
{
	struct srd_header *header = &request->out.message.header;

	request->out.request = request->answer.request = request;
	header->op = random_below(3);
	header->length = choose_length(header->op);
	header->qkey = number(request);
	header->src_qpn = random_below(chance(9000) ? 3 : 300);
	header->dest_qpn = random_bits();
	header->flags = random_bits() & (SRD_HAS_IMM | SRD_ORDERED | SRD_UNSOLICITED);
	header->imm = header->flags & SRD_HAS_IMM ? random_bits() : 0;
	header->phase = header->flags & SRD_ORDERED ? random_below(BLOCK) : 0;
	if (header->op != SRD_OP_SEND) {
		header->flags |= random_bits() & SRD_APP_KEY;
		header->addr = random_bits();
		header->key = random_bits() >> (header->flags & SRD_APP_KEY ? 0 : 32);
	} else if (chance(1000)) {
		header->flags |= SRD_UNRELIABLE;
	}
	request->refusal = chance(scenario.refusals) ? SEFA_STATUS_REMOTE_RNR : 0;
	request->breaks_at =
		chance(scenario.refusals / 8) ? random_below(header->length) : UINT32_MAX;
}

void workload_start(void)
{
	if (!pattern[1])
		for (size_t i = 0; i < sizeof(pattern); i++)
			pattern[i] = (i * 0x9e3779b97f4a7c15 >> 29) * i >> 17 | (i == 1);
	count = scenario.requests + LATE_REQUESTS;
	requests = allocate(count * sizeof(*requests));
	for (u32 first = 0, batch; first < count; first += batch) {
		u32 from = random_below(scenario.nics), to = random_below(scenario.nics);
		bool is_late = first >= scenario.requests;

		batch = 1 + random_below(chance(2000) ? scenario.requests : 3);
		batch = is_late ? 1 : min(batch, scenario.requests - first);
		for (struct request *request = requests + first; request < requests + first + batch;
		     request++) {
			make_request(request);
			request->from = from;
			request->to = to;
			request->is_late = is_late;
		}
		/* The late ones show that a healed network works, whatever happened before. */
		schedule(now + (is_late ? scenario.span + 50 * SECOND + random_below(90 * SECOND)
					: random_below(scenario.span)),
			 post, requests + first, batch);
	}
}

void workload_verify(void)
{
	for (struct request *request = requests; request < requests + count; request++) {
		check(request->completions, "request %u: never completed", number(request));
		check(request->finishes + request->answer_completions == request->admitted,
		      "request %u: its target never let go of it", number(request));
		free(request->placed);
	}
	free(requests);
}
