// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "state/fabric.h"
#include "progress/linger.h"
#include "state/counter.h"
#include "state/cq.h"

#include <stdlib.h>
#include <string.h>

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

/* After the program's own exit handlers, and before libfabric's. */
__attribute__((destructor)) static void linger_at_exit(void)
{
	struct list seized = { 0 };

	if (pthread_mutex_trylock(&fabrics_lock))
		return;
	list_for_each (fabric, &fabrics, struct fabric, link)
		list_for_each (domain, &fabric->domains, struct domain, link)
			if (domain_seize(domain))
				list_append(&seized, &domain->exit_link);
	linger_domains(&seized);
	list_for_each (domain, &seized, struct domain, exit_link)
		pthread_mutex_unlock(&domain->lock);
	pthread_mutex_unlock(&fabrics_lock);
}

void fabric_add_domain(struct fabric *fabric, struct domain *domain)
{
	pthread_mutex_lock(&fabrics_lock);
	list_append(&fabric->domains, &domain->link);
	pthread_mutex_unlock(&fabrics_lock);
}

void fabric_remove_domain(struct fabric *fabric, struct domain *domain)
{
	pthread_mutex_lock(&fabrics_lock);
	list_remove(&fabric->domains, &domain->link);
	pthread_mutex_unlock(&fabrics_lock);
}

static bool has_domain(struct fabric *fabric, const struct fid_domain *handle,
		       struct domain_traits *traits)
{
	list_for_each (domain, &fabric->domains, struct domain, link) {
		if (&domain->fid == handle) {
			*traits = (struct domain_traits){
				.device = domain->device,
				.threading = domain->threading,
				.mr_mode = domain->mr_mode,
				.progress =
					domain->has_thread ? FI_PROGRESS_AUTO : FI_PROGRESS_MANUAL,
			};
			return true;
		}
	}
	return false;
}

/* Every provider is shown the same hints, so a handle is only compared, never followed. */
bool fabric_recognises(const struct fid_fabric *fabric, const struct fid_domain *domain,
		       struct domain_traits *traits)
{
	bool found = !fabric && !domain;

	pthread_mutex_lock(&fabrics_lock);
	list_for_each (open, &fabrics, struct fabric, link)
		if (!found && (!fabric || fabric == &open->fid))
			found = !domain || has_domain(open, domain, traits);
	pthread_mutex_unlock(&fabrics_lock);
	return found;
}

static int try_wait_one(struct fid *fid)
{
	switch (fid->fclass) {
	case FI_CLASS_CQ:
		return cq_try_wait(container_of(fid, struct cq, fid.fid));
	case FI_CLASS_CNTR:
		return counter_try_wait(container_of(fid, struct counter, fid.fid));
	case FI_CLASS_EQ:
		return eq_try_wait(fid);
	default:
		return refuse(FI_EINVAL, FABRIC, "only CQs, counters and EQs can be waited on");
	}
}

static int try_wait(struct fid_fabric *fabric, struct fid **fids, int count)
{
	int err = 0;

	for (int i = 0; i < count && !err; i++)
		err = try_wait_one(fids[i]);
	return err;
}

static int fabric_close(struct fid *fid)
{
	struct fabric *fabric = container_of(fid, struct fabric, fid.fid);
	bool busy;

	pthread_mutex_lock(&fabrics_lock);
	busy = fabric->domains.first || __atomic_load_n(&fabric->event_queues, __ATOMIC_ACQUIRE);
	if (!busy)
		list_remove(&fabrics, &fabric->link);
	pthread_mutex_unlock(&fabrics_lock);
	if (busy)
		return refuse(FI_EBUSY, FABRIC, "the fabric still has a domain or an EQ");
	free(fabric);
	return 0;
}

static UNSUPPORTED(int, no_passive_ep, struct fid_fabric *fabric, struct fi_info *info,
		   struct fid_pep **pep, void *context);
static UNSUPPORTED(int, no_wait_open, struct fid_fabric *fabric, struct fi_wait_attr *attr,
		   struct fid_wait **set);

static struct fi_ops fid_ops = FID_OPS(fabric_close, no_bind, no_control);

static struct fi_ops_fabric fabric_ops = {
	.size = sizeof(fabric_ops),
	.domain = domain_open,
	.passive_ep = no_passive_ep,
	.eq_open = eq_open,
	.wait_open = no_wait_open,
	.trywait = try_wait,
};

int fabric_open(struct fi_fabric_attr *attr, struct fid_fabric **fid, void *context)
{
	struct fabric *fabric;

	if (attr->name && strcmp(attr->name, PROVIDER_NAME) != 0)
		return -FI_ENODATA;
	fabric = calloc(1, sizeof(*fabric));
	if (!fabric)
		return -FI_ENOMEM;
	fabric->fid = (struct fid_fabric){
		.fid = { FI_CLASS_FABRIC, context, &fid_ops },
		.ops = &fabric_ops,
		.api_version = attr->api_version,
	};
	pthread_mutex_lock(&fabrics_lock);
	list_append(&fabrics, &fabric->link);
	pthread_mutex_unlock(&fabrics_lock);
	*fid = &fabric->fid;
	return 0;
}
