// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* UCX from host 1 to host 2, with all data checked. UCX_TLS chooses the transport. */
#include <string.h>
#include <ucp/api/ucp.h>

#include "check.h"

#define SLOTS 8 /* transfers under way at once */
#define SLOT_SIZE (512 * KIB)
#define HANDLER_ID 7

struct side {
	ucp_context_h context;
	ucp_worker_h worker;
	ucp_mem_h region;
	char (*slots)[SLOT_SIZE];
};

/* From inline sends, by way of one packet and several, to rendezvous. */
static const size_t sizes[] = { 1, 31, 1000, 4097, 9001, 70000, 500001 };
static const ucp_request_param_t plain;

static struct side sender, receiver;
static ucp_ep_h endpoint;
static ucp_rkey_h rkey;
/* One request for each slot. */
static void *sends[SLOTS], *receives[SLOTS];
static size_t message_size;
static int messages_handled;

static void progress(void)
{
	ucp_worker_progress(sender.worker);
	ucp_worker_progress(receiver.worker);
}

/* Takes what any ucp_*_nbx returns. */
static void finish(void *request)
{
	if (!UCS_PTR_IS_PTR(request)) {
		OK(UCS_PTR_STATUS(request));
		return;
	}
	UNTIL (ucp_request_check_status(request) != UCS_INPROGRESS)
		progress();
	OK(ucp_request_check_status(request));
	ucp_request_free(request);
}

static void finish_all(void **requests)
{
	for (int slot = 0; slot < SLOTS; slot++)
		finish(requests[slot]);
}

static void open_side(struct side *side, int host)
{
	ucp_params_t features = {
		.field_mask = UCP_PARAM_FIELD_FEATURES,
		.features = UCP_FEATURE_TAG | UCP_FEATURE_RMA | UCP_FEATURE_AM,
	};
	ucp_mem_map_params_t memory = {
		.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH,
		.address = pages(SLOTS * SLOT_SIZE),
		.length = SLOTS * SLOT_SIZE,
	};

	enter_host(host);
	OK(ucp_init(&features, NULL, &side->context));
	OK(ucp_worker_create(side->context, &(ucp_worker_params_t){ 0 }, &side->worker));
	OK(ucp_mem_map(side->context, &memory, &side->region));
	side->slots = memory.address;
}

static void close_side(struct side *side)
{
	OK(ucp_mem_unmap(side->context, side->region));
	ucp_worker_destroy(side->worker);
	ucp_cleanup(side->context);
}

static void connect_sides(void)
{
	ucp_ep_params_t peer = { .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS };
	ucp_address_t *address;
	size_t length;
	void *packed;

	open_side(&receiver, 2);
	open_side(&sender, 1);
	OK(ucp_worker_get_address(receiver.worker, &address, &length));
	peer.address = address;
	OK(ucp_ep_create(sender.worker, &peer, &endpoint));
	ucp_worker_release_address(receiver.worker, address);
	OK(ucp_rkey_pack(receiver.context, receiver.region, &packed, &length));
	OK(ucp_ep_rkey_unpack(endpoint, packed, &rkey));
	ucp_rkey_buffer_release(packed);
}

/* For each size, move() must copy that much of every slot. */
static void check_transfers(struct side *from, struct side *to, void (*move)(size_t size))
{
	connect_sides();
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		size_t size = sizes[i];

		for (int slot = 0; slot < SLOTS; slot++)
			fill(from->slots[slot], size + 1, size + slot);
		move(size);
		for (int slot = 0; slot < SLOTS; slot++) {
			CHECK(holds(to->slots[slot], size, size + slot));
			EQUAL(to->slots[slot][size], 0);
		}
	}
	ucp_rkey_destroy(rkey);
	finish(ucp_ep_close_nbx(endpoint, &plain));
	close_side(&sender);
	close_side(&receiver);
}

/* All have one tag, so a message that overtakes another lands in the wrong slot. */
static void send_tagged(size_t size)
{
	for (int slot = 0; slot < SLOTS; slot++) {
		receives[slot] = ucp_tag_recv_nbx(receiver.worker, receiver.slots[slot], SLOT_SIZE,
						  size, UINT64_MAX, &plain);
		sends[slot] = ucp_tag_send_nbx(endpoint, sender.slots[slot], size, size, &plain);
	}
	finish_all(sends);
	finish_all(receives);
}

TEST(tag)
{
	check_transfers(&sender, &receiver, send_tagged);
}

static void put(size_t size)
{
	for (int slot = 0; slot < SLOTS; slot++)
		sends[slot] = ucp_put_nbx(endpoint, sender.slots[slot], size,
					  (uintptr_t)receiver.slots[slot], rkey, &plain);
	finish_all(sends);
	finish(ucp_ep_flush_nbx(endpoint, &plain));
}

TEST(put)
{
	check_transfers(&sender, &receiver, put);
}

static void get(size_t size)
{
	for (int slot = 0; slot < SLOTS; slot++)
		receives[slot] = ucp_get_nbx(endpoint, sender.slots[slot], size,
					     (uintptr_t)receiver.slots[slot], rkey, &plain);
	finish_all(receives);
}

TEST(get)
{
	check_transfers(&receiver, &sender, get);
}

/* The header is one byte, the slot. */
static ucs_status_t handle_message(void *unused, const void *header, size_t header_size, void *data,
				   size_t size, const ucp_am_recv_param_t *message)
{
	uint8_t slot = *(const uint8_t *)header;

	CHECK(header_size == 1 && slot < SLOTS);
	EQUAL(size, message_size);
	messages_handled++;
	if (message->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) {
		receives[slot] = ucp_am_recv_data_nbx(receiver.worker, data, receiver.slots[slot],
						      size, &plain);
		return UCS_INPROGRESS;
	}
	memcpy(receiver.slots[slot], data, size);
	receives[slot] = NULL;
	return UCS_OK;
}

static void send_active_messages(size_t size)
{
	ucp_am_handler_param_t handler = {
		.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB,
		.id = HANDLER_ID,
		.cb = handle_message,
	};
	uint8_t headers[SLOTS];

	message_size = size;
	messages_handled = 0;
	OK(ucp_worker_set_am_recv_handler(receiver.worker, &handler));
	for (int slot = 0; slot < SLOTS; slot++) {
		headers[slot] = slot;
		sends[slot] = ucp_am_send_nbx(endpoint, HANDLER_ID, &headers[slot], 1,
					      sender.slots[slot], size, &plain);
	}
	finish_all(sends);
	UNTIL (messages_handled == SLOTS)
		progress();
	finish_all(receives);
}

TEST(active_messages)
{
	check_transfers(&sender, &receiver, send_active_messages);
}
