/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The atomic operations, on every type. */
#ifndef SEFA_FI_ARITHMETIC_H
#define SEFA_FI_ARITHMETIC_H

#include "base/provider.h"

#include <float.h>
#include <rdma/fi_domain.h>

/* FI_DIFF, which older headers lack. */
#define OPERATION_DIFF (FI_MSWAP + 1)

/* The size of one value, or 0 if the operation does not exist for the type. */
size_t sfi_arithmetic_size(unsigned int datatype, unsigned int operation);

static inline bool arithmetic_compares(unsigned int operation)
{
	return operation >= FI_CSWAP && operation <= FI_MSWAP;
}

/* Both ends must agree on it. A long double has 16 bytes on x86-64 and arm64, in other formats. */
static inline uint8_t arithmetic_format(unsigned int datatype)
{
	return datatype == FI_LONG_DOUBLE || datatype == FI_LONG_DOUBLE_COMPLEX ? LDBL_MANT_DIG : 0;
}

/* Updates count values, each atomically, and copies out what they were. Nothing need be aligned. */
void sfi_arithmetic_apply(unsigned int datatype, unsigned int operation, char *target,
			  const char *operands, const char *compares, char *old, size_t count);

#endif /* SEFA_FI_ARITHMETIC_H */
