// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Every kind of transfer on GPU memory. The argument names the way that its bytes must take:
 *   direct    by the device and by windows, with CUDA forbidden
 *   address   long transfers by the device, and short ones by CUDA
 *   staged    by CUDA alone, because of the GPU or of FI_HMEM_DISABLE_P2P
 *   disabled  the same, because of FI_OPT_FI_HMEM_P2P
 */
#include "gpu.h"

#define LONG (MIB + 300 * KIB + 5)
#define ONE_RANGE (512 * KIB)
#define EAGER (20 * KIB + 3)
#define PIECE (8 * KIB)

static struct side *a, *b;

static bool way_is(const char *way)
{
	return !strcmp(test_argument, way);
}

static bool is_staged(void)
{
	return way_is("staged") || way_is("disabled");
}

static struct side *open_on(struct plan plan)
{
	struct side *side;

	plan.extra_caps = FI_HMEM;
	plan.mr_mode |= FI_MR_HMEM;
	plan.stays_disabled = true;
	plan.option = way_is("direct") ? OPT_CUDA_API_PERMITTED : 0;
	side = side_open(plan);
	if (way_is("disabled"))
		OK(fi_setopt(&side->ep->fid, FI_OPT_ENDPOINT, FI_OPT_FI_HMEM_P2P,
			     &(int){ FI_HMEM_P2P_DISABLED }, sizeof(int)));
	OK(fi_enable(side->ep));
	return side;
}

static void open_both(struct plan plan)
{
	a = open_on(plan);
	plan.host = 2;
	b = open_on(plan);
	introduce(a, b);
	introduce(b, a);
	cuda_calls();
}

/* Since the last check, so many bytes of GPU memory were read or written, by the CPU and in all. */
static void took_its_way(size_t by_cpu, size_t all)
{
	long calls = cuda_calls(), copied = cuda_copied_bytes();

	if (way_is("direct"))
		EQUAL(calls, 0);
	else
		EQUAL(copied, is_staged() ? all : by_cpu);
	cuda_is_as_it_was();
}

static void send_across(const struct gpu *from, const struct gpu *to, size_t size, bool is_expected)
{
	gpu_fill(from->start, size, size + is_expected);
	if (is_expected)
		POST(fi_trecv(b->ep, to->start, to->size, to->desc, FI_ADDR_UNSPEC, 1, 0, NULL));
	POST(fi_tsend(a->ep, from->start, size, from->desc, a->peer, 1, NULL));
	if (!is_expected) {
		stays_quiet(b);
		POST(fi_trecv(b->ep, to->start, to->size, to->desc, FI_ADDR_UNSPEC, 1, 0, NULL));
	}
	EQUAL(SUCCEEDS(b).len, size);
	SUCCEEDS(a);
	CHECK(gpu_holds(to->start, size, size + is_expected));
}

static void inject_and_reuse(const struct gpu *from, const struct gpu *to)
{
	struct fi_msg msg = { &(struct iovec){ from->start, PIECE }, (void **)&from->desc, 1,
			      a->peer };

	gpu_fill(from->start, PIECE, 1);
	POST(fi_sendmsg(a->ep, &msg, FI_INJECT));
	gpu_fill(from->start, PIECE, 2);
	POST(fi_recv(b->ep, to->start, PIECE, to->desc, FI_ADDR_UNSPEC, NULL));
	SUCCEEDS(a);
	SUCCEEDS(b);
	CHECK(gpu_holds(to->start, PIECE, 1));
	took_its_way(2 * PIECE, 2 * PIECE);
}

