// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Asynchronous work: that it is late, and what orders it. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "gpu.h"

/* With a delay of an hour, work runs only when it must. */
static CUstream slow_stream(unsigned int flags)
{
	CUstream stream;

	OK(setenv("SEFA_GPU_DELAY_MS", "3600000", 1));
	OK(cudaStreamCreateWithFlags(&stream, flags));
	return stream;
}

/* Queues work that sets a byte which the CPU can see. */
static char *flag_on(CUstream stream)
{
	char *flag = pinned_memory(1);

	OK(cudaMemsetAsync(flag, 1, 1, stream));
	return flag;
}

TEST(work_is_late_until_its_own_stream_is_waited_for)
{
	CUstream first = slow_stream(0), second = slow_stream(0);
	char *on_first = flag_on(first), *on_second = flag_on(second);

	CHECK(!*on_first && !*on_second);
	OK(cudaStreamSynchronize(second));
	CHECK(!*on_first && *on_second);
	OK(cudaStreamDestroy(first));
	EQUAL(cudaStreamSynchronize(first), cudaErrorInvalidResourceHandle);
	OK(cudaDeviceSynchronize());
	CHECK(*on_first);
}

TEST(the_default_stream_is_ordered_with_blocking_streams_only)
{
	CUstream blocking = slow_stream(0), other = slow_stream(CU_STREAM_NON_BLOCKING);
	char *memory = gpu_memory(1), *on_blocking = flag_on(blocking), *on_other = flag_on(other),
	     *on_default;

	gpu_fill(memory, 1, 1);
	CHECK(*on_blocking && !*on_other);
	on_default = flag_on(NULL);
	OK(cudaStreamSynchronize(other));
	CHECK(!*on_default);
	OK(cudaStreamSynchronize(blocking));
	CHECK(*on_default);
}

TEST(a_pinned_source_is_read_late_and_a_pageable_one_at_once)
{
	CUstream stream = slow_stream(0);
	char *memory = gpu_memory(2), *pinned = pinned_memory(1), pageable = 'a', bytes[2];

	*pinned = 'a';
	OK(cudaMemcpyAsync(memory, pinned, 1, cudaMemcpyHostToDevice, stream));
	OK(cudaMemcpyAsync(memory + 1, &pageable, 1, cudaMemcpyHostToDevice, stream));
	*pinned = 'b';
	*(volatile char *)&pageable = 'b';
	OK(cudaMemcpyAsync(bytes, memory, 2, cudaMemcpyDeviceToHost, stream));
	CHECK(!memcmp(bytes, "ba", 2));
}

TEST(an_event_orders_what_came_before_its_record)
{
	CUstream first = slow_stream(CU_STREAM_NON_BLOCKING), second = slow_stream(0);
	char *before = flag_on(first), *after;
	CUevent event;

	OK(cudaEventCreate(&event));
	OK(cudaEventQuery(event));
	OK(cudaEventRecord(event, first));
	after = flag_on(first);
	OK(cudaStreamWaitEvent(second, event, 0));
	OK(cudaEventRecord(event, first));
	OK(cudaStreamSynchronize(second));
	CHECK(*before && !*after);
	OK(cudaEventSynchronize(event));
	CHECK(*after);
	OK(cudaEventDestroy(event));
	EQUAL(cudaEventQuery(event), cudaErrorInvalidResourceHandle);
}

TEST(polling_is_not_ready_at_first)
{
	CUstream stream = slow_stream(0);
	CUevent start, end, untimed;
	float milliseconds;
	char *flag;

	OK(cudaEventCreate(&start));
	OK(cudaEventCreate(&end));
	OK(cudaEventCreateWithFlags(&untimed, CU_EVENT_DISABLE_TIMING));
	OK(cudaEventRecord(start, stream));
	OK(cudaEventRecord(untimed, stream));
	flag = flag_on(stream);
	OK(cudaEventRecord(end, stream));
	EQUAL(cudaEventElapsedTime(&milliseconds, start, end), cudaErrorNotReady);
	EQUAL(cudaEventQuery(end), cudaErrorNotReady);
	OK(cudaEventQuery(end));
	CHECK(*flag);
	OK(cudaEventElapsedTime(&milliseconds, start, end));
	CHECK(milliseconds > 0);

	flag = flag_on(stream);
	EQUAL(cudaStreamQuery(stream), cudaErrorNotReady);
	OK(cudaStreamQuery(stream));
	CHECK(*flag);
	OK(cudaGetLastError());
	EQUAL(cudaEventElapsedTime(&milliseconds, start, untimed), cudaErrorInvalidResourceHandle);
}

