// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Registering and deregistering MRs. */
#include "../memory/dmabuf.h"
#include "../memory/gpu.h"
#include "../memory/pinned.h"
#include "../memory/unmap.h"
#include "command.h"

#define NATIVE_FLAGS (SEFA_REG_MR_APP_KEY | SEFA_REG_MR_UNTIL_UNMAPPED | SEFA_REG_MR_DMABUF)
#define KNOWN_ACCESS (IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE)

#define refuse(device, ...) sefa_refuse(device, SEFA_REG_MR_ERR, __VA_ARGS__)

struct sefa_ib_mr {
	struct ib_mr ib;
	struct sefa_mr *mr;
	struct sefa_unmap_notifier *notifier; /* or NULL */
};

/* What the three ways to ask for an MR come to. */
struct registration {
	struct sefa_reg_mr_cmd command;
	u64 start; /* an address, or an offset in the dma-buf */
	u64 length;
	u64 iova;
	int access;
};

static int check_command(struct sefa_device *device, const struct sefa_reg_mr_cmd *command)
{
	u32 known_flags = device->type->native ? NATIVE_FLAGS : 0;

	if (command->flags & ~known_flags || command->reserved)
		return refuse(device, -EOPNOTSUPP, "the MR command has an unknown flag or field");
	if (command->flags & SEFA_REG_MR_DMABUF && command->flags & SEFA_REG_MR_UNTIL_UNMAPPED)
		return refuse(device, -EINVAL, "an MR in a dma-buf has no mapping to follow");
	return 0;
}

static int check(struct sefa_device *device, u64 length, u64 iova, int access)
{
	if (access & ~(KNOWN_ACCESS | IB_ACCESS_OPTIONAL))
		return refuse(device, -EOPNOTSUPP,
			      "an MR can have only LOCAL_WRITE, REMOTE_READ and REMOTE_WRITE access");
	if (access & IB_ACCESS_REMOTE_WRITE && !(device->caps & SEFA_CAP_RDMA_WRITE))
		return refuse(device, -EOPNOTSUPP, "the device has rdma_write off");
	if (access & IB_ACCESS_REMOTE_READ && !(device->caps & SEFA_CAP_RDMA_READ))
		return refuse(device, -EOPNOTSUPP, "the device has rdma_read off");
	if (!length || length > device->type->max_mr_size || iova + length < iova)
		return refuse(device, -EINVAL, "an MR holds 1 to %llu bytes, not %llu",
			      device->type->max_mr_size, length);
	return 0;
}

static struct sefa_backing *pin_pages(struct sefa_device *device, const struct registration *what)
{
	bool writable = what->access & IB_ACCESS_LOCAL_WRITE;
	struct sefa_backing *backing = sefa_pin_for_mr(what->start, what->length, writable);

	if (backing == ERR_PTR(-EDQUOT))
		return ERR_PTR(refuse(device, -ENOMEM,
				      "an MR of %llu bytes would pass the memlock limit of %lu; raise ulimit -l",
				      what->length, rlimit(RLIMIT_MEMLOCK)));
	if (IS_ERR(backing))
		refuse(device, PTR_ERR(backing), "%llu bytes are not all mapped for %s",
		       what->length, writable ? "writing" : "reading");
	return backing;
}

static struct sefa_backing *find_backing(struct sefa_device *device, struct registration *what)
{
	bool in_dmabuf = what->command.flags & SEFA_REG_MR_DMABUF;
	struct sefa_backing *backing;
	const char *why;

	if (in_dmabuf)
		backing = sefa_dmabuf_get(what->command.dmabuf_fd, what->start, what->length, &why);
	else
		backing = sefa_gpu_get(what->start, what->length, &why);
	if (!backing)
		return pin_pages(device, what);
	if (IS_ERR(backing))
		refuse(device, PTR_ERR(backing), "cannot register %llu bytes of %s: %s",
		       what->length, in_dmabuf ? "a dma-buf" : "GPU memory", why);
	/* A real GPU's driver revokes such an MR when its memory is freed. */
	if (!in_dmabuf)
		what->command.flags |= SEFA_REG_MR_UNTIL_UNMAPPED;
	return backing;
}

static u8 rights_of(int access)
{
	return (access & IB_ACCESS_LOCAL_WRITE ? SEFA_MAY_LOCAL_WRITE : 0) |
	       (access & IB_ACCESS_REMOTE_READ ? SEFA_MAY_REMOTE_READ : 0) |
	       (access & IB_ACCESS_REMOTE_WRITE ? SEFA_MAY_REMOTE_WRITE : 0);
}

