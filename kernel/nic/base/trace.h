/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM sefa

#if !defined(SEFA_NIC_BASE_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define SEFA_NIC_BASE_TRACE_H

#include <linux/tracepoint.h>

#include "state.h"

DECLARE_EVENT_CLASS(sefa_event,
		    TP_PROTO(const struct sefa_nic *nic, const char *counter,
			     struct va_format *cause),
		    TP_ARGS(nic, counter, cause),
		    TP_STRUCT__entry(__array(char, device, SEFA_NAME_SIZE)
				     __array(char, counter, 32)
				     __vstring(cause, cause->fmt, cause->va)),
		    TP_fast_assign(strscpy_pad(__entry->device, nic->name, SEFA_NAME_SIZE);
				   strscpy_pad(__entry->counter, counter, sizeof(__entry->counter));
				   __assign_vstr(cause, cause->fmt, cause->va);),
		    TP_printk("%s %s %s", __entry->device, __entry->counter, __get_str(cause)));

#define SEFA_EVENT(name) \
	DEFINE_EVENT(sefa_event, name, \
		TP_PROTO(const struct sefa_nic *nic, const char *counter, \
			 struct va_format *cause), \
		TP_ARGS(nic, counter, cause))

SEFA_EVENT(sefa_request_failed);
SEFA_EVENT(sefa_message_refused);
SEFA_EVENT(sefa_command_refused);
SEFA_EVENT(sefa_packet_dropped);

#endif /* SEFA_NIC_BASE_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
