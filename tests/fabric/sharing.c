// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Shared domains, the single endpoint, and opaque contexts: what real consumers ask for. */
#include "side.h"

#include <sys/mman.h>

/* Bits that later headers call FI_MR_BASIC's parts. */
#define BASIC (FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY)

static struct fi_info *mtl_hints(void)
{
	struct fi_info *hints =
		make_hints(FI_TAGGED | FI_DIRECTED_RECV | FI_LOCAL_COMM | FI_REMOTE_COMM);

	hints->mode = FI_CONTEXT | FI_CONTEXT2;
	hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
	hints->tx_attr->op_flags = hints->rx_attr->op_flags = FI_COMPLETION;
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	hints->domain_attr->cq_data_size = 4;
	hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
	return hints;
}

static struct fi_info *btl_hints(void)
{
	struct fi_info *hints = make_hints(FI_RMA | FI_ATOMIC);

	hints->mode = FI_CONTEXT | FI_CONTEXT2;
	hints->tx_attr->op_flags = FI_DELIVERY_COMPLETE | FI_COMPLETION;
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	hints->domain_attr->mr_mode = BASIC;
	return hints;
}

static int ask(struct fi_info *hints, const struct side *handles, struct fi_info **info)
{
	hints->fabric_attr->fabric = handles->fabric;
	hints->domain_attr->domain = handles->domain;
	return fi_getinfo(API, NULL, NULL, 0, hints, info);
}

static struct side *open_component(struct fi_info *hints, struct side handles)
{
	OK(ask(hints, &handles, &handles.info));
	CHECK(handles.info->fabric_attr->fabric == handles.fabric);
	CHECK(handles.info->domain_attr->domain == handles.domain);
	CHECK(!handles.info->mode && !(handles.info->domain_attr->mr_mode & ~FI_MR_ALLOCATED));
	EQUAL(handles.info->tx_attr->op_flags, hints->tx_attr->op_flags);
	if (!handles.domain) {
		OK(fi_fabric(handles.info->fabric_attr, &handles.fabric, NULL));
		OK(fi_domain(handles.fabric, handles.info, &handles.domain, NULL));
	}
	OK(fi_av_open(handles.domain, &(struct fi_av_attr){ 0 }, &handles.av, NULL));
	return side_open(
		(struct plan){ .shares = &handles, .bind_flags = FI_SELECTIVE_COMPLETION });
}

static void use_both(struct side *mtl, struct side *btl)
{
	struct side *other = side_open((struct plan){ .host = 2 });
	uint64_t *word = pages(8), five = 5;

	enter_host(1);
	introduce(mtl, other);
	introduce(btl, other);
	introduce(other, btl);
	exchange(mtl, other, 100000);
	expose(btl, word, 8, (uintptr_t)word);
	POST(fi_atomic(other->ep, &five, 1, NULL, other->peer, 0, (uintptr_t)word, FI_UINT64,
		       FI_SUM, NULL));
	SUCCEEDS(other);
	EQUAL(*word, 5);
}

TEST(two_users_share_a_domain_by_handle)
{
	for (int order = 0; order < 2; order++) {
		struct side *first =
			open_component(order ? btl_hints() : mtl_hints(), (struct side){ 0 });
		struct fi_info *with_gpu = make_hints(FI_TAGGED | FI_HMEM), *none;
		struct side *second;

		EQUAL(ask(with_gpu, first, &none), -FI_ENODATA);
		second = open_component(order ? mtl_hints() : btl_hints(), *first);
		use_both(order ? second : first, order ? first : second);
		EQUAL(fi_close(&first->domain->fid), -FI_EBUSY);
		EQUAL(fi_close(&first->fabric->fid), -FI_EBUSY);
	}
}

TEST(two_domains_share_a_context_but_not_their_keys)
{
	struct side *mtl = open_component(mtl_hints(), (struct side){ 0 });
	struct side *btl = open_component(btl_hints(), (struct side){ 0 });
	char *mine = pages(8), *yours = pages(8);

	has_resources("ctx", 1);
	has_resources("pd", 1);
	has_resources("qp", 2);
	expose(mtl, mine, 8, 0);
	expose(btl, yours, 8, 0);
	POST(fi_write(btl->ep, "written", 8, NULL, introduce(btl, btl), 0, 0, NULL));
	SUCCEEDS(btl);
	CHECK(!strcmp(yours, "written") && is_zero(mine, 8));

	side_stop(mtl);
	use_both(open_component(mtl_hints(), *mtl), btl);
}

