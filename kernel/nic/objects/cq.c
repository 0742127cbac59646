// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Nothing tells the NIC when a process has made room or asked for an event, so
 * a timer looks, ever less often, for as long as either is awaited.
 */
#include "../../compat.h"
#include "../base/state.h"
#include "cq.h"

#define SHORTEST_INTERVAL_NS (100 * NSEC_PER_USEC)
#define STALLED_INTERVAL_NS (200 * NSEC_PER_USEC)
#define LONGEST_INTERVAL_NS (50 * NSEC_PER_MSEC)
#define ENTRIES_PER_RUN 1024
#define EARLY_DEPTH 64

/* A false position can only stop the process's own CQ, or overwrite it. */
static void advance_consumer(struct sefa_cq *cq, u32 steps)
{
	if (steps <= cq->producer - cq->consumer)
		cq->consumer += steps;
}

static void read_doorbell(struct sefa_cq *cq)
{
	/* Pairs with the process's release: it has read the entries that it counts. */
	u32 word = le32_to_cpu(smp_load_acquire(&cq->doorbell->consumer));

	/* A count that stands still would look new again after 65536 entries. */
	if (word == cq->doorbell_word)
		return;
	advance_consumer(cq, (word - cq->consumer) & SEFA_CQ_DB_COUNT_MASK);
	cq->doorbell_word = word;
	cq->published_at = cq->producer;
	cq->interval_ns = SHORTEST_INTERVAL_NS;
}

static bool has_room(struct sefa_cq *cq, const struct sefa_completion *completion)
{
	struct sefa_sub_cq *sub = &cq->subs[completion->sub_cq];

	if (unlikely(!cq->doorbell))
		return true;
	read_doorbell(cq);
	sub->unread = min(sub->unread, cq->producer - cq->consumer);
	return sub->unread < cq->depth - (cq->locate_reader ? SEFA_CQ_GAP : 0);
}

/*
 * A large ring is asked about early, so that it need never stall. A process that has lately
 * stored its count is not asked, until the ring has stood full for a while.
 */
static void locate_reader(struct sefa_cq *cq)
{
	bool tells = cq->doorbell_word && cq->producer - cq->published_at <= cq->depth &&
		     cq->interval_ns < STALLED_INTERVAL_NS;
	bool is_filling = cq->depth >= EARLY_DEPTH && cq->producer - cq->consumer > cq->depth / 2 &&
			  cq->producer - cq->located_at > cq->depth / 4;

	if (cq->locate_reader && !tells &&
	    (is_filling || (cq->nr_held && !cq->delayed && !cq->timer_set))) {
		cq->located_at = cq->producer;
		sefa_count(cq->nic, SEFA_CQ_LOCATES, 1);
		cq->locate_reader(cq);
	}
}

static void write_entry(struct sefa_cq *cq, struct sefa_completion *completion)
{
	struct sefa_sub_cq *sub = &cq->subs[completion->sub_cq];
	u32 index = completion->sub_cq * cq->depth + (sub->producer & (cq->depth - 1));
	struct sefa_cqe *slot = cq->ring + index * cq->entry_size;
	const struct sefa_cqe *cqe = &completion->cqe;
	u8 flags = cqe->flags | (sub->producer & cq->depth ? 0 : SEFA_CQE_PHASE);

	slot->req_id = cqe->req_id;
	slot->status = cqe->status;
	slot->qpn = cqe->qpn;
	slot->length = cqe->length;
	slot->ah = cqe->ah;
	slot->src_qpn = cqe->src_qpn;
	slot->imm = cqe->imm;
	if (cq->entry_size > SEFA_CQE_SHORT_SIZE)
		memcpy(slot->src_gid, cqe->src_gid, sizeof(slot->src_gid));
	if (completion->message)
		memcpy(slot + 1, completion->message, cqe->length);
	completion->release(completion);
	/* Publishes the entry, and the payload that it stands for. */
	smp_store_release(&slot->flags, flags);
	cq->producer++;
	sub->producer++;
	sub->unread = min(sub->unread + 1, cq->depth);
}

static void unhold(struct sefa_cq *cq, struct sefa_completion *completion)
{
	list_del(&completion->node);
	list_del(&completion->sibling);
	WRITE_ONCE(cq->nr_held, cq->nr_held - 1);
}

static noinline bool write_held(struct sefa_cq *cq)
{
	u32 written = 0;

	while (cq->nr_held && !cq->delayed && written < ENTRIES_PER_RUN) {
		struct sefa_completion *first = list_first_entry(&cq->held, typeof(*first), node);

		if (!has_room(cq, first))
			break;
		unhold(cq, first);
		write_entry(cq, first);
		written++;
	}
	return written;
}

static void notify_by_count(struct sefa_cq *cq)
{
	u32 requests = le32_to_cpu(READ_ONCE(cq->doorbell->arm_count));

	if (cq->announced != cq->producer && requests != cq->events) {
		cq->events = requests;
		cq->raise_event(cq);
	}
	cq->announced = cq->producer;
}

/*
 * The next poll overwrites EFA's arm bit, so it cannot be trusted. The sequence
 * number shows that the process has taken every event so far, and the CQ then
 * counts as armed. That gives spare events, but loses none.
 */
