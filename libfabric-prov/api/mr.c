// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The calls of fi_mr(3). */
#include "state/mr.h"
#include "api/api.h"

static int sfi_mr_close(struct fid *fid)
{
	struct mr *mr = OBJECT(fid, mr);

	sfi_mr_withdraw(mr);
	free(mr);
	return 0;
}

static int sfi_mr_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct mr *mr = OBJECT(fid, mr);
	struct counter *counter = OBJECT(other, counter);

	/* Every endpoint of the domain serves the region already. */
	if (other->fclass == FI_CLASS_EP)
		return 0;
	if (other->fclass != FI_CLASS_CNTR || flags != FI_REMOTE_WRITE || mr->counter ||
	    counter->domain != mr->domain)
		return refuse(FI_EINVAL, MR,
			      "a region binds one counter of its domain, for FI_REMOTE_WRITE");
	GUARD(mr->domain);
	mr->counter = counter;
	counter->users++;
	return 0;
}

static int sfi_mr_control(struct fid *fid, int command, void *argument)
{
	return command == FI_ENABLE ? 0 : -FI_ENOSYS;
}

static struct fi_ops fid_ops = FID_OPS(sfi_mr_close, sfi_mr_bind, sfi_mr_control);

static int sfi_mr_regv(struct fid *fid, const struct iovec *iov, size_t count, uint64_t access,
		       uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **result,
		       void *context)
{
	struct mr *mr;
	int err;

	if (count != 1 || offset)
		return refuse(FI_EINVAL, MR, "a region is one iov, at offset 0");
	if (iov->iov_len > UINTPTR_MAX - (uintptr_t)iov->iov_base)
		return refuse(FI_EINVAL, MR, "the region runs past the last address");
	if (flags & ~FI_RMA_EVENT)
		return refuse(FI_EBADFLAGS, MR, "the only flag for a region is FI_RMA_EVENT");
	mr = malloc(sizeof(*mr));
	if (!mr)
		return -FI_ENOMEM;
	*mr = (struct mr){
		.fid = { .fid = { FI_CLASS_MR, context, &fid_ops }, .key = key },
		.domain = OBJECT(fid, domain),
		.start = iov->iov_base,
		.length = iov->iov_len,
		.access = access,
	};
	err = sfi_mr_publish(mr);
	if (err)
		free(mr);
	else
		*result = &mr->fid;
	return err;
}

static int sfi_mr_reg(struct fid *fid, const void *start, size_t length, uint64_t access,
		      uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **result,
		      void *context)
{
	return sfi_mr_regv(fid, &(struct iovec){ (void *)start, length }, 1, access, offset, key,
			   flags, result, context);
}

/* Before API 1.10, which Open MPI and SOS may ask for, the attr ends before iface. */
static int sfi_mr_regattr(struct fid *fid, const struct fi_mr_attr *attr, uint64_t flags,
			  struct fid_mr **result)
{
	uint32_t version = OBJECT(fid, domain)->fabric->fid.api_version;

	if (attr->auth_key_size)
		return refuse(FI_EINVAL, MR, "sefa has no authorisation keys");
	if (version >= FI_VERSION(1, 10) && attr->iface != FI_HMEM_SYSTEM)
		return refuse(FI_ENOSYS, MR,
			      "sefa moves only host memory: iface is FI_HMEM_SYSTEM");
	return sfi_mr_regv(fid, attr->mr_iov, attr->iov_count, attr->access, attr->offset,
			   attr->requested_key, flags, result, attr->context);
}

struct fi_ops_mr sfi_mr_ops = {
	.size = sizeof(sfi_mr_ops),
	.reg = sfi_mr_reg,
	.regv = sfi_mr_regv,
	.regattr = sfi_mr_regattr,
};
