// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "fake_verbs.h"
#include "input.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <unistd.h>

#undef ibv_reg_mr

#define MAX_QPS 4
#define MAX_MRS 256
#define DEPTH 1024

struct entry {
	uint64_t wr_id, cookie;
	enum ibv_wc_status status;
	enum ibv_wc_opcode opcode;
	uint32_t vendor_err, length, from, imm;
	char *message; /* owned, and just as long as the send */
};

struct fake_cq {
	struct ibv_cq_ex verbs;
	struct entry current, entries[DEPTH];
	size_t head, tail;
};

struct fake_qp {
	struct ibv_qp_ex verbs;
	struct fake_cq *cq;
	uint32_t qkey, key_space;
};

struct fake_mr {
	struct ibv_mr verbs;
	struct sefadv_mr_attr attr;
	const struct ibv_qp *owner; /* of a fast one */
	bool used;
};

struct fake_request *fake_requests[FAKE_MAX_REQUESTS];
size_t fake_request_count;
uint8_t fake_dice;
uint32_t fake_watch_word;
uint32_t fake_round_trip;
static struct fake_qp *qps[MAX_QPS];
static struct fake_mr *mrs[MAX_MRS];

static void *zeroed(size_t size)
{
	void *memory = calloc(1, size);

	REQUIRE(memory);
	return memory;
}

static int release(void *object)
{
	free(object);
	return 0;
}

/* ASan sees whether the buffer is still there, and long enough. */
static void touch(const volatile char *bytes, size_t length)
{
	(void)bytes[0];
	(void)bytes[length - 1];
}

static void push(struct fake_cq *cq, struct entry entry)
{
	REQUIRE(cq->tail - cq->head < DEPTH);
	cq->entries[cq->tail++ % DEPTH] = entry;
}

static struct fake_mr *find_mr(const struct fake_request *request)
{
	if (!request->has_app_key)
		return mrs[request->key % MAX_MRS];
	for (size_t i = 0; i < MAX_MRS; i++)
		if (mrs[i] && mrs[i]->attr.flags && mrs[i]->attr.app_key == request->key &&
		    mrs[i]->attr.key_space == qps[request->to]->key_space)
			return mrs[i];
	return NULL;
}

enum ibv_wc_status fake_verdict(const struct fake_request *request)
{
	if (request->to >= MAX_QPS || !qps[request->to] || qps[request->to]->qkey != request->qkey)
		return IBV_WC_REM_INV_RD_REQ_ERR;
	if (request->opcode != IBV_WR_SEND && request->length && !find_mr(request))
		return IBV_WC_REM_ACCESS_ERR;
	return IBV_WC_SUCCESS;
}

bool fake_deliver(const struct fake_request *request)
{
	struct entry entry = { .length = request->length, .imm = request->imm };
	struct fake_qp *qp;

	if (fake_verdict(request))
		return true;
	qp = qps[request->to];
	if (qp->cq->tail - qp->cq->head >= DEPTH / 4)
		return false;
	entry.from = request->qp->verbs.qp_base.qp_num;
	if (request->opcode == IBV_WR_SEND) {
		entry.opcode = IBV_WC_RECV;
		entry.message =
			memcpy(zeroed(request->length ?: 1), request->bytes, request->length);
	} else if (request->opcode == IBV_WR_RDMA_WRITE_WITH_IMM && find_mr(request)) {
		struct fake_mr *mr = find_mr(request);

		touch(mr->verbs.addr, mr->verbs.length);
		mr->used = true;
		entry.cookie = mr->attr.cookie;
		entry.opcode = IBV_WC_RECV_RDMA_WITH_IMM;
	} else {
		/* Only a lookup's bytes matter, and its region is just as long as it. */
		if (request->opcode == IBV_WR_RDMA_READ && request->length &&
		    request->length == find_mr(request)->verbs.length)
			memmove(request->local, find_mr(request)->verbs.addr, request->length);
		return true;
	}
	push(qp->cq, entry);
	return true;
}

static void forget(size_t index)
{
	free(fake_requests[index]);
	for (fake_request_count--; index < fake_request_count; index++)
		fake_requests[index] = fake_requests[index + 1];
}

