// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/arithmetic.h"

#include <complex.h>

#define LARGEST_VALUE sizeof(long double complex)

#define BIT(operation) (1u << (operation))
#define BITWISE (BIT(FI_BOR) | BIT(FI_BAND) | BIT(FI_BXOR) | BIT(FI_MSWAP))
#define ORDERING                                                                                   \
	(BIT(FI_MIN) | BIT(FI_MAX) | BIT(FI_CSWAP_LE) | BIT(FI_CSWAP_LT) | BIT(FI_CSWAP_GE) |      \
	 BIT(FI_CSWAP_GT))

#define CASE(operation, result)                                                                    \
	case operation:                                                                            \
		value = (result);                                                                  \
		break;

/* Integers are added and multiplied as "wide", which is unsigned, so that they wrap. */
#define COMMON_CASES(wide)                                                                         \
	CASE(FI_SUM, (wide)value + (wide)operand)                                                  \
	CASE(OPERATION_DIFF, (wide)value - (wide)operand)                                          \
	CASE(FI_PROD, (wide)(value) * (wide)(operand))                                             \
	CASE(FI_LOR, value != 0 || operand != 0)                                                   \
	CASE(FI_LAND, value != 0 && operand != 0)                                                  \
	CASE(FI_LXOR, (value != 0) != (operand != 0))                                              \
	CASE(FI_ATOMIC_WRITE, operand)                                                             \
	CASE(FI_CSWAP, compare == value ? operand : value)                                         \
	CASE(FI_CSWAP_NE, compare != value ? operand : value)

#define REAL_CASES(wide)                                                                           \
	COMMON_CASES(wide)                                                                         \
	CASE(FI_MIN, operand < value ? operand : value)                                            \
	CASE(FI_MAX, operand > value ? operand : value)                                            \
	CASE(FI_CSWAP_LE, compare <= value ? operand : value)                                      \
	CASE(FI_CSWAP_LT, compare < value ? operand : value)                                       \
	CASE(FI_CSWAP_GE, compare >= value ? operand : value)                                      \
	CASE(FI_CSWAP_GT, compare > value ? operand : value)

#define INTEGER_CASES(wide)                                                                        \
	REAL_CASES(wide)                                                                           \
	CASE(FI_BOR, value | operand)                                                              \
	CASE(FI_BAND, (value) & (operand))                                                         \
	CASE(FI_BXOR, value ^ operand)                                                             \
	CASE(FI_MSWAP, (operand & compare) | (value & ~compare))

#define TYPES(X)                                                                                   \
	X(FI_INT8, int8_t, INTEGER_CASES(uint32_t), 0)                                             \
	X(FI_UINT8, uint8_t, INTEGER_CASES(uint32_t), 0)                                           \
	X(FI_INT16, int16_t, INTEGER_CASES(uint32_t), 0)                                           \
	X(FI_UINT16, uint16_t, INTEGER_CASES(uint32_t), 0)                                         \
	X(FI_INT32, int32_t, INTEGER_CASES(uint32_t), 0)                                           \
	X(FI_UINT32, uint32_t, INTEGER_CASES(uint32_t), 0)                                         \
	X(FI_INT64, int64_t, INTEGER_CASES(uint64_t), 0)                                           \
	X(FI_UINT64, uint64_t, INTEGER_CASES(uint64_t), 0)                                         \
	X(FI_INT128, __int128_t, INTEGER_CASES(__uint128_t), 0)                                    \
	X(FI_UINT128, __uint128_t, INTEGER_CASES(__uint128_t), 0)                                  \
	X(FI_FLOAT, float, REAL_CASES(float), BITWISE)                                             \
	X(FI_DOUBLE, double, REAL_CASES(double), BITWISE)                                          \
	X(FI_LONG_DOUBLE, long double, REAL_CASES(long double), BITWISE)                           \
	X(FI_FLOAT_COMPLEX, float complex, COMMON_CASES(float complex), BITWISE | ORDERING)        \
	X(FI_DOUBLE_COMPLEX, double complex, COMMON_CASES(double complex), BITWISE | ORDERING)     \
	X(FI_LONG_DOUBLE_COMPLEX, long double complex, COMMON_CASES(long double complex),          \
	  BITWISE | ORDERING)

#define DEFINE_COMPUTE(name, type, cases, lacks)                                                   \
	static void compute_##name(unsigned int operation, void *bytes, const void *operand_bytes, \
				   const void *compare_bytes)                                      \
	{                                                                                          \
		type value, operand, compare;                                                      \
                                                                                                   \
		memcpy(&value, bytes, sizeof(value));                                              \
		memcpy(&operand, operand_bytes, sizeof(value));                                    \
		memcpy(&compare, compare_bytes, sizeof(value));                                    \
		switch (operation) {                                                               \
		default:                                                                           \
			return;                                                                    \
			cases                                                                      \
		}                                                                                  \
		memcpy(bytes, &value, sizeof(value));                                              \
	}
TYPES(DEFINE_COMPUTE)

#define DESCRIBE(name, type, cases, lacks) [name] = { compute_##name, sizeof(type), lacks },
static const struct type {
	void (*compute)(unsigned int operation, void *value, const void *operand,
			const void *compare);
	size_t size;
	uint32_t lacks;
} types[] = { TYPES(DESCRIBE) };

/* For values that the CPU cannot swap. Domains of one process may share memory. */
static pthread_mutex_t wide_lock = PTHREAD_MUTEX_INITIALIZER;

/* The thread that held it is not in the child. */
static void unlock_in_child(void)
{
	pthread_mutex_init(&wide_lock, NULL);
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, unlock_in_child);
}

size_t sfi_arithmetic_size(unsigned int datatype, unsigned int operation)
{
	if (datatype >= ARRAY_SIZE(types) || operation > OPERATION_DIFF ||
	    types[datatype].lacks & BIT(operation))
		return 0;
	return types[datatype].size;
}

/* An unchanged value is not stored, so a read needs no write access. */
#define SWAP_IN(word)                                                                              \
	case sizeof(word): {                                                                       \
		word after, before = __atomic_load_n((word *)target, __ATOMIC_SEQ_CST);            \
                                                                                                   \
		do {                                                                               \
			after = before;                                                            \
			type->compute(operation, &after, operand, compare);                        \
		} while (after != before &&                                                        \
			 !__atomic_compare_exchange_n((word *)target, &before, after, false,       \
						      __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST));        \
		memcpy(old, &before, sizeof(before));                                              \
		return;                                                                            \
	}

static void apply_one(const struct type *type, unsigned int operation, void *target,
		      const void *operand, const void *compare, void *old)
{
	switch ((uintptr_t)target % type->size ? 0 : type->size) {
		SWAP_IN(uint8_t)
		SWAP_IN(uint16_t)
		SWAP_IN(uint32_t)
		SWAP_IN(uint64_t)
	default:
		pthread_mutex_lock(&wide_lock);
		memcpy(old, target, type->size);
		type->compute(operation, target, operand, compare);
		pthread_mutex_unlock(&wide_lock);
	}
}

void sfi_arithmetic_apply(unsigned int datatype, unsigned int operation, char *target,
			  const char *operands, const char *compares, char *old, size_t count)
{
	static const char unused[LARGEST_VALUE];
	const struct type *type = &types[datatype];

	for (size_t at = 0; at < count * type->size; at += type->size)
		apply_one(type, operation, target + at,
			  operation == FI_ATOMIC_READ ? unused : operands + at,
			  arithmetic_compares(operation) ? compares + at : unused, old + at);
}
