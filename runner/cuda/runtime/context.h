/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the runtime adds to the driver: an implicit context, and each thread's last error. */
#ifndef CUDA_RUNTIME_CONTEXT_H
#define CUDA_RUNTIME_CONTEXT_H

#include <stdint.h>

#include "api/driver.h"
#include "api/runtime.h"
#include "common/say.h"
#include "common/util.h"

/* Remembers an error for cudaGetLastError, and returns it. */
cudaError_t note(CUresult error);
/* The device's primary context, which the runtime retains once, for good. */
CUresult primary_context(int device, CUcontext *context);
/* Gives a thread that has no context that of device 0. */
CUresult bind_context(void);

/* The result of a runtime call that is one call of the driver, which needs no context. */
#define WITH_DRIVER(call) note(cuInit(0) ?: (call))
/* The same if it needs one. */
#define WITH_CONTEXT(call) note(bind_context() ?: (call))

#endif /* CUDA_RUNTIME_CONTEXT_H */
