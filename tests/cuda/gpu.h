/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* For tests of the stand-in GPU. */
#ifndef TESTS_GPU_H
#define TESTS_GPU_H

#include <api/driver.h>
#include <api/runtime.h>
#include <check.h>
#include <sys/types.h>

#define ADDRESS(pointer) ((CUdeviceptr)(uintptr_t)(pointer))
#define INVALID(call) EQUAL(call, cudaErrorInvalidValue)
#define GPU_PAGE (2 * MIB)

char *gpu_memory(size_t size);
char *pinned_memory(size_t size);
/* As fill() and holds(), through CUDA's copies. */
void gpu_fill(void *memory, size_t size, uint64_t seed);
bool gpu_holds(const void *memory, size_t size, uint64_t seed);
unsigned int memory_type(const void *pointer);
unsigned long long buffer_id(const void *pointer);
/* Whether a load from there raises SIGSEGV, and a system call gives EFAULT. */
bool is_out_of_reach(const char *pointer);
CUresult export_range(int *fd, const char *memory, size_t size);
cudaError_t open_handle(void **memory, cudaIpcMemHandle_t handle);

/* For cuMemCreate on device 0. */
CUmemAllocationProp gpu_properties(bool rdma_capable);
void allow(char *memory, size_t size, unsigned int access);
/* Maps that many new allocations of GPU_PAGE side by side, with access. */
char *mapped_memory(size_t count, bool rdma_capable);

/* A child process, and a socket to it. It can use CUDA if its parent has not yet. */
struct child {
	pid_t pid;
	int socket;
};

struct child start_child(void (*run)(int socket));
void finish_child(struct child child);
void tell(int socket, const void *bytes, size_t size);
void hear(int socket, void *bytes, size_t size);
/* For a child: tells its parent the handle of a MiB, and lives until the socket is closed. */
void export_and_wait(int socket);

#endif /* TESTS_GPU_H */
