// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "side.h"

#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static struct side *sides[512];
static size_t side_count;
static struct fid_cntr *counters[64];
static size_t counter_count;
static bool is_child;

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>

/* GCC has the function, but not its header. */
size_t __sanitizer_get_current_allocated_bytes(void);

/* With only malloc's caller on record, the suppressions leave just the provider's own blocks. */
const char *__lsan_default_options(void)
{
	return "malloc_context_size=2:print_suppressions=0:leak_check_at_exit=0";
}

const char *__lsan_default_suppressions(void)
{
	return "leak:fabric-test-address\nleak:libfabric.so\nleak:libibverbs.so\nleak:libnl\n";
}

/* Whatever the provider then fails to free is unreachable. A domain with regions stays open. */
static void close_everything(void)
{
	if (is_child)
		return;
	for (size_t i = 0; i < side_count; i++) {
		if (sides[i]->ep)
			side_stop(sides[i]);
		OK(fi_close(&sides[i]->cq->fid));
	}
	while (counter_count)
		fi_close(&counters[--counter_count]->fid);
	for (size_t i = 0; i < side_count; i++) {
		if (sides[i]->owns_domain) {
			OK(fi_close(&sides[i]->av->fid));
			if (!fi_close(&sides[i]->domain->fid))
				OK(fi_close(&sides[i]->fabric->fid));
		}
		memset(sides[i], 0, sizeof(*sides[i]));
	}
	fflush(stdout);
	__lsan_do_leak_check();
}

__attribute__((constructor)) static void check_for_leaks_at_exit(void)
{
	OK(atexit(close_everything));
}
#endif

struct fi_info *make_hints(uint64_t caps)
{
	struct fi_info *hints = fi_allocinfo();

	CHECK(hints);
	hints->caps = caps;
	hints->ep_attr->type = FI_EP_RDM;
	hints->fabric_attr->prov_name = strdup("sefa");
	return hints;
}

static void open_domain(struct side *side, const struct plan *plan)
{
	uint64_t caps = plan->caps ?: plan->type == FI_EP_DGRAM ? FI_MSG : USUAL_CAPS;
	struct fi_info *hints = make_hints(caps | plan->extra_caps);

	hints->mode = plan->mode;
	hints->ep_attr->type = plan->type ?: FI_EP_RDM;
	hints->tx_attr->op_flags = plan->tx_flags;
	hints->domain_attr->threading = plan->threading ?: FI_THREAD_DOMAIN;
	hints->domain_attr->data_progress = plan->progress;
	enter_host(side->host);
	OK(fi_getinfo(API, NULL, plan->service, plan->service ? FI_SOURCE : 0, hints, &side->info));
	fi_freeinfo(hints);
	for (int rail = 0; rail < plan->rail; rail++)
		CHECK((side->info = side->info->next));
	side->info->domain_attr->mr_mode |= plan->mr_mode;
	OK(fi_fabric(side->info->fabric_attr, &side->fabric, NULL));
	OK(fi_domain(side->fabric, side->info, &side->domain, NULL));
	OK(fi_av_open(side->domain, &(struct fi_av_attr){ 0 }, &side->av, NULL));
}

struct side *side_open(struct plan plan)
{
	struct fi_cq_attr cq = { .format = FI_CQ_FORMAT_TAGGED, .size = 4, .wait_obj = plan.wait };
	struct side *side = calloc(1, sizeof(*side));

	CHECK(side && side_count < ARRAY_SIZE(sides));
	side->host = plan.host ?: 1;
	if (plan.shares)
		*side = *plan.shares;
	else
		open_domain(side, &plan);
	side->owns_domain = !plan.shares;
	OK(fi_cq_open(side->domain, &cq, &side->cq, NULL));
	OK(fi_endpoint(side->domain, side->info, &side->ep, NULL));
	OK(fi_ep_bind(side->ep, &side->av->fid, 0));
	OK(fi_ep_bind(side->ep, &side->cq->fid, FI_TRANSMIT | FI_RECV | plan.bind_flags));
	if (plan.option)
		OK(fi_setopt(&side->ep->fid, FI_OPT_ENDPOINT, plan.option, &plan.option_value, 1));
	if (!plan.stays_disabled)
		OK(fi_enable(side->ep));
	return sides[side_count++] = side;
}

void side_stop(struct side *side)
{
	OK(fi_close(&side->ep->fid));
	side->ep = NULL;
}

fi_addr_t introduce(struct side *to, const struct side *who)
{
	char address[ADDRESS_SIZE];
	size_t size = sizeof(address);

	OK(fi_getname(&who->ep->fid, address, &size));
	EQUAL(fi_av_insert(to->av, address, 1, &to->peer, 0, NULL), 1);
	return to->peer;
}