void fake_complete(size_t index, enum ibv_wc_status status, uint32_t vendor_err)
{
	const struct fake_request *request = fake_requests[index];

	if (request->local && request->length)
		touch(request->local, request->length);
	push(request->qp->cq, (struct entry){ .wr_id = request->wr_id,
					      .status = status,
					      .opcode = IBV_WC_SEND,
					      .vendor_err = vendor_err });
	forget(index);
}

static struct fake_request *latest(void)
{
	return fake_requests[fake_request_count - 1];
}

static void begin(struct ibv_qp_ex *qp, enum ibv_wr_opcode opcode, uint32_t key, uint32_t imm)
{
	struct fake_request *request = malloc(sizeof(*request));
	size_t posted = 0;

	for (size_t i = 0; i < fake_request_count; i++)
		posted += fake_requests[i]->qp == (struct fake_qp *)qp;
	REQUIRE(request && posted < FAKE_DEPTH);
	/* The fuzzer may lengthen a send, and must find the same bytes each time. */
	memset(request, 0, offsetof(struct fake_request, bytes) + FAKE_ZEROED);
	fake_requests[fake_request_count++] = request;
	latest()->qp = (struct fake_qp *)qp;
	latest()->wr_id = qp->wr_id;
	latest()->opcode = opcode;
	latest()->key = key;
	latest()->imm = imm;
}

static void wr_start(struct ibv_qp_ex *qp)
{
}

static int wr_complete(struct ibv_qp_ex *qp)
{
	return 0;
}

static void wr_send(struct ibv_qp_ex *qp)
{
	begin(qp, IBV_WR_SEND, 0, 0);
}

static void wr_read(struct ibv_qp_ex *qp, uint32_t key, uint64_t address)
{
	begin(qp, IBV_WR_RDMA_READ, key, 0);
}

static void wr_write(struct ibv_qp_ex *qp, uint32_t key, uint64_t address)
{
	begin(qp, IBV_WR_RDMA_WRITE, key, 0);
}

static void wr_write_imm(struct ibv_qp_ex *qp, uint32_t key, uint64_t address, __be32 imm)
{
	begin(qp, IBV_WR_RDMA_WRITE_WITH_IMM, key, imm);
}

static void wr_set_inline_data(struct ibv_qp_ex *qp, void *bytes, size_t length)
{
	REQUIRE(length <= FAKE_MAX_SEND);
	memcpy(latest()->bytes, bytes, length);
	latest()->length = length;
}

static void wr_set_sge(struct ibv_qp_ex *qp, uint32_t key, uint64_t address, uint32_t length)
{
	if (latest()->opcode == IBV_WR_SEND)
		wr_set_inline_data(qp, (void *)(uintptr_t)address, length);
	else
		latest()->local = (void *)(uintptr_t)address;
	latest()->length = length;
}

static void wr_set_sge_list(struct ibv_qp_ex *qp, size_t count, const struct ibv_sge *parts)
{
	REQUIRE(count == 1 || (count == 2 && latest()->opcode == IBV_WR_SEND));
	for (const struct ibv_sge *part = parts; part < parts + count; part++) {
		REQUIRE(part->lkey == SEFADV_LKEY_COPIED && latest()->opcode != IBV_WR_RDMA_READ);
		REQUIRE(part->length <= FAKE_MAX_SEND - latest()->length);
		memcpy(latest()->bytes + latest()->length, (void *)(uintptr_t)part->addr,
		       part->length);
		latest()->length += part->length;
	}
}

static void wr_set_ud_addr(struct ibv_qp_ex *qp, struct ibv_ah *ah, uint32_t to, uint32_t qkey)
{
	latest()->to = to;
	latest()->qkey = qkey;
}

void sefadv_wr_set_app_key(struct ibv_qp_ex *qp, uint64_t app_key)
{
	latest()->key = app_key;
	latest()->has_app_key = true;
}

static int next_poll(struct ibv_cq_ex *verbs)
{
	struct fake_cq *cq = (struct fake_cq *)verbs;

	if (cq->head == cq->tail)
		return ENOENT;
	free(cq->current.message);
	cq->current = cq->entries[cq->head++ % DEPTH];
	verbs->wr_id = cq->current.wr_id;
	verbs->status = cq->current.status;
	return 0;
}

