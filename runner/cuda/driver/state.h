/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What cuInit finds, and the lock that guards the driver's state. */
#ifndef CUDA_DRIVER_STATE_H
#define CUDA_DRIVER_STATE_H

#include <pthread.h>

#include "api/driver.h"
#include "common/gpus.h"
#include "common/say.h"
#include "common/util.h"

struct device {
	const struct gpu *gpu;
	CUdevice ordinal;
	size_t used; /* Bytes that this process has allocated. */
};

struct driver {
	pthread_mutex_t lock;
	_Atomic CUresult status; /* What cuInit returns. */
	bool forked;
	struct gpu gpus[MAX_GPUS];
	int gpu_count;
	struct device devices[MAX_GPUS]; /* The GPUs that CUDA_VISIBLE_DEVICES leaves. */
	int device_count;
	int udmabuf; /* -1 if NICs cannot reach device memory. */
	long delay_ms; /* How late asynchronous work is. */
};

extern struct driver driver;
/* Set on the thread that runs host functions, which may not call CUDA. */
extern _Thread_local bool in_host_function;

CUresult driver_status(void);
CUresult driver_enter(void);
void driver_leave(const CUresult *entered);

/* Starts a call: returns an error if the driver cannot be used, or holds the lock to its end. */
#define ENTER()                                                                                    \
	const CUresult entered __attribute__((cleanup(driver_leave))) = driver_enter();            \
	TRY(entered)

CUresult device_get(CUdevice ordinal, struct device **device);
/* NULL if that GPU is hidden, or on another host. */
struct device *device_by_uuid(const CUuuid *uuid);

#endif /* CUDA_DRIVER_STATE_H */
