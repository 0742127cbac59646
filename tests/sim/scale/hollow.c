// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* For the simulators that measure speed. Their traffic is writes that have no payload to copy. */
#include "sim.h"

struct totals totals;

const u8 *message_bytes(const struct srd_message *message, u32 offset, u32 length)
{
	fail("packets are hollow");
}

void message_place(struct srd_placement *placement, const u8 *bytes)
{
	fail("packets are hollow");
}

struct srd_message *message_admit_read(struct srd_conn *conn, const struct srd_header *header,
				       u8 *status)
{
	fail("nobody reads");
}
