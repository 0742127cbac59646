// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "protocol/queue.h"

/* A queue of this many is searched faster than it is indexed. */
#define SHORT_QUEUE 16

static struct list *bucket_of(const struct index *index, uint64_t tag, const struct peer *peer)
{
	return &index->buckets[hash_mix(hash_mix(hash_mix(0, tag), (uintptr_t)peer), 0) &
			       index->mask];
}

static void drop_index(struct index *index)
{
	for (size_t i = 0; index->buckets && i <= index->mask; i++)
		while (index->buckets[i].first)
			list_remove(&index->buckets[i], index->buckets[i].first);
	free(index->buckets);
	*index = (struct index){ 0 };
}

/* An index that its queue has outgrown starts again, empty. False without memory. */
static bool fit_index(struct index *index, size_t count)
{
	size_t size = SHORT_QUEUE;

	if (index->buckets && count <= 4 * index->mask)
		return true;
	drop_index(index);
	while (size < count / 2)
		size *= 2;
	index->buckets = calloc(size, sizeof(struct list));
	index->mask = size - 1;
	return index->buckets;
}

/* For an entry that is about to leave its list, with count others staying. */
static void leave_index(struct index *index, const struct list *list, const struct link *link,
			size_t count)
{
	if (index->last == link)
		index->last = list_previous(list, link);
	if (count <= index->mask / 16)
		drop_index(index);
}

static struct link *first_unindexed(const struct index *index, const struct list *list)
{
	return index->last ? list_next(list, index->last) : list->first;
}

/* Notes the mask if it is new. Once there is no room for more, the last one ignores all. */
static uint64_t mask_for(struct posted_queue *queue, uint64_t ignore)
{
	for (size_t i = 0; i < queue->mask_count; i++)
		if (queue->masks[i] == ignore)
			return ignore;
	if (queue->mask_count == MAX_MASKS)
		return UINT64_MAX;
	if (queue->mask_count == MAX_MASKS - 1)
		ignore = UINT64_MAX;
	return queue->masks[queue->mask_count++] = ignore;
}

static struct list *bucket_of_receive(struct posted_queue *queue, const struct receive *receive)
{
	return bucket_of(&queue->index, receive->envelope.tag & ~mask_for(queue, receive->ignore),
			 receive->envelope.peer);
}

void sfi_queue_add_receive(struct posted_queue *queue, struct receive *receive)
{
	receive->envelope.id = queue->posts++;
	list_append(&queue->list, &receive->envelope.link);
	queue->count++;
}

void sfi_queue_remove_receive(struct posted_queue *queue, struct receive *receive)
{
	queue->count--;
	if (unlikely(queue->index.buckets)) {
		if (is_linked(&receive->by_key))
			list_remove(bucket_of_receive(queue, receive), &receive->by_key);
		leave_index(&queue->index, &queue->list, &receive->envelope.link, queue->count);
	}
	list_remove(&queue->list, &receive->envelope.link);
	receive->by_key = (struct link){ 0 };
}

/* The message may be wanted under any of the masks, from its own source or from any. */
static struct receive *find_indexed_receive(const struct posted_queue *queue,
					    const struct envelope *message)
{
	struct receive *oldest = NULL;

	for (size_t i = 0; i < 2 * queue->mask_count; i++) {
		struct list *bucket = bucket_of(&queue->index, message->tag & ~queue->masks[i / 2],
						i % 2 ? message->peer : NULL);

		list_for_each (receive, bucket, struct receive, by_key) {
			if (oldest && receive->envelope.id > oldest->envelope.id)
				break;
			if (receive_matches(receive, message))
				oldest = receive;
		}
	}
	return oldest;
}

struct receive *sfi_queue_find_receive(struct posted_queue *queue, const struct envelope *message)
{
	struct link *link = queue->list.first;
	struct index *index = &queue->index;
	struct receive *receive = list_item(link, struct receive, envelope.link);
	bool indexes;