TEST(a_handle_that_cannot_serve_gives_no_data)
{
	struct side *first = open_component(mtl_hints(), (struct side){ 0 });
	struct fi_info *hints = btl_hints(), *info;
	struct side foreign = *first;

	hints->domain_attr->name = strdup("sefa1");
	OK(ask(hints, &(struct side){ 0 }, &info));
	EQUAL(ask(hints, first, &info), -FI_ENODATA);
	hints = btl_hints();
	hints->domain_attr->threading = FI_THREAD_SAFE;
	EQUAL(ask(hints, first, &info), -FI_ENODATA);
	foreign.domain = pages(sizeof(*foreign.domain));
	foreign.domain->fid.fclass = FI_CLASS_DOMAIN;
	EQUAL(ask(btl_hints(), &foreign, &info), -FI_ENODATA);
}

TEST(capabilities_are_negotiated)
{
	struct fi_info *hints = make_hints(FI_MSG), *info;
	struct side *side = side_open((struct plan){ 0 });
	struct fid_av *av;

	OK(fi_getinfo(API, NULL, NULL, 0, hints, &info));
	CHECK(!(info->caps & (FI_RMA | FI_TAGGED)) && !info->mode && !info->domain_attr->mr_mode);
	CHECK(!strcmp(info->domain_attr->name, "sefa0") &&
	      !strcmp(info->next->domain_attr->name, "sefa1"));
	/* Both kinds work. Told FI_AV_TABLE, fi_rdm_multi_client takes every peer to be 0. */
	EQUAL(info->domain_attr->av_type, FI_AV_UNSPEC);
	hints->caps |= FI_RMA;
	OK(fi_getinfo(API, NULL, NULL, 0, hints, &info));
	EQUAL(info->caps & (FI_RMA | FI_WRITE | REMOTE), FI_RMA | FI_WRITE | REMOTE);
	hints->ep_attr->type = FI_EP_DGRAM;
	EQUAL(fi_getinfo(API, NULL, NULL, 0, hints, &info), -FI_ENODATA);
	/* MPICH would follow map_addr. */
	EQUAL(fi_av_open(side->domain, &(struct fi_av_attr){ .name = "x", .flags = FI_READ }, &av,
			 NULL),
	      -FI_ENOSYS);
}

static struct fi_info *look_up(int host, const char *node, const char *service, uint64_t flags)
{
	struct fi_info *hints = make_hints(USUAL_CAPS | FI_RMA_EVENT), *info;
	int err;

	enter_host(host);
	err = fi_getinfo(API, node, service, flags, hints, &info);
	CHECK(!err || err == -FI_ENODATA);
	return err ? NULL : info;
}

TEST(a_service_names_an_endpoint_through_its_restarts)
{
	struct side *client = side_open((struct plan){ 0 }), *server, *twin;
	struct side model = *side_open((struct plan){ .host = 2 });
	char *window = pages(8);

	CHECK(!strcmp(look_up(2, "198.18.1.2", "9228", FI_SOURCE)->domain_attr->name, "sefa5"));
	CHECK(look_up(2, "127.0.0.1", "9228", FI_SOURCE) && !look_up(2, "host1", NULL, FI_SOURCE));
	CHECK(!look_up(2, NULL, "1", FI_SOURCE) && !look_up(2, NULL, "65536", FI_SOURCE));
	CHECK(!look_up(1, "host2", "http", 0) && !look_up(1, "host2", "9228", FI_NUMERICHOST));
	EQUAL(fi_av_insert(client->av, look_up(1, "host2", "9228", 0)->dest_addr, 1, &client->peer,
			   0, NULL),
	      1);
	model.info = look_up(2, NULL, "9228", FI_SOURCE);
	expose(&model, window, 8, 1);
	for (int life = 0; life < 3; life++) {
		struct fid_cntr *writes;

		server = side_open((struct plan){ .shares = &model });
		writes = count(server, FI_REMOTE_WRITE);
		introduce(server, client);
		exchange(client, server, 8);
		exchange(server, client, 100000);
		POST(fi_write(client->ep, "", 1, NULL, client->peer, 0, 1, NULL));
		SUCCEEDS(client);
		OK(fi_cntr_wait(writes, 1, PATIENCE * 1000));
		twin = side_open((struct plan){ .shares = &model, .stays_disabled = true });
		EQUAL(fi_enable(twin->ep), -FI_EADDRINUSE);
		side_stop(twin);
		side_stop(server);
	}
}

struct element {
	struct side *side;
	struct fid_cntr *puts, *gets, *target;
	uint64_t *heap;
};

/* The calls of Sandia OpenSHMEM, in its order. */
static struct element start_element(int host, enum fi_progress progress)
{
	struct fi_info *hints = make_hints(FI_RMA | FI_ATOMIC | FI_RMA_EVENT);
	struct element element = { .heap = pages(MIB) };
	struct side handles = { .host = host };
	struct fi_info *info;

