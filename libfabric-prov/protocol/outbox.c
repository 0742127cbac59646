// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Sending. Each peer has two queues of jobs: requests, which keep the application's order, and
 * replies, which pass them so that two peers never wait for each other. A job runs within the call
 * that submits it if it can, and otherwise from sfi_outbox_resume. Nothing here polls or receives.
 */
#include "protocol/protocol.h"

/* Bounds the responses that a peer may have to keep for us. */
#define MAX_RESPONSES_DUE 256

static uint64_t oldest_in_flight(const struct peer *peer)
{
	const struct slot *oldest = list_first(&peer->in_flight, struct slot, link);

	return oldest ? oldest->sequence : peer->next_sequence;
}

static bool has_room_for_packet(const struct peer *peer, bool with_buffer)
{
	return peer->next_sequence - oldest_in_flight(peer) < WIRE_WINDOW &&
	       sfi_slot_is_within_share(peer, with_buffer);
}

bool sfi_outbox_can_reply(const struct peer *peer)
{
	return !peer->replies.first && !peer->resetting && !peer->owes_reset &&
	       has_room_for_packet(peer, true);
}

bool sfi_outbox_is_clear(const struct peer *peer)
{
	return !peer->requests.first && !peer->resetting && !peer->needs_lookup &&
	       peer->responses_due < MAX_RESPONSES_DUE && has_room_for_packet(peer, true);
}

