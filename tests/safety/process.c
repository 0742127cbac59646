// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * An unprivileged process on each host makes random commands, descriptors and doorbell values,
 * mostly right so that they get far, while a second thread rewrites them.
 */
#include "bystander.h"
#include "commands.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOBODY 65534
/* Far from all else, so that a spoilt address cannot make the NIC overwrite the program. */
#define ARENA ((char *)0x123400000000)
#define DATA_SIZE MIB
#define COUNT 4 /* of each kind of object */
#define WINDOW_SIZE (64 * KIB)

enum window {
	SQ,
	SQ_DOORBELL,
	RQ,
	RQ_DOORBELL,
	CQ,
	CQ_DOORBELL,
	WINDOWS
};

/* Mappings always replace one another, so that no thread ever touches a hole. */
static struct arena {
	char data[DATA_SIZE];
	char windows[COUNT][WINDOWS][WINDOW_SIZE];
	struct command command;
} *const arena = (void *)ARENA;

/* What each process tells the other. */
static struct board {
	union ibv_gid gid;
	uint32_t qp_numbers[COUNT], rkeys[COUNT];
} * boards, *own;

static struct ibv_context *context;
static struct ibv_comp_channel *channel;
static struct command *const command = &((struct arena *)ARENA)->command;
static uint32_t pd;
static struct {
	uint32_t cq, qp, mr, ah;
	uint32_t lkey, ah_number;
	struct qp_shape shape;
	uint16_t sq_producer, rq_producer, cq_consumer;
	uint32_t cq_depth, cqe_size;
} objects[COUNT];

