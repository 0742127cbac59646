// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Who is offered FI_HMEM, its regions and its options. The argument is the driver's TEST_GPU. */
#include "gpu.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#define SIZE (256 * KIB)
#define ALL_DMABUFS "/sys/kernel/debug/dma_buf/bufinfo"

static struct side *a, *b;

static bool gpu_is(const char *kind)
{
	return !strcmp(test_argument, kind);
}

/* NULL if there is none. */
static struct fi_info *offer_for(uint64_t caps, int mr_mode)
{
	struct fi_info *hints = make_hints(caps), *info = NULL;
	int err;

	hints->domain_attr->mr_mode = mr_mode;
	err = fi_getinfo(API, NULL, NULL, 0, hints, &info);
	CHECK(!err || err == -FI_ENODATA);
	return info;
}

static int register_as(struct side *side, void *start, enum fi_hmem_iface iface, uint64_t flags)
{
	struct fi_mr_attr attr = { &(struct iovec){ start, 100 }, 1, FI_SEND, .iface = iface };
	struct fid_mr *mr;

	return fi_mr_regattr(side->domain, &attr, flags, &mr) ?: fi_close(&mr->fid);
}

static int forbid_cuda(struct side *side)
{
	return fi_setopt(&side->ep->fid, FI_OPT_ENDPOINT, OPT_CUDA_API_PERMITTED, &(bool){ false },
			 1);
}

static int set_p2p(struct side *side, int value)
{
	return fi_setopt(&side->ep->fid, FI_OPT_ENDPOINT, FI_OPT_FI_HMEM_P2P, &value,
			 sizeof(value));
}

static int get_p2p(struct side *side)
{
	int value;

	OK(fi_getopt(&side->ep->fid, FI_OPT_ENDPOINT, FI_OPT_FI_HMEM_P2P, &value,
		     &(size_t){ sizeof(value) }));
	return value;
}

TEST(without_a_gpu_there_is_no_hmem)
{
	struct fid_domain *domain;

	open_pair(&a, &b, (struct plan){ 0 });
	CHECK(!offer_for(FI_MSG | FI_HMEM, FI_MR_HMEM));
	a->info->caps |= FI_HMEM;
	EQUAL(fi_domain(a->fabric, a->info, &domain, NULL), -FI_ENOSYS);
	EQUAL(register_as(a, pages(KIB), FI_HMEM_CUDA, 0), -FI_ENOSYS);
	exchange(a, b, 100);
}

static void is_offered_only_on_request(void)
{
	struct fi_info *info = offer_for(0, FI_MR_HMEM);

	CHECK(!(info->caps & FI_HMEM) && !info->domain_attr->mr_mode);
	open_pair(&a, &b, (struct plan){ 0 });
	exchange(a, b, 100);
	CHECK(!dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD));
	info = offer_for(FI_MSG | FI_HMEM, FI_MR_HMEM | FI_MR_LOCAL);
	CHECK(info->caps & info->tx_attr->caps & info->rx_attr->caps & FI_HMEM);
	EQUAL(info->domain_attr->mr_mode, FI_MR_HMEM);
	EQUAL(offer_for(FI_MSG | FI_HMEM, 0)->domain_attr->mr_mode, 0);
	/* Those that have not asked still cost CUDA nothing. */
	expose(a, pages(KIB), KIB, 1);
	exchange(a, b, SIZE);
	EQUAL(cuda_calls(), 0);
}

TEST(hmem_is_for_those_who_ask)
{
	struct side sharer;
	struct gpu gpu;

	is_offered_only_on_request();
	gpu = gpu_open(NULL, KIB);
	EQUAL(register_as(a, gpu.start, FI_HMEM_CUDA, 0), -FI_ENOSYS);
	EQUAL(register_as(a, pages(KIB), FI_HMEM_SYSTEM, FI_HMEM_HOST_ALLOC), -FI_EBADFLAGS);
	/* A second library shares the domain, and does ask. */
	sharer = *a;
	sharer.info = offer_for(FI_MSG | FI_HMEM, FI_MR_HMEM);
	side_open((struct plan){ .shares = &sharer });
	OK(register_as(a, gpu.start, FI_HMEM_CUDA, 0));
	EQUAL(register_as(a, pages(KIB), FI_HMEM_CUDA, 0), -FI_EINVAL);
	EQUAL(register_as(a, gpu.start, FI_HMEM_ROCR, 0), -FI_ENOSYS);
	EQUAL(register_as(a, gpu.start, FI_HMEM_NEURON, 0), -FI_ENOSYS);
}