/* Fills in what every packet has, and gives this one its place in the peer's stream. */
static void stamp(struct peer *peer, struct header *header)
{
	struct endpoint *endpoint = peer->endpoint;

	peer->told_full = endpoint_is_full(endpoint);
	header->flags |= peer->told_full ? FLAG_FULL : 0;
	header->qkey = endpoint->address.qkey;
	header->service = endpoint->service;
	/* After a short header, the payload lies here. */
	if (wire_needs_secret(header->type))
		header->secret = peer->address.secret;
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

static bool send_by_ring(struct peer *peer, const struct job *job, size_t length, size_t size)
{
	char *place = reserve_in_ring(peer, size);
	struct header header = job->header;

	if (!place)
		return false;
	if (header.type == PACKET_READ)
		header.length = length;
	else if (length && copy_from_buffer(peer->endpoint, &job->operation->source, job->offset,
					    place + size - length, length))
		return false;
	return publish(peer, place, &header, size);
}

/* Notes that the job's packet has left, and makes its header that of the next. */
static void advance_job(struct peer *peer, struct job *job, size_t length, bool awaits_response)
{
	struct operation *operation = job->operation;

	if (awaits_response) {
		operation->awaited++;
		operation->responses_due++;
		peer->responses_due++;
	}
	if (operation)
		operation->sequence = MIN(operation->sequence, peer->next_sequence - 1);
	peer->unsynced |= wire_fills_receive(job->header.type);
	job->offset += length;
	job->header.offset += length;
	if (job->header.type == PACKET_START)
		job->header.type = PACKET_MORE;
	if (job->header.type == PACKET_READ)
		job->header.address += length;
}

/* Posts the job's next packet. Returns what sfi_rdma_send_piece does. */
static int send_packet(struct peer *peer, struct job *job)
{
	struct operation *operation = job->operation;
	enum packet_type type = job->header.type;
	/* A READ asks for this many bytes; any other packet carries them. */
	size_t length = MIN(job->end - job->offset,
			    type == PACKET_ATOMIC ? WIRE_MAX_ATOMIC : WIRE_MAX_PAYLOAD);
	size_t header_size = wire_header_size(type);
	size_t size = header_size + (type == PACKET_READ ? 0 : length);
	bool awaits_response = draws_response(&job->header, job->offset + length == job->end);
	bool with_buffer = size > peer_channel(peer)->max_inline;
	uint64_t inline_bytes[CHANNEL_MAX_INLINE / sizeof(uint64_t)];
	struct header *header;
	struct slot *slot;
	struct work work;
	int err = 0;

	if (awaits_response && peer->responses_due >= MAX_RESPONSES_DUE)
		return -FI_EAGAIN;
	if (peer->neighbour && send_by_ring(peer, job, length, size)) {
		advance_job(peer, job, length, awaits_response);
		return 0;
	}
	/* The peer's share may all be taken by the very packets that a RESET gives up. */
	if (unlikely(type == PACKET_RESET) ? !sfi_slot_is_left(peer, with_buffer)
					   : !has_room_for_packet(peer, with_buffer))
		return -FI_EAGAIN;
	slot = sfi_slot_take(peer, SLOT_PACKET, with_buffer);
	header = with_buffer ? (void *)slot->buffer : (void *)inline_bytes;
	*header = job->header;
	if (type == PACKET_READ)
		header->length = length;
	else if (length)
		err = copy_from_buffer(peer->endpoint, &operation->source, job->offset,
				       (char *)header + header_size, length);
	if (unlikely(err)) {
		sfi_slot_free(slot);
		return err;
	}
	stamp(peer, header);
	if (peer->neighbour)
		neighbour_use_device(peer_neighbour(peer));
	if (operation)
		operation->refs++;
	slot->operation = operation;
	slot->type = type;
	slot->length = size;
	slot->sequence = header->sequence;
	list_append(&peer->in_flight, &slot->link);
	work = sfi_slot_work(slot, IBV_WR_SEND);
	work.carrier = with_buffer ? CARRIER_BUFFER : CARRIER_INLINE;
	work.bytes = header;
	sfi_slot_post(work);
	advance_job(peer, job, length, awaits_response);
	return 0;
}

void sfi_outbox_sync(struct peer *peer)
{
	struct job job = { .header = { .type = PACKET_SYNC, .operation = peer->sync_number + 1 } };

	if (peer->syncing || peer->resetting || peer->owes_reset || send_packet(peer, &job))
		return;
	peer->sync_number++;
	peer->syncing = true;
	sfi_peer_watch(peer);
}

void sfi_outbox_take_sync(struct peer *peer, const struct packet *packet)
{
	sfi_outbox_reply(peer,
			 &(struct job){ .header = { .type = PACKET_SYNCED,
						    .operation = packet->header.operation } });
}

void sfi_outbox_take_synced(struct peer *peer, const struct packet *packet)
{
	if (peer->syncing && packet->header.operation == peer->sync_number)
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
	return job->offset < job->end && !job->operation->copy;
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
	if (!peer->jobs++)
		list_append(&peer->endpoint->blocked, &peer->blocked_link);
}

static struct header reset_header(const struct peer *peer)
{
	return (struct header){ .type = PACKET_RESET,
				.flags = peer->reset_flags,
				.address = peer->expected };
}

void sfi_outbox_send_spare_reset(struct peer *peer)
{
	struct header *header;
	struct slot *slot;

	if (!sfi_slot_is_left(peer, true))
		return;
	slot = sfi_slot_take(peer, SLOT_PACKET, true);
	slot->is_stale = true;
	slot->length = SEFADV_MAX_INLINE_RECV + 1;
	header = memset(slot->buffer, 0, slot->length);
	*header = reset_header(peer);
	stamp(peer, header);
	/* The real one gets the same number, so only the first to arrive counts. */
	slot->sequence = --peer->next_sequence;
	sfi_slot_post(sfi_slot_work(slot, IBV_WR_SEND));
}

void sfi_outbox_send_reset(struct peer *peer)
{
	struct job job = { .header = reset_header(peer) };

	peer->owes_reset = false;
	peer->resetting = true;
	submit_job(peer, &peer->replies, &job, true);
}

void sfi_outbox_probe(struct peer *peer)
{
	if (peer->probing || peer_channel(peer)->broken || !peer->qkey ||
	    !sfi_slot_is_left(peer, false))
		return;
	/* An empty write needs no key. */
	sfi_slot_post(sfi_slot_work(sfi_slot_take(peer, SLOT_PROBE, false), IBV_WR_RDMA_WRITE));
	peer->probing = true;
}

void sfi_outbox_lookup(struct peer *peer)
{
	struct work work;

	if (peer->looking_up || peer_channel(peer)->broken || !sfi_slot_is_within_share(peer, true))
		return;
	work = sfi_slot_work(sfi_slot_take(peer, SLOT_LOOKUP, true), IBV_WR_RDMA_READ);
	work.qp_number = peer->address.qp_number;
	work.qkey = WIRE_SERVICE_QKEY;
	work.length = sizeof(struct address);
	work.has_app_key = true;
	work.key = WIRE_LOOKUP_KEY;
	sfi_slot_post(work);
	peer->looking_up = true;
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

void sfi_outbox_send_flags(struct peer *peer, uint16_t flags)
{
	/* A reply that is waiting will carry FLAG_FULL too, and also tests the peer. */
	if (!peer->replies.first)
		sfi_outbox_reply(
			peer, &(struct job){ .header = { .type = PACKET_FLAGS, .flags = flags } });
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
			    .length =
				    is_read ? operation->result.length : operation->source.length },
	};

	operation->needs_notice = false;
	sfi_outbox_reply(operation->peer, &job);
}

void sfi_outbox_settle(struct operation *operation)
{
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
	if (!--peer->jobs)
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

	/* Peers leave and join the list as they run, so rotate it once rather than walk it. */
	while (more) {
		struct peer *peer = list_first(&endpoint->blocked, struct peer, blocked_link);

		more = &peer->blocked_link != last;
		endpoint->blocked.first = peer->blocked_link.next;
		run_queue(peer, &peer->replies);
		run_queue(peer, &peer->requests);
	}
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
