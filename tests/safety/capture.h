/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Seeing what host 1 sends to host 2's NIC, and sending it packets in host 1's name. */
#ifndef TESTS_CAPTURE_H
#define TESTS_CAPTURE_H

#include <check.h>
#include <srd/wire.h>

struct packet {
	size_t size;
	union {
		uint8_t bytes[9000];
		struct srd_wire_data data;
		struct srd_wire_control control;
	};
};

/* The link must cut GSO batches up. Leaves the caller on host 1. */
void capture_start(void);
/* False if none is waiting. */
bool capture_next(struct packet *packet);
/* Host 1's connection id, as host 2 has used it since the last call; or 0. */
uint64_t capture_id_of_host_1(void);
void inject(const struct packet *packet);

#endif /* TESTS_CAPTURE_H */