/* What aws-ofi-nccl needs beyond the transfers themselves. */
TEST(the_ways_of_aws_ofi_nccl)
{
	int basic = FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_VIRT_ADDR;
	struct fi_info *hints = make_hints(FI_TAGGED | FI_HMEM), *info;
	bool (**has_feature)(const char *name);
	char *flushed = pages(KIB);
	struct gpu gpu;

	EQUAL(offer_for(FI_RMA, basic)->domain_attr->mr_mode, FI_MR_ALLOCATED);
	EQUAL(offer_for(FI_RMA | FI_HMEM, basic)->domain_attr->mr_mode,
	      FI_MR_ALLOCATED | FI_MR_PROV_KEY);
	a = side_open((struct plan){ .caps = FI_TAGGED | FI_RMA | FI_READ | FI_HMEM,
				     .mr_mode = FI_MR_HMEM | FI_MR_PROV_KEY,
				     .option = OPT_CUDA_API_PERMITTED });
	OK(fi_open_ops(&a->fabric->fid, "efa feature ops", 0, (void **)&has_feature, NULL));
	/* Or it would send eager messages, which it gets wrong with manual progress. */
	CHECK(!(*has_feature)("mixed_hmem_iov"));

	/* A library that uses no keys can share the domain all the same. */
	hints->domain_attr->domain = a->domain;
	OK(fi_getinfo(API, NULL, NULL, 0, hints, &info));
	EQUAL(info->domain_attr->mr_mode, 0);
	hints->caps |= FI_RMA;
	EQUAL(fi_getinfo(API, NULL, NULL, 0, hints, &info), -FI_ENODATA);

	/* With no remote role, the endpoint serves its own read but not another's. */
	gpu = gpu_open(a, KIB);
	gpu_fill(gpu.start, 4, 1);
	introduce(a, a);
	POST(fi_read(a->ep, flushed, 4, NULL, a->peer, 0, gpu.key, NULL));
	SUCCEEDS(a);
	CHECK(holds(flushed, 4, 1));
	b = side_open((struct plan){ 0 });
	introduce(b, a);
	POST(fi_read(b->ep, flushed, 4, NULL, b->peer, 0, gpu.key, NULL));
	ENDS(b, FI_EACCES);
}

TEST(gpu_memory_is_found_without_a_descriptor)
{
	struct gpu from = gpu_open(NULL, SIZE), to = gpu_open(NULL, SIZE);

	open_pair(&a, &b, (struct plan){ .extra_caps = FI_HMEM });
	gpu_fill(from.start, 100, 1);
	POST(fi_inject(a->ep, from.start, 100, a->peer));
	gpu_fill(from.start, SIZE, 2);
	POST(fi_recv(b->ep, to.start, SIZE, NULL, FI_ADDR_UNSPEC, NULL));
	SUCCEEDS(b);
	CHECK(gpu_holds(to.start, 100, 1));
	POST(fi_send(a->ep, from.start, SIZE, NULL, a->peer, NULL));
	POST(fi_recv(b->ep, to.start, SIZE, NULL, FI_ADDR_UNSPEC, NULL));
	SUCCEEDS(a);
	SUCCEEDS(b);
	CHECK(gpu_holds(to.start, SIZE, 2));
	EQUAL(cuda_copied_bytes(), 2 * (100 + SIZE));

	/* And without an iface. */
	expose(b, to.start, SIZE, 1);
	gpu_fill(from.start, 100, 3);
	POST(fi_inject_write(a->ep, from.start, 100, a->peer, 0, 1));
	POST(fi_inject_atomic(a->ep, from.start, 100, a->peer, 100, 1, FI_UINT8, FI_ATOMIC_WRITE));
	UNTIL (gpu_holds(to.start, 100, 3) && gpu_holds(to.start + 100, 100, 3))
		progress();
}

