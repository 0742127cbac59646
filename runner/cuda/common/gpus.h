/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The host's GPUs, as sefa-run lists them. */
#ifndef CUDA_COMMON_GPUS_H
#define CUDA_COMMON_GPUS_H

#include <stdbool.h>

#include "api/types.h"

#define MAX_GPUS 64
#define UUID_TEXT_SIZE sizeof("GPU-01234567-0123-0123-0123-0123456789ab")

struct pci_address {
	unsigned int domain, bus, slot, function;
};

struct gpu {
	struct pci_address pci;
	size_t memory;
	int major, minor;
	char name[96];
	CUuuid uuid; /* Differs between hosts. */
};

/* Returns their number: 0 if there is no list, or if it is malformed, which it then says. */
int gpus_read(struct gpu gpus[MAX_GPUS]);
/* Takes [DOMAIN:]BUS:SLOT[.FUNCTION]. */
bool pci_parse(const char *text, struct pci_address *address);
void uuid_format(const CUuuid *uuid, char text[UUID_TEXT_SIZE]);

#endif /* CUDA_COMMON_GPUS_H */