	enter_host(host);
	hints->tx_attr->op_flags = FI_DELIVERY_COMPLETE;
	hints->tx_attr->inject_size = 16;
	hints->domain_attr->data_progress = progress;
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	hints->domain_attr->mr_key_size = 1;
	OK(fi_getinfo(FI_VERSION(1, 5), NULL, NULL, 0, hints, &info));
	CHECK(info->domain_attr->data_progress == progress && !info->domain_attr->max_ep_stx_ctx);
	info->caps = FI_RMA | FI_ATOMIC | FI_READ | FI_WRITE | REMOTE | FI_RECV | FI_RMA_EVENT;
	info->rx_attr->caps = info->caps;
	info->tx_attr->op_flags = 0;
	info->domain_attr->mr_key_size = 1;
	handles.info = info;
	OK(fi_fabric(info->fabric_attr, &handles.fabric, NULL));
	OK(fi_domain(handles.fabric, info, &handles.domain, NULL));
	OK(fi_av_open(handles.domain, &(struct fi_av_attr){ .type = FI_AV_TABLE }, &handles.av,
		      NULL));
	element.side = side_open(
		(struct plan){ .shares = &handles, .bind_flags = FI_SELECTIVE_COMPLETION });
	element.target = count(element.side, 0);
	OK(fi_mr_bind(expose(element.side, element.heap, MIB, 1), &element.target->fid,
		      FI_REMOTE_WRITE));
	element.puts = count(element.side, FI_WRITE);
	element.gets = count(element.side, FI_READ);
	element.side->is_paused = true;
	return element;
}

static void run_elements(enum fi_progress mode)
{
	struct element a = start_element(1, mode), b = start_element(2, mode);
	struct fid_ep *ep = a.side->ep;
	uint64_t one = 1, old, puts = 0;
	char *data = pages(200000);

	has_resources("qp", 1);
	EQUAL(process_status("Threads"), mode == FI_PROGRESS_AUTO ? 3 : 1);
	/* b never learns a's address. */
	introduce(a.side, b.side);
	for (uint64_t round = 1; round <= 30; round++) {
		fill(data, 200000, round);
		POST(fi_write(ep, data, 200000, NULL, 0, 64, 1, NULL));
		OK(fi_cntr_wait(a.puts, ++puts, -1));
		CHECK(holds(b.heap + 8, 200000, round));
		POST(fi_inject_atomic(ep, &one, 1, 0, 0, 1, FI_UINT64, FI_SUM));
		POST(fi_fetch_atomic(ep, &one, 1, NULL, &old, NULL, 0, 8, 1, FI_UINT64, FI_SUM,
				     NULL));
		/* A waiting element makes only these calls, and with a thread not even these. */
		UNTIL (fi_cntr_read(a.gets) == round) {
			if (mode == FI_PROGRESS_MANUAL && round % 2)
				fi_cq_read(b.side->cq, NULL, 0);
			else if (mode == FI_PROGRESS_MANUAL)
				fi_cntr_read(b.target);
		}
		OK(fi_cntr_wait(a.puts, ++puts, -1));
		EQUAL(old, round - 1);
	}
	OK(fi_cntr_wait(b.target, 90, PATIENCE * 1000));
	EQUAL(*b.heap, 30);
	stays_quiet(a.side);
}

TEST(openshmem_with_manual_progress)
{
	run_elements(FI_PROGRESS_MANUAL);
}

TEST(openshmem_with_automatic_progress)
{
	run_elements(FI_PROGRESS_AUTO);
}

static void stripe(int rails, char *contexts, size_t stride)
{
	char *from = pages(MIB), *to = pages(MIB);
	size_t part = MIB / rails, total = 0;
	struct side *a[4], *b[4];

	fill(from, MIB, rails);
	for (int rail = 0; rail < rails; rail++) {
		open_pair(&a[rail], &b[rail], (struct plan){ .rail = rail });
		expose(b[rail], to, MIB, 7);
		POST(fi_recv(b[rail]->ep, pages(8), 8, NULL, FI_ADDR_UNSPEC, to));
	}
	for (int rail = 0; rail < rails; rail++)
		POST(fi_writedata(a[rail]->ep, from + rail * part, part, NULL, rail, a[rail]->peer,
				  rail * part, 7, contexts + rail * stride));
	for (int rail = 0; rail < rails; rail++) {
		struct fi_cq_err_entry entry = SUCCEEDS(b[rail]);

		CHECK(entry.flags & FI_REMOTE_WRITE && entry.data == (uint64_t)rail);
		total += entry.len;
		CHECK(SUCCEEDS(a[rail]).op_context == contexts + rail * stride);
		OK(fi_cancel(&b[rail]->ep->fid, to));
	}
	CHECK(total == MIB && holds(to, MIB, rails));
}

/* The contexts can be neither read nor written. */
TEST(contexts_are_opaque)
{
	char *contexts = pages(PAGE);

	OK(mprotect(contexts, PAGE, PROT_NONE));
	for (int rails = 2; rails <= 4; rails *= 2) {
		stripe(rails, contexts, 0);
		stripe(rails, contexts, sizeof(struct fi_context));
		stripe(rails, contexts, sizeof(struct fi_context2));
	}
}