static void notify_by_sequence(struct sefa_cq *cq)
{
	if (cq->announced == cq->producer)
		return;
	read_doorbell(cq);
	if (!((cq->doorbell_word ^ cq->events << SEFA_CQ_DB_SEQ_SHIFT) & SEFA_CQ_DB_SEQ_MASK)) {
		cq->events++;
		cq->announced = cq->producer;
		cq->raise_event(cq);
	} else if (cq->consumer == cq->producer) {
		cq->announced = cq->producer;
	}
}

static void start_timer(struct sefa_cq *cq, u32 interval_ns)
{
	cq->timer_set = true;
	cq->interval_ns = interval_ns;
	hrtimer_start(&cq->timer, interval_ns, HRTIMER_MODE_REL_SOFT);
}

/* Returns true while only the process can make the next step. */
static bool notify(struct sefa_cq *cq)
{
	lockdep_assert_held(&cq->lock);
	locate_reader(cq);
	if (cq->arming == SEFA_ARM_NEVER)
		return cq->nr_held;
	/* Either the process's poll after arming sees the entry, or we see it armed. */
	smp_mb();
	if (cq->arming == SEFA_ARM_BY_COUNT)
		notify_by_count(cq);
	else
		notify_by_sequence(cq);
	return cq->nr_held || cq->announced != cq->producer;
}

static enum hrtimer_restart cq_timer_fn(struct hrtimer *timer)
{
	struct sefa_cq *cq = container_of(timer, struct sefa_cq, timer);
	bool progress;

	sefa_count(cq->nic, SEFA_TIMER_RUNS, 1);
	spin_lock(&cq->lock);
	cq->timer_set = false;
	cq->delayed = false;
	progress = write_held(cq);
	if (notify(cq))
		start_timer(cq, progress ? SHORTEST_INTERVAL_NS :
				       min_t(u32, cq->interval_ns + cq->interval_ns / 4,
					     LONGEST_INTERVAL_NS));
	spin_unlock(&cq->lock);
	return HRTIMER_NORESTART;
}

noinline __flatten void sefa_cq_push(struct sefa_cq *cq, struct sefa_completion *completion,
				     struct list_head *siblings)
{
	u32 delay = sefa_fault_strikes(&cq->nic->faults, SEFA_FAULT_DELAY);

	lockdep_assert_in_softirq();
	spin_lock(&cq->lock);
	if (unlikely(delay) && !cq->nr_held) {
		cq->delayed = true;
		start_timer(cq, sefa_fault_delay_ns(delay));
	}
	if (likely(!cq->nr_held && !cq->delayed && has_room(cq, completion))) {
		write_entry(cq, completion);
	} else {
		sefa_count(cq->nic, SEFA_HELD_CQES, 1);
		list_add_tail(&completion->node, &cq->held);
		list_add_tail(&completion->sibling, siblings);
		WRITE_ONCE(cq->nr_held, cq->nr_held + 1);
		write_held(cq);
	}
	if (notify(cq) && !cq->timer_set)
		start_timer(cq, SHORTEST_INTERVAL_NS);
	spin_unlock(&cq->lock);
}

void sefa_cq_reads_at(struct sefa_cq *cq, u32 slot)
{
	struct sefa_sub_cq *sub = &cq->subs[slot / cq->depth % SEFA_MOST_SUB_CQS];
	u32 i, unread = 0;

	spin_lock_bh(&cq->lock);
	sub->unread = min(sub->unread, (sub->producer - slot) & (cq->depth - 1));
	for (i = 0; i < SEFA_MOST_SUB_CQS; i++)
		unread += cq->subs[i].unread;
	advance_consumer(cq, cq->producer - unread - cq->consumer);
	/* With any left over, the timer is set already. */
	if (write_held(cq) && notify(cq) && !cq->timer_set)
		start_timer(cq, SHORTEST_INTERVAL_NS);
	spin_unlock_bh(&cq->lock);
}

bool sefa_cq_is_read(struct sefa_cq *cq)
{
	bool is_read;

	spin_lock_bh(&cq->lock);
	if (cq->doorbell)
		read_doorbell(cq);
	is_read = cq->consumer == cq->producer;
	spin_unlock_bh(&cq->lock);
	return is_read;
}

void sefa_cq_forget(struct sefa_cq *cq, struct list_head *siblings)
{
	struct sefa_completion *completion;

	do {
		spin_lock_bh(&cq->lock);
		completion = list_first_entry_or_null(siblings, struct sefa_completion, sibling);
		if (completion) {
			unhold(cq, completion);
			completion->release(completion);
		}
		spin_unlock_bh(&cq->lock);
		cond_resched();
	} while (completion);
}

void sefa_cq_init(struct sefa_cq *cq)
{
	spin_lock_init(&cq->lock);
	INIT_LIST_HEAD(&cq->held);
	sefa_timer_setup(&cq->timer, cq_timer_fn);
}

void sefa_cq_destroy(struct sefa_cq *cq)
{
	hrtimer_cancel(&cq->timer);
	WARN_ON(cq->nr_held);
}