static int start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
	return next_poll(cq);
}

static void end_poll(struct ibv_cq_ex *cq)
{
}

static int notify(struct ibv_cq *cq, int solicited_only)
{
	return 0;
}

#define READER(type, name, value)                                                                  \
	type name(struct ibv_cq_ex *cq)                                                            \
	{                                                                                          \
		return ((struct fake_cq *)cq)->current.value;                                      \
	}
static READER(enum ibv_wc_opcode, read_opcode, opcode);
static READER(uint32_t, read_vendor_err, vendor_err);
static READER(uint32_t, read_byte_len, length);
static READER(uint32_t, read_src_qp, from);
static READER(__be32, read_imm_data, imm);
READER(uint64_t, sefadv_wc_read_mr_cookie, cookie);
READER(const void *, sefadv_wc_read_inline, message);

static uint32_t read_slid(struct ibv_cq_ex *cq)
{
	return SEFADV_AH_NONE;
}

struct ibv_cq_ex *sefadv_create_cq(struct ibv_context *context, struct ibv_cq_init_attr_ex *cq_attr,
				   const struct sefadv_cq_attr *attr, uint32_t inlen)
{
	struct fake_cq *cq = zeroed(sizeof(*cq));

	cq->verbs = (struct ibv_cq_ex){ .context = context,
					.start_poll = start_poll,
					.next_poll = next_poll,
					.end_poll = end_poll,
					.read_opcode = read_opcode,
					.read_vendor_err = read_vendor_err,
					.read_byte_len = read_byte_len,
					.read_imm_data = read_imm_data,
					.read_src_qp = read_src_qp,
					.read_slid = read_slid };
	return &cq->verbs;
}

int ibv_destroy_cq(struct ibv_cq *verbs)
{
	struct fake_cq *cq = (struct fake_cq *)verbs;

	while (!next_poll(&cq->verbs))
		;
	free(cq->current.message);
	return release(cq);
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attr)
{
	attr->max_qp_wr = FAKE_DEPTH;
	return 0;
}

struct ibv_qp *sefadv_create_qp(struct ibv_context *context, struct ibv_qp_init_attr_ex *qp_attr,
				const struct sefadv_qp_attr *attr, uint32_t inlen)
{
	struct fake_qp *qp = zeroed(sizeof(*qp));

	qp->verbs = (struct ibv_qp_ex){ .qp_base = { .context = context,
						     .qp_num = attr->qp_num ?: !!qps[0] },
					.wr_start = wr_start,
					.wr_complete = wr_complete,
					.wr_send = wr_send,
					.wr_rdma_read = wr_read,
					.wr_rdma_write = wr_write,
					.wr_rdma_write_imm = wr_write_imm,
					.wr_set_inline_data = wr_set_inline_data,
					.wr_set_sge = wr_set_sge,
					.wr_set_sge_list = wr_set_sge_list,
					.wr_set_ud_addr = wr_set_ud_addr };
	qp->key_space = attr->key_space;
	qp->cq = (struct fake_cq *)qp_attr->send_cq;
	qps[qp->verbs.qp_base.qp_num] = qp;
	return &qp->verbs.qp_base;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
	if (attr_mask & IBV_QP_QKEY)
		qps[qp->qp_num]->qkey = attr->qkey;
	return 0;
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
	for (size_t i = fake_request_count; i--;)
		if (fake_requests[i]->qp == qps[qp->qp_num])
			forget(i);
	qps[qp->qp_num] = NULL;
	return release(qp);
}

struct ibv_mr *sefadv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, unsigned int access,
			     const struct sefadv_mr_attr *attr, uint32_t inlen)
{
	for (uint32_t key = 0; key < MAX_MRS; key++) {
		if (mrs[key])
			continue;
		touch(addr, length);
		mrs[key] = zeroed(sizeof(struct fake_mr));
		*mrs[key] = (struct fake_mr){
			.verbs = { .addr = addr, .length = length, .lkey = key, .rkey = key },
			.attr = *attr
		};
		return &mrs[key]->verbs;
	}
	errno = ENOMEM;
	return NULL;
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	return sefadv_reg_mr(pd, addr, length, access, &(struct sefadv_mr_attr){ 0 }, 0);
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				unsigned int access)
{
	return ibv_reg_mr(pd, addr, length, (int)access);
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
	mrs[mr->lkey] = NULL;
	return release(mr);
}