static void release(struct sefa_ib_mr *mr)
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

static struct ib_mr *register_mr(struct ib_pd *pd, struct registration *what)
{
	struct sefa_device *device = sefa_device_of(pd->device);
	struct sefa_ib_mr *mr;
	int err;

	err = check(device, what->length, what->iova, what->access) ?:
	      sefa_claim(device, SEFA_MAX_MR);
	if (err)
		return ERR_PTR(err);
	mr = kzalloc(sizeof(*mr), GFP_KERNEL_ACCOUNT);
	if (!mr) {
		err = -ENOMEM;
		goto err_unclaim;
	}
	mr->mr = sefa_mr_create(find_backing(device, what), what->length, rights_of(what->access));
	err = PTR_ERR_OR_ZERO(mr->mr);
	if (err)
		goto err_free;
	mr->mr->iova = what->iova;
	/* Only now, since pinning may itself replace pages. */
	if (what->command.flags & SEFA_REG_MR_UNTIL_UNMAPPED)
		mr->notifier = sefa_unmap_follow(what->start, what->length, &mr->mr->stale);
	err = PTR_ERR_OR_ZERO(mr->notifier);
	if (err)
		refuse(device, err, "cannot follow an MR's mapping; is CONFIG_MMU_NOTIFIER set?");
	else
		err = add_keys(pd, mr->mr, &what->command);
	if (err)
		goto err_release;
	mr->ib.lkey = mr->mr->keys[SEFA_LKEY].name.value;
	mr->ib.rkey = mr->mr->keys[SEFA_RKEY].name.value;
	mr->ib.length = what->length;
	return &mr->ib;

err_release:
	release(mr);
err_free:
	kfree(mr);
err_unclaim:
	sefa_unclaim(device, SEFA_MAX_MR);
	return ERR_PTR(err);
}

static struct ib_mr *reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova, int access,
				 SEFA_REG_MR_ARGS)
{
	struct registration what = { {}, start, length, iova, access };
	struct sefa_device *device = sefa_device_of(pd->device);
	int err;

	if (sefa_reg_mr_has_dma_handle())
		return ERR_PTR(-EOPNOTSUPP);
	err = sefa_read_command(device, SEFA_REG_MR_ERR, udata, &what.command,
				sizeof(what.command)) ?:
	      check_command(device, &what.command);
	return err ? ERR_PTR(err) : register_mr(pd, &what);
}

static struct ib_mr *reg_user_mr_dmabuf(struct ib_pd *pd, u64 offset, u64 length, u64 iova, int fd,
					int access, SEFA_REG_DMABUF_MR_ARGS)
{
	struct registration what = {
		{ .flags = SEFA_REG_MR_DMABUF, .dmabuf_fd = fd }, offset, length, iova, access
	};

	if (sefa_reg_mr_has_dma_handle())
		return ERR_PTR(-EOPNOTSUPP);
	return register_mr(pd, &what);
}

static int dereg_mr(struct ib_mr *ib, struct ib_udata *udata)
{
	struct sefa_ib_mr *mr = sefa_ib_of(mr, ib);

	sefa_keys_deregister(sefa_pd_of(ib->pd), mr->mr);
	release(mr);
	sefa_unclaim(sefa_device_of(ib->device), SEFA_MAX_MR);
	kfree(mr);
	return 0;
}

int sefa_fast_reg(struct ib_qp *ib, const struct sefa_fast_reg_cmd *command,
		  struct sefa_fast_reg_resp *response)
{
	struct registration what = {
		.start = command->addr,
		.length = command->length,
		.access = IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE,
	};
	struct sefa_device *device = sefa_device_of(ib->device);
	int err = check(device, what.length, 0, what.access);
	struct sefa_mr *mr;

	if (err)
		return err;
	mr = sefa_mr_create(find_backing(device, &what), what.length, SEFA_MAY_REMOTE_WRITE);
	if (IS_ERR(mr))
		return PTR_ERR(mr);
	mr->cookie = command->cookie;
	err = sefa_fast_mr_register(sefa_ib_of(qp, ib)->qp, mr, &response->rkey, &response->iova);
	if (err == -ENOSPC)
		return refuse(device, err, "a QP has at most %u fast MRs", SEFA_MAX_FAST_MRS);
	return err ? refuse(device, err, "no room for keys") : 0;
}

const struct ib_device_ops sefa_mr_ops = {
	.dereg_mr = dereg_mr,
	.reg_user_mr = reg_user_mr,
	.reg_user_mr_dmabuf = reg_user_mr_dmabuf,
};
