/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* For owners of the transport that take a packet at a time. */
#ifndef SIM_PACKETS_H
#define SIM_PACKETS_H

#include <srd/srd.h>

/* Once the packet at head has been sent: returns the next one's header. end follows its pieces. */
static inline struct srd_piece *next_packet(struct srd_batch *batch, struct srd_piece *head,
					    struct srd_piece *end)
{
	if (!head->repeats)
		return end;
	head->repeats--;
	head[1].offset += head[1].length;
	srd_advance_header(batch->headers + head->offset);
	return head;
}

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
