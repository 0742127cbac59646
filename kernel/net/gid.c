// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The best address wins. But peers know a QP by its GID, so a move ends every job,
 * where TCP would go on or pause. A GID that is in use therefore stays when a better
 * address comes, and waits for its own to come back.
 */
#include <linux/inetdevice.h>
#include <net/addrconf.h>

#include "gid.h"

#define IPV4_MAPPED_BITS 96
/* An address that is away for longer has been replaced, if anything suggests that. */
#define RENUMBERING_DELAY (5 * HZ)

struct candidate {
	struct in6_addr address;
	u8 prefix_length;
	enum sefa_address_rank rank;
};

typedef void visit_fn(const struct candidate *candidate, void *data);

static void visit_ipv4(struct net_device *netdev, visit_fn *visit, void *data)
{
	struct in_device *inet = __in_dev_get_rcu(netdev);
	const struct in_ifaddr *entry;

	if (!inet)
		return;
	in_dev_for_each_ifa_rcu(entry, inet) {
		struct candidate candidate = {
			.prefix_length = IPV4_MAPPED_BITS + entry->ifa_prefixlen,
			.rank = ipv4_is_linklocal_169(entry->ifa_local) ?
					SEFA_RANK_IPV4_LINK_LOCAL : SEFA_RANK_IPV4,
		};

		ipv6_addr_set_v4mapped(entry->ifa_local, &candidate.address);
		visit(&candidate, data);
	}
}

static enum sefa_address_rank rank_ipv6(const struct inet6_ifaddr *entry)
{
	if (ipv6_addr_type(&entry->addr) & IPV6_ADDR_LINKLOCAL)
		return SEFA_RANK_IPV6_LINK_LOCAL;
	return entry->flags & (IFA_F_TEMPORARY | IFA_F_DEPRECATED) ? SEFA_RANK_IPV6_TEMPORARY :
								     SEFA_RANK_IPV6;
}

static void visit_ipv6(struct net_device *netdev, visit_fn *visit, void *data)
{
	struct inet6_dev *inet = __in6_dev_get(netdev);
	const struct inet6_ifaddr *entry;

	if (!inet)
		return;
	list_for_each_entry_rcu(entry, &inet->addr_list, if_list) {
		struct candidate candidate = { entry->addr, entry->prefix_len, rank_ipv6(entry) };

		if (!(entry->flags & IFA_F_DADFAILED))
			visit(&candidate, data);
	}
}

static void visit_addresses(struct net_device *netdev, visit_fn *visit, void *data)
{
	rcu_read_lock();
	visit_ipv4(netdev, visit, data);
	visit_ipv6(netdev, visit, data);
	rcu_read_unlock();
}

struct survey {
	struct candidate own; /* has a rank only if it was found */
	struct candidate rival; /* the best of the others */
};

static void consider(const struct candidate *candidate, void *data)
{
	struct survey *survey = data;

	if (ipv6_addr_equal(&candidate->address, &survey->own.address))
		survey->own = *candidate;
	else if (candidate->rank > survey->rival.rank)
		survey->rival = *candidate;
}

static void adopt(struct sefa_gid *gid, const struct candidate *candidate)
{
	gid->address = candidate->address;
	gid->prefix_length = candidate->prefix_length;
	gid->rank = candidate->rank;
	gid->present = true;
}

/* A link-local address stands in until DHCP answers, and a QP that only waits does not keep it. */
static bool is_in_use(const struct sefa_gid *gid, const struct sefa_gid_policy *policy)
{
	return policy->use >=
	       (gid->rank >= SEFA_RANK_ROUTABLE ? SEFA_GID_PUBLISHED : SEFA_GID_TALKING);
}

/* How long a GID whose address has gone waits for it, before the rival takes over. */
static unsigned long grace_period(const struct sefa_gid *gid, const struct candidate *rival,
				  const struct sefa_gid_policy *policy)
{
	unsigned long delay = min_t(unsigned long, RENUMBERING_DELAY, policy->give_up);
	bool as_good = rival->rank >= gid->rank;

	if (!is_in_use(gid, policy))
		return as_good ? 0 : delay;
	return as_good && !gid->had_rival ? delay : policy->give_up;
}

unsigned long sefa_gid_update(struct sefa_gid *gid, struct net_device *netdev,
			      const struct sefa_gid_policy *policy)
{
	bool pinned = !ipv6_addr_any(&policy->pinned), released = gid->pinned && !pinned;
	struct survey survey = {};
	unsigned long absence, grace;

	if (pinned && !ipv6_addr_equal(&gid->address, &policy->pinned))
		*gid = (struct sefa_gid){ .address = policy->pinned };
	gid->pinned = pinned;
	survey.own.address = gid->address;
	visit_addresses(netdev, consider, &survey);

	if (survey.own.rank) {
		adopt(gid, &survey.own);
		gid->had_rival |= survey.rival.rank >= gid->rank;
	} else if (gid->present) {
		gid->present = false;
		gid->lost_at = jiffies;
	}
	gid->outranked = !pinned && survey.rival.rank > survey.own.rank;
	if (!gid->outranked)
		return 0;
	/* An administrator who lets go of an address means it now. */
	if (gid->rank && !released) {
		if (gid->present && is_in_use(gid, policy))
			return 0;
		absence = jiffies - gid->lost_at;
		grace = gid->present ? 0 : grace_period(gid, &survey.rival, policy);
		if (absence < grace)
			return grace - absence;
	}
	*gid = (struct sefa_gid){};
	adopt(gid, &survey.rival);
	/* To see whether the new address has rivals of its own. */
	return 1;
}

struct subnet {
	const struct in6_addr *address;
	u8 prefix_length;
	bool found;
};

/* Every netdev has an address in fe80::/64, and no two of those subnets are the same. */
static void match_subnet(const struct candidate *candidate, void *data)
{
	struct subnet *subnet = data;

	if (candidate->rank != SEFA_RANK_IPV6_LINK_LOCAL &&
	    ipv6_prefix_equal(&candidate->address, subnet->address, subnet->prefix_length))
		subnet->found = true;
}

bool sefa_netdev_in_subnet(struct net_device *netdev, const struct in6_addr *address,
			   u8 prefix_length)
{
	struct subnet subnet = { address, prefix_length };

	visit_addresses(netdev, match_subnet, &subnet);
	return subnet.found;
}
