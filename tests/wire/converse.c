// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * One end of a connection, driven by lines of text. It echoes each, and adds what the transport
 * sends ("<") and what it tells its NIC ("="). Its dice always give OWN_ID.
 *
 *	> HEADER PAYLOAD	a packet arrives: its header in hex, and the size of its payload
 *	post OP FLAGS LENGTH	a request starts, with the other fields as in sample
 *	cancel			the latest request or read response is cancelled
 *	wait MICROSECONDS
 *	give-up SECONDS		for the requests that follow
 *	icmp BYTES		"port unreachable" arrives, and quotes these bytes, in hex
 *	leave			the link goes; packets then find none
 *	state			what the connection knows of why its peer cannot be reached
 *
 * A request to QP 0 is refused with status 9.
 */
#include <packets.h>
#include <sefa/rings.h>
#include <srd/srd.h>
#include <stdio.h>
#include <stdlib.h>

#define OWN_ID 0x8877665544332211
#define COOKIE 0x0c0c0c0c0c0c0c0c
#define MTU 1232

static const struct srd_header sample = {
	.addr = 0xa7a6a5a4a3a2a1a0,
	.key = 0xb7b6b5b4b3b2b1b0,
	.imm = 0xc3c2c1c0,
	.qkey = 0xd3d2d1d0,
	.dest_qpn = 0xe1e0,
	.src_qpn = 0xf1f0,
	.phase = 0x20,
};

static struct srd_conn connection;
static struct srd_message *latest;
static bool connected, has_left;
static u64 now = 1000000000;

static void *allocate(struct srd_conn *conn, size_t size)
{
	return calloc(1, size);
}

static void release(struct srd_conn *conn, void *memory)
{
	free(memory);
}

static u64 dice(struct srd_conn *conn)
{
	return OWN_ID;
}

static u64 sign(const struct srd_host *host, const void *data, size_t size)
{
	return COOKIE;
}

static void *decide(const struct srd_header *h, u8 *status, size_t size)
{
	printf("= request op %u flags %#x length %u qkey %#x qp %#x from %#x", h->op, h->flags,
	       h->length, h->qkey, h->dest_qpn, h->src_qpn);
	printf(" address %#llx key %#llx imm %#x phase %u\n", h->addr, h->key, h->imm, h->phase);
	*status = h->dest_qpn ? 0 : SEFA_STATUS_REMOTE_BAD_QP;
	return *status ? NULL : calloc(1, size);
}

static struct srd_inbound *admit(struct srd_conn *conn, const struct srd_header *header, u8 *status)
{
	return decide(header, status, sizeof(struct srd_inbound));
}

static struct srd_message *admit_read(struct srd_conn *conn, const struct srd_header *header,
				      u8 *status)
{
	return latest = decide(header, status, sizeof(*latest));
}

static void finish(struct srd_conn *conn, struct srd_inbound *inbound, bool whole)
{
	puts(whole ? "= received" : "= abandoned");
	free(inbound);
}

static void complete(struct srd_conn *conn, struct srd_message *message, u8 status)
{
	printf("= completed with status %u\n", status);
	if (message == latest)
		latest = NULL;
	free(message);
}

static void event(struct srd_conn *conn, enum srd_event kind, u32 amount)
{
}

static const struct srd_ops ops = {
	.alloc = allocate,
	.free = release,
	.random = dice,
	.sign = sign,
	.admit = admit,
	.finish = finish,
	.admit_read = admit_read,
	.complete = complete,
	.event = event,
};
static struct srd_host host = { .ops = &ops };

static void connect_once(void)
{
	if (!connected) {
		srd_conn_init(&connection, &host, 0, now);
		srd_set_mtu(&connection, MTU);
	}
	connected = true;
}

static void show(const u8 *header, u32 size, u32 payload)
{
	printf("< ");
	for (u32 i = 0; i < size; i++)
		printf("%02x", header[i]);
	printf(" %u\n", payload);
}