fi_addr_t introduce_service(struct side *to)
{
	struct fi_info *hints = make_hints(USUAL_CAPS), *info;

	enter_host(to->host);
	OK(fi_getinfo(API, "192.0.2.2", SERVICE, 0, hints, &info));
	EQUAL(fi_av_insert(to->av, info->dest_addr, 1, &to->peer, 0, NULL), 1);
	fi_freeinfo(info);
	fi_freeinfo(hints);
	return to->peer;
}

/* It works whatever the plan, since it asks for its one completion. */
static void greet(struct side *from, struct side *to)
{
	POST(fi_recvmsg(to->ep, &(struct fi_msg){ .addr = FI_ADDR_UNSPEC }, FI_COMPLETION));
	POST(fi_inject(from->ep, NULL, 0, from->peer));
	SUCCEEDS(to);
}

void open_pair(struct side **a, struct side **b, struct plan plan)
{
	bool with_rings = !strcmp(test_argument, "rings");

	*a = side_open(plan);
	plan.host = with_rings || !strcmp(test_argument, "local") ? 1 : 2;
	*b = side_open(plan);
	introduce(*a, *b);
	introduce(*b, *a);
	for (int i = 0; with_rings && !plan.stays_disabled && i < WARM_UP; i++) {
		greet(*a, *b);
		greet(*b, *a);
	}
}

struct fid_mr *expose(struct side *side, void *memory, size_t size, uint64_t key)
{
	struct fid_mr *mr;

	OK(fi_mr_reg(side->domain, memory, size, REMOTE, 0, key, 0, &mr, NULL));
	EQUAL(fi_mr_key(mr), key);
	return mr;
}

struct fid_cntr *count(struct side *side, uint64_t flags)
{
	struct fid_cntr *counter;

	OK(fi_cntr_open(side->domain, &(struct fi_cntr_attr){ .wait_obj = FI_WAIT_UNSPEC },
			&counter, NULL));
	if (flags)
		OK(fi_ep_bind(side->ep, &counter->fid, flags));
	CHECK(counter_count < ARRAY_SIZE(counters));
	return counters[counter_count++] = counter;
}

pid_t fork_sides(void)
{
	pid_t child = fork();

	CHECK(child >= 0);
	if (!child) {
		OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
		side_count = counter_count = 0;
		is_child = true;
	}
	return child;
}

void await_child(pid_t child)
{
	int status;

	EQUAL(waitpid(child, &status, 0), child);
	EQUAL(status, 0);
}

void progress(void)
{
	for (size_t i = 0; i < side_count; i++)
		if (sides[i]->ep && !sides[i]->is_paused)
			fi_cq_read(sides[i]->cq, NULL, 0);
}

struct fi_cq_err_entry next_entry(struct side *side, fi_addr_t *source)
{
	struct fi_cq_err_entry entry = { 0 };
	ssize_t result;

	/* The error entry begins as the tagged one does. */
	UNTIL ((result = fi_cq_readfrom(side->cq, &entry, 1, source)) != -FI_EAGAIN)
		progress();
	if (result == -FI_EAVAIL) {
		result = fi_cq_readerr(side->cq, &entry, 0);
		CHECK(entry.err);
	}
	EQUAL(result, 1);
	return entry;
}

void stays_quiet(struct side *side)
{
	struct fi_cq_tagged_entry entry;

	FOR_SECONDS (0.15)
		progress();
	EQUAL(fi_cq_read(side->cq, &entry, 1), -FI_EAGAIN);
}

void exchange(struct side *from, struct side *to, size_t size)
{
	char *out = malloc(size), *in = calloc(1, size);

	CHECK(out && in);
	fill(out, size, size);
	POST(fi_trecv(to->ep, in, size, NULL, FI_ADDR_UNSPEC, 0xe8, 0, in));
	POST(fi_tsend(from->ep, out, size, NULL, from->peer, 0xe8, out));
	CHECK(SUCCEEDS(to).op_context == in);
	CHECK(SUCCEEDS(from).op_context == out);
	CHECK(holds(in, size, size));
	free(out);
	free(in);
}

size_t heap_bytes(void)
{
#ifdef __SANITIZE_ADDRESS__
	return __sanitizer_get_current_allocated_bytes();
#else
	struct mallinfo2 info = mallinfo2();

	return info.uordblks + info.hblkhd;
#endif
}

void has_resources(const char *kind, int wanted)
{
	if (strcmp(kind, "qp") != 0)
		on_host(1, "[ $(rdma resource show %s | wc -l) = %d ]", kind, wanted);
	else
		on_host(1,
			"parent=$(readlink /sys/class/infiniband/sefa0/device);"
			"grep -qx 'qp %d' /sys/kernel/debug/sefa/${parent##*/}/objects",
			wanted);
}
