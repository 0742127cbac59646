/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The ioctl methods that only rdma-core 65 has calls for. Each returns 0 or an errno. */
#ifndef TESTS_METHODS_H
#define TESTS_METHODS_H

#include "raw.h"

enum entry {
	SUCCESSES,
	ERRORS
};
enum change {
	SET,
	ADD
};

struct counter_caps {
	uint32_t max_counters, ops;
	uint64_t max_value;
};

int query_port_speed(const struct raw *raw, uint32_t port, uint64_t *speed);
int query_counter_caps(const struct raw *raw, struct counter_caps *caps);
int create_counter(const struct raw *raw, struct sefa_comp_cntr_buffer successes,
		   struct sefa_comp_cntr_buffer errors, uint32_t *handle);
int destroy_counter(const struct raw *raw, uint32_t handle);
int modify_counter(const struct raw *raw, uint32_t handle, uint32_t entry, uint32_t change,
		   uint64_t value);
int read_counter(const struct raw *raw, uint32_t handle, uint32_t entry, uint64_t *value);
int attach_counter(const struct raw *raw, uint32_t handle, uint32_t op_mask);

#endif /* TESTS_METHODS_H */
