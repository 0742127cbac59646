/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Checked traffic that must go on unharmed, and dice for whoever tries to harm it. */
#ifndef TESTS_BYSTANDER_H
#define TESTS_BYSTANDER_H

#include <node.h>
#include <sys/types.h>

/* One send and one read, from a to b. */
void checked_round(struct node *a, struct node *b);
/* A child on that host, which dies with its parent. 0 in the child. */
pid_t fork_on(int host);

/* From the test's argument, "SEED SECONDS". Each thread has dice of its own. */
void seed_dice(uint64_t stream);
double seconds_to_run(void);
uint64_t below(uint64_t limit);
#define ONE_IN(count) (!below(count))
/* Changes one byte, or puts an extreme value there. */
void spoil(void *bytes, size_t size);

#endif /* TESTS_BYSTANDER_H */