static void fill_one_buffer(const struct gpu *from, const struct gpu *to)
{
	static const size_t sizes[] = { 100, 256 * KIB, EAGER };
	struct fi_msg msg = { &(struct iovec){ to->start, 100 + 256 * KIB + EAGER },
			      (void **)&to->desc, 1, FI_ADDR_UNSPEC };
	size_t offset = 0;

	POST(fi_recvmsg(b->ep, &msg, FI_MULTI_RECV));
	for (size_t i = 0; i < ARRAY_SIZE(sizes); offset += sizes[i++]) {
		gpu_fill(from->start, sizes[i], i);
		POST(fi_send(a->ep, from->start, sizes[i], from->desc, a->peer, NULL));
		SUCCEEDS(a);
		CHECK(SUCCEEDS(b).buf == to->start + offset);
		CHECK(gpu_holds(to->start + offset, sizes[i], i));
	}
	took_its_way(2 * (100 + EAGER), 2 * offset);
}

TEST(messages_on_gpus)
{
	struct gpu from, to;
	uint64_t written;

	open_both((struct plan){ 0 });
	from = gpu_open(a, LONG);
	to = gpu_open(b, LONG);
	for (int is_expected = 0; is_expected < 2; is_expected++) {
		send_across(&from, &to, 5, is_expected);
		send_across(&from, &to, EAGER, is_expected);
		took_its_way(2 * (5 + EAGER), 2 * (5 + EAGER));
		written = port_counter(1, "rdma_write_bytes");
		send_across(&from, &to, ONE_RANGE, is_expected);
		EQUAL(port_counter(1, "rdma_write_bytes") - written, is_staged() ? 0 : ONE_RANGE);
		took_its_way(0, 2 * ONE_RANGE);
	}
	inject_and_reuse(&from, &to);
	fill_one_buffer(&from, &to);
}

/* A range whose middle is in host memory, and whose ends are on a GPU. */
struct mixture {
	struct iovec iov[3];
	void *desc[3];
};

static struct mixture mix(const struct gpu *gpu, size_t size, size_t first)
{
	size_t middle = size / 4;

	return (struct mixture){ { { gpu->start, first },
				   { pages(middle), middle },
				   { gpu->start + first + middle, size - first - middle } },
				 { gpu->desc, NULL, gpu->desc } };
}

/* The GPU's allocation has room for the middle too, and the pattern runs through it there. */
static void fill_mixture(const struct mixture *mixture, size_t size, uint64_t seed)
{
	const struct iovec *iov = mixture->iov;
	char *gap = (char *)iov[0].iov_base + iov[0].iov_len;

	gpu_fill(iov[0].iov_base, size, seed);
	gpu_read(gap, iov[1].iov_base, iov[1].iov_len);
	gpu_fill(gap, iov[1].iov_len, 0);
}

static bool mixture_holds(const struct mixture *mixture, size_t size, uint64_t seed)
{
	const struct iovec *iov = mixture->iov;

	gpu_write((char *)iov[0].iov_base + iov[0].iov_len, iov[1].iov_base, iov[1].iov_len);
	return gpu_holds(iov[0].iov_base, size, seed);
}

TEST(iovs_mix_gpu_and_host_memory)
{
	static const size_t sizes[] = { 90, EAGER, LONG };
	struct gpu from, to;

	open_both((struct plan){ 0 });
	from = gpu_open(a, LONG);
	to = gpu_open(b, LONG);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		size_t size = sizes[i];
		struct mixture out = mix(&from, size, size / 3), in = mix(&to, size, 7);

		fill_mixture(&out, size, 1);
		POST(fi_recvv(b->ep, in.iov, in.desc, 3, FI_ADDR_UNSPEC, NULL));
		POST(fi_sendv(a->ep, out.iov, out.desc, 3, a->peer, NULL));
		SUCCEEDS(a);
		SUCCEEDS(b);
		CHECK(mixture_holds(&in, size, 1));

		fill_mixture(&out, size, 2);
		POST(fi_writev(a->ep, out.iov, out.desc, 3, a->peer, 0, to.key, NULL));
		SUCCEEDS(a);
		CHECK(gpu_holds(to.start, size, 2));
		gpu_fill(to.start, size, 3);
		POST(fi_readv(a->ep, out.iov, out.desc, 3, a->peer, 0, to.key, NULL));
		SUCCEEDS(a);
		CHECK(mixture_holds(&out, size, 3));
	}
	CHECK(!cuda_counts() || (cuda_copied_bytes() == 0) == way_is("direct"));
}

