// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "state/fabric.h"

static pthread_mutex_t fabrics_lock = PTHREAD_MUTEX_INITIALIZER;
static struct list fabrics;

/* What a child inherits is still its parent's. */
static void forget_in_child(void)
{
	pthread_mutex_init(&fabrics_lock, NULL);
	fabrics = (struct list){ 0 };
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, forget_in_child);
}

void sfi_fabric_add(struct fabric *fabric)
{
	GUARD_MUTEX(&fabrics_lock);
	list_append(&fabrics, &fabric->link);
}

int sfi_fabric_remove(struct fabric *fabric)
{
	GUARD_MUTEX(&fabrics_lock);
	if (fabric->domains.first || __atomic_load_n(&fabric->event_queues, __ATOMIC_ACQUIRE))
		return refuse(FI_EBUSY, FABRIC, "the fabric still has a domain or an EQ");
	list_remove(&fabrics, &fabric->link);
	return 0;
}

void sfi_fabric_add_domain(struct domain *domain)
{
	GUARD_MUTEX(&fabrics_lock);
	list_append(&domain->fabric->domains, &domain->link);
}

void sfi_fabric_remove_domain(struct domain *domain)
{
	GUARD_MUTEX(&fabrics_lock);
	list_remove(&domain->fabric->domains, &domain->link);
}

/* Every provider is shown the same hints, so a handle is only compared, never followed. */
bool sfi_fabric_recognises(const struct fid_fabric *fabric, const struct fid_domain *domain)
{
	GUARD_MUTEX(&fabrics_lock);
	list_for_each (open, &fabrics, struct fabric, link) {
		if (fabric && fabric != &open->fid)
			continue;
		if (!domain)
			return true;
		list_for_each (child, &open->domains, struct domain, link)
			if (domain == &child->fid)
				return true;
	}
	return !fabric && !domain;
}

void sfi_fabric_seize_domains(void (*visit)(struct domain *first))
{
	struct domain *first = NULL, **last = &first;

	if (pthread_mutex_trylock(&fabrics_lock))
		return;
	list_for_each (fabric, &fabrics, struct fabric, link) {
		list_for_each (domain, &fabric->domains, struct domain, link) {
			if (!sfi_domain_seize(domain))
				continue;
			domain->exiting = true;
			*last = domain;
			last = &domain->next_seized;
		}
	}
	visit(first);
	/* A later destructor may still make calls. */
	for (struct domain *domain; (domain = first);) {
		first = domain->next_seized;
		domain->next_seized = NULL;
		domain->exiting = false;
		pthread_mutex_unlock(&domain->lock);
	}
	pthread_mutex_unlock(&fabrics_lock);
}
