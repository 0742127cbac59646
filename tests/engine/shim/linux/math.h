/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* First, since it declares an abs() for int alone. */
#ifndef SHIM_LINUX_MATH_H
#define SHIM_LINUX_MATH_H

#include <stdlib.h>

#define abs(x) __builtin_llabs(x)

#endif /* SHIM_LINUX_MATH_H */
