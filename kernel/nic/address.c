// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <linux/rhashtable.h>
#include <linux/slab.h>
#include <net/ipv6.h>

#include "address.h"
#include "nic.h"
#include "qp.h"

static const struct rhashtable_params address_table = {
	.head_offset = offsetof(struct sefa_address, hash),
	.key_offset = offsetof(struct sefa_address, gid),
	.key_len = sizeof(struct in6_addr),
	.nelem_hint = 3,
	.automatic_shrinking = true,
};

int sefa_addresses_init(struct sefa_domain *domain)
{
	xa_init_flags(&domain->numbered_addresses, XA_FLAGS_ALLOC | XA_FLAGS_ACCOUNT);
	return rhashtable_init(&domain->addresses, &address_table);
}

void sefa_addresses_destroy(struct sefa_domain *domain)
{
	WARN_ON(!xa_empty(&domain->numbered_addresses));
	xa_destroy(&domain->numbered_addresses);
	rhashtable_destroy(&domain->addresses);
}

static struct sefa_address *add_address(struct sefa_domain *domain, const struct in6_addr *gid)
{
	struct sefa_address *address = kzalloc(sizeof(*address), GFP_KERNEL_ACCOUNT);
	int err;

	if (!address)
		return ERR_PTR(-ENOMEM);
	address->gid = *gid;
	/* Cyclic, so that a stale number does not soon mean another host. */
	err = xa_alloc_cyclic(&domain->numbered_addresses, &address->number, address,
			      XA_LIMIT(0, SEFA_AH_NONE - 1), &domain->next_address, GFP_KERNEL);
	if (err < 0)
		goto err_free;
	err = rhashtable_insert_fast(&domain->addresses, &address->hash, address_table);
	if (err)
		goto err_erase;
	atomic_inc(&domain->nic->nr_addresses);
	return address;

err_erase:
	xa_erase(&domain->numbered_addresses, address->number);
err_free:
	kfree_rcu(address, rcu);
	return ERR_PTR(err);
}

struct sefa_address *sefa_address_get(struct sefa_domain *domain, const struct in6_addr *gid)
{
	struct sefa_address *address;

	mutex_lock(&domain->lock);
	address = rhashtable_lookup_fast(&domain->addresses, gid, address_table) ?:
		  add_address(domain, gid);
	if (!IS_ERR(address)) {
		address->handles++;
		atomic64_set(&address->known_at, ktime_get_ns());
	}
	mutex_unlock(&domain->lock);
	return address;
}

void sefa_address_put(struct sefa_domain *domain, struct sefa_address *address)
{
	struct sefa_qp *qp;

	mutex_lock(&domain->lock);
	if (!--address->handles) {
		rhashtable_remove_fast(&domain->addresses, &address->hash, address_table);
		xa_erase(&domain->numbered_addresses, address->number);
		/* The search is long, and a process can have many addresses that lead nowhere. */
		if (sefa_peer_exists(domain->nic, &address->gid))
			list_for_each_entry(qp, &domain->qps, node)
				sefa_sq_cancel(qp, address->number);
		kfree_rcu(address, rcu);
		if (atomic_dec_and_test(&domain->nic->nr_addresses))
			sefa_port_less_used(&domain->nic->port);
	}
	mutex_unlock(&domain->lock);
}

u16 sefa_address_number(struct sefa_domain *domain, const struct in6_addr *gid)
{
	struct sefa_address *address = rhashtable_lookup(&domain->addresses, gid, address_table);

	return address ? address->number : SEFA_AH_NONE;
}
