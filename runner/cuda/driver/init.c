// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* cuInit: the GPUs, the settings in the environment, and fork. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backing.h"
#include "state.h"

#define DRIVER_VERSION 13000
#define DEFAULT_DELAY_MS 20
#define MAX_DELAY_MS 3600000

/* The GPU that a word names, by its index or by the start of its UUID. NULL if none, or several. */
static const struct gpu *named_gpu(const char *word, size_t length)
{
	const struct gpu *found = NULL;
	char uuid[UUID_TEXT_SIZE], *end;
	long index = strtol(word, &end, 10);

	if (end != word)
		return end == word + length && index >= 0 && index < driver.gpu_count
			       ? &driver.gpus[index]
			       : NULL;
	for (int i = 0; length > strlen("GPU-") && i < driver.gpu_count; i++) {
		uuid_format(&driver.gpus[i].uuid, uuid);
		if (strncasecmp(uuid, word, length) != 0)
			continue;
		if (found)
			return NULL;
		found = &driver.gpus[i];
	}
	return found;
}

static void add_device(const struct gpu *gpu)
{
	driver.devices[driver.device_count] =
		(struct device){ .gpu = gpu, .ordinal = driver.device_count };
	driver.device_count++;
}

static CUresult choose_devices(void)
{
	const char *list = getenv("CUDA_VISIBLE_DEVICES");

	for (int i = 0; !list && i < driver.gpu_count; i++)
		add_device(&driver.gpus[i]);
	/* As in CUDA, the first word that names no GPU ends the list. */
	while (list && *list) {
		size_t length = strcspn(list, ", ");
		const struct gpu *gpu = named_gpu(list, length);

		if (length && !gpu)
			break;
		if (length && device_by_uuid(&gpu->uuid))
			return FAIL(CUDA_ERROR_INVALID_DEVICE,
				    "CUDA_VISIBLE_DEVICES names a GPU twice");
		if (length)
			add_device(gpu);
		list += length + strspn(list + length, ", ");
	}
	return driver.device_count ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

/* Leaves *value alone if the variable is not set. */
static CUresult read_setting(const char *name, long most, long *value)
{
	const char *text = getenv(name);
	char *end;

	if (!text || !*text)
		return CUDA_SUCCESS;
	*value = strtol(text, &end, 10);
	if (*end || *value < 0 || *value > most)
		return FAIL(CUDA_ERROR_INVALID_VALUE, "%s must be a number from 0 to %ld, not '%s'",
			    name, most, text);
	return CUDA_SUCCESS;
}

static void before_fork(void)
{
	pthread_mutex_lock(&driver.lock);
}

static void after_fork_in_parent(void)
{
	pthread_mutex_unlock(&driver.lock);
}

/* As with CUDA, the child can use no GPU. Nor does it keep its parent's device memory alive. */
static void after_fork_in_child(void)
{
	if (!driver.forked)
		backing_close_files();
	driver.forked = true;
	driver.status = CUDA_ERROR_NOT_INITIALIZED;
	pthread_mutex_unlock(&driver.lock);
}

static CUresult start(void)
{
	long gpudirect = 1;

	driver.delay_ms = DEFAULT_DELAY_MS;
	TRY(read_setting("SEFA_GPU_DELAY_MS", MAX_DELAY_MS, &driver.delay_ms));
	TRY(read_setting("SEFA_GPU_DIRECT", 1, &gpudirect));
	driver.gpu_count = gpus_read(driver.gpus);
	TRY(choose_devices());
	if (gpudirect) {
		driver.udmabuf = open("/dev/udmabuf", O_RDWR | O_CLOEXEC);
		if (driver.udmabuf < 0)
			say("NICs cannot reach GPU memory: /dev/udmabuf: %m");
	}
	if (pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child))
		return CUDA_ERROR_OUT_OF_MEMORY;
	return CUDA_SUCCESS;
}

static void start_once(void)
{
	driver.status = start();
}

CUresult cuInit(unsigned int flags)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	REQUIRE(!flags);
	pthread_once(&once, start_once);
	return driver_status();
}

CUresult cuDriverGetVersion(int *version)
{
	REQUIRE(version);
	*version = DRIVER_VERSION;
	return CUDA_SUCCESS;
}
