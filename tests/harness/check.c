// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "check.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static struct {
	const char *name;
	void (*run)(void);
} tests[256];
static size_t test_count;
static _Thread_local int current_host = 1;

const char *test_argument = "";

void check_register(const char *name, void (*run)(void))
{
	CHECK(test_count < ARRAY_SIZE(tests));
	tests[test_count].name = name;
	tests[test_count++].run = run;
}

void check_failed(const char *file, int line, const char *format, ...)
{
	int err = errno;
	va_list arguments;

	fprintf(stderr, "%s:%d: ", file, line);
	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fprintf(stderr, " (errno is %d)\n", err);
	_exit(1);
}

double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void enter_host(int host)
{
	static const char *const kinds[] = { "net", "mnt" };

	if (host == current_host)
		return;
	OK(unshare(CLONE_FS));
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		char path[64];
		int fd;

		snprintf(path, sizeof(path), "/run/sefa/hosts/%d/%s", host, kinds[i]);
		fd = open(path, O_RDONLY | O_CLOEXEC);
		CHECK(fd >= 0);
		OK(setns(fd, 0));
		close(fd);
	}
	current_host = host;
}

void on_host(int host, const char *format, ...)
{
	char command[1024], number[16];
	va_list arguments;
	int status;
	pid_t child;

	va_start(arguments, format);
	vsnprintf(command, sizeof(command), format, arguments);
	va_end(arguments);
	snprintf(number, sizeof(number), "%d", host);
	child = fork();
	if (!child) {
		unsetenv("LD_PRELOAD");
		execl("/run/sefa/bin/sefa-on", "sefa-on", number, "sh", "-ec", command, NULL);
		_exit(127);
	}
	EQUAL(waitpid(child, &status, 0), child);
	if (status)
		check_failed(__FILE__, __LINE__, "failed on host %d: %s", host, command);
}

uint64_t read_number(const char *path, const char *prefix)
{
	FILE *file = fopen(path, "re");
	char line[256];

	CHECK(file);
	do
		CHECK(fgets(line, sizeof(line), file));
	while (strncmp(line, prefix, strlen(prefix)) != 0);
	fclose(file);
	return strtoull(line + strlen(prefix) + !!*prefix, NULL, 10);
}

uint64_t port_counter(int host, const char *name)
{
	int home = current_host;
	char pattern[128];
	uint64_t value;
	glob_t found;

	/* The RDMA core reads the counters at most once in a clock tick. */
	usleep(21000);
	enter_host(host);
	snprintf(pattern, sizeof(pattern), "/sys/class/infiniband/*/ports/1/hw_counters/%s", name);
	OK(glob(pattern, 0, NULL, &found));
	value = read_number(found.gl_pathv[0], "");
	globfree(&found);
	enter_host(home);
	return value;
}

long process_status(const char *name)
{
	return (long)read_number("/proc/self/status", name);
}

void limit_memlock(size_t bytes)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct capabilities[2];

	OK(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ bytes, RLIM_INFINITY }));
	OK(syscall(SYS_capget, &header, capabilities));
	capabilities[0].effective &= ~(1u << CAP_IPC_LOCK);
	OK(syscall(SYS_capset, &header, capabilities));
}

void *pages(size_t size)
{
	void *memory =
		mmap(NULL, size ?: 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(memory != MAP_FAILED);
	return memory;
}

static uint64_t word_of(uint64_t seed, size_t offset)
{
	return (seed << 32 ^ (offset + 1)) * 0x9e3779b97f4a7c15 | 0x0101010101010101;
}

void fill(void *bytes, size_t size, uint64_t seed)
{
	size_t whole = size & ~(size_t)7;
	uint64_t word;

	for (size_t at = 0; at < whole; at += 8) {
		word = word_of(seed, at);
		memcpy((char *)bytes + at, &word, 8);
	}
	word = word_of(seed, whole);
	memcpy((char *)bytes + whole, &word, size - whole);
}

bool holds(const void *bytes, size_t size, uint64_t seed)
{
	size_t whole = size & ~(size_t)7;
	uint64_t word;

	for (size_t at = 0; at < whole; at += 8) {
		memcpy(&word, (const char *)bytes + at, 8);
		if (word != word_of(seed, at))
			return false;
	}
	word = word_of(seed, whole);
	return !memcmp((const char *)bytes + whole, &word, size - whole);
}

bool is_zero(const void *bytes, size_t size)
{
	return !size ||
	       (!*(const char *)bytes && !memcmp(bytes, (const char *)bytes + 1, size - 1));
}

int main(int argc, char **argv)
{
	if (argc > 2)
		test_argument = argv[2];
	for (size_t i = 0; argc > 1 && i < test_count; i++) {
		if (!strcmp(argv[1], tests[i].name)) {
			tests[i].run();
			printf("passed %s\n", argv[1]);
			return 0;
		}
	}
	fprintf(stderr, "usage: %s TEST [ARGUMENT]\n", argv[0]);
	return 2;
}
