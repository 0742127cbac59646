/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Says why something failed: a counter, a tracepoint and, if the NIC is asked to
 * explain, a line in the log. No cause may hold a qkey or a whole memory key.
 */
#ifndef SEFA_NIC_BASE_REPORT_H
#define SEFA_NIC_BASE_REPORT_H

#include <sefa/rings.h>

#include "state.h"

extern const char *const sefa_counter_names[SEFA_NR_COUNTERS];
u64 sefa_counter_read(const struct sefa_nic *nic, enum sefa_counter counter);

const char *sefa_op_name(u8 op);
/* What a status means to the requester. NULL if it is not one that exists. */
const char *sefa_status_cause(u8 status);

/* A request of one of our QPs ends with this status. */
__printf(3, 4) void sefa_report_failure(struct sefa_nic *nic, u8 status, const char *format, ...);
/* We refuse a peer's message. */
__printf(2, 3) void sefa_report_refusal(struct sefa_nic *nic, const char *format, ...);
/* The same, but not logged: the peer will probably try again. */
void sefa_report_not_ready(struct sefa_nic *nic, u16 qpn);
/* We refuse a verbs command. The driver has counted it. */
void sefa_report_command(struct sefa_nic *nic, const char *counter, struct va_format *cause);
/* Logged even unasked, since only an administrator can mend it. */
void sefa_report_version(struct sefa_nic *nic, const struct in6_addr *peer, u8 version);
void sefa_report_drop(struct sefa_nic *nic, enum sefa_counter reason);

#endif /* SEFA_NIC_BASE_REPORT_H */
