/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef SHIM_TRACE_DEFINE_TRACE_H
#define SHIM_TRACE_DEFINE_TRACE_H

#undef CREATE_TRACE_POINTS

#endif /* SHIM_TRACE_DEFINE_TRACE_H */