static void blank(void *window)
{
	CHECK(mmap(window, WINDOW_SIZE, PROT_READ | PROT_WRITE,
		   MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == window);
}

/* A mapping that failed, or is read-only. */
static void take_fault(int number, siginfo_t *info, void *unused)
{
	size_t offset = (char *)info->si_addr - arena->windows[0][0];

	CHECK(offset < sizeof(arena->windows));
	blank(arena->windows[0][0] + offset / WINDOW_SIZE * WINDOW_SIZE);
}

static void map(size_t index, enum window window, uint64_t key, size_t size)
{
	int protection = window == CQ && !ONE_IN(50) ? PROT_READ : PROT_READ | PROT_WRITE;

	blank(arena->windows[index][window]);
	if (size <= WINDOW_SIZE)
		(void)!mmap(arena->windows[index][window], size, protection,
			    MAP_FIXED | (ONE_IN(100) ? MAP_PRIVATE : MAP_SHARED), context->cmd_fd,
			    (off_t)key);
}

static bool succeeds(void)
{
	while (ONE_IN(6))
		spoil(command, command->size);
	return !execute(context, command);
}

static void destroy(uint32_t number, uint32_t handle)
{
	on_handle(command, number, handle);
	succeeds();
}

static void renew_mr(size_t i)
{
	destroy(IB_USER_VERBS_CMD_DEREG_MR, objects[i].mr);
	reg_mr(command, pd, arena->data, DATA_SIZE >> below(2), ONE_IN(8) ? below(8) : ALL_ACCESS);
	if (!succeeds())
		return;
	objects[i].mr = command->mr.mr_handle;
	objects[i].lkey = command->mr.lkey;
	own->rkeys[i] = command->mr.rkey;
}

static void renew_ah(size_t i)
{
	destroy(IB_USER_VERBS_CMD_DESTROY_AH, objects[i].ah);
	create_ah(command, pd, boards[i % 2].gid);
	if (!succeeds())
		return;
	objects[i].ah = command->ah.handle;
	objects[i].ah_number = command->ah.driver.ah;
}

static void renew_cq(size_t i)
{
	uint32_t entry_size = ONE_IN(4) ? SEFA_CQE_LONG_SIZE : 16 << below(2);
	uint32_t depth = 1 << below(10);
	struct sefa_create_cq_resp response;

	destroy(IB_USER_VERBS_CMD_DESTROY_QP, objects[i].qp);
	destroy(IB_USER_VERBS_CMD_DESTROY_CQ, objects[i].cq);
	create_cq(command, depth, entry_size, ONE_IN(3) ? channel->fd : -1);
	if (!succeeds())
		return;
	response = command->cq.driver;
	objects[i].cq = command->handle;
	objects[i].cq_depth = depth;
	objects[i].cqe_size = entry_size;
	objects[i].cq_consumer = 0;
	map(i, CQ, response.ring_key, response.ring_size);
	map(i, CQ_DOORBELL, response.doorbell_key, PAGE);
}

static void start_qp(size_t i)
{
	for (enum ibv_qp_state state = IBV_QPS_RESET; state <= IBV_QPS_RTS; state++) {
		modify_qp(command, objects[i].qp, state,
			  objects[i].shape.unreliable ? -1 : (int)below(8));
		succeeds();
	}
	objects[i].sq_producer = objects[i].rq_producer = 0;
}

static void renew_qp(size_t i)
{
	bool native = sefadv_is_supported(context->device);
	struct qp_shape shape = { pd, objects[i].cq, objects[ONE_IN(8) ? below(COUNT) : i].cq };
	struct sefa_create_qp_resp response;

	shape.depth = 1 << below(9);
	shape.wqe_size = SEFA_WQE_MIN_SIZE << below(native ? 3 : 2);
	shape.flags = below(2) | (native ? below(8) * SEFA_CREATE_QP_RDMA_WITHOUT_AH : 0);
	shape.unreliable = ONE_IN(8);
	destroy(IB_USER_VERBS_CMD_DESTROY_QP, objects[i].qp);
	create_qp(command, context, &shape);
	if (!succeeds())
		return;
	response = command->qp.driver;
	objects[i].qp = command->handle;
	objects[i].shape = shape;
	own->qp_numbers[i] = command->qp.core.qpn;
	map(i, SQ, response.sq_ring_key, (size_t)shape.depth * shape.wqe_size);
	map(i, SQ_DOORBELL, response.sq_doorbell_key, PAGE);
	map(i, RQ, response.rq_ring_key, response.rq_ring_size);
	map(i, RQ_DOORBELL, response.rq_doorbell_key, PAGE);
	start_qp(i);
}

static struct sefa_buf_desc some_data(uint32_t length, uint32_t key)
{
	return (struct sefa_buf_desc){ length, key, (uintptr_t)ARENA + below(DATA_SIZE / 4) };
}

static void ring(size_t i, enum window doorbell, uint32_t value)
{
	if (ONE_IN(50))
		spoil(&value, sizeof(value));
	/* The driver makes a plain store for the process, and maps the page for any other. */
	if (ONE_IN(2))
		__atomic_store_n((uint32_t *)arena->windows[i][doorbell], value, __ATOMIC_RELEASE);
	else
		__atomic_exchange_n((uint32_t *)arena->windows[i][doorbell], value,
				    __ATOMIC_SEQ_CST);
}

static void write_wqe(size_t i)
{
	size_t lap = objects[i].sq_producer / objects[i].shape.depth;
	size_t to = below(COUNT), slot = objects[i].sq_producer++ % objects[i].shape.depth;
	struct sefa_wqe wqe = { .ah = objects[to].ah_number, .qkey = RAW_QKEY, .length = 1 };
	uint32_t lkey = ONE_IN(10) ? SEFA_LKEY_UNREGISTERED : objects[below(COUNT)].lkey;
	uint8_t op = below(3);

	wqe.ctrl1 = SEFA_WQE_META | op | (op != SEFA_OP_READ && ONE_IN(2) ? SEFA_WQE_HAS_IMM : 0);
	wqe.ctrl2 = SEFA_WQE_ALWAYS_SET | (lap & SEFA_WQE_PHASE);
	wqe.dest_qpn = boards[to % 2].qp_numbers[below(COUNT)];
	wqe.local = some_data(below(2 << below(op == SEFA_OP_SEND ? 13 : 18)), lkey);
	wqe.remote = some_data(wqe.local.length, op ? boards[to % 2].rkeys[below(COUNT)] : lkey);
	if (ONE_IN(4)) {
		wqe.ctrl1 |= SEFA_WQE_INLINE;
		wqe.length = wqe.remote.length = below(objects[i].shape.wqe_size);
	}
	while (ONE_IN(4))
		spoil(&wqe, sizeof(wqe));
	memcpy(arena->windows[i][SQ] + slot * objects[i].shape.wqe_size, &wqe, sizeof(wqe));
}

static void post_requests(size_t i)
{
	do
		write_wqe(i);
	while (!ONE_IN(3));
	ring(i, SQ_DOORBELL, objects[i].sq_producer);
	kick(context, objects[i].qp);
}

static void post_receives(size_t i)
{
	struct sefa_recv_desc *descs = (void *)arena->windows[i][RQ];

	do {
		struct sefa_recv_desc desc = { some_data(0, 0).addr, 0, below(20000) };

		desc.ctrl = objects[below(COUNT)].lkey | SEFA_RECV_FIRST |
			    (ONE_IN(4) ? 0 : SEFA_RECV_LAST);
		if (ONE_IN(8))
			spoil(&desc, sizeof(desc));
		descs[objects[i].rq_producer++ % objects[i].shape.depth] = desc;
	} while (!ONE_IN(3));
	ring(i, RQ_DOORBELL, objects[i].rq_producer);
}

static void consume(size_t i)
{
	uint32_t depth = objects[i].cq_depth;

	for (uint32_t count = 0; count < depth; count++, objects[i].cq_consumer++) {
		size_t offset = (size_t)objects[i].cq_consumer % depth * objects[i].cqe_size;
		volatile struct sefa_cqe *cqe = (void *)(arena->windows[i][CQ] + offset);

		if ((cqe->flags & SEFA_CQE_PHASE) == !!(objects[i].cq_consumer & depth))
			break;
	}
	ring(i, CQ_DOORBELL, objects[i].cq_consumer | below(8) << SEFA_CQ_DB_SEQ_SHIFT);
}

static void misuse(size_t i)
{
	char *window = arena->windows[i][below(WINDOWS)];

	if (ONE_IN(4)) {
		madvise(window, PAGE, (int)below(26));
	} else if (ONE_IN(3)) {
		mprotect(window, PAGE << below(2), PROT_READ | (ONE_IN(2) ? PROT_WRITE : 0));
	} else if (ONE_IN(2)) {
		modify_qp(command, objects[i].qp, below(IBV_QPS_UNKNOWN + 1), -1);
		succeeds();
	} else {
		on_handle(command, below(IB_USER_VERBS_CMD_OPEN_QP + 2), below(6ull * COUNT));
		succeeds();
	}
}

/* Closing frees whatever a spoilt command has left behind. */
static void reopen(int host)
{
	if (context) {
		ibv_destroy_comp_channel(channel);
		ibv_close_device(context);
	}
	context = open_device(host);
	CHECK((channel = ibv_create_comp_channel(context)));
	OK(ibv_query_gid(context, 1, 0, &own->gid));
	for (size_t i = 0; i < (size_t)COUNT * WINDOWS; i++)
		blank(arena->windows[i / WINDOWS][i % WINDOWS]);
	do
		alloc_pd(command);
	while (execute(context, command));
	pd = command->handle;
	for (size_t i = 0; i < COUNT; i++) {
		objects[i].cq = objects[i].qp = objects[i].mr = objects[i].ah = UINT32_MAX;
		objects[i].shape = (struct qp_shape){ .depth = 1, .wqe_size = SEFA_WQE_MIN_SIZE };
		renew_mr(i);
		renew_ah(i);
		renew_cq(i);
		renew_qp(i);
	}
}

static void *scribble(void *stream)
{
	seed_dice((uintptr_t)stream);
	for (;;) {
		size_t i = below(COUNT);
		enum window window = below(WINDOWS);

		if (ONE_IN(10))
			spoil(command->request, 64);
		else if (window != CQ)
			spoil(arena->windows[i][window], window % 2 ? 8 : 1024);
		usleep(below(3000));
	}
	return NULL;
}

static void attack(int host)
{
	static void (*const rare[])(size_t) = { renew_mr, renew_ah, renew_cq, renew_qp,
						renew_qp, start_qp, start_qp, misuse };
	static void (*const usual[])(size_t) = { post_requests, post_receives, consume };
	struct sigaction action = { .sa_sigaction = take_fault, .sa_flags = SA_SIGINFO };
	pthread_t thread;

	own = &boards[host - 1];
	limit_memlock(16 * MIB);
	OK(setresuid(NOBODY, NOBODY, NOBODY));
	CHECK(mmap(arena, sizeof(*arena), PROT_READ | PROT_WRITE,
		   MAP_FIXED_NOREPLACE | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == arena);
	OK(sigaction(SIGSEGV, &action, NULL));
	OK(sigaction(SIGBUS, &action, NULL));
	seed_dice(host);
	reopen(host);
	OK(pthread_create(&thread, NULL, scribble, (void *)(uintptr_t)(2 + host)));
	FOR_SECONDS (seconds_to_run()) {
		if (ONE_IN(3000))
			reopen(host);
		else if (ONE_IN(12))
			rare[below(ARRAY_SIZE(rare))](below(COUNT));
		else
			usual[below(ARRAY_SIZE(usual))](below(COUNT));
	}
	_exit(0);
}

TEST(hostile_processes)
{
	struct node *a, *b;
	int status, left = 2;

	boards = mmap(NULL, 2 * sizeof(*boards), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		      -1, 0);
	CHECK(boards != MAP_FAILED);
	open_pair(&a, &b, (struct shape){ 0 });
	boards[0].gid = a->gid;
	boards[1].gid = b->gid;
	for (int host = 1; host <= 2; host++)
		if (!fork_on(host))
			attack(host);
	while (left) {
		checked_round(a, b);
		usleep(50000);
		for (; waitpid(-1, &status, WNOHANG) > 0; left--)
			OK(status);
	}
	stays_quiet(b);
}
