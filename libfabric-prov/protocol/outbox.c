// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Sending. Each peer has two queues of jobs: requests, which keep the application's order, and
 * replies, which pass them so that two peers never wait for each other. A job runs within the call
 * that submits it if it can, and otherwise from sfi_outbox_resume. Nothing here polls or receives.
 *
 * A peer that waits for credit, or for anything else of its own, is looked at again only when there
 * is news of it. So it costs the others no time.
 */
#include "protocol/protocol.h"

/* Bounds the responses that a peer may have to keep for us. */
#define MAX_RESPONSES_DUE 256

static uint64_t oldest_in_flight(const struct peer *peer)
{
	const struct slot *oldest = list_first(&peer->in_flight, struct slot, link);

	return oldest ? oldest->sequence : peer->next_sequence;
}

static bool is_within_window(const struct peer *peer)
{
	return peer->next_sequence - oldest_in_flight(peer) < WIRE_WINDOW;
}

static bool has_room_for_packet(const struct peer *peer)
{
	return peer_has_credit(peer) && is_within_window(peer) &&
	       peer_channel(peer)->always_has_buffers && sfi_slot_is_within_share(peer);
}

bool sfi_outbox_can_reply(const struct peer *peer)
{
	return !peer->replies.first && !peer->resetting && !peer->owes_reset &&
	       has_room_for_packet(peer);
}

bool sfi_outbox_is_clear(const struct peer *peer)
{
	return !peer->requests.first && !peer->resetting && !peer->needs_lookup &&
	       peer->responses_due < MAX_RESPONSES_DUE && has_room_for_packet(peer);
}

/* Fills in what every packet has, and gives this one its place in the peer's stream. */
static void stamp(struct peer *peer, struct header *header)
{
	struct endpoint *endpoint = peer->endpoint;

	peer->told_full = peer_must_wait(peer);
	header->flags |= peer->told_full ? FLAG_FULL : 0;
	if (unlikely(header->flags & FLAG_PING))
		header->mark = WIRE_MARKS + peer_last_mark(peer);
	header->qkey = endpoint->address.qkey;
	header->service = endpoint->service;
	if (wire_needs_secret(header->type))
		header->secret = peer->address.secret;
	if (wire_outdates_rtr(header->type))
		peer->harmless_packets = 0;
	else
		peer->harmless_packets += peer->harmless_packets < UINT8_MAX;
	header->lag = peer->next_sequence - oldest_in_flight(peer);
	header->sequence = peer->next_sequence++;
	endpoint->packets_sent++;
}

static bool draws_response(const struct header *header, bool last)
{
	return header->type == PACKET_READ || header->type == PACKET_ATOMIC ||
	       (header->type == PACKET_WRITE && last);
}

/*
 * Where to build a packet in the peer's ring, or NULL. It counts as delivered from then on, so none
 * may be in flight before it.
 */
static char *reserve_in_ring(const struct peer *peer, size_t size)
{
	if (!peer->neighbour || peer->in_flight.first || peer->resetting)
		return NULL;
	return neighbour_reserve(peer_neighbour(peer), size);
}

/* The payload is in place. Returns false if the packet has to go by the device after all. */
static bool publish(struct peer *peer, char *place, struct header *header, size_t size)
{
	stamp(peer, header);
	wire_copy_header(place, header, wire_header_size(header->type));
	if (ring_publish(&peer_neighbour(peer)->out, size))
		return true;
	peer->next_sequence--;
	peer->harmless_packets = 0;
	return false;
}

bool sfi_outbox_send_at_once(struct peer *peer, struct header *header, const void *bytes,
			     size_t length)
{
	char *place = peer->requests.first || peer->owes_reset || peer->is_full
			      ? NULL
			      : reserve_in_ring(peer, WIRE_SHORT_HEADER + length);

	if (!place)
		return false;
	if (length)
		memcpy(place + WIRE_SHORT_HEADER, bytes, length);
	if (!publish(peer, place, header, WIRE_SHORT_HEADER + length))
		return false;
	peer->unsynced = true;
	return true;
}

