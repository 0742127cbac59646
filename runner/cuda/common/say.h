/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Telling the user why a call failed, which CUDA's error codes do not. */
#ifndef CUDA_COMMON_SAY_H
#define CUDA_COMMON_SAY_H

#include <stdatomic.h>

#include "util.h"

/* Writes one line to stderr. */
__attribute__((format(printf, 1, 2))) void say(const char *format, ...);

#define FAIL(error, ...) (say(__VA_ARGS__), (CUresult)(error))

/* CUDA's "not supported". It says why only once, since such calls come in loops. */
#define UNSUPPORTED(why)                                                                           \
	({                                                                                         \
		static atomic_flag said = ATOMIC_FLAG_INIT;                                        \
                                                                                                   \
		if (!atomic_flag_test_and_set(&said))                                              \
			say("%s is not supported: %s", __func__, why);                             \
		(CUresult) CUDA_ERROR_NOT_SUPPORTED;                                               \
	})

/* Defines a call that is never supported. It reads none of its arguments. */
#define REFUSE(name, why)                                                                          \
	HOOKABLE CUresult name(void *unused)                                                       \
	{                                                                                          \
		return UNSUPPORTED(why);                                                           \
	}

#define NO_KERNELS "the stand-in GPU runs no kernels"
#define NO_VARIABLES "the stand-in GPU loads no device code, and so has none of its variables"
#define NO_GRAPHS "the stand-in GPU has no graphs"
#define NO_POOLS "the stand-in GPU has no memory pools"
#define NO_IPC_EVENTS "the stand-in GPU does not share events between processes"
#define NO_PITCH "the stand-in GPU has only linear memory"

#endif /* CUDA_COMMON_SAY_H */
