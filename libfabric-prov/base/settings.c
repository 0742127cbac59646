// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/settings.h"
#include "base/wire.h"

#include <sys/resource.h>

#define READ_SIZE(name, ...) (sfi_settings.name = read_size(#name, __VA_ARGS__))
#define READ_CHOICE(name, help) (sfi_settings.name = read_choice(#name, help))

struct settings sfi_settings;

static size_t read_size(const char *name, size_t usual, size_t least, size_t most, const char *help)
{
	size_t given = usual;

	fi_param_define(&sfi_provider, name, FI_PARAM_SIZE_T, "%s (%zu to %zu; default: %zu)", help,
			least, most, usual);
	fi_param_get_size_t(&sfi_provider, name, &given);
	if (given >= least && given <= most)
		return given;
	log_warn(CORE, "%s must be %zu to %zu; using %zu", name, least, most, usual);
	return usual;
}

static enum choice read_choice(const char *name, const char *help)
{
	int given;

	fi_param_define(&sfi_provider, name, FI_PARAM_BOOL, "%s (default: yes)", help);
	return fi_param_get_bool(&sfi_provider, name, &given) ? CHOICE_OPEN
	       : given					      ? CHOICE_ON
							      : CHOICE_OFF;
}

/* Most of the memlock limit is left to the application, and to its other endpoints. */
static size_t usual_pin_size(void)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_MEMLOCK, &limit);
	return MIN(MAX(limit.rlim_cur / 16, 1 << 20), 16 << 20);
}

void sfi_settings_read(void)
{
	int disables_p2p = false;

	fi_param_get_bool(NULL, "hmem_disable_p2p", &disables_p2p);
	sfi_settings.peer_to_peer = !disables_p2p;
	fi_param_define(&sfi_provider, "device", FI_PARAM_STRING,
			"Offer only this RDMA device (default: all of link type sefa)");
	fi_param_get_str(&sfi_provider, "device", &sfi_settings.device);
	READ_SIZE(eager_size, 128 << 10, 0, WIRE_MAX_EAGER,
		  "Longest message that is sent before it has been matched");
	READ_SIZE(unexpected_size, 32 << 20, 0, MAX_TRANSFER_SIZE,
		  "Bytes of unmatched messages at which an endpoint asks senders to keep the data");
	READ_SIZE(overflow_size, 128 << 20, 0, 1 << 30,
		  "Bytes that the kernel keeps for an endpoint whose receive buffers are full");
	/* Under the usual memlock limit, the defaults of these three come to 2 MiB. */
	READ_SIZE(pin_size, usual_pin_size(), 256 << 10, 1 << 30,
		  "Bytes of unregistered buffers that an endpoint pins while they are in transfer");
	READ_SIZE(rx_buffers, 88, 2, 16384,
		  "An endpoint's pinned memory for receiving, in units of 8448 bytes");
	READ_SIZE(tx_buffers, 36, 2, 1024,
		  "An endpoint's pinned memory for sending, in units of 8448 bytes");
	READ_SIZE(linger, 45000, 0, 3600000,
		  "Milliseconds that closing an endpoint waits for a busy peer to take what was "
		  "injected");
	READ_CHOICE(use_device_rdma,
		    "Use the device's RDMA, rather than sends, for RMA and long messages");
	READ_CHOICE(shared_memory,
		    "Let traffic within a host use shared memory, and skip the network stack");
}
