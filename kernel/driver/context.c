// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Contexts, protection domains and address handles. */
#include <linux/sched/mm.h>

#include "command.h"

#define refuse_context(device, ...) sefa_refuse(device, SEFA_ALLOC_UCONTEXT_ERR, __VA_ARGS__)

/* As on hardware, a library that would ignore a limit gets no context. */
static int check_limits_heeded(struct sefa_device *device, struct ib_udata *udata)
{
	u32 needed = (device->limits[SEFA_MAX_TX_BATCH] ? SEFA_EFA_HEEDS_MAX_TX_BATCH : 0) |
		     (device->limits[SEFA_MIN_SQ_WR] ? SEFA_EFA_HEEDS_MIN_SQ_WR : 0);
	struct sefa_efa_alloc_context_cmd command;
	int err;

	if (!needed)
		return 0;
	err = sefa_read_command(device, SEFA_ALLOC_UCONTEXT_ERR, udata, &command, sizeof(command));
	if (err || !(needed & ~command.heeds))
		return err;
	return refuse_context(device, -EOPNOTSUPP, "the library ignores the device's %s",
			      needed & ~command.heeds & SEFA_EFA_HEEDS_MAX_TX_BATCH ?
			      "max_tx_batch" : "min_sq_wr");
}

static int describe_context(struct sefa_device *device, struct ib_udata *udata)
{
	const u32 *limits = device->limits;
	struct sefa_alloc_context_resp response = {
		.udata_commands = SEFA_UDATA_QUERY_DEVICE | SEFA_UDATA_CREATE_AH,
		.sub_cqs_per_cq = limits[SEFA_SUB_CQS],
		.max_inline_short = SEFA_WQE_MIN_SIZE - offsetof(struct sefa_wqe, sge),
		.max_sq_bytes = limits[SEFA_MAX_SQ_WR] *
				(device->type->native ? SEFA_WQE_MAX_SIZE : SEFA_WQE_MIN_SIZE),
		.max_tx_batch = limits[SEFA_MAX_TX_BATCH],
		.min_sq_wr = limits[SEFA_MIN_SQ_WR],
		.max_inline = device->profile->max_inline,
	};
	int err = sefa_respond(udata, &response, sizeof(response));

	return err ? refuse_context(device, err, "bad response buffer") : 0;
}

static int alloc_ucontext(struct ib_ucontext *ib, struct ib_udata *udata)
{
	struct sefa_device *device = sefa_device_of(ib->device);
	int err;

	mutex_lock(&device->lock);
	device->contexts++;
	mutex_unlock(&device->lock);

	err = check_limits_heeded(device, udata) ?: describe_context(device, udata);
	if (err) {
		mutex_lock(&device->lock);
		device->contexts--;
		mutex_unlock(&device->lock);
		return err;
	}
	sefa_ib_of(context, ib)->mm = current->mm;
	mmgrab(current->mm);
	return 0;
}

static void dealloc_ucontext(struct ib_ucontext *ib)
{
	struct sefa_device *device = sefa_device_of(ib->device);

	mmdrop(sefa_ib_of(context, ib)->mm);
	mutex_lock(&device->lock);
	device->contexts--;
	mutex_unlock(&device->lock);
}

/* Having this lets a device go while it is open. Its mappings live on by themselves. */
static void disassociate_ucontext(struct ib_ucontext *ib)
{
}

static int alloc_pd(struct ib_pd *ib, struct ib_udata *udata)
{
	struct sefa_device *device = sefa_device_of(ib->device);
	struct sefa_alloc_pd_resp response = {};
	int err;

	if (!udata)
		return -EOPNOTSUPP;
	err = sefa_claim(device, SEFA_MAX_PD);
	if (err)
		return err;
	err = sefa_respond(udata, &response, sizeof(response)) ?:
	      sefa_pd_init(sefa_pd_of(ib), device->nic, &device->link);
	if (!err)
		return 0;
	sefa_unclaim(device, SEFA_MAX_PD);
	return sefa_refuse(device, SEFA_ALLOC_PD_ERR, err, "cannot make a PD");
}

static int dealloc_pd(struct ib_pd *ib, struct ib_udata *udata)
{
	sefa_pd_destroy(sefa_pd_of(ib));
	sefa_unclaim(sefa_device_of(ib->device), SEFA_MAX_PD);
	return 0;
}

static bool is_local(const struct sefa_device *device, const struct in6_addr *gid)
{
	bool found;

	rcu_read_lock();
	found = sefa_port_neighbour(device->port, gid);
	rcu_read_unlock();
	return found;
}

static int create_ah(struct ib_ah *ib, struct rdma_ah_init_attr *attr, struct ib_udata *udata)
{
	struct sefa_device *device = sefa_device_of(ib->device);
	struct sefa_pd *pd = sefa_pd_of(ib->pd);
	struct sefa_create_ah_resp response = {};
	struct sefa_ah *ah;
	struct in6_addr gid;
	int err;

	memcpy(&gid, rdma_ah_read_grh(attr->ah_attr)->dgid.raw, sizeof(gid));
	if (ipv6_addr_any(&gid))
		return sefa_refuse(device, SEFA_CREATE_AH_ERR, -EINVAL,
				   "an AH needs the peer's GID; most tools have an option for GID index 0");
	err = sefa_claim(device, SEFA_MAX_AH);
	if (err)
		return err;
	ah = sefa_pd_get_ah(pd, &gid);
	err = PTR_ERR_OR_ZERO(ah);
	if (err)
		goto err_unclaim;
	response.ah = ah->number;
	if (device->type->native && is_local(device, &gid))
		response.comp_mask = SEFA_CREATE_AH_RESP_LOCAL;
	err = sefa_respond(udata, &response, sizeof(response));
	if (err)
		goto err_put;
	sefa_ib_of(ah, ib)->ah = ah;
	return 0;

err_put:
	sefa_pd_put_ah(pd, ah);
err_unclaim:
	sefa_unclaim(device, SEFA_MAX_AH);
	return sefa_refuse(device, SEFA_CREATE_AH_ERR, err, "cannot make an AH");
}

static int destroy_ah(struct ib_ah *ib, u32 flags)
{
	sefa_pd_put_ah(sefa_pd_of(ib->pd), sefa_ib_of(ah, ib)->ah);
	sefa_unclaim(sefa_device_of(ib->device), SEFA_MAX_AH);
	return 0;
}

const struct ib_device_ops sefa_context_ops = {
	.alloc_pd = alloc_pd,
	.alloc_ucontext = alloc_ucontext,
	.create_user_ah = create_ah,
	.dealloc_pd = dealloc_pd,
	.dealloc_ucontext = dealloc_ucontext,
	.destroy_ah = destroy_ah,
	.disassociate_ucontext = disassociate_ucontext,

	INIT_RDMA_OBJ_SIZE(ib_ah, sefa_ib_ah, ib),
	INIT_RDMA_OBJ_SIZE(ib_pd, sefa_ib_pd, ib),
	INIT_RDMA_OBJ_SIZE(ib_ucontext, sefa_ib_context, ib),
};
