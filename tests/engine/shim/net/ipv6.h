/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef SHIM_NET_IPV6_H
#define SHIM_NET_IPV6_H

#include <linux/in6.h>
#include <linux/string.h>

#define ipv6_addr_equal(a, b) (!memcmp(a, b, sizeof(struct in6_addr)))

#endif /* SHIM_NET_IPV6_H */
