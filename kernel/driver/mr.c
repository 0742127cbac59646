// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Registering and deregistering MRs. */
#include "../memory/pinned.h"
#include "../memory/unmap.h"
#include "command.h"

#define NATIVE_FLAGS (SEFA_REG_MR_APP_KEY | SEFA_REG_MR_UNTIL_UNMAPPED)
#define KNOWN_ACCESS (IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE)

#define refuse(device, ...) sefa_refuse(device, SEFA_REG_MR_ERR, __VA_ARGS__)

struct sefa_ib_mr {
	struct ib_mr ib;
	struct sefa_mr *mr;
	struct sefa_unmap_notifier *notifier; /* or NULL */
};

static int check(struct sefa_device *device, const struct sefa_reg_mr_cmd *command, u64 length,
		 u64 iova, int access)
{
	u32 known_flags = device->type->native ? NATIVE_FLAGS : 0;

	if (command->flags & ~known_flags)
		return refuse(device, -EOPNOTSUPP, "unknown MR flags in %#x", command->flags);
	if (access & ~(KNOWN_ACCESS | IB_ACCESS_OPTIONAL))
		return refuse(device, -EOPNOTSUPP,
			      "an MR can have only LOCAL_WRITE, REMOTE_READ and REMOTE_WRITE access");
	if (access & IB_ACCESS_REMOTE_WRITE && !(device->profile->caps & SEFA_CAP_RDMA_WRITE))
		return refuse(device, -EOPNOTSUPP, "profile %s has no RDMA write",
			      device->profile->name);
	if (access & IB_ACCESS_REMOTE_READ && !(device->profile->caps & SEFA_CAP_RDMA_READ))
		return refuse(device, -EOPNOTSUPP, "profile %s has no RDMA read",
			      device->profile->name);
	if (!length || length > device->type->max_mr_size || iova + length < iova)
		return refuse(device, -EINVAL, "an MR holds 1 to %llu bytes, not %llu",
			      device->type->max_mr_size, length);
	return 0;
}

static struct sefa_mr *pin(struct sefa_device *device, u64 start, u64 length, int access)
{
	u8 rights = (access & IB_ACCESS_LOCAL_WRITE ? SEFA_MAY_LOCAL_WRITE : 0) |
		    (access & IB_ACCESS_REMOTE_READ ? SEFA_MAY_REMOTE_READ : 0) |
		    (access & IB_ACCESS_REMOTE_WRITE ? SEFA_MAY_REMOTE_WRITE : 0);
	struct sefa_backing *backing =
		sefa_pin_for_mr(start, length, rights & SEFA_MAY_LOCAL_WRITE);
	struct sefa_mr *mr = sefa_mr_create(backing, length, rights);

	if (mr == ERR_PTR(-EDQUOT))
		return ERR_PTR(refuse(device, -ENOMEM,
				      "an MR of %llu bytes would pass the memlock limit of %lu; raise ulimit -l",
				      length, rlimit(RLIMIT_MEMLOCK)));
	if (IS_ERR(mr))
		refuse(device, PTR_ERR(mr), "%llu bytes are not all mapped for %s", length,
		       access & IB_ACCESS_LOCAL_WRITE ? "writing" : "reading");
	return mr;
}

static void unpin(struct sefa_ib_mr *mr)
{
	if (!IS_ERR_OR_NULL(mr->notifier))
		sefa_unmap_unfollow(mr->notifier);
	sefa_mr_uncharge(mr->mr);
	sefa_mr_destroy(mr->mr);
}

static int add_keys(struct ib_pd *pd, struct sefa_mr *mr,
		    const struct sefa_reg_mr_cmd *command)
{
	struct sefa_key_name app_key = { command->app_key, command->key_space, SEFA_APP_KEY };
	int err;

	mr->cookie = command->cookie;
	err = sefa_keys_register(sefa_pd_of(pd), mr,
				 command->flags & SEFA_REG_MR_APP_KEY ? &app_key : NULL);
	if (err)
		refuse(sefa_device_of(pd->device), err, "%s",
		       err == -EEXIST ? "the PD has that application key" : "no room for keys");
	return err;
}

static struct ib_mr *reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova, int access,
				 SEFA_REG_MR_ARGS)
{
	struct sefa_device *device = sefa_device_of(pd->device);
	struct sefa_reg_mr_cmd command;
	struct sefa_ib_mr *mr;
	int err;

	if (sefa_reg_mr_has_dma_handle())
		return ERR_PTR(-EOPNOTSUPP);
	err = sefa_read_command(device, SEFA_REG_MR_ERR, udata, &command, sizeof(command)) ?:
	      check(device, &command, length, iova, access) ?: sefa_claim(device, SEFA_MAX_MR);
	if (err)
		return ERR_PTR(err);
	mr = kzalloc(sizeof(*mr), GFP_KERNEL_ACCOUNT);
	if (!mr) {
		err = -ENOMEM;
		goto err_unclaim;
	}
	mr->mr = pin(device, start, length, access);
	err = PTR_ERR_OR_ZERO(mr->mr);
	if (err)
		goto err_free;
	mr->mr->iova = iova;
	/* Only now, since pinning may itself replace pages. */
	if (command.flags & SEFA_REG_MR_UNTIL_UNMAPPED)
		mr->notifier = sefa_unmap_follow(start, length, &mr->mr->stale);
	err = PTR_ERR_OR_ZERO(mr->notifier);
	if (err)
		refuse(device, err, "cannot follow an MR's mapping; is CONFIG_MMU_NOTIFIER set?");
	else
		err = add_keys(pd, mr->mr, &command);
	if (err)
		goto err_unpin;
	mr->ib.lkey = mr->mr->keys[SEFA_LKEY].name.value;
	mr->ib.rkey = mr->mr->keys[SEFA_RKEY].name.value;
	mr->ib.length = length;
	return &mr->ib;

err_unpin:
	unpin(mr);
err_free:
	kfree(mr);
err_unclaim:
	sefa_unclaim(device, SEFA_MAX_MR);
	return ERR_PTR(err);
}

static int dereg_mr(struct ib_mr *ib, struct ib_udata *udata)
{
	struct sefa_ib_mr *mr = sefa_ib_of(mr, ib);

	sefa_keys_deregister(sefa_pd_of(ib->pd), mr->mr);
	unpin(mr);
	sefa_unclaim(sefa_device_of(ib->device), SEFA_MAX_MR);
	kfree(mr);
	return 0;
}

const struct ib_device_ops sefa_mr_ops = {
	.dereg_mr = dereg_mr,
	.reg_user_mr = reg_user_mr,
};
