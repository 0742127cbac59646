/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef ENGINE_STRESS_CROWD_H
#define ENGINE_STRESS_CROWD_H

/* Checks when a connection is striped. It needs the module, and a wire with no netdevs yet. */
void crowd_check(void);

#endif /* ENGINE_STRESS_CROWD_H */
