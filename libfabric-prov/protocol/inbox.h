/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Puts what arrives from each peer in order, and hands it on. */
#ifndef SEFA_FI_INBOX_H
#define SEFA_FI_INBOX_H

#include "state/peer.h"

void inbox_take(struct endpoint *endpoint, const uint8_t *gid, uint16_t qp_number,
		const char *bytes, size_t size);
/* A write with an immediate has been placed. */
void inbox_take_write(struct endpoint *endpoint, uint64_t cookie, uint32_t data, size_t length);
/*
 * A gap will never be filled. Drops what waits behind it, and reports a loss for each kind of
 * message that was among that, or that a FLAG_LOST in flags names.
 */
void inbox_close_gap(struct peer *peer, uint16_t flags);
void inbox_discard(struct peer *peer);

#endif /* SEFA_FI_INBOX_H */
