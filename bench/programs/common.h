/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the measuring programs share. Each call ends the program if it fails. */
#ifndef SEFA_BENCH_COMMON_H
#define SEFA_BENCH_COMMON_H

#include <err.h>
#include <stddef.h>

#define REQUIRE(condition) ((condition) ? (void)0 : err(1, "%s", #condition))

double nanoseconds(void);
double heap_bytes(void);
size_t positive_number(const char *text);

/* A TCP connection to a host, or with NULL the first one from any. */
int meet(const char *host, const char *port);
/* Sends so many bytes, and receives as many. */
void exchange(int connection, const void *ours, void *theirs, size_t size);

#endif /* SEFA_BENCH_COMMON_H */
