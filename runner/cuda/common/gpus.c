// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "gpus.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "say.h"

#define DEFAULT_LIST "/run/sefa/gpus"
#define BLANKS " \t\r\n"

/* Reads a number at *text, and moves past it. */
static bool take_number(const char **text, int base, unsigned int *number)
{
	unsigned long value;
	char *end;

	if (!isxdigit((unsigned char)**text))
		return false;
	value = strtoul(*text, &end, base);
	if (end == *text || value > INT_MAX)
		return false;
	*number = value;
	*text = end;
	return true;
}

static bool take(const char **text, const char *separators)
{
	size_t length = strspn(*text, separators);

	*text += length;
	return length;
}

static bool take_pci(const char **text, struct pci_address *pci)
{
	*pci = (struct pci_address){ 0 };
	if (!take_number(text, 16, &pci->bus) || !take(text, ":") ||
	    !take_number(text, 16, &pci->slot))
		return false;
	if (take(text, ":")) {
		pci->domain = pci->bus;
		pci->bus = pci->slot;
		if (!take_number(text, 16, &pci->slot))
			return false;
	}
	if (take(text, ".") && !take_number(text, 16, &pci->function))
		return false;
	return pci->bus <= 0xff && pci->slot <= 0x1f && pci->function <= 7;
}

bool pci_parse(const char *text, struct pci_address *address)
{
	return take_pci(&text, address) && !*text;
}

/* A hash (FNV-1a) of the host's name, followed by the PCI address. */
static void make_uuid(struct gpu *gpu)
{
	const struct pci_address *pci = &gpu->pci;
	uint64_t place =
		(uint64_t)pci->domain << 16 | pci->bus << 8 | pci->slot << 3 | pci->function;
	uint64_t words[2] = { 0xcbf29ce484222325 ^ place, place };
	char host[HOST_NAME_MAX + 1] = "";

	gethostname(host, sizeof(host));
	for (const char *letter = host; *letter; letter++)
		words[0] = (words[0] ^ (unsigned char)*letter) * 0x100000001b3;
	memcpy(&gpu->uuid, words, sizeof(words));
}

static bool parse_line(const char *line, struct gpu *gpu)
{
	unsigned int mebibytes, major, minor;

	take(&line, BLANKS);
	if (!take_pci(&line, &gpu->pci) || !take(&line, BLANKS) ||
	    !take_number(&line, 10, &mebibytes) || !take(&line, BLANKS) ||
	    !take_number(&line, 10, &major) || !take(&line, ".") ||
	    !take_number(&line, 10, &minor) || !take(&line, BLANKS) || !*line)
		return false;
	gpu->memory = (size_t)mebibytes << 20;
	gpu->major = major;
	gpu->minor = minor;
	snprintf(gpu->name, sizeof(gpu->name), "%.*s", (int)strcspn(line, "\r\n"), line);
	make_uuid(gpu);
	return true;
}

static int parse_list(FILE *file, const char *path, struct gpu gpus[MAX_GPUS])
{
	char line[512];
	int count = 0;

	for (int number = 1; fgets(line, sizeof(line), file); number++) {
		if (!line[strspn(line, BLANKS)])
			continue;
		if (count == MAX_GPUS) {
			say("%s lists more than %d GPUs", path, MAX_GPUS);
			return 0;
		}
		if (!parse_line(line, &gpus[count++])) {
			say("%s:%d: expected PCI-ADDRESS MEMORY-IN-MiB MAJOR.MINOR NAME", path,
			    number);
			return 0;
		}
	}
	return count;
}

int gpus_read(struct gpu gpus[MAX_GPUS])
{
	const char *chosen = getenv("SEFA_GPUS_FILE");
	const char *path = chosen && *chosen ? chosen : DEFAULT_LIST;
	FILE *file = fopen(path, "re");
	int count;

	if (!file) {
		if (path == chosen || errno != ENOENT)
			say("cannot read %s: %m", path);
		return 0;
	}
	count = parse_list(file, path, gpus);
	fclose(file);
	return count;
}

void uuid_format(const CUuuid *uuid, char text[UUID_TEXT_SIZE])
{
	text = stpcpy(text, "GPU");
	for (size_t i = 0; i < sizeof(uuid->bytes); i++) {
		if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10)
			*text++ = '-';
		text += sprintf(text, "%02x", (unsigned char)uuid->bytes[i]);
	}
}
