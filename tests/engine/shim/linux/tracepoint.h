/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Every tracepoint is off. */
#ifndef SHIM_LINUX_TRACEPOINT_H
#define SHIM_LINUX_TRACEPOINT_H

#define TP_PROTO(...) __VA_ARGS__
#define DECLARE_EVENT_CLASS(name, ...) struct name
#define DEFINE_EVENT(class, name, prototype, arguments)                                            \
	static inline void trace_##name(prototype)                                                 \
	{                                                                                          \
	}                                                                                          \
	struct class

#endif /* SHIM_LINUX_TRACEPOINT_H */