static void transmit(void)
{
	static struct srd_batch batch;

	while (connected && srd_next_batch(&connection, now, &batch)) {
		struct srd_piece *at = batch.pieces, *end = at + batch.nr_pieces;

		for (u32 start = 0; start < batch.size; start += batch.segment_size) {
			struct srd_piece *head = at++;

			show(batch.headers + head->offset, head->length,
			     min(batch.size - start, batch.segment_size) - head->length);
			while (at < end && at->message)
				at++;
			at = srd_next_packet(&batch, head, at);
		}
	}
}

/* Returns the number of bytes. */
static u32 read_hex(const char **text, u8 bytes[SRD_MAX_HEADER])
{
	u32 size = 0;

	for (; **text > ' ' && size < SRD_MAX_HEADER; *text += 2)
		bytes[size++] = strtoul((char[]){ (*text)[0], (*text)[1], 0 }, NULL, 16);
	return size;
}

static void take_icmp(const char *text)
{
	u8 quoted[SRD_MAX_HEADER];
	u32 size = read_hex(&text, quoted);

	srd_port_unreachable(&connection, now, quoted, size);
}

static void leave(void)
{
	struct srd_reply goodbye = { 0 };

	if (connected) {
		srd_goodbye(&connection, &goodbye);
		srd_conn_close(&connection, SEFA_STATUS_FLUSHED);
	}
	if (goodbye.size)
		show(goodbye.bytes, goodbye.size, 0);
	connected = false;
	has_left = true;
}

static void show_state(void)
{
	struct srd_info info;

	srd_conn_info(&connection, &info);
	printf("= no link %d, other version %u\n", info.no_link, info.other_version);
}

static void arrive(const char *text)
{
	struct srd_placement placements[SRD_MAX_CHUNKS];
	enum srd_verdict verdict = SRD_CONNECT;
	u8 header[SRD_MAX_HEADER];
	struct srd_packet packet = { .header = header };
	struct srd_reply reply;
	u32 count = 0;

	packet.header_size = read_hex(&text, header);
	packet.size = packet.header_size + strtoul(text, NULL, 10);
	if (has_left) {
		verdict = SRD_DROP_STRANGER;
		srd_screen_no_link(&packet, &reply);
	} else if (!connected) {
		verdict = srd_screen(&host, now, &(struct srd_address){ 0 }, &packet, &reply);
	}
	if (verdict == SRD_CONNECT) {
		connect_once();
		verdict = srd_receive(&connection, now, &packet, placements, &count, &reply);
	}
	if (verdict != SRD_ACCEPTED)
		puts("= dropped");
	if (reply.size)
		show(reply.bytes, reply.size, 0);
	for (u32 i = 0; i < count; i++)
		printf("= placed %u bytes at %u, from %u\n", placements[i].length,
		       placements[i].offset, placements[i].from);
	if (count)
		srd_placed(&connection, now, placements, count);
}

static void post(char *text)
{
	latest = calloc(1, sizeof(*latest));
	if (!latest)
		abort();
	latest->header = sample;
	latest->give_up_s = host.give_up_s;
	latest->header.op = strtoul(text, &text, 0);
	latest->header.flags = strtoul(text, &text, 0);
	latest->header.length = strtoul(text, &text, 0);
	connect_once();
	srd_send(&connection, latest, now);
}

int main(void)
{
	char line[2 * SRD_MAX_HEADER + 32];

	while (fgets(line, sizeof(line), stdin)) {
		fputs(line, stdout);
		if (line[0] == '>') {
			arrive(line + strlen("> "));
		} else if (line[0] == 'p') {
			post(line + strlen("post"));
		} else if (line[0] == 'c' && latest) {
			srd_cancel(&connection, latest, SEFA_STATUS_REMOTE_BAD_KEY, now);
		} else if (line[0] == 'w') {
			now += 1000 * strtoull(line + strlen("wait"), NULL, 10);
			srd_timeout(&connection, now, now);
		} else if (line[0] == 'g') {
			host.give_up_s = strtoul(line + strlen("give-up"), NULL, 10);
		} else if (line[0] == 'i') {
			take_icmp(line + strlen("icmp "));
		} else if (line[0] == 'l') {
			leave();
		} else if (line[0] == 's') {
			show_state();
		}
		transmit();
	}
	return 0;
}