static void write_and_read(const struct gpu *local, const struct gpu *remote, uint64_t address,
			   size_t size)
{
	gpu_fill(local->start, size, 1);
	POST(fi_writedata(a->ep, local->start, size, local->desc, 77, a->peer, address + 3,
			  remote->key, NULL));
	SUCCEEDS(a);
	b->is_paused = false;
	EQUAL(SUCCEEDS(b).data, 77);
	CHECK(gpu_holds(remote->start + 3, size, 1));
	gpu_fill(remote->start, size, 2);
	b->is_paused = !is_staged();
	POST(fi_read(a->ep, local->start, size, local->desc, a->peer, address, remote->key, NULL));
	SUCCEEDS(a);
	CHECK(gpu_holds(local->start, size, 2));
}

/* The target makes no progress unless its memory is staged. */
static void use_rma(int mr_mode)
{
	static const size_t sizes[] = { 9, PIECE, 300 * KIB };
	struct gpu local, remote;

	open_both((struct plan){ .mr_mode = mr_mode });
	local = gpu_open(a, MIB);
	remote = gpu_open(b, MIB);
	b->is_paused = !is_staged();
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		write_and_read(&local, &remote, mr_mode ? (uintptr_t)remote.start : 0, sizes[i]);
		/* A staged write is read a second time if the target's device has refused it. */
		if (way_is("staged"))
			CHECK(cuda_copied_bytes() >= 4 * (long)sizes[i]);
		else
			took_its_way(sizes[i] <= PIECE ? 2 * sizes[i] : 0, 4 * sizes[i]);
	}
}

TEST(rma_on_gpus)
{
	use_rma(0);
	use_rma(FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_VIRT_ADDR);
}

TEST(rma_by_sends_on_gpus)
{
	struct gpu local, remote;

	/* With this mode alone, the target asks for sends. */
	open_both((struct plan){ .mr_mode = FI_MR_VIRT_ADDR, .progress = FI_PROGRESS_AUTO });
	local = gpu_open(a, MIB);
	remote = gpu_open(b, MIB);
	/* So its thread does the work, which has never had a context. */
	b->is_paused = true;
	gpu_fill(local.start, EAGER, 1);
	POST(fi_write(a->ep, local.start, EAGER, local.desc, a->peer, (uintptr_t)remote.start,
		      remote.key, NULL));
	SUCCEEDS(a);
	POST(fi_read(a->ep, local.start + EAGER, EAGER, local.desc, a->peer,
		     (uintptr_t)remote.start, remote.key, NULL));
	SUCCEEDS(a);
	CHECK(gpu_holds(local.start + EAGER, EAGER, 1));
	took_its_way(4 * EAGER, 4 * EAGER);
}

TEST(atomics_on_gpus)
{
	uint64_t values[] = { 5, 6, 5, 0, 0, 0 }, *operands, *compares, *results;
	struct gpu local, remote;

	open_both((struct plan){ 0 });
	local = gpu_open(a, sizeof(values));
	remote = gpu_open(b, sizeof(values));
	gpu_write(local.start, values, sizeof(values));
	operands = (void *)local.start;
	compares = operands + 2;
	results = operands + 4;

	POST(fi_atomic(a->ep, operands, 2, local.desc, a->peer, 8, remote.key, FI_UINT64, FI_SUM,
		       NULL));
	SUCCEEDS(a);
	POST(fi_fetch_atomic(a->ep, operands, 2, local.desc, results, local.desc, a->peer, 8,
			     remote.key, FI_UINT64, FI_SUM, NULL));
	SUCCEEDS(a);
	gpu_read((char *)results, values, 16);
	CHECK(values[0] == 5 && values[1] == 6);
	/* Of 10 and 12, only the first is above its compare. */
	gpu_write((char *)compares, (uint64_t[]){ 9, 13 }, 16);
	POST(fi_compare_atomic(a->ep, operands, 2, local.desc, compares, local.desc, results,
			       local.desc, a->peer, 8, remote.key, FI_UINT64, FI_CSWAP_LT, NULL));
	SUCCEEDS(a);
	gpu_read((char *)results, values, 16);
	CHECK(values[0] == 10 && values[1] == 12);
	gpu_read(remote.start, values, 32);
	CHECK(values[0] == 0 && values[1] == 5 && values[2] == 12 && values[3] == 0);
	/* Six arrays here, and three read and written there. */
	took_its_way(12 * 16, 12 * 16);
}

