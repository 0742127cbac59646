/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Intrusive lists. The head is one pointer, because a peer has many; zeroed is empty. */
#ifndef SEFA_FI_LIST_H
#define SEFA_FI_LIST_H

#include "base/provider.h"

struct link {
	struct link *next, *prev; /* a ring; next is NULL outside a list */
};

struct list {
	struct link *first;
};

static inline void link_before(struct link *place, struct link *link)
{
	link->next = place;
	link->prev = place->prev;
	place->prev->next = link; /* NOLINT(clang-analyzer-core.NullDereference): it is a ring. */
	place->prev = link;
}

static inline void list_append(struct list *list, struct link *link)
{
	if (list->first)
		link_before(list->first, link);
	else
		list->first = link->next = link->prev = link;
}

/* A NULL place is the front. */
static inline void list_insert_after(struct list *list, struct link *place, struct link *link)
{
	if (place) {
		link_before(place->next, link);
		return;
	}
	list_append(list, link);
	list->first = link;
}

static inline void list_remove(struct list *list, struct link *link)
{
	if (list->first == link)
		list->first = link->next == link ? NULL : link->next;
	link->prev->next = link->next;
	link->next->prev = link->prev;
	link->next = NULL;
}

static inline bool is_linked(const struct link *link)
{
	return link->next;
}

static inline struct link *list_next(const struct list *list, const struct link *link)
{
	return link->next == list->first ? NULL : link->next;
}

static inline struct link *list_last(const struct list *list)
{
	return list->first ? list->first->prev : NULL;
}

static inline struct link *list_previous(const struct list *list, const struct link *link)
{
	return link == list->first ? NULL : link->prev;
}

static inline void *link_owner(struct link *link, size_t offset)
{
	return link ? (char *)link - offset : NULL;
}

#define list_item(link, type, member) ((type *)link_owner(link, offsetof(type, member)))
#define list_first(list, type, member) list_item((list)->first, type, member)

/* The body may remove the current item, and no other. */
#define list_for_each(item, list, type, member)                                                    \
	for (type *item = list_first(list, type, member), *item##_next;                            \
	     item && (item##_next = list_item(list_next(list, &item->member), type, member), 1);   \
	     item = item##_next)

#endif /* SEFA_FI_LIST_H */
