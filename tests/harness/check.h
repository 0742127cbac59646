/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * For test programs that run in the cluster. "PROGRAM NAME [ARGUMENT]" runs one
 * TEST. A test is one process that opens devices on several hosts.
 */
#ifndef TESTS_CHECK_H
#define TESTS_CHECK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define PAGE ((size_t)getpagesize())
/* Seconds. Longer than the transport takes to give up on a host. */
#define PATIENCE 40

void check_register(const char *name, void (*run)(void));
__attribute__((noreturn, format(printf, 3, 4))) void check_failed(const char *file, int line,
								  const char *format, ...);

#define TEST(name)                                                                                 \
	static void test_##name(void);                                                             \
	__attribute__((constructor)) static void register_##name(void)                             \
	{                                                                                          \
		check_register(#name, test_##name);                                                \
	}                                                                                          \
	static void test_##name(void)

#define CHECK(condition)                                                                           \
	((condition) ? (void)0 : check_failed(__FILE__, __LINE__, "%s", #condition))

#define EQUAL(found, wanted)                                                                       \
	({                                                                                         \
		long long found_ = (long long)(found), wanted_ = (long long)(wanted);              \
                                                                                                   \
		if (found_ != wanted_)                                                             \
			check_failed(__FILE__, __LINE__, "%s is %lld, not %s (%lld)", #found,      \
				     found_, #wanted, wanted_);                                    \
	})

#define OK(call) EQUAL(call, 0)

/* Repeats the statement that follows until the condition holds. */
#define UNTIL(condition)                                                                           \
	for (double give_up_ = seconds() + PATIENCE; !(condition);                                 \
	     seconds() < give_up_ ? (void)0                                                        \
				  : check_failed(__FILE__, __LINE__, "never: %s", #condition))

#define FOR_SECONDS(duration) for (double end_ = seconds() + (duration); seconds() < end_;)

/* The argument after the test's name; "" if there is none. */
extern const char *test_argument;

double seconds(void);
/* Moves the calling thread to a host. Needs root. */
void enter_host(int host);
/* Runs a shell command on a host, as root. */
__attribute__((format(printf, 2, 3))) void on_host(int host, const char *format, ...);
/* The number after the first line that starts with prefix, and one more character. */
uint64_t read_number(const char *path, const char *prefix);
/* A port counter of the host's first device. */
uint64_t port_counter(int host, const char *name);
/* A number from /proc/self/status. */
long process_status(const char *name);
/* From then on the memlock limit counts. */
void limit_memlock(size_t bytes);

/* Zeroed pages that live until the process ends. */
void *pages(size_t size);
/* Bytes that differ for every seed and position. */
void fill(void *bytes, size_t size, uint64_t seed);
bool holds(const void *bytes, size_t size, uint64_t seed);
bool is_zero(const void *bytes, size_t size);

#endif /* TESTS_CHECK_H */