/* Notes that the job's packet has left, and makes its header that of the next. */
static void advance_job(struct peer *peer, struct job *job, size_t length)
{
	struct operation *operation = job->operation;

	if (operation && draws_response(&job->header, job->offset + length == job->end)) {
		operation->awaited++;
		operation->responses_due++;
		peer->responses_due++;
	}
	if (operation)
		operation->sequence = MIN(operation->sequence, peer->next_sequence - 1);
	/* What is pulled is copied to its receive later, as an eager message is. */
	peer->unsynced |= wire_fills_receive(job->header.type) ||
			  (job->header.type == PACKET_RTS && job->header.flags & FLAG_EAGER);
	job->offset += length;
	job->header.offset += length;
	if (job->header.type == PACKET_START)
		job->header.type = PACKET_MORE;
	if (job->header.type == PACKET_READ)
		job->header.address += length;
}

/* A ring bounds what it holds, so its packets take no credit. */
static bool send_by_ring(struct peer *peer, struct job *job)
{
	struct header header = job->header;
	size_t most = header.type == PACKET_ATOMIC ? WIRE_MAX_ATOMIC : WIRE_MAX_PAYLOAD;
	size_t length = MIN(job->end - job->offset, most);
	size_t size = wire_header_size(header.type) + (header.type == PACKET_READ ? 0 : length);
	char *place = reserve_in_ring(peer, size);

	if (!place)
		return false;
	if (header.type == PACKET_READ)
		header.length = length;
	else if (length && copy_from_buffer(peer->endpoint, &job->operation->source, job->offset,
					    place + size - length, length))
		return false;
	if (!publish(peer, place, &header, size))
		return false;
	advance_job(peer, job, length);
	return true;
}

/* Posts the job's next packet. Returns what sfi_rdma_send_piece does. */
static int send_packet(struct peer *peer, struct job *job)
{
	struct operation *operation = job->operation;
	enum packet_type type = job->header.type;
	/* A READ asks for this many bytes; any other packet carries them. */
	size_t length = MIN(job->end - job->offset, wire_max_payload(type));
	size_t header_size = wire_header_size(type);
	size_t size = header_size + (type == PACKET_READ ? 0 : length);
	bool awaits_response = draws_response(&job->header, job->offset + length == job->end);
	struct work work = work_for(peer, IBV_WR_SEND, CARRIER_RESERVED, size);
	struct header header = job->header;
	struct slot *slot;
	int err = 0;

	if (awaits_response && peer->responses_due >= MAX_RESPONSES_DUE)
		return -FI_EAGAIN;
	if (peer->neighbour && send_by_ring(peer, job))
		return 0;
	if ((wire_takes_credit(type) && !peer_has_credit(peer)) || !is_within_window(peer))
		return -FI_EAGAIN;
	work.stream = type == PACKET_RESET || peer->endpoint->unreliable ? NULL : peer;
	job_offer_tail(job, length, &work);
	/* The peer's share may all be taken by the very packets that a RESET gives up. */
	slot = sfi_slot_take(peer, SLOT_PACKET, &work, type == PACKET_RESET);
	if (!slot)
		return -FI_EAGAIN;
	if (type == PACKET_READ)
		header.length = length;
	else if (length && !work.tail)
		err = copy_from_buffer(peer->endpoint, &operation->source, job->offset,
				       work.bytes + header_size, length);
	if (unlikely(err)) {
		sfi_slot_free(slot);
		return err;
	}
	stamp(peer, &header);
	if (wire_takes_credit(type) && sfi_peer_charge(peer, size))
		header.mark = WIRE_MARKS + peer_last_mark(peer);
	wire_copy_header(work.bytes, &header, header_size);
	if (peer->neighbour)
		neighbour_use_device(peer_neighbour(peer));
	if (operation)
		operation->refs++;
	slot->operation = operation;
	slot->type = type;
	slot->sequence = header.sequence;
	sfi_slot_post(slot, &work);
	advance_job(peer, job, length);
	return 0;
}

