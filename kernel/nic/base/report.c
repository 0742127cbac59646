// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "../../srd/wire.h"
#include "report.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

#define COUNTER_NAME(id, name) #name,
const char *const sefa_counter_names[SEFA_NR_COUNTERS] = { SEFA_COUNTERS(COUNTER_NAME) };

static const struct status_info {
	u8 status;
	u8 counter;
	const char *cause;
} statuses[] = {
	{ SEFA_STATUS_FLUSHED, SEFA_ERR_FLUSHED, "its QP went to ERR, or its AH was destroyed" },
	{ SEFA_STATUS_LOCAL_INTERNAL, SEFA_ERR_INTERNAL, "the kernel is out of memory" },
	{ SEFA_STATUS_LOCAL_UNSUPPORTED, SEFA_ERR_UNSUPPORTED, "the QP cannot do that" },
	{ SEFA_STATUS_LOCAL_BAD_AH, SEFA_ERR_BAD_AH, "the QP's PD has no such AH" },
	{ SEFA_STATUS_LOCAL_BAD_KEY, SEFA_ERR_BAD_LKEY, "its buffer was deregistered" },
	{ SEFA_STATUS_LOCAL_BAD_LENGTH, SEFA_ERR_BAD_LENGTH, "it is too long" },
	{ SEFA_STATUS_LOCAL_MEMLOCK, SEFA_ERR_MEMLOCK, "the memlock limit is too low" },
	{ SEFA_STATUS_REMOTE_BAD_KEY, SEFA_ERR_BAD_RKEY, "the responder refused the memory key" },
	{ SEFA_STATUS_REMOTE_ABORT, SEFA_ERR_ABORTED,
	  "the connection was lost: a host restarted or changed its address" },
	{ SEFA_STATUS_REMOTE_BAD_QP, SEFA_ERR_BAD_QP,
	  "the responder has no such QP ready, or the qkey is wrong" },
	{ SEFA_STATUS_REMOTE_RNR, SEFA_ERR_RNR,
	  "the responder posted no receive before rnr_retry ran out" },
	{ SEFA_STATUS_REMOTE_BAD_LENGTH, SEFA_ERR_SHORT_RECV,
	  "the responder's receive buffer is too short" },
	{ SEFA_STATUS_REMOTE_BAD_STATUS, SEFA_ERR_BAD_STATUS,
	  "the responder gave an unknown status" },
	{ SEFA_STATUS_UNRESPONSIVE, SEFA_ERR_TIMEOUT, "the host stopped answering" },
	{ SEFA_STATUS_UNREACHABLE, SEFA_ERR_TIMEOUT,
	  "the host never answered; check its address, its link and the firewall" },
	{ SEFA_STATUS_REMOTE_NO_AH, SEFA_ERR_NO_AH, "the responder has no AH for the requester" },
	{ SEFA_STATUS_REMOTE_UNSUPPORTED, SEFA_ERR_REMOTE_UNSUPPORTED,
	  "the responder lacks the feature" },
};

static const struct status_info *status_info(u8 status)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(statuses); i++)
		if (statuses[i].status == status)
			return &statuses[i];
	return NULL;
}

const char *sefa_status_cause(u8 status)
{
	const struct status_info *info = status_info(status);

	return info ? info->cause : NULL;
}

const char *sefa_op_name(u8 op)
{
	switch (op) {
	case SEFA_OP_SEND:
		return "send";
	case SEFA_OP_READ:
		return "read";
	case SEFA_OP_WRITE:
		return "write";
	default:
		return "request";
	}
}

u64 sefa_counter_read(const struct sefa_nic *nic, enum sefa_counter counter)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu_ptr(nic->counters, cpu)->value[counter]);
	return sum;
}

static void explain(struct sefa_nic *nic, struct va_format *cause)
{
	if (READ_ONCE(nic->explain) && ___ratelimit(&nic->explain_limit, "sefa"))
		pr_notice("sefa: %s: %pV\n", nic->name, cause);
}

void sefa_report_failure(struct sefa_nic *nic, u8 status, const char *format, ...)
{
	const struct status_info *info = status_info(status);
	va_list arguments;
	struct va_format cause = { .fmt = format, .va = &arguments };

	if (WARN_ON_ONCE(!info))
		return;
	va_start(arguments, format);
	sefa_count(nic, info->counter, 1);
	trace_sefa_request_failed(nic, sefa_counter_names[info->counter], &cause);
	explain(nic, &cause);
	va_end(arguments);
}

void sefa_report_refusal(struct sefa_nic *nic, const char *format, ...)
{
	va_list arguments;
	struct va_format cause = { .fmt = format, .va = &arguments };

	va_start(arguments, format);
	sefa_count(nic, SEFA_REFUSED, 1);
	trace_sefa_message_refused(nic, sefa_counter_names[SEFA_REFUSED], &cause);
	explain(nic, &cause);
	va_end(arguments);
}

static __printf(3, 4) void trace_only(struct sefa_nic *nic, enum sefa_counter counter,
				      const char *format, ...)
{
	va_list arguments;
	struct va_format cause = { .fmt = format, .va = &arguments };

	va_start(arguments, format);
	sefa_count(nic, counter, 1);
	if (counter == SEFA_REFUSED)
		trace_sefa_message_refused(nic, sefa_counter_names[counter], &cause);
	else
		trace_sefa_packet_dropped(nic, sefa_counter_names[counter], &cause);
	va_end(arguments);
}

void sefa_report_not_ready(struct sefa_nic *nic, u16 qpn)
{
	trace_only(nic, SEFA_REFUSED, "QP %u is not ready to receive", qpn);
}

void sefa_report_command(struct sefa_nic *nic, const char *counter, struct va_format *cause)
{
	trace_sefa_command_refused(nic, counter, cause);
	explain(nic, cause);
}

void sefa_report_version(struct sefa_nic *nic, const struct in6_addr *peer, u8 version)
{
	pr_warn_ratelimited("sefa: %s: %pI6c has wire version %u, and this host has %u; install one release on both\n",
			    nic->name, peer, version, SRD_VERSION);
}

void sefa_report_drop(struct sefa_nic *nic, enum sefa_counter reason)
{
	bool received = reason <= SEFA_RX_DROP_FAULT;

	if (received)
		sefa_count(nic, SEFA_RX_DROPS, 1);
	trace_only(nic, reason, "on the way %s", received ? "in" : "out");
}
