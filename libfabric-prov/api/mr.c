// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The calls of fi_mr(3). */
#include "state/mr.h"
#include "api/api.h"

#include <unistd.h>

/* FI_MR_DMABUF and struct fi_mr_dmabuf, which older headers lack. It takes the place of mr_iov. */
#define MR_DMABUF (1ull << 40)
struct mr_dmabuf {
	int fd;
	uint64_t offset;
	size_t len;
	uintptr_t base_addr;
};

/* The last two only tell us what CUDA does as well. */
#define HMEM_FLAGS (MR_DMABUF | FI_HMEM_HOST_ALLOC | FI_HMEM_DEVICE_ONLY)

static void free_mr(struct mr *mr)
{
	sfi_hmem_close(&mr->hmem, mr->length);
	free(mr);
}

static int sfi_mr_close(struct fid *fid)
{
	struct mr *mr = OBJECT(fid, mr);

	sfi_mr_withdraw(mr);
	free_mr(mr);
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

/* Finds out what the MR's memory is, and publishes it. given may be NULL. */
static int open_memory(struct mr *mr, enum fi_hmem_iface iface, const struct dmabuf *given)
{
	struct dmabuf exported = { .fd = -1 };
	bool is_cuda = iface == FI_HMEM_CUDA;
	int err = 0;

	if (given)
		err = sfi_hmem_open_dmabuf(&mr->hmem, mr->start, mr->length, is_cuda, given);
	else if (domain_has_hmem(mr->domain))
		err = sfi_hmem_open_address(&mr->hmem, mr->start, mr->length, is_cuda, &exported);
	err = err ?: sfi_mr_publish(mr, given ?: &exported);
	if (exported.fd >= 0)
		close(exported.fd);
	return err;
}

static int check_request(const struct domain *domain, const struct fi_mr_attr *attr, uint64_t flags)
{
	if (attr->iov_count != 1 || attr->offset)
		return refuse(FI_EINVAL, MR, "a region is one iov, at offset 0");
	if (attr->auth_key_size)
		return refuse(FI_EINVAL, MR, "sefa has no authorisation keys");
	if (attr->iface != FI_HMEM_SYSTEM && attr->iface != FI_HMEM_CUDA)
		return refuse(FI_ENOSYS, MR, "iface is FI_HMEM_SYSTEM or FI_HMEM_CUDA, not %d",
			      attr->iface);
	if (attr->iface == FI_HMEM_CUDA && !domain_has_hmem(domain))
		return refuse(
			FI_ENOSYS, MR,
			"FI_HMEM_CUDA needs a domain or an endpoint that was opened with FI_HMEM");
	if (flags & ~(FI_RMA_EVENT | (domain_has_hmem(domain) ? HMEM_FLAGS : 0)))
		return refuse(FI_EBADFLAGS, MR,
			      "the flags for a region are FI_RMA_EVENT and, with FI_HMEM, "
			      "FI_MR_DMABUF, FI_HMEM_HOST_ALLOC and FI_HMEM_DEVICE_ONLY");
	return 0;
}

static int open_mr(struct domain *domain, const struct fi_mr_attr *attr, uint64_t flags,
		   struct fid_mr **result)
{
	const struct mr_dmabuf *dmabuf = (const void *)attr->mr_iov;
	struct dmabuf given = { .fd = -1 };
	int err = check_request(domain, attr, flags);
	struct iovec range;
	struct mr *mr;

	if (err)
		return err;
	if (flags & MR_DMABUF) {
		range = (struct iovec){ (void *)(dmabuf->base_addr + dmabuf->offset), dmabuf->len };
		given = (struct dmabuf){ dmabuf->fd, dmabuf->offset };
	} else {
		range = *attr->mr_iov;
	}
	if (range.iov_len > UINTPTR_MAX - (uintptr_t)range.iov_base)
		return refuse(FI_EINVAL, MR, "the region runs past the last address");
	mr = malloc(sizeof(*mr));
	if (!mr)
		return -FI_ENOMEM;
	*mr = (struct mr){
		.fid = { .fid = { FI_CLASS_MR, attr->context, &fid_ops },
			 .key = attr->requested_key },
		.domain = domain,
		.start = range.iov_base,
		.length = range.iov_len,
		.access = attr->access,
	};
	err = open_memory(mr, attr->iface, flags & MR_DMABUF ? &given : NULL);
	if (err)
		free_mr(mr);
	else
		*result = &mr->fid;
	return err;
}

static int sfi_mr_regv(struct fid *fid, const struct iovec *iov, size_t count, uint64_t access,
		       uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **result,
		       void *context)
{
	struct fi_mr_attr attr = { .mr_iov = iov,
				   .iov_count = count,
				   .access = access,
				   .offset = offset,
				   .requested_key = key,
				   .context = context };

	if (flags & MR_DMABUF)
		return refuse(FI_EBADFLAGS, MR, "only fi_mr_regattr takes FI_MR_DMABUF");
	return open_mr(OBJECT(fid, domain), &attr, flags, result);
}

static int sfi_mr_reg(struct fid *fid, const void *start, size_t length, uint64_t access,
		      uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **result,
		      void *context)
{
	return sfi_mr_regv(fid, &(struct iovec){ (void *)start, length }, 1, access, offset, key,
			   flags, result, context);
}

/* The attr of an older API is shorter. Open MPI and SOS may ask for one before 1.10. */
static int sfi_mr_regattr(struct fid *fid, const struct fi_mr_attr *given, uint64_t flags,
			  struct fid_mr **result)
{
	struct domain *domain = OBJECT(fid, domain);
	struct fi_mr_attr attr = { .iface = FI_HMEM_SYSTEM };

	memcpy(&attr, given, offsetof(struct fi_mr_attr, auth_key_size));
	if (domain->fabric->fid.api_version >= FI_VERSION(1, 5))
		attr.auth_key_size = given->auth_key_size;
	if (domain->fabric->fid.api_version >= FI_VERSION(1, 10))
		attr.iface = given->iface;
	return open_mr(domain, &attr, flags, result);
}

struct fi_ops_mr sfi_mr_ops = {
	.size = sizeof(sfi_mr_ops),
	.reg = sfi_mr_reg,
	.regv = sfi_mr_regv,
	.regattr = sfi_mr_regattr,
};
