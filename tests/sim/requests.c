// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The requests, their responders, and what must hold for each of them. */
#include "requests.h"

#include <stdlib.h>

#define PATTERN_STARTS 4093
/* A request leaves only if the peer has shown, this lately, that it has the connection. */
#define CONFIRMATION_LIFE (15 * SECOND)
#define GIVE_UP_AFTER_GOODBYE (2 * SECOND)
/* How much of a give-up time may go on getting through, after a cut has ended. */
#define TIME_TO_RESUME (SECOND / 2)
#define TIME_TO_RESUME_WITH_LOSS (5 * SECOND)

struct totals totals;
static struct request *requests;
static u32 count, capacity;
static u8 pattern[LONGEST_REQUEST + PATTERN_STARTS];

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

static u64 request_give_up(const struct request *request)
{
	u32 seconds = request->out.message.give_up_s;

	return SECOND * (is_unreliable(request) ? min(seconds, SRD_DEFAULT_GIVE_UP_S) : seconds);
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
					       : !request->response_completions,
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
	*status = request->nak;
	request->admitted = !*status;
	return request->admitted ? request : NULL;
}

struct srd_inbound *message_admit(struct srd_conn *conn, const struct srd_header *header,
				  u8 *status)
{
	struct request *request = decide(header, status);

	return request ? &request->inbound : NULL;
}

struct srd_message *message_admit_read(struct srd_conn *conn, const struct srd_header *header,
				       u8 *status)
{
	struct request *request = decide(header, status);

	return request ? &request->response.message : NULL;
}

void message_finish(struct srd_conn *conn, struct srd_inbound *inbound, bool whole)
{
	struct request *request = container_of(inbound, struct request, inbound);

	check(!request->finishes++, "request %u: finished twice", number(request));
	check(!whole || request->placed_bytes == request->out.message.header.length,
	      "request %u: finished with bytes missing", number(request));
	request->whole = whole;
}

static bool was_absent(const struct nic *nic, u64 since)
{
	return nic->presence != PRESENT || (nic->returned_at && nic->returned_at >= since);
}

/* Was the pair cut off for the request's give-up time, within a period that ends now? */
static bool was_cut_off(const struct request *request, u64 since)
{
	bool is_lossy = scenario.loss || scenario.burst_loss || scenario.dead_path ||
			scenario.black_hole || scenario.long_delay || scenario.failed_allocations;

	return network_time_cut(request->from, request->to, since, now) +
		       (is_lossy ? TIME_TO_RESUME_WITH_LOSS : TIME_TO_RESUME) >=
	       request_give_up(request);
}

static u64 before(u64 time, u64 duration)
{
	return time > duration ? time - duration : 0;
}

/* Only a NIC that restarts, or a cut as long as the give-up time, may cost a request its life. */
static bool is_excused(const struct request *request, u8 status)
{
	u64 known_at = request->out.message.peer_known_at, give_up = request_give_up(request);
	u64 confirmed_at = max(known_at, before(request->posted_at, CONFIRMATION_LIFE));
	const struct nic *peer = &nics[request->to];

	if (request->is_late)
		return false;
	/*
	 * While packets of its own NIC's last life are about, the peer may connect to that.
	 * The request learns of it only by leaving, which may be long after its confirmation.
	 */
	if (status == SEFA_STATUS_REMOTE_ABORT)
		return was_absent(&nics[request->from],
				  before(confirmed_at, network_longest_way())) ||
		       was_absent(peer, confirmed_at) || was_cut_off(request, confirmed_at);
	if (status == SEFA_STATUS_UNREACHABLE &&
	    (was_absent(peer, known_at) ||
	     network_has_rejected(request->from, request->to, known_at)))
		return true;
	/* A goodbye that was on its way looks newer than the job, and shortens its give-up time. */
	if (status == SEFA_STATUS_UNREACHABLE &&
	    was_absent(peer, before(known_at, network_longest_way())) &&
	    network_time_cut(request->from, request->to, request->posted_at, now) >=
		    GIVE_UP_AFTER_GOODBYE - TIME_TO_RESUME)
		return true;
	return (status == SEFA_STATUS_UNRESPONSIVE || status == SEFA_STATUS_UNREACHABLE) &&
	       now >= request->posted_at + give_up &&
	       (was_cut_off(request, now - give_up) || was_absent(peer, now - give_up));
}

static void check_failure(const struct request *request, u8 status)
{
	if (status == request->nak)
		check(request->decisions, "request %u: refused by nobody", number(request));
	else if (status == SEFA_STATUS_REMOTE_BAD_KEY)
		check(request->breaks_at != UINT32_MAX, "request %u: no key was bad",
		      number(request));
	else if (status == SEFA_STATUS_FLUSHED)
		check(request->cancelled, "request %u: not cancelled", number(request));
	else
		check(is_excused(request, status), "request %u: failed with status %u for no cause",
		      number(request), status);
}

void message_complete(struct srd_conn *conn, struct srd_message *message, u8 status)
{
	struct request *request = request_of(message);

	if (message == &request->response.message) {
		check(!request->response_completions++, "request %u: its response ended twice",
		      number(request));
		return;
	}
	check(!request->completions++, "request %u: completed twice", number(request));
	request->status = status;
	request->ended_at = now;
	request->link = NULL;
	if (status) {
		check_failure(request, status);
		*(status == request->nak ? &totals.refused : &totals.failed) += 1;
	} else if (!is_unreliable(request)) {
		check(request->admitted && request->placed_bytes == message->header.length &&
			      (request->whole || message->header.op == SRD_OP_READ),
		      "request %u: succeeded before it was in place", number(request));
		totals.succeeded++;
		totals.bytes += message->header.length;
	}
}

void request_cancel(struct request *request)
{
	struct link *link = request->link;

	if (!link)
		return;
	request->cancelled = true;
	srd_cancel(&link->conn, &request->out.message, SEFA_STATUS_FLUSHED, now);
	link_transmit(link);
}

/* They must all be for one pair of NICs. */
void requests_post(struct request *first, u32 in_batch)
{
	struct link *link = nic_link(&nics[first->from], first->to);

	for (struct request *request = first; request < first + in_batch; request++) {
		request->link = link;
		request->posted_at = now;
		srd_send(&link->conn, &request->out.message, now);
	}
	link_transmit(link);
}

struct request *request_new(u32 from, u32 to, u8 op, u32 length)
{
	struct request *request = requests + count;

	check(count++ < capacity, "too many requests");
	request->out.request = request->response.request = request;
	request->out.message.header =
		(struct srd_header){ .op = op, .length = length, .qkey = number(request) };
	request->out.message.give_up_s = nics[from].host.give_up_s;
	request->from = from;
	request->to = to;
	request->breaks_at = UINT32_MAX;
	return request;
}

void requests_start(u32 most)
{
	if (!pattern[1])
		for (size_t i = 0; i < sizeof(pattern); i++)
			pattern[i] = (i * 0x9e3779b97f4a7c15 >> 29) * i >> 17 | (i == 1);
	requests = allocate(most * sizeof(*requests));
	capacity = most;
	count = 0;
}

void requests_verify(void)
{
	for (struct request *request = requests; request < requests + count; request++) {
		check(request->completions, "request %u: never completed", number(request));
		check(request->finishes + request->response_completions == request->admitted,
		      "request %u: its responder never let go of it", number(request));
		free(request->placed);
	}
	free(requests);
}
