/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* All workqueues are one. */
#ifndef SHIM_LINUX_WORKQUEUE_H
#define SHIM_LINUX_WORKQUEUE_H

#include <linux/jiffies.h>
#include <linux/rcupdate.h>

struct workqueue_struct;

struct work_struct {
	struct shim_job job;
	void (*function)(struct work_struct *work);
};

struct delayed_work {
	struct work_struct work;
};

struct rcu_work {
	struct work_struct work;
	struct rcu_head rcu;
};

extern struct workqueue_struct *system_highpri_wq;

void shim_run_work(struct shim_job *job);
void shim_queue_work(struct work_struct *work, unsigned long delay);
void queue_rcu_work(struct workqueue_struct *queue, struct rcu_work *work);
void cancel_work_sync(struct work_struct *work);
void flush_workqueue(struct workqueue_struct *queue);

#define INIT_WORK(item, run_it)                                                                    \
	(*(item) = (struct work_struct){ .job.run = shim_run_work, .function = (run_it) })
#define INIT_DELAYED_WORK(item, function) INIT_WORK(&(item)->work, function)
#define INIT_RCU_WORK INIT_DELAYED_WORK
#define to_delayed_work(item) container_of(item, struct delayed_work, work)
#define to_rcu_work(item) container_of(item, struct rcu_work, work)

#define alloc_workqueue(name, flags, most_active) system_highpri_wq
#define destroy_workqueue flush_workqueue
#define queue_work(queue, item) (shim_preempt_at(item), shim_queue_work(item, 0))
#define queue_delayed_work(queue, item, delay)                                                     \
	(shim_preempt_at(item), shim_queue_work(&(item)->work, delay))
#define delayed_work_pending(item) READ_ONCE((item)->work.job.pending)
#define cancel_delayed_work_sync(item) cancel_work_sync(&(item)->work)

#endif /* SHIM_LINUX_WORKQUEUE_H */