	if (!receive || receive_matches(receive, message))
		return receive;
	indexes = queue->count > SHORT_QUEUE && !message->is_loss && fit_index(index, queue->count);
	if (indexes) {
		if (!index->last)
			queue->mask_count = 0;
		receive = find_indexed_receive(queue, message);
		if (receive)
			return receive;
		link = first_unindexed(index, &queue->list);
	}
	for (; link; link = list_next(&queue->list, link)) {
		receive = container_of(link, struct receive, envelope.link);
		if (receive_matches(receive, message))
			return receive;
		if (indexes) {
			list_append(bucket_of_receive(queue, receive), &receive->by_key);
			index->last = link;
		}
	}
	return NULL;
}

static struct list *bucket_in_view(const struct view *view, uint64_t tag, const struct peer *peer)
{
	return bucket_of(&view->index, tag & ~view->ignore, view->directed ? peer : NULL);
}

void sfi_queue_add_message(struct unexpected_queue *queue, struct message *message)
{
	list_append(&queue->list, &message->envelope.link);
	queue->count++;
	queue->losses += message->envelope.is_loss;
}

void sfi_queue_remove_message(struct unexpected_queue *queue, struct message *message)
{
	struct envelope *envelope = &message->envelope;

	queue->count--;
	queue->losses -= envelope->is_loss;
	for (size_t i = 0; i < MESSAGE_VIEWS; i++) {
		struct view *view = &queue->views[i];

		if (is_linked(&message->by_key[i]))
			list_remove(bucket_in_view(view, envelope->tag, envelope->peer),
				    &message->by_key[i]);
		if (view->index.buckets)
			leave_index(&view->index, &queue->list, &envelope->link, queue->count);
	}
	list_remove(&queue->list, &envelope->link);
}

/*
 * The view for this kind of receive, or NULL. A kind gets one once searches have passed over as
 * many entries as making it will, so more kinds than views cost little more than a plain list.
 */
static struct view *view_for(struct unexpected_queue *queue, const struct receive *receive)
{
	bool directed = receive->envelope.peer;
	struct view *view;

	for (view = queue->views; view < queue->views + MESSAGE_VIEWS; view++)
		if (view->index.buckets && view->ignore == receive->ignore &&
		    view->directed == directed)
			return view;
	if (queue->passed < queue->count)
		return NULL;
	queue->passed = 0;
	view = &queue->views[queue->oldest_view++ % MESSAGE_VIEWS];
	drop_index(&view->index);
	view->ignore = receive->ignore;
	view->directed = directed;
	return view;
}

static struct message *find_in_bucket(const struct view *view, size_t number, uint64_t tag,
				      const struct receive *receive)
{
	const struct list *bucket = bucket_in_view(view, tag, receive->envelope.peer);

	for (struct link *link = bucket->first; link; link = list_next(bucket, link)) {
		struct message *message = container_of(link - number, struct message, by_key);

		if (receive_matches(receive, &message->envelope))
			return message;
	}
	return NULL;
}

struct message *sfi_queue_find_message(struct unexpected_queue *queue,
				       const struct receive *receive)
{
	struct view *view = queue->count > SHORT_QUEUE ? view_for(queue, receive) : NULL;
	size_t number = view ? view - queue->views : 0;
	struct link *link = queue->list.first;
	struct message *message;

	/* A loss has every tag, but is indexed under 0. */
	if (view && (!fit_index(&view->index, queue->count) ||
		     (queue->losses && find_in_bucket(view, number, 0, receive))))
		view = NULL;
	if (view) {
		message = find_in_bucket(view, number, receive->envelope.tag, receive);
		if (message)
			return message;
		link = first_unindexed(&view->index, &queue->list);
	}
	for (; link; link = list_next(&queue->list, link)) {
		message = container_of(link, struct message, envelope.link);
		if (receive_matches(receive, &message->envelope))
			return message;
		queue->passed += !view;
		if (view) {
			list_append(
				bucket_in_view(view, message->envelope.tag, message->envelope.peer),
				&message->by_key[number]);
			view->index.last = link;
		}
	}
	return NULL;
}
