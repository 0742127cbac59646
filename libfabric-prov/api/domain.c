// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "state/domain.h"
#include "api/atomic.h"
#include "state/av.h"
#include "state/counter.h"
#include "state/cq.h"
#include "state/endpoint.h"
#include "state/fabric.h"
#include "state/mr.h"

#include <stdlib.h>
#include <unistd.h>

#define SEIZE_NAPS 200
#define SEIZE_NAP_MICROSECONDS 1000
#define BASIC_MR_MODE (FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_VIRT_ADDR)

void domain_add_object(struct domain *domain)
{
	domain_lock(domain);
	domain->objects++;
	domain_unlock(domain);
}

int domain_remove_object(struct domain *domain, const unsigned int *users)
{
	bool busy;

	domain_lock(domain);
	busy = users && *users;
	if (!busy)
		domain->objects--;
	domain_unlock(domain);
	return busy ? refuse(FI_EBUSY, DOMAIN, "close what this object is bound to first") : 0;
}

bool domain_seize(struct domain *domain)
{
	__atomic_store_n(&domain->needs_lock, true, __ATOMIC_SEQ_CST);
	for (int naps = 0; naps < SEIZE_NAPS; naps++) {
		/* A call that has missed needs_lock has shown in_call by the end of a nap. */
		if ((naps || domain->threading == FI_THREAD_SAFE) &&
		    !__atomic_load_n(&domain->in_call, __ATOMIC_ACQUIRE) &&
		    !pthread_mutex_trylock(&domain->lock))
			return true;
		usleep(SEIZE_NAP_MICROSECONDS);
	}
	return false;
}

static void destroy(struct domain *domain)
{
	hash_free(&domain->mrs_by_key);
	ids_free(&domain->mrs);
	if (domain->device)
		device_close(domain->device);
	pthread_mutex_destroy(&domain->lock);
	free(domain);
}

static int domain_close(struct fid *fid)
{
	struct domain *domain = container_of(fid, struct domain, fid.fid);
	unsigned int objects;

	domain_lock(domain);
	objects = domain->objects;
	domain_unlock(domain);
	if (objects)
		return refuse(FI_EBUSY, DOMAIN, "the domain still has %u open objects", objects);
	fabric_remove_domain(domain->fabric, domain);
	progress_close(domain);
	destroy(domain);
	return 0;
}

/* An EQ would never hear anything, so there is nothing to keep. */
static int domain_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	if (other->fclass != FI_CLASS_EQ || flags)
		return refuse(FI_EINVAL, DOMAIN, "a domain binds only an EQ, without flags");
	return 0;
}

static UNSUPPORTED(int, no_scalable_ep, struct fid_domain *domain, struct fi_info *info,
		   struct fid_ep **ep, void *context);
static UNSUPPORTED(int, no_poll_open, struct fid_domain *domain, struct fi_poll_attr *attr,
		   struct fid_poll **set);
static UNSUPPORTED(int, no_stx_ctx, struct fid_domain *domain, struct fi_tx_attr *attr,
		   struct fid_stx **stx, void *context);
static UNSUPPORTED(int, no_srx_ctx, struct fid_domain *domain, struct fi_rx_attr *attr,
		   struct fid_ep **ep, void *context);
static UNSUPPORTED(int, no_query_collective, struct fid_domain *domain,
		   enum fi_collective_op operation, struct fi_collective_attr *attr,
		   uint64_t flags);

static struct fi_ops fid_ops = FID_OPS(domain_close, domain_bind, no_control);

static struct fi_ops_domain domain_ops = {
	.size = sizeof(domain_ops),
	.av_open = av_open,
	.cq_open = cq_open,
	.endpoint = endpoint_open,
	.scalable_ep = no_scalable_ep,
	.cntr_open = counter_open,
	.poll_open = no_poll_open,
	.stx_ctx = no_stx_ctx,
	.srx_ctx = no_srx_ctx,
	.query_atomic = atomic_query,
	.query_collective = no_query_collective,
};

static int set_up(struct domain *domain, const struct fi_domain_attr *attr)
{
	bool automatic = attr->data_progress == FI_PROGRESS_AUTO;
	int err = device_open(attr->name, &domain->device);

	if (!err)
		err = hash_init(&domain->mrs_by_key, mr_hash);
	err = err ?: fill_random(&domain->secret, sizeof(domain->secret));
	err = err ?: random_iova_offset(&domain->iova_offset);
	if (err)
		return err;
	domain->mr_mode =
		attr->mr_mode & LEGACY_MR_BASIC ? BASIC_MR_MODE : attr->mr_mode & BASIC_MR_MODE;
	domain->key_space = device_new_key_space(domain->device);
	domain->needs_lock = automatic || attr->threading != FI_THREAD_DOMAIN;
	domain->threading = domain->needs_lock ? FI_THREAD_SAFE : FI_THREAD_DOMAIN;
	return progress_open(domain, automatic);
}

/* The capabilities in info play no part: every domain can do everything. */
int domain_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **fid,
		void *context)
{
	struct domain *domain;
	int err;

	if (!info || !info->domain_attr)
		return refuse(FI_EINVAL, DOMAIN, "fi_domain needs a result of fi_getinfo");
	domain = calloc(1, sizeof(*domain));
	if (!domain)
		return -FI_ENOMEM;
	pthread_mutex_init(&domain->lock, NULL);
	domain->fid = (struct fid_domain){
		.fid = { FI_CLASS_DOMAIN, context, &fid_ops },
		.ops = &domain_ops,
		.mr = &mr_ops,
	};
	domain->fabric = container_of(fabric, struct fabric, fid);
	err = set_up(domain, info->domain_attr);
	if (err) {
		destroy(domain);
		return err;
	}
	fabric_add_domain(domain->fabric, domain);
	*fid = &domain->fid;
	return 0;
}
