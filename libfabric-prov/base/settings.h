/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The FI_SEFA_* environment variables. fi_sefa(7) describes each. */
#ifndef SEFA_FI_SETTINGS_H
#define SEFA_FI_SETTINGS_H

#include "base/provider.h"

/* A switch that the environment may leave to the application. */
enum choice {
	CHOICE_OPEN = -1,
	CHOICE_OFF,
	CHOICE_ON,
};

struct settings {
	char *device;
	size_t eager_size;
	size_t unexpected_size;
	size_t overflow_size;
	size_t pin_size;
	size_t rx_buffers;
	size_t tx_buffers;
	size_t linger;
	enum choice use_device_rdma;
	enum choice shared_memory;
	bool peer_to_peer; /* false with libfabric's own FI_HMEM_DISABLE_P2P */
};

extern struct settings sfi_settings;

void sfi_settings_read(void);

#endif /* SEFA_FI_SETTINGS_H */
