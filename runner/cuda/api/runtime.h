/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The calls of CUDA's runtime API that the stand-in has, for the release CUDART_VERSION. */
#ifndef CUDA_API_RUNTIME_H
#define CUDA_API_RUNTIME_H

#include "types.h"

cudaError_t cudaPeekAtLastError(void);
cudaError_t cudaGetLastError(void);
const char *cudaGetErrorName(cudaError_t error);
const char *cudaGetErrorString(cudaError_t error);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaGetDevice(int *device);
cudaError_t cudaDeviceReset(void);
cudaError_t cudaSetDeviceFlags(unsigned int flags);
cudaError_t cudaGetDeviceFlags(unsigned int *flags);
cudaError_t cudaDeviceSynchronize(void);

cudaError_t cudaRuntimeGetVersion(int *version);
cudaError_t cudaDriverGetVersion(int *version);
cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **address, unsigned int version,
					     unsigned long long flags, unsigned int *status);
cudaError_t cudaGetDriverEntryPoint(const char *name, void **address, unsigned long long flags,
				    unsigned int *status);
cudaError_t cudaGetDeviceCount(int *count);
cudaError_t cudaDeviceGetAttribute(int *value, unsigned int attribute, int device);
cudaError_t cudaDeviceGetPCIBusId(char *text, int length, int device);
cudaError_t cudaDeviceGetByPCIBusId(int *device, const char *text);
cudaError_t cudaDeviceCanAccessPeer(int *can, int device, int peer);
cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned int flags);
cudaError_t cudaDeviceDisablePeerAccess(int peer);
cudaError_t cudaDeviceFlushGPUDirectRDMAWrites(unsigned int target, unsigned int scope);

cudaError_t cudaMalloc(void **pointer, size_t size);
cudaError_t cudaMallocAsync(void **pointer, size_t size, CUstream stream);
cudaError_t cudaMallocManaged(void **pointer, size_t size, unsigned int flags);
cudaError_t cudaFree(void *pointer);
cudaError_t cudaFreeAsync(void *pointer, CUstream stream);
cudaError_t cudaHostAlloc(void **pointer, size_t size, unsigned int flags);
cudaError_t cudaMallocHost(void **pointer, size_t size);
cudaError_t cudaFreeHost(void *pointer);
cudaError_t cudaHostRegister(void *pointer, size_t size, unsigned int flags);
cudaError_t cudaHostUnregister(void *pointer);
cudaError_t cudaHostGetDevicePointer(void **result, void *pointer, unsigned int flags);
cudaError_t cudaMemGetInfo(size_t *available, size_t *total);
cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *result, const void *pointer);
cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t *handle, void *pointer);
cudaError_t cudaIpcOpenMemHandle(void **pointer, cudaIpcMemHandle_t handle, unsigned int flags);
cudaError_t cudaIpcCloseMemHandle(void *pointer);

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, unsigned int kind,
			    CUstream stream);
cudaError_t cudaMemcpy(void *to, const void *from, size_t size, unsigned int kind);
cudaError_t cudaMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device,
				size_t size, CUstream stream);
cudaError_t cudaMemcpyPeer(void *to, int to_device, const void *from, int from_device, size_t size);
cudaError_t cudaMemset(void *to, int value, size_t size);
cudaError_t cudaMemsetAsync(void *to, int value, size_t size, CUstream stream);

cudaError_t cudaStreamCreate(CUstream *stream);
cudaError_t cudaStreamCreateWithFlags(CUstream *stream, unsigned int flags);
cudaError_t cudaStreamCreateWithPriority(CUstream *stream, unsigned int flags, int priority);
cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest);
cudaError_t cudaStreamDestroy(CUstream stream);
cudaError_t cudaStreamGetFlags(CUstream stream, unsigned int *flags);
cudaError_t cudaStreamQuery(CUstream stream);
cudaError_t cudaStreamSynchronize(CUstream stream);
cudaError_t cudaStreamWaitEvent(CUstream stream, CUevent event, unsigned int flags);
cudaError_t cudaStreamAddCallback(CUstream stream, cudaStreamCallback_t callback, void *data,
				  unsigned int flags);
cudaError_t cudaLaunchHostFunc(CUstream stream, CUhostFn function, void *data);
cudaError_t cudaStreamIsCapturing(CUstream stream, unsigned int *status);
cudaError_t cudaThreadExchangeStreamCaptureMode(unsigned int *mode);
cudaError_t cudaEventCreate(CUevent *event);
cudaError_t cudaEventCreateWithFlags(CUevent *event, unsigned int flags);
cudaError_t cudaEventDestroy(CUevent event);
cudaError_t cudaEventRecord(CUevent event, CUstream stream);
cudaError_t cudaEventQuery(CUevent event);
cudaError_t cudaEventSynchronize(CUevent event);
cudaError_t cudaEventElapsedTime(float *milliseconds, CUevent start, CUevent end);

#if CUDART_VERSION < 13000
cudaError_t cudaGetDeviceProperties_v2(struct cudaDeviceProp *properties, int device);
cudaError_t cudaMemcpyBatchAsync(void **to, void **from, size_t *sizes, size_t count,
				 struct cudaMemcpyAttributes *attributes, size_t *firsts,
				 size_t attribute_count, size_t *failed, CUstream stream);
#else
cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device);
cudaError_t cudaMemcpyBatchAsync(void *const *to, const void *const *from, const size_t *sizes,
				 size_t count, struct cudaMemcpyAttributes *attributes,
				 size_t *firsts, size_t attribute_count, CUstream stream);
#endif

#endif /* CUDA_API_RUNTIME_H */