int sefadv_fast_reg(struct ibv_qp *qp, void *addr, size_t length, uint64_t cookie,
		    struct sefadv_fast_mr *fast)
{
	struct ibv_mr *mr = sefadv_reg_mr(NULL, addr, length, 0,
					  &(struct sefadv_mr_attr){ .cookie = cookie }, 0);

	if (!mr)
		return ENOMEM;
	mrs[mr->rkey]->owner = qp;
	*fast = (struct sefadv_fast_mr){ .rkey = mr->rkey };
	return 0;
}

/* The provider must do this before the buffer goes, and before the QP does. */
int sefadv_invalidate(struct ibv_qp *qp, uint32_t rkey, bool *used)
{
	REQUIRE(mrs[rkey] && mrs[rkey]->owner == qp);
	touch(mrs[rkey]->verbs.addr, mrs[rkey]->verbs.length);
	if (used)
		*used = mrs[rkey]->used;
	return ibv_dereg_mr(&mrs[rkey]->verbs);
}

/* So that an input replays. */
ssize_t getrandom(void *buffer, size_t length, unsigned int flags)
{
	memset(buffer, 0, length);
	*(uint8_t *)buffer = ++fake_dice;
	return (ssize_t)length;
}

int ibv_query_gid(struct ibv_context *context, uint8_t port, int index, union ibv_gid *gid)
{
	*gid = (union ibv_gid){ .raw[15] = 1 };
	return 0;
}

int sefadv_wc_read_sgid(struct ibv_cq_ex *cq, union ibv_gid *sgid)
{
	return ibv_query_gid(NULL, 1, 0, sgid);
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
	struct ibv_comp_channel *channel = zeroed(sizeof(*channel));

	channel->fd = eventfd(0, EFD_CLOEXEC);
	return channel;
}

static struct ibv_device device, *device_list[] = { &device, NULL };
static struct verbs_context only_context = {
	.sz = sizeof(only_context),
	.context = { .device = &device,
		     .ops = { .req_notify_cq = notify },
		     /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
		     .abi_compat = __VERBS_ABI_IS_EXTENDED },
};

/* The calls that have nothing to do. */
#define GIVES(result, type, call)                                                                  \
	type call                                                                                  \
	{                                                                                          \
		return result;                                                                     \
	}
GIVES(device_list, struct ibv_device **, ibv_get_device_list(int *count))
GIVES("fake", const char *, ibv_get_device_name(struct ibv_device *verbs))
GIVES(true, bool, sefadv_is_supported(struct ibv_device *verbs))
GIVES(&only_context.context, struct ibv_context *, ibv_open_device(struct ibv_device *verbs))
GIVES(0, int, ibv_close_device(struct ibv_context *context))
GIVES(fake_round_trip, uint32_t, sefadv_wc_read_round_trip(struct ibv_cq_ex *cq))
GIVES(zeroed(sizeof(struct ibv_pd)), struct ibv_pd *, ibv_alloc_pd(struct ibv_context *context))
GIVES(release(pd), int, ibv_dealloc_pd(struct ibv_pd *pd))
GIVES(zeroed(1), struct ibv_ah *, ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr))
GIVES(release(ah), int, ibv_destroy_ah(struct ibv_ah *ah))
GIVES(0, uint16_t, sefadv_ah_number(struct ibv_ah *ah))
GIVES(&fake_watch_word, const uint32_t *, sefadv_watch_qp(struct ibv_ah *ah, uint32_t qp_num))
GIVES(ENOMEM, int, sefadv_grow_sq(struct ibv_qp *qp))
GIVES(0, int, sefadv_kick_qp(struct ibv_qp *qp))
GIVES((struct ibv_qp_ex *)qp, struct ibv_qp_ex *, ibv_qp_to_qp_ex(struct ibv_qp *qp))
GIVES(0, int,
      ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask,
		   struct ibv_qp_init_attr *init_attr))
GIVES(close(channel->fd) ?: release(channel), int,
      ibv_destroy_comp_channel(struct ibv_comp_channel *channel))

void ibv_free_device_list(struct ibv_device **list)
{
}
