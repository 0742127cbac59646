// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "context.h"

#include "common/gpus.h"

static _Thread_local cudaError_t last_error;

cudaError_t note(CUresult error)
{
	if (error && error != cudaErrorNotReady)
		last_error = error;
	return error;
}

cudaError_t cudaPeekAtLastError(void)
{
	return last_error;
}

cudaError_t cudaGetLastError(void)
{
	cudaError_t error = last_error;

	last_error = cudaSuccess;
	return error;
}

#define NAME(number, driver, runtime, text) [number] = #runtime,

const char *cudaGetErrorName(cudaError_t error)
{
	static const char *const names[] = { [cudaErrorInvalidMemcpyDirection] =
						     "cudaErrorInvalidMemcpyDirection",
					     CUDA_ERRORS(NAME) };

	return error < ARRAY_SIZE(names) && names[error] ? names[error] : "unrecognized error code";
}

const char *cudaGetErrorString(cudaError_t error)
{
	const char *text;

	if (error == cudaErrorInvalidMemcpyDirection)
		return "invalid copy direction for memcpy";
	return cuGetErrorString(error, &text) ? "unrecognized error code" : text;
}

CUresult primary_context(int device, CUcontext *context)
{
	static _Atomic(CUcontext) retained[MAX_GPUS];
	CUcontext none = NULL;

	TRY(cuDeviceGet(&device, device));
	*context = retained[device];
	if (*context)
		return CUDA_SUCCESS;
	TRY(cuDevicePrimaryCtxRetain(context, device));
	if (!atomic_compare_exchange_strong(&retained[device], &none, *context))
		cuDevicePrimaryCtxRelease(device);
	return CUDA_SUCCESS;
}

static CUresult select_device(int device)
{
	CUcontext context;

	TRY(primary_context(device, &context));
	return cuCtxSetCurrent(context);
}

CUresult bind_context(void)
{
	CUcontext context;

	TRY(cuInit(0));
	TRY(cuCtxGetCurrent(&context));
	return context ? CUDA_SUCCESS : select_device(0);
}

cudaError_t cudaSetDevice(int device)
{
	return WITH_DRIVER(select_device(device));
}

static CUresult current_device(int *device)
{
	CUresult error = cuCtxGetDevice(device);

	if (error != CUDA_ERROR_INVALID_CONTEXT)
		return error;
	*device = 0;
	return CUDA_SUCCESS;
}

cudaError_t cudaGetDevice(int *device)
{
	return WITH_DRIVER(current_device(device));
}

cudaError_t cudaDeviceReset(void)
{
	int device;

	return WITH_DRIVER(current_device(&device) ?: cuDevicePrimaryCtxReset(device));
}

cudaError_t cudaSetDeviceFlags(unsigned int flags)
{
	return WITH_CONTEXT(cuCtxSetFlags(flags));
}

cudaError_t cudaGetDeviceFlags(unsigned int *flags)
{
	return WITH_CONTEXT(cuCtxGetFlags(flags));
}

cudaError_t cudaDeviceSynchronize(void)
{
	return WITH_CONTEXT(cuCtxSynchronize());
}
