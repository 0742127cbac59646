/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A warning ends the program. */
#ifndef SHIM_LINUX_BUG_H
#define SHIM_LINUX_BUG_H

#include <shim.h>

#define WARN_ON(condition) (unlikely(condition) ? (shim_fail("WARN_ON(%s)", #condition), 1) : 0)
#define WARN_ON_ONCE WARN_ON

#endif /* SHIM_LINUX_BUG_H */
