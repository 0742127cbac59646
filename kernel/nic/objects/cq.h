/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A completion queue. What does not fit is held back, if a doorbell tells how much fits. */
#ifndef SEFA_NIC_OBJECTS_CQ_H
#define SEFA_NIC_OBJECTS_CQ_H

#include <linux/hrtimer.h>
#include <linux/spinlock.h>
#include <sefa/rings.h>

/*
 * Slots that stay empty where the reader is located by its slot. It can be anywhere from one
 * behind the consumer count (arming stores a count that includes the entry being read) to the
 * producer, and no two of those positions may share a slot.
 */
#define SEFA_CQ_GAP 2
#define SEFA_MOST_SUB_CQS 8

struct sefa_nic;

/* Part of the request or message that it ends, so that holding it back cannot fail. */
struct sefa_completion {
	struct list_head node;
	struct list_head sibling; /* while it is held, among those of its queue */
	struct sefa_cqe cqe;
	u8 sub_cq;
	const u8 *message; /* the cqe.length bytes that go in a long entry, or NULL */
	/* Called under the CQ's lock, just before the process can see the entry. */
	void (*release)(struct sefa_completion *completion);
};

enum sefa_arming {
	SEFA_ARM_NEVER,
	SEFA_ARM_BY_COUNT, /* native */
	SEFA_ARM_BY_SEQUENCE, /* EFA */
};

/*
 * One of the rings that lie end to end in a CQ. The doorbell counts the entries read from all
 * of them, and a fault finds the reader in one. Either bounds what is unread here.
 */
struct sefa_sub_cq {
	u32 producer;
	u32 unread; /* at most */
};

struct sefa_cq {
	/* Set by the owner before sefa_cq_init(). */
	struct sefa_nic *nic;
	void *ring;
	const struct sefa_cq_doorbell *doorbell; /* NULL: overwrite, and never arm */
	u32 depth; /* of each sub-CQ: a power of two, at most 32768 */
	u32 entry_size;
	bool with_source_gid;
	enum sefa_arming arming;
	void (*raise_event)(struct sefa_cq *cq);
	/* For a process whose doorbell may lag. Asks for a call of sefa_cq_reads_at(). */
	void (*locate_reader)(struct sefa_cq *cq);

	spinlock_t lock; /* for all below */
	u32 producer; /* of all sub-CQs together */
	u32 consumer; /* likewise; at least */
	u32 doorbell_word; /* as last read */
	u32 published_at; /* the producer when the word last changed */
	u32 located_at; /* the producer when the reader was last asked for */
	u32 events; /* by count: the last arm_count served; by sequence: how many so far */
	u32 announced; /* the producer at the last event */
	struct list_head held;
	u32 nr_held;
	bool delayed; /* by a fault, until the timer runs */
	bool timer_set;
	u32 interval_ns;
	struct sefa_sub_cq subs[SEFA_MOST_SUB_CQS];
	struct hrtimer timer;
};

void sefa_cq_init(struct sefa_cq *cq);
void sefa_cq_destroy(struct sefa_cq *cq);
/* With bottom halves off. The phase bit is the CQ's to set. If held back, it joins siblings. */
void sefa_cq_push(struct sefa_cq *cq, struct sefa_completion *completion,
		  struct list_head *siblings);
/* The process is reading this slot, so it is done with all before it in that sub-CQ. */
void sefa_cq_reads_at(struct sefa_cq *cq, u32 slot);
/* True if the process is known to have read every entry in the ring. */
bool sefa_cq_is_read(struct sefa_cq *cq);
/* Discards the completions that are held back for one queue. */
void sefa_cq_forget(struct sefa_cq *cq, struct list_head *siblings);

static inline u32 sefa_cq_backlog(const struct sefa_cq *cq)
{
	return READ_ONCE(cq->nr_held);
}

#endif /* SEFA_NIC_OBJECTS_CQ_H */
