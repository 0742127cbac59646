// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What needs sefa-run's guest, but no NIC. */
#include <fcntl.h>
#include <unistd.h>

#include "gpu.h"

TEST(a_dma_buf_is_of_whole_pages_of_one_allocation)
{
	char *memory = gpu_memory(GPU_PAGE);
	int fd, supported;

	OK(cudaDeviceGetAttribute(&supported, CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED, 0));
	CHECK(supported);
	INVALID(export_range(&fd, memory + 1, PAGE));
	INVALID(export_range(&fd, memory, 100));
	INVALID(export_range(&fd, memory + PAGE, GPU_PAGE));
	INVALID(export_range(&fd, pinned_memory(PAGE), PAGE));
	OK(export_range(&fd, memory + PAGE, 2 * PAGE));
	EQUAL(lseek(fd, 0, SEEK_END), 2 * PAGE);
	EQUAL(fcntl(fd, F_GETFD), FD_CLOEXEC);
}

static long shared_mebibytes(void)
{
	return read_number("/proc/meminfo", "Shmem") / KIB;
}

/* Larger than udmabuf's usual limit. The kernel's count may lag by a little. */
TEST(freeing_gives_memory_back_to_the_host)
{
	long before = shared_mebibytes();
	char *memory = gpu_memory(66 * MIB);

	CHECK(shared_mebibytes() - before > 60);
	OK(cudaFree(memory));
	CHECK(shared_mebibytes() - before < 6);
}

static void export_on_host_2(int socket)
{
	enter_host(2);
	export_and_wait(socket);
}

TEST(a_handle_from_another_host_fails)
{
	struct child exporter = start_child(export_on_host_2);
	cudaIpcMemHandle_t handle;
	void *memory;

	hear(exporter.socket, &handle, sizeof(handle));
	EQUAL(open_handle(&memory, handle), cudaErrorInvalidResourceHandle);
	finish_child(exporter);
}
