/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* For owners of the transport that take a packet at a time. */
#ifndef SIM_PACKETS_H
#define SIM_PACKETS_H

#include <srd/srd.h>

static inline bool coalesce_one(struct srd_conn *conn, const struct srd_packet *leader,
				const u8 *header, struct srd_placement *placement)
{
	bool joins = srd_coalesce_limit(conn, leader, placement) &&
		     srd_may_coalesce(leader, placement, header, 0);

	if (joins)
		srd_coalesce(conn, leader, placement, 1);
	return joins;
}

#endif /* SIM_PACKETS_H */
