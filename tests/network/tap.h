/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Seeing the NIC's packets pass a netdev. */
#ifndef TESTS_TAP_H
#define TESTS_TAP_H

/* Returns a packet socket. */
int tap_open(int host, const char *netdev);
/* Prints "out:PORT" or "in:PORT", with the source port, for each buffer since the last call. */
void tap_print(int tap);

#endif /* TESTS_TAP_H */
