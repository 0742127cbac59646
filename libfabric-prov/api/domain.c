// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The calls of fi_domain(3). */
#include "api/api.h"
#include "state/mr.h"

#include <fcntl.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define BASIC_MR_MODE (FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_VIRT_ADDR)

static void destroy_domain(struct domain *domain)
{
	if (domain->has_thread)
		sfi_wait_stop_thread(domain);
	if (domain->comp_channel)
		ibv_destroy_comp_channel(domain->comp_channel);
	if (domain->timer >= 0)
		close(domain->timer);
	sfi_hash_free(&domain->mrs_by_key);
	sfi_ids_free(&domain->mrs);
	if (domain->device)
		sfi_device_close(domain->device);
	pthread_mutex_destroy(&domain->lock);
	free(domain);
}

static int sfi_domain_close(struct fid *fid)
{
	struct domain *domain = OBJECT(fid, domain);
	unsigned int objects;

	domain_lock(domain);
	objects = domain->objects;
	domain_unlock(domain);
	if (objects)
		return refuse(FI_EBUSY, DOMAIN, "the domain still has %u open objects", objects);
	sfi_fabric_remove_domain(domain);
	destroy_domain(domain);
	return 0;
}

/* An EQ would never hear anything, so there is nothing to keep. */
static int sfi_domain_bind(struct fid *fid, struct fid *other, uint64_t flags)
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

static struct fi_ops fid_ops = FID_OPS(sfi_domain_close, sfi_domain_bind, sfi_no_control);

static struct fi_ops_domain domain_ops = {
	.size = sizeof(domain_ops),
	.av_open = sfi_av_open,
	.cq_open = sfi_cq_open,
	.endpoint = sfi_endpoint_open,
	.scalable_ep = no_scalable_ep,
	.cntr_open = sfi_counter_open,
	.poll_open = no_poll_open,
	.stx_ctx = no_stx_ctx,
	.srx_ctx = no_srx_ctx,
	.query_atomic = sfi_atomic_query,
	.query_collective = no_query_collective,
};

static int open_descriptors(struct domain *domain)
{
	domain->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (domain->timer >= 0)
		domain->comp_channel = ibv_create_comp_channel(domain->device->context);
	if (domain->comp_channel && !fcntl(domain->comp_channel->fd, F_SETFL, O_NONBLOCK))
		return 0;
	return refuse(errno, DOMAIN, "cannot make a timer and a channel: %s", strerror(errno));
}

static int set_up_domain(struct domain *domain, const struct fi_domain_attr *attr)
{
	bool automatic = attr->data_progress == FI_PROGRESS_AUTO;
	int err = sfi_device_open(attr->name, &domain->device);

	sfi_hash_init(&domain->mrs_by_key, sfi_mr_hash);
	err = err ?: sfi_fill_random(&domain->secret, sizeof(domain->secret));
	err = err ?: sfi_fill_random(&domain->iova_offset, sizeof(domain->iova_offset));
	err = err ?: open_descriptors(domain);
	if (err)
		return err;
	/* Whole pages, and small enough that no address wraps when it is added. */
	domain->iova_offset = domain->iova_offset / 2 & -(uint64_t)getpagesize();
	domain->mr_mode =
		attr->mr_mode & LEGACY_MR_BASIC ? BASIC_MR_MODE : attr->mr_mode & BASIC_MR_MODE;
	domain->key_space = sfi_device_new_key_space(domain->device);
	domain->needs_lock = automatic || attr->threading != FI_THREAD_DOMAIN;
	domain->threading = domain->needs_lock ? FI_THREAD_SAFE : FI_THREAD_DOMAIN;
	return automatic ? sfi_wait_start_thread(domain) : 0;
}

/* Every domain can do everything. FI_HMEM starts when it or an endpoint is opened with that. */
int sfi_domain_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **fid,
		    void *context)
{
	struct domain *domain;
	int err;

	if (!info || !info->domain_attr)
		return refuse(FI_EINVAL, DOMAIN, "fi_domain needs a result of fi_getinfo");
	err = sfi_info_check_hmem(info);
	if (err)
		return err;
	domain = calloc(1, sizeof(*domain));
	if (!domain)
		return -FI_ENOMEM;
	pthread_mutex_init(&domain->lock, NULL);
	domain->fid = (struct fid_domain){
		.fid = { FI_CLASS_DOMAIN, context, &fid_ops },
		.ops = &domain_ops,
		.mr = &sfi_mr_ops,
	};
	domain->timer = -1;
	domain->has_hmem = info->caps & FI_HMEM;
	domain->fabric = OBJECT(fabric, fabric);
	err = set_up_domain(domain, info->domain_attr);
	if (err) {
		destroy_domain(domain);
		return err;
	}
	sfi_fabric_add_domain(domain);
	*fid = &domain->fid;
	return 0;
}
