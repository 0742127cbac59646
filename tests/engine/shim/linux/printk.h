/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The C library formats, so %pV and %pI6c print a pointer. */
#ifndef SHIM_LINUX_PRINTK_H
#define SHIM_LINUX_PRINTK_H

#include <linux/compiler.h>
#include <stdarg.h>

struct va_format {
	const char *fmt;
	va_list *va;
};

__printf(1, 2) void printk(const char *format, ...);
__printf(3, 4) int scnprintf(char *to, size_t size, const char *format, ...);
int vscnprintf(char *to, size_t size, const char *format, va_list arguments);

#define pr_notice printk
#define pr_warn_ratelimited printk

#endif /* SHIM_LINUX_PRINTK_H */
