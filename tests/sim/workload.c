// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A scenario by the dice: its network, its mishaps and its requests. */
#include "requests.h"

#define LATE_REQUESTS 10
#define MISHAPS 4
/* Past the healing: the late requests, a give-up, an idle expiry, and time for a link to drain. */
#define LONGEST_AFTERMATH (2400 * SECOND)

#define PICK(...)                                                                                  \
	({                                                                                         \
		static const u64 choices[] = { __VA_ARGS__ };                                      \
		choices[random_below(ARRAY_SIZE(choices))];                                        \
	})

/* One statement each, because the order within an initialiser is the compiler's choice. */
static void choose_scenario(void)
{
	scenario.nics = 1 + random_below(MAX_NICS);
	scenario.paths = 1 + random_below(MAX_PATHS);
	scenario.mtu = PICK(1232, 1472, 1472, 8972, 8972);
	scenario.requests = PICK(20, 100, 100, 400, 3000);
	scenario.delay = PICK(5 * US, 20 * US, 200 * US, 5 * MS);
	scenario.jitter = PICK(0, 0, 10 * US, 2 * MS);
	scenario.span = PICK(1 * MS, 50 * MS, 2 * SECOND, 200 * SECOND);
	scenario.bytes_per_us = PICK(125, 1250, 12500);
	scenario.queue_bytes = PICK(32 << 10, 256 << 10, 4 << 20);
	scenario.mark_bytes = PICK(UINT32_MAX, 24 << 10);
	scenario.loss = PICK(0, 0, 10, 100, 500, 1500);
	scenario.burst_loss = PICK(0, 0, 20);
	scenario.duplication = PICK(0, 100, 1000);
	scenario.long_delay = PICK(0, 0, 30);
	scenario.failed_allocations = PICK(0, 0, 0, 500);
	scenario.naks = PICK(0, 200, 3000);
	scenario.cancels = PICK(0, 0, 1000);
	scenario.slow_copies = PICK(0, 3000);
	scenario.black_hole = PICK(0, 0, 0, 0, 1300);
	scenario.dead_path = scenario.paths > 1 && chance(2000);
	scenario.partitions = chance(2000);
	scenario.restarts = chance(2000);
	scenario.longest_cut = scenario.partitions ? PICK(30 * SECOND, 1200 * SECOND) : 0;
	scenario.timer_jitter = PICK(0, 4 * MS);
	scenario.wraps = chance(5000);
	/* An error of 100 ms is where probes would begin to thin out. */
	scenario.longest_round_trip =
		scenario.long_delay ? 0 : 2 * network_longest_way() + 100 * MS;
}

static u32 choose_length(u8 op)
{
	if (chance(6000))
		return random_below(100);
	if (op == SRD_OP_SEND || chance(8000))
		return random_below(8929);
	return random_below(chance(300) && scenario.requests <= 100 ? LONGEST_REQUEST : 200000);
}

struct request *random_request(u32 from, u32 to)
{
	u8 op = random_below(3);
	struct request *request = request_new(from, to, op, choose_length(op));
	struct srd_header *header = &request->out.message.header;

	header->src_qpn = random_below(chance(9000) ? 3 : 300);
	header->dest_qpn = random_bits();
	header->flags = random_bits() & (SRD_HAS_IMM | SRD_ORDERED | SRD_UNSOLICITED);
	header->imm = header->flags & SRD_HAS_IMM ? random_bits() : 0;
	header->phase = header->flags & SRD_ORDERED ? random_below(BLOCK) : 0;
	if (op != SRD_OP_SEND) {
		header->flags |= random_bits() & SRD_APP_KEY;
		header->addr = random_bits();
		header->key = random_bits() >> (header->flags & SRD_APP_KEY ? 0 : 32);
	}
	/* Statuses from 128 up ask for a phase, and are the transport's only to carry. */
	if (chance(scenario.naks))
		request->nak = PICK(SEFA_STATUS_REMOTE_RNR, 128, 255);
	if (chance(scenario.naks / 8))
		request->breaks_at = random_below(header->length);
	return request;
}

static void cancel(void *request, u64 unused)
{
	request_cancel(request);
}

/* Some are of a job that has just begun, and some of an efa link beside the NIC's others. */
static void post(void *argument, u64 in_batch)
{
	struct request *first = argument;
	bool is_new = chance(3000) || (first->is_late && scenario.restarts);
	struct nic *nic = &nics[first->from];

	nic_return(nic);
	if (chance(200))
		nic->host.give_up_s = PICK(10, 40, 925);
	for (struct request *request = first; request < first + in_batch; request++) {
		request->out.message.peer_known_at = is_new ? now : 0;
		request->out.message.give_up_s = chance(2000) ? 10 : nic->host.give_up_s;
		if (!request->is_late && chance(scenario.cancels))
			schedule(now + random_below(4 * scenario.delay), cancel, request, 0);
	}
	requests_post(first, in_batch);
}

static void plan_requests(u64 healed_at)
{
	for (u32 planned = 0, batch; planned < scenario.requests + LATE_REQUESTS;
	     planned += batch) {
		u32 from = random_below(scenario.nics), to = random_below(scenario.nics);
		bool is_late = planned >= scenario.requests;
		struct request *first = NULL;

		batch = 1 + random_below(chance(2000) ? scenario.requests : 3);
		batch = is_late ? 1 : min(batch, scenario.requests - planned);
		for (u32 i = 0; i < batch; i++) {
			struct request *request = random_request(from, to);
			struct srd_header *header = &request->out.message.header;

			if (header->op == SRD_OP_SEND && chance(1000))
				header->flags |= SRD_UNRELIABLE;
			request->is_late = is_late;
			first = first ?: request;
		}
		/* The late ones show that a healed network works, whatever happened before. */
		schedule(is_late ? healed_at + 20 * SECOND + random_below(90 * SECOND)
				 : now + random_below(scenario.span),
			 post, first, batch);
	}
}

static void come_back(void *nic, u64 unused)
{
	nic_return(nic);
}

static void restart(void *nic, u64 unused)
{
	enum presence absence = 1 + random_below(PRESENCES - 1);

	nic_leave(nic, absence, chance(5000));
	schedule(now + random_below(3 * SECOND >> random_below(30)), come_back, nic, 0);
}

static void plan_mishap(void)
{
	u32 from = random_below(scenario.nics), to = random_below(scenario.nics);
	u64 start = now + random_below(scenario.span);
	u64 duration = random_below(scenario.longest_cut >> random_below(chance(5000) ? 12 : 1));

	if (duration)
		network_cut(from, to, start, duration, chance(2000));
	if (duration && chance(3000))
		network_cut(to, from, start, duration, false);
	if (scenario.restarts)
		schedule(now + random_below(scenario.span), restart, &nics[to], 0);
}

static void heal(void *unused, u64 value)
{
	healed = true;
}

void workload_run(void)
{
	u64 healed_at;

	choose_scenario();
	nics_start();
	network_start();
	requests_start(scenario.requests + LATE_REQUESTS);
	for (u32 i = 0; i < scenario.nics; i++)
		nics[i].host.give_up_s = PICK(10, 10, 40, 925);
	for (int i = 0; i < MISHAPS; i++)
		plan_mishap();
	/* Late enough that the last requests have to get through the faults by themselves. */
	healed_at = now + scenario.span + scenario.longest_cut + 30 * SECOND;
	schedule(healed_at, heal, NULL, 0);
	plan_requests(healed_at);
	clock_run(healed_at + LONGEST_AFTERMATH);
	requests_verify();
}
