/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef SHIM_LINUX_LLIST_H
#define SHIM_LINUX_LLIST_H

#include <linux/atomic.h>
#include <linux/list.h>

struct llist_node {
	struct llist_node *next;
};

struct llist_head {
	struct llist_node *first;
};

#define llist_entry container_of
#define llist_empty(head) (!READ_ONCE((head)->first))
#define llist_del_all(head) xchg(&(head)->first, NULL)
#define __llist_add llist_add

static __always_inline void llist_add(struct llist_node *node, struct llist_head *head)
{
	struct llist_node *first;

	do
		node->next = first = READ_ONCE(head->first);
	while (cmpxchg(&head->first, first, node) != first);
}

#define llist_for_each_entry_safe(at, after, first, member)                                        \
	for (struct llist_node *shim_at = (first), *shim_after;                                    \
	     shim_at &&                                                                            \
	     (shim_after = shim_at->next, (void)((after) = NULL), SHIM_ENTRY(at, member));         \
	     shim_at = shim_after)

#endif /* SHIM_LINUX_LLIST_H */
