// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "stream.h"

struct stream {
	struct resource resource;
	unsigned int flags;
};

CUresult stream_lane(CUstream handle, struct lane *lane)
{
	const struct stream *stream;
	struct context *context;

	if (!handle || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD) {
		TRY(context_current(&context));
		*lane = (struct lane){ context_handle(context), NULL, true };
		return CUDA_SUCCESS;
	}
	stream = table_find(&streams, (uintptr_t)handle);
	if (!stream)
		return CUDA_ERROR_INVALID_HANDLE;
	*lane = (struct lane){ stream->resource.context, handle, !stream->flags };
	return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *handle, unsigned int flags)
{
	struct stream *stream;

	ENTER();
	REQUIRE(handle && flags <= CU_STREAM_NON_BLOCKING);
	TRY(context_add_resource(&streams, sizeof(*stream), (void **)&stream));
	stream->flags = flags;
	*handle = (CUstream)stream->resource.handle.base;
	return CUDA_SUCCESS;
}

/* CUDA clamps a priority to the device's range, which here is 0 to 0. */
CUresult cuStreamCreateWithPriority(CUstream *handle, unsigned int flags, int priority)
{
	return cuStreamCreate(handle, flags);
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest)
{
	ENTER_CONTEXT();
	if (least)
		*least = 0;
	if (greatest)
		*greatest = 0;
	return CUDA_SUCCESS;
}

/* Its work still runs. */
CUresult cuStreamDestroy_v2(CUstream handle)
{
	struct stream *stream;

	ENTER();
	stream = table_find(&streams, (uintptr_t)handle);
	if (!stream)
		return CUDA_ERROR_INVALID_HANDLE;
	table_delete(&streams, stream);
	return CUDA_SUCCESS;
}

CUresult cuStreamGetFlags(CUstream handle, unsigned int *flags)
{
	struct lane lane;

	ENTER();
	REQUIRE(flags);
	TRY(stream_lane(handle, &lane));
	*flags = lane.blocking ? 0 : CU_STREAM_NON_BLOCKING;
	return CUDA_SUCCESS;
}
ALSO(cuStreamGetFlags, _ptsz);

CUresult cuStreamGetCtx(CUstream handle, CUcontext *context)
{
	struct lane lane;

	ENTER();
	REQUIRE(context);
	TRY(stream_lane(handle, &lane));
	*context = lane.context;
	return CUDA_SUCCESS;
}
ALSO(cuStreamGetCtx, _ptsz);

CUresult cuStreamQuery(CUstream handle)
{
	struct lane lane;

	ENTER();
	TRY(stream_lane(handle, &lane));
	return queue_poll_lane(&lane) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}
ALSO(cuStreamQuery, _ptsz);

static CUresult submit(CUstream handle, struct work *work)
{
	ENTER();
	TRY(stream_lane(handle, &work->lane));
	return queue_submit(work);
}

CUresult cuStreamSynchronize(CUstream handle)
{
	return submit(handle, &(struct work){ .at_once = true });
}
ALSO(cuStreamSynchronize, _ptsz);

CUresult cuLaunchHostFunc(CUstream handle, CUhostFn function, void *data)
{
	REQUIRE(function);
	return submit(handle, &(struct work){ .function = function, .data = data });
}
ALSO(cuLaunchHostFunc, _ptsz);

CUresult cuStreamAddCallback(CUstream handle, CUstreamCallback callback, void *data,
			     unsigned int flags)
{
	REQUIRE(callback && !flags);
	return submit(handle, &(struct work){ .callback = callback, .data = data });
}
ALSO(cuStreamAddCallback, _ptsz);

/* No capture can begin, so no stream is ever capturing, and a thread's mode is only remembered. */
CUresult cuStreamIsCapturing(CUstream handle, unsigned int *status)
{
	struct lane lane;

	ENTER();
	REQUIRE(status);
	TRY(stream_lane(handle, &lane));
	*status = 0;
	return CUDA_SUCCESS;
}
ALSO(cuStreamIsCapturing, _ptsz);

CUresult cuThreadExchangeStreamCaptureMode(unsigned int *mode)
{
	static _Thread_local unsigned int current;
	unsigned int previous = current;

	REQUIRE(mode && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
	current = *mode;
	*mode = previous;
	return CUDA_SUCCESS;
}
