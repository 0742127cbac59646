// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Runs a command on a host of the guest, with the caller's identity, directory and environment.
 *
 * It is setuid root and lets anyone become anyone. That is for the VM alone, which belongs to the
 * person who booted it and can reach nothing that they cannot.
 */
#define _GNU_SOURCE
#include <elf.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <grp.h>
#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define OTHER_ROOT "/run/sefa/root"

/* As ssh and the shell have them. */
enum {
	FAILED = 255,
	CANNOT_RUN = 126,
	NOT_FOUND = 127
};

static _Noreturn void usage(void)
{
	errx(FAILED, "usage: sefa-on [--root | --user UID,GID[,GROUP...]] [--directory DIR] "
		     "HOST COMMAND...");
}

/* The C library hides variables such as LD_LIBRARY_PATH from a setuid program. */
static void restore_environment(void)
{
	FILE *file = fopen("/proc/self/environ", "re");
	char *variable = NULL;
	size_t size = 0;

	if (!file)
		err(FAILED, "/proc/self/environ");
	while (getdelim(&variable, &size, '\0', file) > 0) {
		char *value = strchr(variable, '=');

		if (!value)
			continue;
		*value++ = '\0';
		setenv(variable, value, 1);
	}
	free(variable);
	fclose(file);
}

/* A host's name, and each of its addresses, ends in its number. */
static const char *host_number(const char *host)
{
	static const char *const prefixes[] = { "host", "192.0.2.", "2001:db8::" };
	int length = 0;

	for (size_t i = 0; i < COUNT(prefixes); i++)
		if (!strncmp(host, prefixes[i], strlen(prefixes[i])))
			return host + strlen(prefixes[i]);
	sscanf(host, "198.18.%*2[0-9].%n", &length);
	return host + length;
}

static void enter(const char *host, bool other_root)
{
	static const char *const kinds[] = { "net", "uts", "mnt" };
	const char *number = host_number(host);
	char path[PATH_MAX];

	if (!strcmp(host, "localhost") || !strcmp(host, "127.0.0.1"))
		return;
	for (size_t i = 0; i < COUNT(kinds); i++) {
		int namespace;

		snprintf(path, sizeof(path), "/run/sefa/hosts/%s/%s", number, kinds[i]);
		namespace = open(path, O_RDONLY | O_CLOEXEC);
		if (namespace < 0)
			errx(FAILED, "there is no host '%s' in this cluster", host);
		if (setns(namespace, 0))
			err(FAILED, "cannot enter host '%s'", host);
	}
	/* Host 0, the switch, has only the root that the VM booted from. */
	if (other_root && strcmp(number, "0") != 0 && chroot(OTHER_ROOT))
		err(FAILED, OTHER_ROOT);
}

static void join(const char *cgroup_procs)
{
	int file = open(cgroup_procs, O_WRONLY | O_CLOEXEC);

	if (file < 0 || write(file, "0", 1) < 0)
		err(FAILED, "%s", cgroup_procs);
}

static void become(const char *identity)
{
	static gid_t numbers[NGROUPS_MAX];
	size_t count = 0;
	char *end;

	do {
		numbers[count++] = strtoul(identity, &end, 10);
		if (end == identity)
			usage();
		identity = end + 1;
	} while (*end == ',' && count < COUNT(numbers));
	if (*end || count < 2)
		usage();
	if (setgroups(count - 2, numbers + 2) || setgid(numbers[1]) || setuid(numbers[0]))
		err(FAILED, "cannot change user");
}

static bool is_elf(const char *path)
{
	FILE *file = fopen(path, "re");
	char magic[SELFMAG];

	return file && fread(magic, SELFMAG, 1, file) && !memcmp(magic, ELFMAG, SELFMAG);
}

/* execvp would take a program for another CPU for a shell script. */
static _Noreturn void run(char **words)
{
	if (strchr(words[0], '/')) {
		execv(words[0], words);
		if (errno == ENOEXEC && is_elf(words[0]))
			errx(CANNOT_RUN, "%s is not a program for this VM's CPU; see --arch",
			     words[0]);
	}
	execvp(words[0], words);
	err(errno == ENOENT ? NOT_FOUND : CANNOT_RUN, "%s", words[0]);
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "root", no_argument, NULL, 'r' },
		{ "other-root", no_argument, NULL, 'o' },
		{ "cgroup", required_argument, NULL, 'c' },
		{ "user", required_argument, NULL, 'u' },
		{ "directory", required_argument, NULL, 'd' },
		{ 0 },
	};
	char current[PATH_MAX];
	const char *directory = getcwd(current, sizeof(current)) ? current : "/";
	const char *identity = NULL;
	bool other_root = !access("/.sefa-root", F_OK);
	int option;

	while ((option = getopt_long(argc, argv, "+", options, NULL)) != -1) {
		if (option == 'r')
			identity = "0,0";
		else if (option == 'o')
			other_root = true;
		else if (option == 'c')
			join(optarg);
		else if (option == 'u')
			identity = optarg;
		else if (option == 'd')
			directory = optarg;
		else
			usage();
	}
	if (argc - optind < 2)
		usage();

	restore_environment();
	enter(argv[optind++], other_root);
	if (chdir(directory))
		err(FAILED, "%s", directory);
	if (identity)
		become(identity);
	else if (setuid(getuid()))
		err(FAILED, "cannot give up root");
	run(argv + optind);
}
