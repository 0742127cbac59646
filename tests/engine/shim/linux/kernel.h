/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef SHIM_LINUX_KERNEL_H
#define SHIM_LINUX_KERNEL_H

#include <limits.h>
#include <linux/bitops.h>
#include <linux/limits.h>
#include <linux/minmax.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))
#define DIV_ROUND_UP(n, d) (((n) + (d)-1) / (d))
#define IS_ALIGNED(x, power) (!((x) & ((power)-1)))
#define round_down(x, power) ((x) & ~((typeof(x))(power)-1))
#define round_up(x, power) round_down((x) + (power)-1, power)
#define container_of(p, type, member) ((type *)((char *)(p)-offsetof(type, member)))

#endif /* SHIM_LINUX_KERNEL_H */
