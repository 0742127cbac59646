/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Included before every source: what the kernel's own headers bring in through each other. */
#ifndef SHIM_PRELUDE_H
#define SHIM_PRELUDE_H

#include <asm/byteorder.h>
#include <linux/bug.h>
#include <linux/err.h>
#include <linux/math.h>
#include <linux/math64.h>
#include <linux/overflow.h>
#include <linux/printk.h>
#include <linux/rculist.h>
#include <linux/refcount.h>
#include <linux/sched.h>
#include <linux/spinlock.h>
#include <linux/string.h>
#include <linux/timekeeping.h>

#endif /* SHIM_PRELUDE_H */