void sfi_outbox_sync(struct peer *peer)
{
	struct job job = { .header = { .type = PACKET_SYNC,
				       .data = (uint8_t)(peer->sync_number + 1) } };

	if (peer->syncing || peer->resetting || peer->owes_reset || send_packet(peer, &job))
		return;
	peer->sync_number++;
	peer->syncing = true;
	sfi_peer_watch(peer);
}

void sfi_outbox_take_sync(struct peer *peer, const struct packet *packet)
{
	sfi_outbox_reply(peer, &(struct job){ .header = { .type = PACKET_SYNCED,
							  .data = packet->header.data } });
}

void sfi_outbox_take_synced(struct peer *peer, const struct packet *packet)
{
	if (peer->syncing && packet->header.data == peer->sync_number)
		peer->syncing = peer->needs_sync = false;
}

/* A fence passes when its operation is the peer's oldest. */
static bool pass_fence(struct peer *peer, const struct job *job)
{
	if (peer->operations.first != &job->operation->link)
		return false;
	if (peer->unsynced) {
		/* A SYNC that is under way does not cover what has been sent since. */
		peer->unsynced = peer->syncing = false;
		peer->needs_sync = true;
	}
	return true;
}

/* If the job has to wait for a lookup or a SYNC, this starts that. */
static bool may_run(struct peer *peer, const struct list *queue, const struct job *job)
{
	if (unlikely(peer->resetting))
		return job->kind == JOB_PACKETS && job->header.type == PACKET_RESET;
	if (queue != &peer->requests)
		return true;
	if (unlikely(peer->needs_lookup)) {
		sfi_outbox_lookup(peer);
		return false;
	}
	if (unlikely(peer->needs_sync) && (job->kind == JOB_WRITE || job->kind == JOB_READ)) {
		sfi_outbox_sync(peer);
		return false;
	}
	return true;
}

/*
 * Takes the application's bytes out of a job: at exit, or when they cannot be read. Returns true if
 * a packet is left, which makes the peer's receive fail: an RTS with no id keeps a message's place
 * in the order.
 */
static bool withhold(struct job *job, int err)
{
	struct header *header = &job->header;

	sfi_operation_fail(job->operation, err, 0);
	job->offset = job->end;
	if (header->type == PACKET_MESSAGE || header->type == PACKET_START) {
		header->type = PACKET_RTS;
		header->length = job->operation->source.length;
		header->id = 0;
		return true;
	}
	if (header->type != PACKET_DATA)
		return false;
	job->kind = JOB_PACKETS;
	*header = (struct header){ .type = PACKET_DATA,
				   .status = FI_ECONNABORTED,
				   .reply_to = header->reply_to };
	return true;
}

static bool uses_callers_buffer(const struct job *job)
{
	return job->offset < job->end && !job->operation->owns_source;
}

/* Posts as much of the job as there is room for. Returns true if nothing of it is left. */
static bool run_job(struct peer *peer, const struct list *queue, struct job *job)
{
	int err;

	if (!may_run(peer, queue, job))
		return false;
	if (job->kind == JOB_FENCE)
		return pass_fence(peer, job);
	if (unlikely(peer->endpoint->domain->exiting) && uses_callers_buffer(job) &&
	    !withhold(job, FI_ECANCELED))
		return true;
	do {
		err = job->kind == JOB_PACKETS ? send_packet(peer, job)
					       : sfi_rdma_send_piece(peer, job);
	} while (!err && job->offset < job->end);
	if (unlikely(err) && err != -FI_EAGAIN)
		return !withhold(job, -err) || !send_packet(peer, job);
	return !err;
}

void sfi_outbox_note_loss(struct peer *peer, const struct operation *operation,
			  enum packet_type type)
{
	if (wire_begins_message(type))
		peer->reset_flags |= wire_lost_flag(operation->flags & FI_TAGGED);
}

