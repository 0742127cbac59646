// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "context.h"

#include "queue.h"

#define STACK_DEPTH 64

struct table streams, events;
static struct table contexts;
static struct context *primaries[MAX_GPUS];
static _Thread_local CUcontext stack[STACK_DEPTH];
static _Thread_local int stacked;

static CUcontext top(void)
{
	return stacked ? stack[stacked - 1] : NULL;
}

static CUresult context_get(CUcontext handle, struct context **context)
{
	*context = table_find(&contexts, (uintptr_t)handle);
	return *context ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult context_current(struct context **context)
{
	if (!stacked)
		return CUDA_ERROR_INVALID_CONTEXT;
	if (context_get(top(), context) || ((*context)->primary && !(*context)->retains))
		return CUDA_ERROR_CONTEXT_IS_DESTROYED;
	return CUDA_SUCCESS;
}

static CUresult given_or_current(CUcontext handle, struct context **context)
{
	return handle ? context_get(handle, context) : context_current(context);
}

CUresult context_add_resource(struct table *table, size_t size, void **resource)
{
	struct context *context;
	struct resource *added;

	TRY(context_current(&context));
	added = table_add_handle(table, size);
	if (!added)
		return CUDA_ERROR_OUT_OF_MEMORY;
	added->context = context_handle(context);
	*resource = added;
	return CUDA_SUCCESS;
}

static void delete_resources(struct table *table, CUcontext context)
{
	for (size_t i = table->count; i--;)
		if (((struct resource *)table->items[i])->context == context)
			table_delete(table, table->items[i]);
}

/* The context's first range at or above an address, or NULL. */
static struct range *next_range(CUcontext context, uintptr_t address)
{
	struct range *range;

	while ((range = table_overlap(&ranges, address, UINTPTR_MAX - address)) &&
	       range->context != context)
		address = range->span.base + range->span.size;
	return range;
}

/* Ends the context's work, and frees all that it owns. */
static void empty(CUcontext context)
{
	uintptr_t address = 0;

	queue_finish_context(context);
	for (struct range *range; (range = next_range(context, address));) {
		address = range->span.base;
		range = queue_idle_range(address);
		if (range && range->context == context)
			range_free(range);
	}
	delete_resources(&streams, context);
	delete_resources(&events, context);
}

static CUresult create(CUdevice ordinal, struct context **context)
{
	struct device *device;

	TRY(device_get(ordinal, &device));
	*context = table_add_handle(&contexts, sizeof(**context));
	if (!*context)
		return CUDA_ERROR_OUT_OF_MEMORY;
	(*context)->device = device;
	return CUDA_SUCCESS;
}

static CUresult primary_of(CUdevice ordinal, struct context **context)
{
	struct device *device;

	TRY(device_get(ordinal, &device));
	if (!primaries[ordinal]) {
		TRY(create(ordinal, &primaries[ordinal]));
		primaries[ordinal]->primary = true;
	}
	*context = primaries[ordinal];
	return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *handle, CUdevice device)
{
	struct context *context;

	ENTER();
	REQUIRE(handle);
	TRY(primary_of(device, &context));
	context->retains++;
	*handle = context_handle(context);
	return CUDA_SUCCESS;
}

static void reset(struct context *primary)
{
	primary->peers = 0;
	empty(context_handle(primary));
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
	struct context *context;

	ENTER();
	TRY(primary_of(device, &context));
	if (!context->retains)
		return CUDA_ERROR_INVALID_CONTEXT;
	if (!--context->retains)
		reset(context);
	return CUDA_SUCCESS;
}
ALSO(cuDevicePrimaryCtxRelease, _v2);

CUresult cuDevicePrimaryCtxReset(CUdevice device)
{
	struct context *context;

	ENTER();
	TRY(primary_of(device, &context));
	reset(context);
	return CUDA_SUCCESS;
}
ALSO(cuDevicePrimaryCtxReset, _v2);

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned int *flags, int *active)
{
	struct context *context;

	ENTER();
	REQUIRE(flags && active);
	TRY(primary_of(device, &context));
	*flags = context->flags;
	*active = context->retains > 0;
	return CUDA_SUCCESS;
}

