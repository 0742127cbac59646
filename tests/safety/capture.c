// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "capture.h"

#include <arpa/inet.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <sys/socket.h>
#include <sys/uio.h>

#define PORT 4793
#define HOST_2 0xc0000202
/* Below the NIC's own source ports. */
#define INJECTING_PORT 4000

static int listener, host_1_listener, injector;

void capture_start(void)
{
	struct sockaddr_in from = { AF_INET, htons(INJECTING_PORT) };

	enter_host(2);
	listener = socket(AF_PACKET, SOCK_DGRAM | SOCK_NONBLOCK, htons(ETH_P_IP));
	enter_host(1);
	host_1_listener = socket(AF_PACKET, SOCK_DGRAM | SOCK_NONBLOCK, htons(ETH_P_IP));
	injector = socket(AF_INET, SOCK_DGRAM, 0);
	CHECK(listener >= 0 && host_1_listener >= 0 && injector >= 0);
	OK(setsockopt(listener, SOL_SOCKET, SO_RCVBUFFORCE, &(int){ 32 << 20 }, sizeof(int)));
	OK(bind(injector, (void *)&from, sizeof(from)));
}

static bool read_packet(int from, struct packet *packet)
{
	struct {
		struct iphdr ip;
		struct udphdr udp;
	} headers;
	struct iovec parts[] = { { &headers, sizeof(headers) },
				 { packet->bytes, sizeof(packet->bytes) } };
	ssize_t size;

	while ((size = readv(from, parts, 2)) > 0) {
		packet->size = size - sizeof(headers);
		if (headers.ip.protocol == IPPROTO_UDP && ntohs(headers.udp.dest) == PORT &&
		    ntohs(headers.udp.source) != INJECTING_PORT)
			return true;
	}
	return false;
}

bool capture_next(struct packet *packet)
{
	return read_packet(listener, packet);
}

uint64_t capture_id_of_host_1(void)
{
	struct packet packet;
	uint64_t id = 0;

	while (read_packet(host_1_listener, &packet))
		if (packet.data.prefix.type == SRD_TYPE_DATA)
			id = packet.data.id;
	return id;
}

void inject(const struct packet *packet)
{
	struct sockaddr_in to = { AF_INET, htons(PORT), { htonl(HOST_2) } };

	EQUAL(sendto(injector, packet->bytes, packet->size, 0, (void *)&to, sizeof(to)),
	      packet->size);
}
