/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The errors that the stand-in returns. The driver and the runtime number them alike. */
#ifndef CUDA_API_ERRORS_H
#define CUDA_API_ERRORS_H

/* Number, the driver's name, the runtime's name, description. */
#define CUDA_ERRORS(X)                                                                             \
	X(0, CUDA_SUCCESS, cudaSuccess, "no error")                                                \
	X(1, CUDA_ERROR_INVALID_VALUE, cudaErrorInvalidValue, "invalid argument")                  \
	X(2, CUDA_ERROR_OUT_OF_MEMORY, cudaErrorMemoryAllocation, "out of memory")                 \
	X(3, CUDA_ERROR_NOT_INITIALIZED, cudaErrorInitializationError, "initialization error")     \
	X(100, CUDA_ERROR_NO_DEVICE, cudaErrorNoDevice, "no CUDA-capable device is detected")      \
	X(101, CUDA_ERROR_INVALID_DEVICE, cudaErrorInvalidDevice, "invalid device ordinal")        \
	X(201, CUDA_ERROR_INVALID_CONTEXT, cudaErrorDeviceUninitialized, "invalid device context") \
	X(217, CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, cudaErrorPeerAccessUnsupported,                 \
	  "no peer access between these devices")                                                  \
	X(304, CUDA_ERROR_OPERATING_SYSTEM, cudaErrorOperatingSystem, "a system call failed")      \
	X(400, CUDA_ERROR_INVALID_HANDLE, cudaErrorInvalidResourceHandle,                          \
	  "invalid resource handle")                                                               \
	X(500, CUDA_ERROR_NOT_FOUND, cudaErrorSymbolNotFound, "named symbol not found")            \
	X(600, CUDA_ERROR_NOT_READY, cudaErrorNotReady, "device not ready")                        \
	X(704, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, cudaErrorPeerAccessAlreadyEnabled,          \
	  "peer access is already enabled")                                                        \
	X(705, CUDA_ERROR_PEER_ACCESS_NOT_ENABLED, cudaErrorPeerAccessNotEnabled,                  \
	  "peer access has not been enabled")                                                      \
	X(709, CUDA_ERROR_CONTEXT_IS_DESTROYED, cudaErrorContextIsDestroyed,                       \
	  "context is destroyed")                                                                  \
	X(712, CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, cudaErrorHostMemoryAlreadyRegistered,    \
	  "host memory is already registered")                                                     \
	X(713, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, cudaErrorHostMemoryNotRegistered,            \
	  "host memory is not registered")                                                         \
	X(800, CUDA_ERROR_NOT_PERMITTED, cudaErrorNotPermitted, "operation not permitted")         \
	X(801, CUDA_ERROR_NOT_SUPPORTED, cudaErrorNotSupported, "operation not supported")         \
	X(999, CUDA_ERROR_UNKNOWN, cudaErrorUnknown, "unknown error")

#define CUDA_ERROR_NUMBERS(number, driver, runtime, text) driver = (number), runtime = (number),
enum {
	CUDA_ERRORS(CUDA_ERROR_NUMBERS) cudaErrorInvalidMemcpyDirection = 21
};

#endif /* CUDA_API_ERRORS_H */