static CUresult set_flags(struct context *context, unsigned int flags)
{
	REQUIRE(flags <= CU_CTX_FLAGS_MASK);
	context->flags = flags;
	return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxSetFlags(CUdevice device, unsigned int flags)
{
	struct context *context;

	ENTER();
	TRY(primary_of(device, &context));
	return set_flags(context, flags);
}
ALSO(cuDevicePrimaryCtxSetFlags, _v2);

static CUresult check_stack_room(void)
{
	if (stacked == STACK_DEPTH)
		return FAIL(CUDA_ERROR_OUT_OF_MEMORY, "a thread has pushed %d contexts", stacked);
	return CUDA_SUCCESS;
}

CUresult cuCtxCreate_v2(CUcontext *handle, unsigned int flags, CUdevice device)
{
	struct context *context;

	ENTER();
	REQUIRE(handle && flags <= CU_CTX_FLAGS_MASK);
	TRY(check_stack_room());
	TRY(create(device, &context));
	context->flags = flags;
	*handle = stack[stacked++] = context_handle(context);
	return CUDA_SUCCESS;
}

/* The parameters of the next two only limit where kernels run. */
CUresult cuCtxCreate_v3(CUcontext *handle, struct CUexecAffinityParam_st *parameters, int count,
			unsigned int flags, CUdevice device)
{
	return cuCtxCreate_v2(handle, flags, device);
}

CUresult cuCtxCreate_v4(CUcontext *handle, struct CUctxCreateParams_st *parameters,
			unsigned int flags, CUdevice device)
{
	return cuCtxCreate_v2(handle, flags, device);
}

CUresult cuCtxDestroy_v2(CUcontext handle)
{
	struct context *context;

	ENTER();
	REQUIRE(handle);
	TRY(context_get(handle, &context));
	if (context->primary)
		return CUDA_ERROR_INVALID_CONTEXT;
	table_delete(&contexts, context);
	if (top() == handle)
		stacked--;
	empty(handle);
	return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext handle)
{
	struct context *context;

	ENTER();
	REQUIRE(handle);
	TRY(context_get(handle, &context));
	TRY(check_stack_room());
	stack[stacked++] = handle;
	return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *handle)
{
	ENTER();
	if (handle)
		*handle = top();
	if (!stacked)
		return CUDA_ERROR_INVALID_CONTEXT;
	stacked--;
	return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext handle)
{
	struct context *context;

	ENTER();
	if (handle)
		TRY(context_get(handle, &context));
	if (stacked)
		stacked--;
	if (handle)
		stack[stacked++] = handle;
	return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *handle)
{
	ENTER();
	REQUIRE(handle);
	*handle = top();
	return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext handle)
{
	struct context *context;

	ENTER();
	REQUIRE(device);
	TRY(given_or_current(handle, &context));
	*device = context->device->ordinal;
	return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
	return cuCtxGetDevice_v2(device, NULL);
}

CUresult cuCtxGetId(CUcontext handle, unsigned long long *id)
{
	struct context *context;

	ENTER();
	REQUIRE(id);
	TRY(given_or_current(handle, &context));
	*id = context->handle.base;
	return CUDA_SUCCESS;
}

CUresult cuCtxGetFlags(unsigned int *flags)
{
	ENTER_CONTEXT();
	REQUIRE(flags);
	*flags = context->flags;
	return CUDA_SUCCESS;
}

CUresult cuCtxSetFlags(unsigned int flags)
{
	ENTER_CONTEXT();
	return set_flags(context, flags);
}

CUresult cuCtxSynchronize_v2(CUcontext handle)
{
	struct context *context;

	ENTER();
	TRY(given_or_current(handle, &context));
	queue_finish_context(context_handle(context));
	return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void)
{
	return cuCtxSynchronize_v2(NULL);
}

static CUresult set_peer_access(CUcontext handle, bool enable)
{
	struct context *peer;
	uint64_t bit;

	ENTER_CONTEXT();
	TRY(context_get(handle, &peer));
	if (peer->device == context->device)
		return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
	bit = 1ULL << peer->device->ordinal;
	if (enable == !!(context->peers & bit))
		return enable ? CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED
			      : CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
	context->peers ^= bit;
	return CUDA_SUCCESS;
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned int flags)
{
	REQUIRE(!flags);
	return set_peer_access(peer, true);
}

CUresult cuCtxDisablePeerAccess(CUcontext peer)
{
	return set_peer_access(peer, false);
}
