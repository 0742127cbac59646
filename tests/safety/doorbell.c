// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Link type efa hears any store to the doorbell, and makes a plain one for the process. */
#include "commands.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define DEPTH 64
#define NO_SUCH_AH 0x1234

struct kind {
	int (*store)(uint32_t *doorbell, uint32_t value);
	long faults; /* for each post */
};

#ifdef __aarch64__
/* The doorbell is in x0 and the value in w1. A wrong skip would spoil the count that follows. */
#define STORE(name, code)                                                                          \
	static int name(uint32_t *doorbell, uint32_t value)                                        \
	{                                                                                          \
		register uint32_t *x0 __asm__("x0") = doorbell;                                    \
		register uint32_t w1 __asm__("w1") = value;                                        \
		int steps = 0;                                                                     \
                                                                                                   \
		__asm__ volatile(code "; add %w0, %w0, 1; add %w0, %w0, 1; add %w0, %w0, 1"        \
				 : "+r"(steps), "+r"(x0), "+r"(w1)                                 \
				 :                                                                 \
				 : "x9", "x30", "v0", "memory");                                   \
		return steps;                                                                      \
	}

STORE(plain, "str w1, [x0]")
STORE(from_w30, "mov w30, w1; mvn w1, w1; str w30, [x0]")
STORE(displaced, "sub x0, x0, 4096; str w1, [x0, 4096]")
STORE(unscaled, "add x0, x0, 3; stur w1, [x0, -3]")
STORE(indexed, "mov x9, 2; sub x0, x0, 8; str w1, [x0, x9, lsl 2]")
STORE(release, "stlr w1, [x0]")
STORE(tagged, "orr x0, x0, 1 << 56; str w1, [x0]")
/* These two count wrongly unless x0 has moved. */
STORE(post_indexed, "add x9, x0, 4; str w1, [x0], 4; sub x9, x9, x0; add %w0, %w0, w9")
STORE(pre_indexed, "mov x9, x0; sub x0, x0, 4; str w1, [x0, 4]!; sub x9, x9, x0; add %w0, %w0, w9")
STORE(wide, "mov w1, w1; str x1, [x0]")
STORE(narrow, "strh w1, [x0]")
STORE(pair, "stp w1, wzr, [x0]")
STORE(vector, "fmov s0, w1; str s0, [x0]")

static const struct kind kinds[] = {
	{ plain, 1 },	{ post_indexed, 2 }, { from_w30, 1 }, { pre_indexed, 2 }, { displaced, 1 },
	{ wide, 2 },	{ unscaled, 1 },     { narrow, 2 },   { indexed, 1 },	  { pair, 2 },
	{ release, 1 }, { vector, 2 },	     { tagged, 1 },
};
#else
/* The doorbell is in rdi and the value in esi. A wrong skip would spoil the count that follows. */
#define STORE(name, code)                                                                          \
	static int name(uint32_t *doorbell, uint32_t value)                                        \
	{                                                                                          \
		int steps = 0;                                                                     \
                                                                                                   \
		__asm__ volatile(code "; incl %0; incl %0; incl %0"                                \
				 : "+d"(steps), "+D"(doorbell), "+S"(value)                        \
				 :                                                                 \
				 : "rax", "rbx", "rcx", "r9", "r12", "r13", "r15", "memory");      \
		return steps;                                                                      \
	}

STORE(plain, "movl %%esi, (%%rdi)")
STORE(from_ebx, "movl %%esi, %%ebx; notl %%esi; movl %%ebx, (%%rdi)")
STORE(from_r9, "movl %%esi, %%r9d; xorl %%ecx, %%ecx; movl %%r9d, (%%rdi)")
STORE(from_r15_by_r12, "movl %%esi, %%r15d; movq %%rdi, %%r12; movl %%r15d, (%%r12)")
STORE(by_r13, "movq %%rdi, %%r13; movl %%esi, (%%r13)")
STORE(short_displacement, "leaq 8(%%rdi), %%rax; movl %%esi, -8(%%rax)")
STORE(long_displacement, "leaq 4096(%%rdi), %%rax; movl %%esi, -4096(%%rax)")
STORE(indexed, "movl $2, %%ecx; movl %%esi, -8(%%rdi, %%rcx, 4)")
STORE(no_base, "movl %%esi, (, %%rdi, 1)")
STORE(exchange, "xchgl %%esi, (%%rdi)")
STORE(wide, "movl %%esi, %%esi; movq %%rsi, (%%rdi)")
STORE(narrow, "movw %%si, (%%rdi)")
STORE(string, "movl %%esi, %%eax; stosl")

