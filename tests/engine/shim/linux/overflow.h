/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef SHIM_LINUX_OVERFLOW_H
#define SHIM_LINUX_OVERFLOW_H

#define struct_size(p, member, count) (sizeof(*(p)) + (count) * sizeof((p)->member[0]))

#endif /* SHIM_LINUX_OVERFLOW_H */
