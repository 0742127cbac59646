// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Streams and events, which are the driver's own. */
#include "context.h"

cudaError_t cudaStreamCreate(CUstream *stream)
{
	return WITH_CONTEXT(cuStreamCreate(stream, 0));
}

cudaError_t cudaStreamCreateWithFlags(CUstream *stream, unsigned int flags)
{
	return WITH_CONTEXT(cuStreamCreate(stream, flags));
}

cudaError_t cudaStreamCreateWithPriority(CUstream *stream, unsigned int flags, int priority)
{
	return WITH_CONTEXT(cuStreamCreateWithPriority(stream, flags, priority));
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest)
{
	return WITH_CONTEXT(cuCtxGetStreamPriorityRange(least, greatest));
}

cudaError_t cudaStreamDestroy(CUstream stream)
{
	return WITH_CONTEXT(cuStreamDestroy_v2(stream));
}

cudaError_t cudaStreamGetFlags(CUstream stream, unsigned int *flags)
{
	return WITH_CONTEXT(cuStreamGetFlags(stream, flags));
}
ALSO(cudaStreamGetFlags, _ptsz);

cudaError_t cudaStreamQuery(CUstream stream)
{
	return WITH_CONTEXT(cuStreamQuery(stream));
}
ALSO(cudaStreamQuery, _ptsz);

cudaError_t cudaStreamSynchronize(CUstream stream)
{
	return WITH_CONTEXT(cuStreamSynchronize(stream));
}
ALSO(cudaStreamSynchronize, _ptsz);

cudaError_t cudaStreamWaitEvent(CUstream stream, CUevent event, unsigned int flags)
{
	return WITH_CONTEXT(cuStreamWaitEvent(stream, event, flags));
}
ALSO(cudaStreamWaitEvent, _ptsz);

cudaError_t cudaStreamAddCallback(CUstream stream, cudaStreamCallback_t callback, void *data,
				  unsigned int flags)
{
	return WITH_CONTEXT(cuStreamAddCallback(stream, callback, data, flags));
}
ALSO(cudaStreamAddCallback, _ptsz);

cudaError_t cudaLaunchHostFunc(CUstream stream, CUhostFn function, void *data)
{
	return WITH_CONTEXT(cuLaunchHostFunc(stream, function, data));
}
ALSO(cudaLaunchHostFunc, _ptsz);

cudaError_t cudaStreamIsCapturing(CUstream stream, unsigned int *status)
{
	return WITH_CONTEXT(cuStreamIsCapturing(stream, status));
}
ALSO(cudaStreamIsCapturing, _ptsz);

cudaError_t cudaThreadExchangeStreamCaptureMode(unsigned int *mode)
{
	return WITH_CONTEXT(cuThreadExchangeStreamCaptureMode(mode));
}

cudaError_t cudaEventCreate(CUevent *event)
{
	return WITH_CONTEXT(cuEventCreate(event, 0));
}

cudaError_t cudaEventCreateWithFlags(CUevent *event, unsigned int flags)
{
	return WITH_CONTEXT(cuEventCreate(event, flags));
}

cudaError_t cudaEventDestroy(CUevent event)
{
	return WITH_CONTEXT(cuEventDestroy_v2(event));
}

cudaError_t cudaEventRecord(CUevent event, CUstream stream)
{
	return WITH_CONTEXT(cuEventRecord(event, stream));
}
ALSO(cudaEventRecord, _ptsz);

cudaError_t cudaEventQuery(CUevent event)
{
	return WITH_CONTEXT(cuEventQuery(event));
}

cudaError_t cudaEventSynchronize(CUevent event)
{
	return WITH_CONTEXT(cuEventSynchronize(event));
}

cudaError_t cudaEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
	return WITH_CONTEXT(cuEventElapsedTime(milliseconds, start, end));
}
