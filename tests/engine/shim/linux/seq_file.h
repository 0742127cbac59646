/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef SHIM_LINUX_SEQ_FILE_H
#define SHIM_LINUX_SEQ_FILE_H

#include <linux/printk.h>

struct seq_file;

#define seq_printf(file, ...) printk(__VA_ARGS__)
#define seq_puts(file, text) printk("%s", text)

#endif /* SHIM_LINUX_SEQ_FILE_H */