static void count(void *counter)
{
	++*(atomic_int *)counter;
}

TEST(work_runs_by_itself_in_the_end)
{
	static atomic_int calls;
	char *flag = flag_on(NULL);

	OK(cudaLaunchHostFunc(NULL, count, &calls));
	UNTIL (calls)
		;
	CHECK(*flag);
}

TEST(with_no_delay_a_copy_is_done_at_once)
{
	OK(setenv("SEFA_GPU_DELAY_MS", "0", 1));
	CHECK(*flag_on(NULL));
}

static void check_flag(CUstream stream, CUresult status, void *flag)
{
	void *memory;

	OK(status);
	EQUAL(cudaMalloc(&memory, 1), cudaErrorNotPermitted);
	EQUAL((*(char *)flag)++, 1);
}

TEST(a_callback_runs_in_order_and_may_not_call_cuda)
{
	CUstream stream = slow_stream(0);
	char *flag = flag_on(stream);

	OK(cudaStreamAddCallback(stream, check_flag, flag, 0));
	UNTIL (cudaStreamQuery(stream) == cudaSuccess)
		;
	EQUAL(*flag, 2);
}

static void wait_at_gate(void *state)
{
	count(state);
	UNTIL (*(atomic_int *)state == 2)
		;
}

TEST(a_blocked_host_function_holds_only_its_stream)
{
	CUstream gated = slow_stream(CU_STREAM_NON_BLOCKING), other = slow_stream(0);
	static atomic_int state;
	char *behind, *beside;

	OK(cudaLaunchHostFunc(gated, wait_at_gate, &state));
	behind = flag_on(gated);
	UNTIL (state)
		EQUAL(cudaStreamQuery(gated), cudaErrorNotReady);
	beside = flag_on(other);
	OK(cudaStreamSynchronize(other));
	CHECK(*beside && !*behind);
	count(&state);
	OK(cudaStreamSynchronize(gated));
	CHECK(*behind);
}

TEST(freeing_waits_for_another_devices_copy)
{
	CUstream stream = slow_stream(0);
	char *pinned = pinned_memory(64), *memory;

	OK(cudaSetDevice(1));
	memory = gpu_memory(64);
	gpu_fill(memory, 64, 1);
	OK(cudaMemcpyAsync(pinned, memory, 64, cudaMemcpyDefault, stream));
	OK(cudaFree(memory));
	CHECK(holds(pinned, 64, 1));
}

TEST(stream_ordered_memory_outlives_its_work)
{
	CUstream stream = slow_stream(CU_STREAM_NON_BLOCKING);
	char *pinned = pinned_memory(1);
	void *memory;

	OK(cudaMallocAsync(&memory, 1, stream));
	OK(cudaMemsetAsync(memory, 7, 1, stream));
	OK(cudaMemcpyAsync(pinned, memory, 1, cudaMemcpyDefault, stream));
	OK(cudaFreeAsync(memory, stream));
	OK(cudaStreamSynchronize(stream));
	CHECK(*pinned == 7 && memory_type(memory) == cudaMemoryTypeUnregistered);
}

TEST(a_long_queue_keeps_its_order)
{
	CUstream stream = slow_stream(0);
	const size_t length = 3000;
	char *memory = gpu_memory(length + 1), last;

	OK(cudaMemsetAsync(memory, 9, 1, stream));
	for (size_t i = 0; i < length; i++)
		OK(cudaMemcpyAsync(memory + i + 1, memory + i, 1, cudaMemcpyDefault, stream));
	OK(cudaMemcpy(&last, memory + length, 1, cudaMemcpyDefault));
	EQUAL(last, 9);
}

TEST(a_batch_is_checked_before_any_of_it_runs)
{
	CUstream stream = slow_stream(0);
	CUmemcpyAttributes order = { .srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM };
	struct cudaMemcpyAttributes *attributes = (struct cudaMemcpyAttributes *)&order;
	char *memory = gpu_memory(8), *pinned = pinned_memory(32);
	const void *from[] = { memory, memory };
	void *to[] = { pinned, pinned + 8 };
	size_t first = 0;

	gpu_fill(memory, 8, 1);
	INVALID(cudaMemcpyBatchAsync(to, from, (size_t[]){ 8, 9 }, 2, attributes, &first, 1,
				     stream));
	OK(cudaStreamSynchronize(stream));
	OK(cudaMemcpyBatchAsync(to, from, (size_t[]){ 8, 8 }, 2, attributes, &first, 1, stream));
	CHECK(is_zero(pinned, 32));
	OK(cudaStreamSynchronize(stream));
	CHECK(holds(pinned, 8, 1) && holds(pinned + 8, 8, 1));
}
