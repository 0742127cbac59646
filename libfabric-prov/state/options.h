/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* An endpoint's options. One that has been set is a promise. */
#ifndef SEFA_FI_OPTIONS_H
#define SEFA_FI_OPTIONS_H

#include "base/provider.h"

#define RNR_FOREVER 7

enum transfer {
	TRANSFER_MSG,
	TRANSFER_TAGGED,
	TRANSFER_RMA,
	TRANSFER_ATOMIC,
	TRANSFERS
};

struct options {
	size_t min_multi_recv;
	size_t max_size[TRANSFERS];
	size_t inject_size[TRANSFERS];
	size_t rnr_retry;
	int peer_to_peer;
	bool shared_memory;
	bool device_rdma;
	bool emulated_atomics;
	bool receive_in_order;
	bool write_in_order;
	bool homogeneous_peers; /* there is no handshake to skip, so it changes nothing */
	bool unsolicited_writes;
};

void options_init(struct options *options, const struct fi_info *info);
int options_get(fid_t fid, int level, int name, void *value, size_t *size);
int options_set(fid_t fid, int level, int name, const void *value, size_t size);

static inline size_t options_size_limit(const struct options *options, enum transfer transfer,
					uint64_t flags)
{
	return flags & FI_INJECT ? options->inject_size[transfer] : options->max_size[transfer];
}

#endif /* SEFA_FI_OPTIONS_H */
