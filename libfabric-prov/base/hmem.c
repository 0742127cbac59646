// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/hmem.h"
#include "base/cuda.h"
#include "base/settings.h"

#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

static bool gpu_is_direct;

/* NULL if the exporter has no mappings for the CPU, as most GPUs' drivers have not. */
static char *map_window(const struct dmabuf *dmabuf, size_t length)
{
	size_t skipped = dmabuf->offset % getpagesize();
	char *pages = mmap(NULL, skipped + length, PROT_READ | PROT_WRITE, MAP_SHARED, dmabuf->fd,
			   (off_t)(dmabuf->offset - skipped));

	return pages == MAP_FAILED ? NULL : pages + skipped;
}

int sfi_hmem_open_address(struct hmem *hmem, const char *start, size_t length, bool must_be_cuda,
			  struct dmabuf *dmabuf)
{
	enum cuda_memory memory = length ? sfi_cuda_memory_at(start) : CUDA_HOST;

	if (memory == CUDA_UNKNOWN && must_be_cuda)
		return refuse(FI_EINVAL, MR, "iface is FI_HMEM_CUDA, but CUDA has no memory at %p",
			      (const void *)start);
	hmem->is_cuda = memory == CUDA_GPU || memory == CUDA_MANAGED;
	hmem->is_direct = memory == CUDA_GPU && sfi_settings.peer_to_peer;
	if (!hmem->is_direct)
		return 0;
	*dmabuf =
		(struct dmabuf){ sfi_cuda_export(start, length), (uintptr_t)start % getpagesize() };
	if (dmabuf->fd >= 0)
		hmem->window = map_window(dmabuf, length);
	return 0;
}

static int check_dmabuf(const struct dmabuf *dmabuf, size_t length)
{
	struct statfs filesystem;
	struct stat file;

	if (fstatfs(dmabuf->fd, &filesystem) || filesystem.f_type != DMA_BUF_MAGIC ||
	    fstat(dmabuf->fd, &file))
		return refuse(FI_EINVAL, MR, "descriptor %d is not a dma-buf", dmabuf->fd);
	if (!length || length > (size_t)file.st_size || dmabuf->offset > file.st_size - length)
		return refuse(FI_EINVAL, MR,
			      "%zu bytes at offset %llu are no part of a dma-buf of %lld", length,
			      (unsigned long long)dmabuf->offset, (long long)file.st_size);
	return 0;
}

int sfi_hmem_open_dmabuf(struct hmem *hmem, const char *start, size_t length, bool may_be_cuda,
			 const struct dmabuf *dmabuf)
{
	int err = check_dmabuf(dmabuf, length);

	if (err)
		return err;
	hmem->is_cuda = may_be_cuda && sfi_cuda_memory_at(start) == CUDA_GPU;
	hmem->is_direct = !hmem->is_cuda || sfi_settings.peer_to_peer;
	if (hmem->is_direct)
		hmem->window = map_window(dmabuf, length);
	if (!is_hmem(hmem))
		return refuse(FI_EOPNOTSUPP, MR,
			      "cannot map the dma-buf to read and write it (%s), and its base_addr "
			      "is not CUDA's",
			      strerror(errno));
	return 0;
}

void sfi_hmem_close(const struct hmem *hmem, size_t length)
{
	size_t skipped = (uintptr_t)hmem->window % getpagesize();

	if (hmem->window)
		munmap(hmem->window - skipped, skipped + length);
}

static void try_a_sample(void)
{
	struct dmabuf dmabuf = { sfi_cuda_export_sample(), 0 };
	struct hmem hmem = { 0 };

	if (dmabuf.fd < 0)
		return;
	hmem.window = map_window(&dmabuf, 1);
	gpu_is_direct = hmem.window;
	sfi_hmem_close(&hmem, 1);
	close(dmabuf.fd);
}

bool sfi_hmem_gpu_is_direct(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (sfi_settings.peer_to_peer)
		pthread_once(&once, try_a_sample);
	return gpu_is_direct;
}
