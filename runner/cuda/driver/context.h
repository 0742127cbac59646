/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Contexts, and each thread's stack of them. */
#ifndef CUDA_DRIVER_CONTEXT_H
#define CUDA_DRIVER_CONTEXT_H

#include "state.h"
#include "table.h"

struct context {
	struct span handle;
	struct device *device;
	unsigned int flags;
	bool primary; /* It keeps its handle for good, but is usable only while retained. */
	unsigned int retains;
	uint64_t peers; /* A bit for each device to which access is enabled. */
};

/* The start of a stream or an event, which goes when its context does. */
struct resource {
	struct span handle;
	CUcontext context;
};

extern struct table streams, events;

static inline CUcontext context_handle(const struct context *context)
{
	return (CUcontext)context->handle.base;
}

CUresult context_current(struct context **context);
/* Adds a stream or an event of that size to the current context. */
CUresult context_add_resource(struct table *table, size_t size, void **resource);

/* ENTER(), for a call that needs a current context. It declares `context`. */
#define ENTER_CONTEXT()                                                                            \
	struct context *context;                                                                   \
	ENTER();                                                                                   \
	TRY(context_current(&context))

#endif /* CUDA_DRIVER_CONTEXT_H */