/* Either the bytes arrive, or both ends are told, and the next message is not harmed. */
static void ends_safely(const struct gpu *to, size_t size, bool arrives)
{
	int sent = next_entry(a, NULL).err, received = next_entry(b, NULL).err;

	EQUAL(!received, arrives);
	CHECK(arrives ? !sent
		      : received == FI_EFAULT ||
				(sent == FI_EFAULT && received == FI_ECONNABORTED));
	CHECK(!arrives || !to || gpu_holds(to->start, size, 1));
	exchange(a, b, 100);
}

static void lose_a_buffer(size_t size, bool at_sender, bool is_freed)
{
	struct gpu from = gpu_open(a, size), to = gpu_open(b, size),
		   *lost = at_sender ? &from : &to;
	/* A dma-buf keeps its memory for as long as the region is open. */
	bool survives = is_freed && way_is("direct");

	gpu_fill(from.start, size, 1);
	POST(fi_recv(b->ep, to.start, size, to.desc, FI_ADDR_UNSPEC, NULL));
	POST(fi_send(a->ep, from.start, size, from.desc, a->peer, NULL));
	if (is_freed)
		gpu_free(lost);
	else
		OK(fi_close(&lost->mr->fid));
	/* An eager message has been read within its call. */
	ends_safely(lost == &to && is_freed ? NULL : &to, size,
		    survives || (at_sender && size <= EAGER));
}

TEST(gpu_buffers_that_go_early_harm_nothing)
{
	open_both((struct plan){ 0 });
	for (int choice = 0; choice < 8; choice++)
		lose_a_buffer(choice & 1 ? 300 * KIB : EAGER, choice & 2, choice & 4);
}

TEST(rma_with_gpu_memory_that_has_gone)
{
	int at_target = way_is("direct") ? 0 : FI_EACCES;
	struct gpu local, remote;
	char *host = pages(MIB);

	open_both((struct plan){ 0 });
	local = gpu_open(a, MIB);
	remote = gpu_open(b, MIB);
	/* The result comes only with progress, and by then has nowhere to go. */
	POST(fi_fetch_atomic(a->ep, host, 1, NULL, local.start, local.desc, a->peer, 0, remote.key,
			     FI_UINT64, FI_SUM, NULL));
	POST(fi_read(a->ep, local.start, 100, local.desc, a->peer, 0, remote.key, NULL));
	OK(fi_close(&local.mr->fid));
	ENDS(a, FI_EFAULT);
	ENDS(a, FI_EFAULT);

	gpu_free(&remote);
	POST(fi_write(a->ep, host, EAGER, NULL, a->peer, 0, remote.key, NULL));
	ENDS(a, at_target);
	POST(fi_read(a->ep, host, EAGER, NULL, a->peer, 0, remote.key, NULL));
	ENDS(a, at_target);
	POST(fi_atomic(a->ep, host, 1, NULL, a->peer, 0, remote.key, FI_UINT64, FI_SUM, NULL));
	ENDS(a, at_target);

	local = gpu_open(a, MIB);
	gpu_free(&local);
	POST(fi_write(a->ep, local.start, EAGER, local.desc, a->peer, 0,
		      fi_mr_key(expose(b, host, MIB, 999)), NULL));
	ENDS(a, way_is("direct") ? 0 : FI_EFAULT);
	exchange(a, b, 100);
}
