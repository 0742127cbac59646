// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "process.h"

/* However slow the machine, a completion that has taken so long will never come. */
#define PATIENCE_NS (30 * NSEC_PER_SEC)
#define STEPS_PER_DEVICE 3000

#define for_each_lane(lane, process)                                                               \
	for (struct lane * (lane) = (process)->lanes;                                              \
	     (lane) < (process)->lanes + LANES_PER_PROCESS; (lane)++)

static u32 nr_finished;

static void make_ah(struct process *process, u32 netdev)
{
	struct device *device = &process->device;

	user_create_ah(&device->context, &device->ahs[netdev], process->netdevs[netdev]);
	/* The delays make posts too slow to crowd a connection. */
	if (!one_in(4))
		WRITE_ONCE(device->ahs[netdev].ah->striped, true);
	WRITE_ONCE(device->ah_numbers[netdev], device->ahs[netdev].number);
}

static void open_device(struct process *process)
{
	struct device *device = &process->device;
	bool efa = process->index == NR_PROCESSES - 1;

	mutex_lock(&process->lock);
	user_open(&device->context, process->netdevs[process->index % NR_NETDEVS], efa);
	user_create_cq(&device->context, &device->cq, one_in(2) ? 8 : 128,
		       efa || one_in(2) ? sizeof(struct sefa_cqe) : SEFA_CQE_LONG_SIZE, !efa);
	for (u32 i = 0; i < NR_NETDEVS; i++)
		make_ah(process, i);
	for_each_lane (lane, process) {
		lane->device = device;
		lane->index = process->index * LANES_PER_PROCESS + (lane - process->lanes);
		lane_begin(lane);
	}
	process->open = true;
	mutex_unlock(&process->lock);
}

static struct lane *find_lane(struct process *process, u16 qpn)
{
	for_each_lane (lane, process)
		if (lane->life && lane->qp.number == qpn)
			return lane;
	shim_fail("QP %u has a completion after its end", qpn);
}

static bool poll_some(struct process *process, u32 most)
{
	struct user_completion completion;
	u32 done;

	for (done = 0; done < most && user_poll(&process->device.cq, &completion); done++)
		lane_complete(find_lane(process, completion.cqe.qpn), &completion);
	return done;
}

static void drain(struct process *process, struct lane *lane)
{
	struct user_cq *cq = &process->device.cq;
	u64 give_up_at = ktime_get_ns() + PATIENCE_NS;
	/* Unsolicited completions answer nothing that was posted, and can only be counted. */
	u32 end = user_cq_end(cq);

	while (!lane_is_flushed(lane) || (s32)(end - cq->consumer) > 0) {
		if (!poll_some(process, 16))
			shim_relax();
		if (ktime_get_ns() > give_up_at)
			shim_fail("a QP in ERR never completed %u requests, or a receive",
				  lane->nr_requests);
	}
}

/* With the lock held. A QP that is only reset is used for the next life. */
static void end_life(struct process *process, struct lane *lane, bool may_reset)
{
	bool drains = calm || lane->failed || one_in(2);

	if (drains) {
		lane_fail(lane);
		drain(process, lane);
		ledger_life_drained(lane->life);
		count(qps_drained);
	}
	if (may_reset && one_in(3)) {
		user_reset_qp(&lane->qp);
		count(qps_reset);
	} else {
		user_destroy_qp(&lane->qp);
		count_by(qps_destroyed_busy, lane->nr_requests > 0);
	}
	poll_some(process, process->device.cq.depth);
	lane_end(lane);
}

/* Counters belong to the NIC, so a process that shares one leaves them to the other. */
static void take_counters(struct process *process)
{
	struct user_context *context = &process->device.context;

	count_by(cq_events, READ_ONCE(process->device.cq.events));
	if (process->index + NR_NETDEVS < NR_PROCESSES || process->index >= NR_NETDEVS)
		return;
	count_by(same_host_requests, sefa_counter_read(context->nic, SEFA_LOCAL_WRS));
	count_by(retransmits, sefa_counter_read(context->nic, SEFA_RETRANS_PKTS));
	count_by(rnr_retries, sefa_counter_read(context->nic, SEFA_RNR_RETRIES));
	count_by(held_completions, sefa_counter_read(context->nic, SEFA_HELD_CQES));
	count_by(doorbells_polled, sefa_counter_read(context->nic, SEFA_POLLING_STARTS));
}

