/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The channel over the device: an SRD or UD QP, with its CQ and its pinned buffers. */
#ifndef SEFA_FI_QP_H
#define SEFA_FI_QP_H

#include "base/wire.h"
#include "channel/channel.h"

#define RNR_FOREVER 7

struct qp_config {
	struct device *device;
	struct ibv_comp_channel *comp_channel;
	struct address *address; /* sfi_qp_open sets its qp_number, if that is 0 */
	uint16_t service; /* if not 0, a second QP with this number lets peers read the address */
	uint32_t key_space; /* of the MRs that peers may reach; 0 for none */
	uint64_t iova_offset; /* of the domain's MRs */
	uint32_t flags; /* SEFADV_QP_* */
	uint8_t rnr_retry;
	bool unreliable;
};

int sfi_qp_open(const struct qp_config *config, struct channel **channel);

#endif /* SEFA_FI_QP_H */
