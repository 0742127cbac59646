/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Choosing which of a netdev's addresses is the GID. The caller serialises the calls. */
#ifndef SEFA_NET_GID_H
#define SEFA_NET_GID_H

#include <linux/netdevice.h>

#include "../host.h"

enum sefa_address_rank {
	SEFA_RANK_NONE,
	SEFA_RANK_IPV6_LINK_LOCAL,
	SEFA_RANK_IPV4_LINK_LOCAL,
	SEFA_RANK_IPV6_TEMPORARY, /* or deprecated */
	SEFA_RANK_IPV6,
	SEFA_RANK_IPV4,
	SEFA_RANK_ROUTABLE = SEFA_RANK_IPV6_TEMPORARY, /* and all above */
};

struct sefa_gid_policy {
	struct in6_addr pinned; /* by the administrator; all zeroes for none */
	enum sefa_gid_use use;
	unsigned long give_up; /* jiffies */
};

/* No address when zeroed. */
struct sefa_gid {
	struct in6_addr address; /* IPv6 or IPv4-mapped; outlives its removal from the netdev */
	u8 prefix_length; /* of 128 bits */
	enum sefa_address_rank rank;
	bool present; /* on the netdev */
	bool pinned;
	bool outranked; /* it stays only for now */
	bool had_rival; /* another address that is as good has been there beside it */
	unsigned long lost_at; /* unless present */
};

/* Returns in how many jiffies time alone could change the choice, or 0 for never. */
unsigned long sefa_gid_update(struct sefa_gid *gid, struct net_device *netdev,
			      const struct sefa_gid_policy *policy);
/* Under RCU. Whether the netdev has an address in that subnet. */
bool sefa_netdev_in_subnet(struct net_device *netdev, const struct in6_addr *address,
			   u8 prefix_length);

#endif /* SEFA_NET_GID_H */
