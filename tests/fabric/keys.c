// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Who may reach a region, and by what key and address. */
#include "side.h"

#define SIZE 100000
/* FI_MR_BASIC and FI_MR_SCALABLE, whose names now draw warnings. */
#define MR_BASIC 1
#define MR_SCALABLE 2
#define SECRET_OFFSET 24
#define VERSION_OFFSET 22

static struct side *a, *b;

/* Each kind of access, to the middle of a region. They all end with err. */
static void access_region(char *window, uint64_t base, uint64_t key, int err)
{
	char *local = pages(SIZE);
	uint64_t one = 1;

	fill(local, SIZE, 1);
	POST(fi_write(a->ep, local, SIZE - 16, NULL, a->peer, base + 16, key, NULL));
	ENDS(a, err);
	CHECK(err ? is_zero(window, SIZE) : holds(window + 16, SIZE - 16, 1));
	POST(fi_atomic(a->ep, &one, 1, NULL, a->peer, base + 8, key, FI_UINT64, FI_SUM, NULL));
	ENDS(a, err);
	EQUAL(((uint64_t *)window)[1], !err);
	POST(fi_read(a->ep, local, SIZE - 8, NULL, a->peer, base + 8, key, NULL));
	ENDS(a, err);
	CHECK(err ? holds(local, SIZE, 1) : !memcmp(local, window + 8, SIZE - 8));
}

TEST(keys_and_addresses_are_as_the_domain_was_opened)
{
	static const int modes[] = { MR_BASIC, FI_MR_PROV_KEY, FI_MR_VIRT_ADDR,
				     FI_MR_PROV_KEY | FI_MR_VIRT_ADDR | FI_MR_LOCAL };

	a = side_open((struct plan){ 0 });
	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		bool chooses = modes[i] & (MR_BASIC | FI_MR_PROV_KEY);
		bool is_virtual = modes[i] & (MR_BASIC | FI_MR_VIRT_ADDR);
		char *window = (char *)pages(SIZE + 64) + 64;
		uint64_t base = is_virtual ? (uintptr_t)window : 0;
		struct fid_mr *mr, *twin;

		b = side_open((struct plan){ .host = 2, .mr_mode = modes[i] });
		introduce(a, b);
		OK(fi_mr_reg(b->domain, window, SIZE, REMOTE, 0, 0, 0, &mr, NULL));
		EQUAL(fi_mr_reg(b->domain, pages(8), 8, REMOTE, 0, 0, 0, &twin, NULL),
		      chooses ? 0 : -FI_ENOKEY);
		access_region(window, is_virtual ? 0 : (uintptr_t)window, fi_mr_key(mr), FI_EACCES);
		access_region(window, base, fi_mr_key(mr), 0);
		/* With the provider's keys the device serves it, as it does by default. */
		b->is_paused = chooses;
		POST(fi_write(a->ep, "x", 1, NULL, a->peer, base, fi_mr_key(mr), NULL));
		SUCCEEDS(a);
		EQUAL(*window, 'x');
	}
}

TEST(only_basic_is_insisted_on_and_the_nic_is_described)
{
	struct fi_info *hints = make_hints(FI_RMA), *info, *copy;

	hints->domain_attr->mr_mode = FI_MR_PROV_KEY | FI_MR_VIRT_ADDR | FI_MR_LOCAL;
	OK(fi_getinfo(API, NULL, NULL, 0, hints, &info));
	EQUAL(info->domain_attr->mr_mode, 0);
	fi_freeinfo(info);
	hints->domain_attr->mr_mode = MR_BASIC;
	OK(fi_getinfo(FI_VERSION(1, 5), NULL, NULL, 0, hints, &info));
	copy = fi_dupinfo(info);
	fi_freeinfo(info);
	EQUAL(copy->domain_attr->mr_mode, MR_BASIC);
	OK(strcmp(copy->nic->device_attr->name, "sefa0"));
	OK(strcmp(copy->nic->link_attr->address, "::ffff:192.0.2.1"));
	EQUAL(copy->nic->link_attr->state, FI_LINK_UP);
	CHECK(strstr(fi_tostr(copy, FI_TYPE_INFO), "address: ::ffff:192.0.2.1"));
	fi_freeinfo(copy);
}

/* Intel MPI's first query. */
TEST(api_version_0_with_no_hints_finds_the_provider)
{
	struct fi_info *info;

	enter_host(1);
	OK(fi_getinfo(0, NULL, NULL, 0, NULL, &info));
	OK(strcmp(info->fabric_attr->prov_name, "sefa"));
	EQUAL(info->domain_attr->mr_mode, MR_SCALABLE);
	fi_freeinfo(info);
}

TEST(an_address_without_its_secret_reaches_no_region)
{
	char address[ADDRESS_SIZE], *window = pages(SIZE);

	a = side_open((struct plan){ 0 });
	b = side_open((struct plan){ .host = 2 });
	expose(b, window, SIZE, 0);
	OK(fi_getname(&b->ep->fid, address, &(size_t){ sizeof(address) }));
	memset(address + SECRET_OFFSET, 0, ADDRESS_SIZE - SECRET_OFFSET);
	EQUAL(fi_av_insert(a->av, address, 1, &a->peer, 0, NULL), 1);
	access_region(window, 0, 0, FI_EACCES);
	OK(fi_av_remove(a->av, &a->peer, 1, 0));
	introduce(a, b);
	access_region(window, 0, 0, 0);
	address[VERSION_OFFSET] = 1;
	EQUAL(fi_av_insert(a->av, address, 1, NULL, 0, NULL), 0);
}

TEST(an_endpoint_serves_only_what_it_has_capabilities_for)
{
	struct fi_mr_attr attr = { .iov_count = 1, .access = REMOTE, .iface = FI_HMEM_CUDA };
	char *window = pages(SIZE);
	struct fid_mr *mr;

	a = side_open((struct plan){ 0 });
	b = side_open((struct plan){ .host = 2, .caps = FI_MSG });
	introduce(a, b);
	attr.mr_iov = &(struct iovec){ window, SIZE };
	EQUAL(fi_mr_regattr(b->domain, &attr, 0, &mr), -FI_ENOSYS);
	attr.iface = FI_HMEM_SYSTEM;
	attr.auth_key = (uint8_t *)window;
	attr.auth_key_size = 4;
	EQUAL(fi_mr_regattr(b->domain, &attr, 0, &mr), -FI_EINVAL);
	attr.auth_key_size = 0;
	OK(fi_mr_regattr(b->domain, &attr, 0, &mr));
	access_region(window, 0, 0, FI_EACCES);
	EQUAL(fi_connect(a->ep, NULL, NULL, 0), -FI_ENOSYS);
}

TEST(a_write_that_began_before_its_key_was_registered_fails)
{
	struct side *writer, *target;

	open_pair(&writer, &target, (struct plan){ .option = OPT_USE_DEVICE_RDMA });
	exchange(writer, target, 8);
	/* It has buffers for only the first packets. */
	POST(fi_write(writer->ep, pages(MIB), MIB, NULL, writer->peer, 0, 1, NULL));
	writer->is_paused = true;
	FOR_SECONDS (1)
		progress();
	expose(target, pages(MIB), MIB, 1);
	ENDS(writer, FI_EACCES);
}
