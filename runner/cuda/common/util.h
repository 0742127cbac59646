/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Macros for all three libraries. */
#ifndef CUDA_COMMON_UTIL_H
#define CUDA_COMMON_UTIL_H

#include "api/types.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))

/* Returns the error of a call that fails. */
#define TRY(call)                                                                                  \
	do {                                                                                       \
		CUresult error_ = (call);                                                          \
                                                                                                   \
		if (error_)                                                                        \
			return error_;                                                             \
	} while (0)

#define REQUIRE(condition) TRY((condition) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE)

/*
 * For a call that UCX hooks by rewriting its first instructions, to learn of allocations. It can
 * move only those of an unoptimised prologue.
 */
#ifdef __clang__
#define HOOKABLE __attribute__((optnone))
#else
#define HOOKABLE __attribute__((optimize("O0", "no-omit-frame-pointer")))
#endif

/*
 * Exports a call under a second name. A program built for per-thread default streams
 * calls NAME_ptsz or NAME_ptds. It gets the legacy default stream, which orders more.
 */
#define ALSO(name, suffix) extern __typeof__(name) name##suffix __attribute__((alias(#name)))

#endif /* CUDA_COMMON_UTIL_H */