TEST(hmem_options_are_promises)
{
	bool has_p2p = !getenv("FI_HMEM_DISABLE_P2P");
	int without_cuda = has_p2p && gpu_is("dma-buf") ? 0 : -FI_EOPNOTSUPP;
	struct gpu bare = gpu_open(NULL, KIB), gpu;

	a = side_open((struct plan){ HMEM_PLAN, .stays_disabled = true });
	EQUAL(get_p2p(a), has_p2p ? FI_HMEM_P2P_ENABLED : FI_HMEM_P2P_DISABLED);
	EQUAL(set_p2p(a, FI_HMEM_P2P_DISABLED + 1), -FI_EINVAL);
	OK(set_p2p(a, FI_HMEM_P2P_DISABLED));
	EQUAL(forbid_cuda(a), -FI_EOPNOTSUPP);
	OK(set_p2p(a, FI_HMEM_P2P_PREFERRED));
	EQUAL(get_p2p(a), has_p2p ? FI_HMEM_P2P_PREFERRED : FI_HMEM_P2P_DISABLED);
	EQUAL(forbid_cuda(a), without_cuda);
	EQUAL(set_p2p(a, FI_HMEM_P2P_DISABLED), without_cuda ? 0 : -FI_EOPNOTSUPP);
	OK(fi_enable(a->ep));

	b = side_open((struct plan){ .extra_caps = FI_HMEM, .stays_disabled = true });
	EQUAL(forbid_cuda(b), -FI_EOPNOTSUPP);
	EQUAL(set_p2p(b, FI_HMEM_P2P_REQUIRED), without_cuda);
	OK(fi_enable(b->ep));
	EQUAL(forbid_cuda(b), -FI_EOPBADSTATE);
	EQUAL(fi_recv(b->ep, bare.start, KIB, NULL, FI_ADDR_UNSPEC, NULL),
	      without_cuda ? 0 : -FI_EOPNOTSUPP);

	gpu = gpu_open(a, KIB);
	EQUAL(fi_recv(a->ep, gpu.start + 1, KIB, gpu.desc, FI_ADDR_UNSPEC, NULL), -FI_EINVAL);
	OK(fi_close(&gpu.mr->fid));
	EQUAL(fi_recv(a->ep, gpu.start, KIB, gpu.desc, FI_ADDR_UNSPEC, NULL),
	      without_cuda ? 0 : -FI_EINVAL);
	cuda_is_as_it_was();
}

/* The sender's region has CUDA's addresses, and the receiver's has offsets, as base_addr is NULL.
 */
static void use_dmabufs(const struct gpu *from, const struct gpu *to, size_t size)
{
	char *offset = (char *)(to->start - to->allocation);

	gpu_fill(from->start, size, size);
	POST(fi_recv(b->ep, offset, size, fi_mr_desc(to->mr), FI_ADDR_UNSPEC, NULL));
	POST(fi_send(a->ep, from->start, size, fi_mr_desc(from->mr), a->peer, NULL));
	SUCCEEDS(a);
	SUCCEEDS(b);
	CHECK(gpu_holds(to->start, size, size));
	gpu_fill(from->start, size, 1);
	POST(fi_read(b->ep, offset, size, fi_mr_desc(to->mr), b->peer, 0, fi_mr_key(from->mr),
		     NULL));
	SUCCEEDS(b);
	CHECK(gpu_holds(to->start, size, 1));
}

TEST(regions_in_dmabufs)
{
	struct gpu from = gpu_open(NULL, SIZE), to = gpu_open(NULL, SIZE);
	int out = gpu_export(&from), in = gpu_export(&to), plain = memfd_create("plain", 0);
	size_t skipped = from.start - from.allocation;
	uint64_t written;
	struct fid_mr *mr;

	open_pair(&a, &b, (struct plan){ HMEM_PLAN });
	OK(ftruncate(plain, MIB));
	EQUAL(register_dmabuf(a, plain, 0, KIB, NULL, FI_HMEM_SYSTEM, &mr), -FI_EINVAL);
	EQUAL(register_dmabuf(a, -1, 0, KIB, NULL, FI_HMEM_CUDA, &mr), -FI_EINVAL);
	EQUAL(register_dmabuf(a, out, SIZE, SIZE, NULL, FI_HMEM_CUDA, &mr), -FI_EINVAL);
	OK(register_dmabuf(a, out, skipped, SIZE, from.allocation, FI_HMEM_CUDA, &from.mr));
	OK(register_dmabuf(b, in, skipped, SIZE, NULL, FI_HMEM_SYSTEM, &to.mr));
	OK(close(out) | close(in));
	written = port_counter(1, "rdma_write_bytes");
	use_dmabufs(&from, &to, 100);
	use_dmabufs(&from, &to, SIZE);
	EQUAL(port_counter(1, "rdma_write_bytes") - written, SIZE);
	EQUAL(cuda_copied_bytes(), 0);

	/* Nothing of ours keeps a dma-buf alive. */
	OK(fi_close(&from.mr->fid) | fi_close(&to.mr->fid));
	gpu_free(&from);
	gpu_free(&to);
	from = gpu_open(a, SIZE);
	gpu_free(&from);
	on_host(1, "grep -q sefa-gpu " ALL_DMABUFS);
	OK(fi_close(&from.mr->fid));
	on_host(1, "for try in $(seq 100); do grep -q sefa-gpu " ALL_DMABUFS
		   " || exit 0; sleep 0.1; done; exit 1");
}