static const struct kind kinds[] = {
	{ plain, 1 },
	{ exchange, 2 },
	{ from_ebx, 1 },
	{ wide, 2 },
	{ from_r9, 1 },
	{ narrow, 2 },
	{ from_r15_by_r12, 1 },
	{ string, 2 },
	{ by_r13, 1 },
	{ indexed, 1 },
	{ short_displacement, 1 },
	{ no_base, 1 },
	{ long_displacement, 1 },
};
#endif

struct queue {
	struct sefa_wqe *ring;
	uint32_t *doorbell;
	const volatile struct sefa_cqe *completions;
	uint16_t posted;
};

static void *map(struct ibv_context *context, uint64_t key, int protection)
{
	void *page = mmap(NULL, PAGE, protection, MAP_SHARED, context->cmd_fd, (off_t)key);

	CHECK(page != MAP_FAILED);
	return page;
}

static struct queue open_queue(void)
{
	struct qp_shape shape = { .depth = DEPTH, .wqe_size = SEFA_WQE_MIN_SIZE };
	struct ibv_context *context = open_device(1);
	struct queue queue = { 0 };
	struct command command;
	uint32_t qp;

	alloc_pd(&command);
	OK(execute(context, &command));
	shape.pd = command.handle;
	create_cq(&command, 2 * DEPTH, sizeof(struct sefa_cqe), -1);
	OK(execute(context, &command));
	shape.send_cq = shape.recv_cq = command.handle;
	queue.completions = map(context, command.cq.driver.ring_key, PROT_READ);
	create_qp(&command, context, &shape);
	OK(execute(context, &command));
	qp = command.handle;
	queue.ring = map(context, command.qp.driver.sq_ring_key, PROT_WRITE);
	queue.doorbell = map(context, command.qp.driver.sq_doorbell_key, PROT_READ | PROT_WRITE);
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++) {
		modify_qp(&command, qp, state, 0);
		OK(execute(context, &command));
	}
	return queue;
}

static long faults_so_far(void)
{
	struct rusage usage;

	OK(getrusage(RUSAGE_THREAD, &usage));
	return usage.ru_minflt;
}

/* Returns its faults. The request fails before the doorbell's fault returns. */
static long post_with(struct queue *queue, int (*store)(uint32_t *, uint32_t))
{
	uint16_t slot = queue->posted++;
	long faults;

	/* Or the NIC would start to poll. */
	usleep(20000);
	faults = -faults_so_far();
	queue->ring[slot] = (struct sefa_wqe){ .req_id = slot,
					       .ctrl1 = SEFA_WQE_META | SEFA_WQE_INLINE,
					       .ctrl2 = SEFA_WQE_ALWAYS_SET,
					       .ah = NO_SUCH_AH };
	EQUAL(store(queue->doorbell, queue->posted), 3);
	faults += faults_so_far();
	EQUAL(queue->completions[slot].status, SEFA_STATUS_LOCAL_BAD_AH);
	EQUAL(queue->completions[slot].req_id, slot);
	return faults;
}

TEST(every_kind_of_store_rings)
{
	struct queue queue = open_queue();

	for (size_t i = 0; i < sizeof(kinds) / sizeof(*kinds); i++) {
		uint64_t decoded;

		post_with(&queue, kinds[i].store);
		decoded = port_counter(1, "decoded_doorbells");
		EQUAL(post_with(&queue, kinds[i].store), kinds[i].faults);
		EQUAL(port_counter(1, "decoded_doorbells") - decoded, kinds[i].faults == 1);
		/* A read is the process's own to make, and the next post must still be heard. */
		EQUAL(*(volatile uint32_t *)queue.doorbell, queue.posted);
	}
}
