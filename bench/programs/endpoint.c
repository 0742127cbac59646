// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "endpoint.h"

#include <stdlib.h>
#include <string.h>

struct fid_av *av;
struct fid_cq *cq;
struct fid_ep *ep;
size_t inject_size;

void check(long result, const char *call)
{
	if (result)
		errx(1, "%s: %s", call, fi_strerror((int)labs(result)));
}

void open_endpoint(const char *provider, const char *fabric_name, const char *domain_name,
		   uint64_t caps)
{
	struct fi_info *hints = fi_allocinfo(), *info;
	struct fid_domain *domain;
	struct fid_fabric *fabric;

	CHECK(hints ? 0 : FI_ENOMEM);
	hints->caps = caps;
	hints->ep_attr->type = FI_EP_RDM;
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
	hints->fabric_attr->prov_name = strdup(provider);
	hints->fabric_attr->name = fabric_name ? strdup(fabric_name) : NULL;
	hints->domain_attr->name = domain_name ? strdup(domain_name) : NULL;
	CHECK(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info));
	inject_size = info->tx_attr->inject_size;
	CHECK(fi_fabric(info->fabric_attr, &fabric, NULL));
	CHECK(fi_domain(fabric, info, &domain, NULL));
	CHECK(fi_av_open(domain, &(struct fi_av_attr){ .type = FI_AV_TABLE }, &av, NULL));
	CHECK(fi_cq_open(domain, &(struct fi_cq_attr){ .format = FI_CQ_FORMAT_CONTEXT }, &cq,
			 NULL));
	CHECK(fi_endpoint(domain, info, &ep, NULL));
	CHECK(fi_ep_bind(ep, &av->fid, 0));
	CHECK(fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV));
	CHECK(fi_enable(ep));
}

fi_addr_t exchange_addresses(int connection)
{
	char ours[MAX_ADDRESS_SIZE] = "", theirs[MAX_ADDRESS_SIZE];
	size_t size = sizeof(ours);
	fi_addr_t peer;

	CHECK(fi_getname(&ep->fid, ours, &size));
	exchange(connection, ours, theirs, sizeof(ours));
	REQUIRE(fi_av_insert(av, theirs, 1, &peer, 0, NULL) == 1);
	return peer;
}

size_t poll_cq(void)
{
	struct fi_cq_entry entries[128];
	ssize_t count = fi_cq_read(cq, entries, sizeof(entries) / sizeof(*entries));

	if (count == -FI_EAGAIN)
		return 0;
	check(count < 0 ? count : 0, "fi_cq_read");
	return count;
}
