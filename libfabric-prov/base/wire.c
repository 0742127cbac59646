// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/wire.h"

static bool payload_fits(const struct packet *packet)
{
	const struct header *header = &packet->header;

	if (packet->size > wire_max_payload(header->type))
		return false;
	switch (header->type) {
	case PACKET_MESSAGE:
	case PACKET_MORE:
	case PACKET_PUSH:
		return true;
	case PACKET_DATA:
	case PACKET_RESPONSE:
		return header->status <= INT16_MAX;
	case PACKET_START:
		return packet->size <= header->length && header->length <= WIRE_MAX_EAGER;
	case PACKET_READ:
		return !packet->size && header->length <= WIRE_MAX_PAYLOAD;
	case PACKET_WRITE:
		return header->offset + packet->size <= header->length;
	case PACKET_ATOMIC:
		return header->length <= IOV_LIMIT &&
		       header->length * sizeof(struct wire_segment) <= packet->size;
	default:
		return !packet->size;
	}
}

bool sfi_wire_parse(struct packet *packet, const char *bytes, size_t size)
{
	struct header *header = &packet->header;
	uint8_t type = size ? *(const volatile uint8_t *)bytes : 0;
	size_t header_size = wire_header_size(type);

	if (!type || type >= PACKET_TYPES || size < header_size)
		return false;
	*header = (struct header){ 0 };
	wire_copy_header(header, bytes, header_size);
	/* The sender may still be writing to a ring, so only the copy is read from here on. */
	__asm__ volatile("" : : "r"(header) : "memory");
	header->type = type;
	packet->payload = bytes + header_size;
	packet->size = size - header_size;
	if (type == PACKET_MESSAGE)
		header->length = packet->size;
	/* With these bounds, no sum of an offset and a length overflows. */
	return header->length <= MAX_TRANSFER_SIZE && header->offset <= MAX_TRANSFER_SIZE &&
	       header->lag <= MIN(header->sequence, WIRE_WINDOW) && payload_fits(packet);
}
