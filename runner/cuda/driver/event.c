// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Events. */
#include "stream.h"

struct event {
	struct resource resource;
	unsigned int flags;
	uint64_t ticket; /* Of its latest record; 0 if it has none. */
	uint64_t time_ns;
};

static CUresult event_get(CUevent handle, struct event **event)
{
	*event = table_find(&events, (uintptr_t)handle);
	return *event ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuEventCreate(CUevent *handle, unsigned int flags)
{
	struct event *event;

	ENTER();
	REQUIRE(handle && !(flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING |
				      CU_EVENT_INTERPROCESS)));
	REQUIRE(!(flags & CU_EVENT_INTERPROCESS) || flags & CU_EVENT_DISABLE_TIMING);
	TRY(context_add_resource(&events, sizeof(*event), (void **)&event));
	event->flags = flags;
	*handle = (CUevent)event->resource.handle.base;
	return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent handle)
{
	struct event *event;

	ENTER();
	TRY(event_get(handle, &event));
	table_delete(&events, event);
	return CUDA_SUCCESS;
}

static void note_time(const struct work *work)
{
	struct event *event;

	/* It may have been destroyed, or recorded again. */
	if (!event_get(work->data, &event) && work->ticket >= event->ticket)
		event->time_ns = now_ns();
}

CUresult cuEventRecord(CUevent handle, CUstream stream)
{
	struct work work = { .run = note_time, .data = handle };
	struct event *event;

	ENTER();
	TRY(event_get(handle, &event));
	TRY(stream_lane(stream, &work.lane));
	if (work.lane.context != event->resource.context)
		return FAIL(CUDA_ERROR_INVALID_HANDLE,
			    "an event is recorded on a stream of another context");
	TRY(queue_submit(&work));
	event->ticket = work.ticket;
	return CUDA_SUCCESS;
}
ALSO(cuEventRecord, _ptsz);

CUresult cuEventQuery(CUevent handle)
{
	struct event *event;

	ENTER();
	TRY(event_get(handle, &event));
	return queue_poll(event->ticket) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent handle)
{
	struct event *event;

	ENTER();
	TRY(event_get(handle, &event));
	queue_wait(event->ticket);
	return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
	struct event *first, *last;

	ENTER();
	REQUIRE(milliseconds);
	TRY(event_get(start, &first));
	TRY(event_get(end, &last));
	if (!first->ticket || !last->ticket ||
	    (first->flags | last->flags) & CU_EVENT_DISABLE_TIMING)
		return CUDA_ERROR_INVALID_HANDLE;
	if (!queue_is_done(first->ticket) || !queue_is_done(last->ticket))
		return CUDA_ERROR_NOT_READY;
	*milliseconds = (float)(int64_t)(last->time_ns - first->time_ns) / 1e6F;
	return CUDA_SUCCESS;
}
ALSO(cuEventElapsedTime, _v2);

CUresult cuStreamWaitEvent(CUstream stream, CUevent handle, unsigned int flags)
{
	struct work work = { 0 };
	struct event *event;

	ENTER();
	REQUIRE(!flags);
	TRY(event_get(handle, &event));
	TRY(stream_lane(stream, &work.lane));
	work.after = event->ticket;
	return queue_submit(&work);
}
ALSO(cuStreamWaitEvent, _ptsz);
