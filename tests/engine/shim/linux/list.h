/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef SHIM_LINUX_LIST_H
#define SHIM_LINUX_LIST_H

#include <linux/kernel.h>

struct list_head {
	struct list_head *next, *prev;
};

#define LIST_HEAD(name) struct list_head name = { &(name), &(name) }

static inline void INIT_LIST_HEAD(struct list_head *head)
{
	head->next = head;
	head->prev = head;
}

static inline bool list_empty(const struct list_head *head)
{
	return head->next == head;
}

static inline bool list_is_singular(const struct list_head *head)
{
	return !list_empty(head) && head->next == head->prev;
}

static inline void shim_link(struct list_head *left, struct list_head *right)
{
	left->next = right;
	right->prev = left;
}

static inline void list_add(struct list_head *node, struct list_head *head)
{
	shim_link(node, head->next);
	shim_link(head, node);
}

static inline void list_add_tail(struct list_head *node, struct list_head *head)
{
	list_add(node, head->prev);
}

/* Like the kernel's, it leaves the node unusable. */
static inline void list_del(struct list_head *node)
{
	shim_link(node->prev, node->next);
	*node = (struct list_head){ NULL, NULL };
}

static inline void list_del_init(struct list_head *node)
{
	list_del(node);
	INIT_LIST_HEAD(node);
}

static inline void list_move(struct list_head *node, struct list_head *head)
{
	list_del(node);
	list_add(node, head);
}

static inline void list_move_tail(struct list_head *node, struct list_head *head)
{
	list_del(node);
	list_add_tail(node, head);
}

static inline void list_splice(const struct list_head *from, struct list_head *head)
{
	if (list_empty(from))
		return;
	shim_link(from->prev, head->next);
	shim_link(head, from->next);
}

static inline void list_splice_init(struct list_head *from, struct list_head *head)
{
	list_splice(from, head);
	INIT_LIST_HEAD(from);
}

#define list_splice_tail(from, head) list_splice(from, (head)->prev)
#define list_splice_tail_init(from, head) list_splice_init(from, (head)->prev)

#define list_entry container_of
#define list_first_entry(head, type, member) container_of((head)->next, type, member)
#define list_first_entry_or_null(head, type, member)                                               \
	(list_empty(head) ? NULL : list_first_entry(head, type, member))

/* The loops make no entry of the list's head, which UBSan would report. */
#define SHIM_ENTRY(at, member) ((at) = container_of(shim_at, typeof(*(at)), member))
#define list_for_each_entry(at, head, member)                                                      \
	for (struct list_head *shim_at = (head)->next;                                             \
	     shim_at != (head) && SHIM_ENTRY(at, member); shim_at = shim_at->next)
#define list_for_each_entry_safe(at, after, head, member)                                          \
	for (struct list_head *shim_at = (head)->next, *shim_after;                                \
	     shim_at != (head) &&                                                                  \
	     (shim_after = shim_at->next, (void)((after) = NULL), SHIM_ENTRY(at, member));         \
	     shim_at = shim_after)

struct hlist_node {
	struct hlist_node *next, **pprev;
};

struct hlist_head {
	struct hlist_node *first;
};

#define INIT_HLIST_HEAD(head) ((head)->first = NULL)
#define INIT_HLIST_NODE(node) (*(node) = (struct hlist_node){ NULL, NULL })
#define hlist_empty(head) (!(head)->first)
#define hlist_unhashed(node) (!(node)->pprev)
#define hlist_entry container_of
#define hlist_del_init hlist_del

static inline void hlist_add_head(struct hlist_node *node, struct hlist_head *head)
{
	*node = (struct hlist_node){ head->first, &head->first };
	if (node->next)
		node->next->pprev = &node->next;
	head->first = node;
}

static inline void hlist_del(struct hlist_node *node)
{
	*node->pprev = node->next;
	if (node->next)
		node->next->pprev = node->pprev;
	INIT_HLIST_NODE(node);
}

#define hlist_for_each_entry_safe(at, after, head, member)                                         \
	for (struct hlist_node *shim_at = (head)->first;                                           \
	     shim_at && ((after) = shim_at->next, SHIM_ENTRY(at, member)); shim_at = (after))
#define hlist_for_each_entry(at, head, member)                                                     \
	for (struct hlist_node *shim_at = (head)->first; shim_at && SHIM_ENTRY(at, member);        \
	     shim_at = shim_at->next)

#endif /* SHIM_LINUX_LIST_H */
