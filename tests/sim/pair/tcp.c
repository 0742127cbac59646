// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A TCP flow that never ends. Its window is CUBIC's in the Reno-friendly region (RFC 9438). */
#include "pair.h"

#define BETA 0.7
#define ALPHA (3 * (1 - BETA) / (1 + BETA))

u64 tcp_bytes;
static double window = 10; /* in packets */
static u64 in_flight, next_number, recovery_end;

static void acked(void *unused, u64 number)
{
	window += recovery_end ? ALPHA / window : 1;
	in_flight--;
	tcp_start(NULL, 0);
}

static void lost_or_marked(void *unused, u64 number)
{
	if (number >= recovery_end) {
		window = max(window * BETA, 2.0);
		recovery_end = next_number;
	}
	in_flight--;
	tcp_start(NULL, 0);
}

void tcp_start(void *unused, u64 value)
{
	for (; (double)in_flight < window; in_flight++) {
		struct fate fate = path_enqueue(1, 0, network.mtu);
		/* Without jitter, the flow that is in step with the queue would never lose. */
		u64 jitter = random_below(network.mtu * US / network.bytes_per_us);

		tcp_bytes += fate.is_dropped ? 0 : network.mtu;
		schedule(fate.arrives_at + network.delay + jitter,
			 fate.is_dropped || fate.is_marked ? lost_or_marked : acked, NULL,
			 next_number++);
	}
}
