/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef SHIM_LINUX_PRANDOM_H
#define SHIM_LINUX_PRANDOM_H

#include <shim.h>

struct rnd_state {
	u64 state;
};

#define prandom_seed_state(dice, seed) ((dice)->state = (seed))
#define prandom_u32_state(dice) ((u32)shim_random(&(dice)->state))

#endif /* SHIM_LINUX_PRANDOM_H */
