/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The queues of posted receives and of unexpected messages. Each is a list, oldest first, and a
 * search gives the oldest entry that matches. An entry that a search has passed over goes into an
 * index, so that no later one passes it again. Traffic that matches in order needs no index.
 */
#ifndef SEFA_FI_QUEUE_H
#define SEFA_FI_QUEUE_H

#include "protocol/receive.h"

#define MAX_MASKS 8

/* A hash table of the queue's oldest entries. Each bucket has them in the queue's order. */
struct index {
	struct list *buckets; /* NULL if there is none */
	size_t mask;
	struct link *last; /* the newest entry that it has */
};

/* Both kinds of queue are empty when zeroed, and own no memory when empty. */
struct posted_queue {
	struct list list;
	size_t count;
	uint64_t posts;
	struct index index;
	uint64_t masks[MAX_MASKS]; /* the values of ignore among the indexed receives */
	size_t mask_count;
};

struct unexpected_queue {
	struct list list;
	size_t count, losses;
	/* An index for each kind of receive: what it ignores, and whether it names a source. */
	struct view {
		struct index index;
		uint64_t ignore;
		bool directed;
	} views[MESSAGE_VIEWS];
	size_t oldest_view;
	size_t passed; /* entries, by searches that had no view */
};

void sfi_queue_add_receive(struct posted_queue *queue, struct receive *receive);
void sfi_queue_remove_receive(struct posted_queue *queue, struct receive *receive);
struct receive *sfi_queue_find_receive(struct posted_queue *queue, const struct envelope *message);

void sfi_queue_add_message(struct unexpected_queue *queue, struct message *message);
void sfi_queue_remove_message(struct unexpected_queue *queue, struct message *message);
struct message *sfi_queue_find_message(struct unexpected_queue *queue,
				       const struct receive *receive);

#endif /* SEFA_FI_QUEUE_H */