static void close_device(struct process *process)
{
	struct device *device = &process->device;

	mutex_lock(&process->lock);
	process->open = false;
	for_each_lane (lane, process)
		end_life(process, lane, false);
	take_counters(process);
	for (u32 i = 0; i < NR_NETDEVS; i++)
		user_destroy_ah(&device->ahs[i]);
	user_destroy_cq(&device->cq);
	user_close(&device->context);
	mutex_unlock(&process->lock);
	count(devices_closed);
}

/* The best time to take an object away is while a task stands still in the middle of using it. */
static void age(struct process *process, struct lane *lane)
{
	bool is_due = READ_ONCE(lane->damaged) ? one_in(4) : !lane->steps_left--;

	if (is_due || shim_is_stalled_on(lane->qp.qp)) {
		shim_task.never_delayed = !is_due;
		mutex_lock(&process->lock);
		end_life(process, lane, true);
		shim_task.never_delayed = false;
		lane_begin(lane);
		mutex_unlock(&process->lock);
	} else if (lane->inbox.bytes && shim_is_stalled_on(lane->inbox.mr)) {
		lane_drop_inbox(lane);
	} else if (one_in(120) || shim_is_stalled_on(lane->window.mr)) {
		lane_drop_memory(lane);
	}
}

static void step(struct process *process)
{
	struct lane *lane = &process->lanes[below(LANES_PER_PROCESS)];
	bool busy = false;

	if (one_in(2))
		busy |= lane_post_receives(lane);
	if (one_in(lane == &process->lanes[LANES_PER_PROCESS - 1] ? 16 : 2))
		busy |= lane_post_requests(lane);
	if (!process->device.context.efa && one_in(16))
		user_arm(&process->device.cq);
	busy |= poll_some(process, below(32));
	for (u32 i = 0; !calm && i < LANES_PER_PROCESS; i++)
		age(process, &process->lanes[i]);
	if (!busy)
		shim_relax();
}

/* Goes on receiving until the requests of every process have completed. */
static void finish_calmly(struct process *process)
{
	u64 give_up_at = ktime_get_ns() + PATIENCE_NS;

	for_each_lane (lane, process)
		while (lane->nr_requests) {
			step(process);
			if (ktime_get_ns() > give_up_at)
				shim_fail("%u requests never completed", lane->nr_requests);
		}
	__atomic_fetch_add(&nr_finished, 1, __ATOMIC_RELAXED);
	while (READ_ONCE(nr_finished) < NR_PROCESSES)
		step(process);
}

void process_run(void *argument)
{
	struct process *process = argument;

	do {
		open_device(process);
		while (!ledger_is_full() && (calm || below(STEPS_PER_DEVICE)))
			step(process);
		if (calm)
			finish_calmly(process);
		close_device(process);
	} while (!ledger_is_full());
}

static void sabotage(struct process *process)
{
	struct lane *lane = &process->lanes[below(LANES_PER_PROCESS)];
	struct device *device = &process->device;
	u32 choice = below(40), netdev = below(NR_NETDEVS);

	if (choice < 20) {
		WRITE_ONCE(lane->damaged, true);
		lane_fail(lane);
	} else if (choice < 28) {
		lane_drop_source(lane);
		WRITE_ONCE(lane->damaged, true);
		count(mrs_deregistered);
	} else if (choice < 34) {
		user_destroy_ah(&device->ahs[netdev]);
		make_ah(process, netdev);
		count(ahs_destroyed);
	} else if (choice < 38) {
		/* All but the last, which would stop the NIC. */
		for (int fault = 0; fault < SEFA_FAULT_UNRESPONSIVE; fault++)
			sefa_faults_set(&device->context.nic->faults, fault, one_in(8) ? 5 : 0);
	} else {
		wire_reset_port(device->context.netdev);
		count(ports_reset);
	}
}

void process_sabotage(struct process *process)
{
	mutex_lock(&process->lock);
	if (process->open)
		sabotage(process);
	mutex_unlock(&process->lock);
}
