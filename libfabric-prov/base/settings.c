// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/settings.h"
#include "base/wire.h"

struct settings settings = {
	.eager_size = 128 << 10,
	.unexpected_size = 32 << 20,
	/* These three come to 2 MiB. */
	.pin_size = 1 << 20,
	.rx_buffers = 88,
	.tx_buffers = 36,
	.linger = 45000,
	.use_device_rdma = CHOICE_OPEN,
	.shared_memory = CHOICE_OPEN,
};

static void read_size(const char *name, size_t *value, size_t least, size_t most, const char *help)
{
	size_t given;

	fi_param_define(&provider, name, FI_PARAM_SIZE_T, "%s (%zu to %zu; default: %zu)", help,
			least, most, *value);
	if (fi_param_get_size_t(&provider, name, &given))
		return;
	if (given < least || given > most)
		log_warn(CORE, "%s must be %zu to %zu; using %zu", name, least, most, *value);
	else
		*value = given;
}

static void read_choice(const char *name, int *value, const char *help)
{
	int given;

	fi_param_define(&provider, name, FI_PARAM_BOOL, "%s (default: yes)", help);
	if (!fi_param_get_bool(&provider, name, &given))
		*value = given ? CHOICE_ON : CHOICE_OFF;
}

void settings_read(void)
{
	fi_param_define(&provider, "device", FI_PARAM_STRING,
			"Offer only this RDMA device (default: all of link type sefa)");
	fi_param_get_str(&provider, "device", &settings.device);
	read_size("eager_size", &settings.eager_size, 0, WIRE_MAX_EAGER,
		  "Longest message that is sent before it has been matched");
	read_size("unexpected_size", &settings.unexpected_size, 0, MAX_TRANSFER_SIZE,
		  "Bytes of unmatched messages at which an endpoint asks senders to keep the data");
	read_size("pin_size", &settings.pin_size, 256 << 10, 1 << 30,
		  "Bytes of unregistered buffers that an endpoint pins while they are in transfer");
	read_size("rx_buffers", &settings.rx_buffers, 2, 16384,
		  "Pinned receive buffers of 8448 bytes for each endpoint");
	read_size("tx_buffers", &settings.tx_buffers, 2, 1024,
		  "Pinned send buffers of 8448 bytes for each endpoint");
	read_size("linger", &settings.linger, 0, 3600000,
		  "Milliseconds that closing an endpoint waits for a busy peer to take what was "
		  "injected");
	read_choice("use_device_rdma", &settings.use_device_rdma,
		    "Use the device's RDMA, rather than sends, for RMA and long messages");
	read_choice("shared_memory", &settings.shared_memory,
		    "Let traffic within a host skip the network stack");
}
