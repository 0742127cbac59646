/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef SHIM_ASM_BYTEORDER_H
#define SHIM_ASM_BYTEORDER_H

#include <endian.h>
#include <linux/types.h>

#define cpu_to_le16 htole16
#define cpu_to_le32 htole32
#define cpu_to_le64(x) ((u64)htole64(x))
#define le16_to_cpu le16toh
#define le32_to_cpu le32toh
#define le64_to_cpu(x) ((u64)le64toh(x))

#endif /* SHIM_ASM_BYTEORDER_H */
