/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef SHIM_LINUX_RCULIST_H
#define SHIM_LINUX_RCULIST_H

#include <linux/rcupdate.h>

static inline void list_add_tail_rcu(struct list_head *node, struct list_head *head)
{
	*node = (struct list_head){ .next = head, .prev = head->prev };
	smp_store_release(&head->prev->next, node);
	head->prev = node;
}

static inline void list_del_rcu(struct list_head *node)
{
	smp_store_release(&node->prev->next, node->next);
	node->next->prev = node->prev;
	node->prev = NULL;
}

#define list_for_each_entry_rcu(at, head, member)                                                  \
	for (struct list_head *shim_at = rcu_dereference((head)->next);                            \
	     shim_at != (head) && SHIM_ENTRY(at, member);                                          \
	     shim_at = rcu_dereference(shim_at->next))

#endif /* SHIM_LINUX_RCULIST_H */