/* Runs the job unless others are ahead of it, and queues what is left. If first, none is ahead. */
static void submit_job(struct peer *peer, struct list *queue, struct job *job, bool first)
{
	struct job *copy;

	if (unlikely(peer_channel(peer)->broken)) {
		if (job->operation)
			sfi_operation_fail(job->operation, FI_ENODEV, 0);
		return;
	}
	if ((first || !queue->first) && run_job(peer, queue, job))
		return;
	copy = malloc(sizeof(*copy));
	if (!copy) {
		if (job->operation) {
			sfi_operation_fail(job->operation, FI_ENOMEM, 0);
			sfi_outbox_note_loss(peer, job->operation, job->header.type);
		}
		sfi_peer_lose_packet(peer);
		return;
	}
	*copy = *job;
	if (job->operation)
		job->operation->refs++;
	list_insert_after(queue, first ? NULL : list_last(queue), &copy->link);
	peer->jobs++;
	outbox_wake(peer);
}

void sfi_outbox_send_reset(struct peer *peer)
{
	struct job job = { .header = { .type = PACKET_RESET,
				       .flags = peer->reset_flags,
				       .address = peer->expected } };

	peer->owes_reset = false;
	peer->resetting = true;
	submit_job(peer, &peer->replies, &job, true);
}

void sfi_outbox_probe(struct peer *peer)
{
	/* An empty write needs no key. */
	struct work work = work_for(peer, IBV_WR_RDMA_WRITE, CARRIER_NONE, 0);
	struct slot *slot;

	if (peer->probing || peer_channel(peer)->broken || !peer->qkey)
		return;
	slot = sfi_slot_take(peer, SLOT_PROBE, &work, true);
	peer->probing = slot;
	if (slot)
		sfi_slot_post(slot, &work);
}

void sfi_outbox_lookup(struct peer *peer)
{
	struct work work =
		work_for(peer, IBV_WR_RDMA_READ, CARRIER_RESERVED, sizeof(struct address));
	struct slot *slot;

	if (peer->looking_up || peer_channel(peer)->broken)
		return;
	work.qp_number = peer->address.qp_number;
	work.qkey = WIRE_SERVICE_QKEY;
	work.has_app_key = true;
	work.key = WIRE_LOOKUP_KEY;
	slot = sfi_slot_take(peer, SLOT_LOOKUP, &work, false);
	peer->looking_up = slot;
	if (slot)
		sfi_slot_post(slot, &work);
}

void sfi_outbox_request(struct peer *peer, struct job *job)
{
	submit_job(peer, &peer->requests, job, false);
}

void sfi_outbox_request_first(struct peer *peer, struct job *job)
{
	submit_job(peer, &peer->requests, job, true);
}

void sfi_outbox_reply(struct peer *peer, struct job *job)
{
	if (unlikely(peer->owes_reset))
		sfi_outbox_send_reset(peer);
	submit_job(peer, &peer->replies, job, false);
}

/* These take no credit, so they pass the replies that wait for some. One of a kind is enough. */
static void send_control(struct peer *peer, struct job *job)
{
	if (unlikely(peer->owes_reset))
		sfi_outbox_send_reset(peer);
	list_for_each (waiting, &peer->replies, struct job, link) {
		if (wire_takes_credit(waiting->header.type))
			break;
		if (waiting->header.type == job->header.type) {
			waiting->header.flags |= job->header.flags;
			waiting->header.data = job->header.data;
			return;
		}
	}
	submit_job(peer, &peer->replies, job, !peer->resetting);
}

void sfi_outbox_send_flags(struct peer *peer, uint16_t flags)
{
	send_control(peer, &(struct job){ .header = { .type = PACKET_FLAGS, .flags = flags } });
}

void sfi_outbox_send_receipt(struct peer *peer, uint8_t mark)
{
	send_control(peer, &(struct job){ .header = { .type = PACKET_RECEIPT, .data = mark } });
}

void sfi_outbox_fence(struct operation *operation, uint64_t flags)
{
	if (unlikely(flags & FI_FENCE))
		sfi_outbox_request(operation->peer,
				   &(struct job){ .kind = JOB_FENCE, .operation = operation });
}

