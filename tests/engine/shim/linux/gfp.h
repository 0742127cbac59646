/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef SHIM_LINUX_GFP_H
#define SHIM_LINUX_GFP_H

#define __GFP_DIRECT_RECLAIM 1u
#define __GFP_HIGH 2u
#define __GFP_ACCOUNT 4u
#define __GFP_NOWARN 8u
#define __GFP_NOFAIL 16u
#define __GFP_RETRY_MAYFAIL 32u
#define GFP_NOWAIT __GFP_NOWARN
#define GFP_ATOMIC __GFP_HIGH
#define GFP_KERNEL __GFP_DIRECT_RECLAIM
#define GFP_KERNEL_ACCOUNT (GFP_KERNEL | __GFP_ACCOUNT)

#endif /* SHIM_LINUX_GFP_H */
