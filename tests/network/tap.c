// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "tap.h"

#include <arpa/inet.h>
#include <check.h>
#include <errno.h>
#include <linux/if_packet.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>
#include <stdio.h>

#define PORT 4793

union headers {
	struct {
		struct iphdr ip;
		struct udphdr udp;
	} v4;
	struct {
		struct ip6_hdr ip;
		struct udphdr udp;
	} v6;
};

int tap_open(int host, const char *netdev)
{
	struct sockaddr_ll address = { .sll_family = AF_PACKET, .sll_protocol = htons(ETH_P_ALL) };
	int tap;

	enter_host(host);
	CHECK((address.sll_ifindex = (int)if_nametoindex(netdev)));
	tap = socket(AF_PACKET, SOCK_DGRAM | SOCK_NONBLOCK, 0);
	CHECK(tap >= 0);
	OK(setsockopt(tap, SOL_SOCKET, SO_RCVBUFFORCE, &(int){ 64 << 20 }, sizeof(int)));
	OK(bind(tap, (void *)&address, sizeof(address)));
	return tap;
}

static const struct udphdr *udp_header(const union headers *headers, uint16_t protocol)
{
	if (protocol == ETH_P_IP && headers->v4.ip.protocol == IPPROTO_UDP)
		return &headers->v4.udp;
	if (protocol == ETH_P_IPV6 && headers->v6.ip.ip6_nxt == IPPROTO_UDP)
		return &headers->v6.udp;
	return NULL;
}

void tap_print(int tap)
{
	struct tpacket_stats stats;
	socklen_t size;

	for (;;) {
		struct sockaddr_ll from = { 0 };
		union headers headers = { 0 };
		const struct udphdr *udp;

		size = sizeof(from);
		if (recvfrom(tap, &headers, sizeof(headers), 0, (void *)&from, &size) < 0) {
			if (errno == EAGAIN)
				break;
			/* Reported once; the tap works again when the netdev is up. */
			EQUAL(errno, ENETDOWN);
			continue;
		}
		udp = udp_header(&headers, ntohs(from.sll_protocol));
		if (udp && ntohs(udp->dest) == PORT)
			printf("%s:%u ", from.sll_pkttype == PACKET_OUTGOING ? "out" : "in",
			       ntohs(udp->source));
	}
	size = sizeof(stats);
	OK(getsockopt(tap, SOL_PACKET, PACKET_STATISTICS, &stats, &size));
	EQUAL(stats.tp_drops, 0);
}