/* A read is complete whether or not its target has heard of it, so its NOTICE holds nothing. */
static void send_notice(struct operation *operation)
{
	bool is_read = operation->notice_flags & FLAG_READ;
	struct job job = {
		.operation = is_read ? NULL : operation,
		.header = { .type = PACKET_NOTICE,
			    .flags = operation->notice_flags,
			    .key = operation->key,
			    .data = operation->data,
			    .length = is_read ? operation->result->length
					      : operation->source.length },
	};

	operation->needs_notice = false;
	sfi_outbox_reply(operation->peer, &job);
}

void sfi_outbox_settle(struct operation *operation)
{
	/* Its RTS has arrived and none of its writes was refused, so no CTS will come. */
	if (unlikely(operation->answers_rtr) && !operation->refs && operation->awaited) {
		operation->answers_rtr = operation->is_rts = false;
		operation->awaited--;
	}
	if (operation->refs || operation->awaited)
		return;
	/* A write's NOTICE takes a reference, so the write completes once that has arrived. */
	if (operation->needs_notice && !operation->err)
		send_notice(operation);
	if (!operation->refs)
		sfi_operation_complete(operation);
}

void sfi_outbox_release(struct operation *operation)
{
	if (operation) {
		operation->refs--;
		sfi_outbox_settle(operation);
	}
}

static void drop_job(struct peer *peer, struct list *queue, struct job *job)
{
	struct operation *operation = job->operation;

	list_remove(queue, &job->link);
	free(job);
	if (!--peer->jobs && is_linked(&peer->blocked_link))
		list_remove(&peer->endpoint->blocked, &peer->blocked_link);
	sfi_outbox_release(operation);
}

static void run_queue(struct peer *peer, struct list *queue)
{
	struct job *job;

	while ((job = list_first(queue, struct job, link)) && run_job(peer, queue, job))
		drop_job(peer, queue, job);
}

void sfi_outbox_resume(struct endpoint *endpoint)
{
	struct link *last = list_last(&endpoint->blocked);
	bool more = last;

	/* Peers join the list again as they run, so each that is there now has one turn. */
	while (more) {
		struct peer *peer = list_first(&endpoint->blocked, struct peer, blocked_link);

		more = &peer->blocked_link != last;
		list_remove(&endpoint->blocked, &peer->blocked_link);
		endpoint->is_short = false;
		run_queue(peer, &peer->replies);
		run_queue(peer, &peer->requests);
		if (peer->slots || !peer->jobs)
			continue;
		if (endpoint->is_short)
			outbox_wake(peer);
		else
			sfi_peer_watch(peer);
	}
}

static void cancel(struct operation *operation)
{
	struct peer *peer = operation->peer;

	operation->refs++;
	sfi_operation_abandon(operation, FI_ECANCELED, 0);
	list_for_each (job, &peer->requests, struct job, link)
		if (job->operation == operation)
			drop_job(peer, &peer->requests, job);
	sfi_outbox_release(operation);
	/* It may have been a fence, or what a fence waited for. */
	outbox_wake(peer);
	sfi_outbox_resume(peer->endpoint);
	endpoint_submit(peer->endpoint);
}

int sfi_outbox_cancel(struct endpoint *endpoint, void *context)
{
	list_for_each (peer, &endpoint->peers, struct peer, link) {
		list_for_each (job, &peer->requests, struct job, link) {
			struct operation *operation = job->operation;

			if (operation->context == context && operation->flags & FI_SEND &&
			    !operation->is_silent && operation->sequence == NOT_SENT) {
				cancel(operation);
				return 0;
			}
		}
	}
	return -FI_ENOENT;
}

void sfi_outbox_drop_jobs(struct peer *peer, struct list *queue, int err, int device_status)
{
	struct job *job;

	while ((job = list_first(queue, struct job, link))) {
		if (job->operation) {
			sfi_operation_fail(job->operation, err, device_status);
			sfi_outbox_note_loss(peer, job->operation, job->header.type);
		}
		drop_job(peer, queue, job);
	}
}
