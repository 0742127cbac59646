// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * One message, written in stripes over every rail, as aws-ofi-nccl's RDMA
 * protocol does it. Each stripe is one fi_writedata, and all share one context.
 * The target posts no receive: it adds up lengths until the message is whole.
 *
 *	sefa-run --rails 4 -- sh -c 'sefa-on 2 striped-write target /tmp/names &
 *	                             striped-write initiator /tmp/names; wait'
 *
 * The file stands for whatever a job uses to exchange addresses.
 */
#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_RAILS 8
#define SIZE (4 << 20)
#define KEY 1
#define MESSAGE_NUMBER 17

#define REQUIRE(condition)                                                                         \
	((condition) ? (void)0 : (fputs("failed: " #condition "\n", stderr), exit(1)))

static struct rail {
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_cq *cq;
	struct fid_ep *ep;
} rails[MAX_RAILS];

static int rail_count;
static char names[MAX_RAILS][64];
static unsigned char message[SIZE];

/* Each device is a domain of its own, and they are listed in the same order on every host. */
static void open_rails(void)
{
	struct fi_info *hints = fi_allocinfo(), *infos;
	struct fid_fabric *fabric;

	REQUIRE(hints);
	hints->caps = FI_RMA;
	hints->ep_attr->type = FI_EP_RDM;
	hints->domain_attr->cq_data_size = 4;
	hints->fabric_attr->prov_name = strdup("sefa");
	REQUIRE(!fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &infos));
	REQUIRE(!fi_fabric(infos->fabric_attr, &fabric, NULL));
	for (struct fi_info *info = infos; info && rail_count < MAX_RAILS; info = info->next) {
		struct fi_cq_attr cq = { .format = FI_CQ_FORMAT_DATA };
		struct rail *rail = &rails[rail_count++];

		REQUIRE(!fi_domain(fabric, info, &rail->domain, NULL));
		REQUIRE(!fi_av_open(rail->domain, &(struct fi_av_attr){ 0 }, &rail->av, NULL));
		REQUIRE(!fi_cq_open(rail->domain, &cq, &rail->cq, NULL));
		REQUIRE(!fi_endpoint(rail->domain, info, &rail->ep, NULL));
		REQUIRE(!fi_ep_bind(rail->ep, &rail->av->fid, 0));
		REQUIRE(!fi_ep_bind(rail->ep, &rail->cq->fid, FI_TRANSMIT | FI_RECV));
		REQUIRE(!fi_enable(rail->ep));
	}
	fi_freeinfo(infos);
	fi_freeinfo(hints);
}

/* The next entry of any rail. */
static struct fi_cq_data_entry next_entry(void)
{
	struct fi_cq_data_entry entry;
	ssize_t result;

	for (int i = 0; (result = fi_cq_read(rails[i].cq, &entry, 1)) == -FI_EAGAIN;)
		i = i + 1 < rail_count ? i + 1 : 0;
	REQUIRE(result == 1);
	return entry;
}

static void be_target(const char *path)
{
	FILE *file;

	for (int i = 0; i < rail_count; i++) {
		size_t size = sizeof(names[i]);
		struct fid_mr *mr;

		REQUIRE(!fi_mr_reg(rails[i].domain, message, SIZE, FI_REMOTE_WRITE, 0, KEY, 0, &mr,
				   NULL));
		REQUIRE(!fi_getname(&rails[i].ep->fid, names[i], &size));
	}
	REQUIRE(file = fopen(path, "w"));
	REQUIRE(fwrite(names, sizeof(names), 1, file) == 1 && !fclose(file));

	for (size_t arrived = 0; arrived < SIZE;) {
		struct fi_cq_data_entry entry = next_entry();

		REQUIRE(entry.flags & FI_REMOTE_WRITE && entry.data == MESSAGE_NUMBER);
		arrived += entry.len;
	}
	for (size_t i = 0; i < SIZE; i++)
		REQUIRE(message[i] == i % 251);
	printf("received %d bytes over %d rails\n", SIZE, rail_count);
}

static bool read_names(const char *path)
{
	FILE *file = fopen(path, "r");
	bool whole = file && fread(names, sizeof(names), 1, file) == 1;

	if (file)
		fclose(file);
	return whole;
}

static void be_initiator(const char *path)
{
	/* The provider never looks behind a context, so all stripes can name the request. */
	static const char request[] = "one request";

	while (!read_names(path))
		usleep(10000);
	for (size_t i = 0; i < SIZE; i++)
		message[i] = i % 251;
	for (int i = 0; i < rail_count; i++) {
		size_t start = (size_t)SIZE * i / rail_count,
		       end = (size_t)SIZE * (i + 1) / rail_count;
		fi_addr_t target;

		REQUIRE(fi_av_insert(rails[i].av, names[i], 1, &target, 0, NULL) == 1);
		/* The remote address is an offset into the region. */
		REQUIRE(!fi_writedata(rails[i].ep, message + start, end - start, NULL,
				      MESSAGE_NUMBER, target, start, KEY, (void *)request));
	}
	for (int i = 0; i < rail_count; i++)
		REQUIRE(next_entry().op_context == request);
}

int main(int argc, char **argv)
{
	bool is_target = argc == 3 && !strcmp(argv[1], "target");

	if (!is_target && (argc != 3 || strcmp(argv[1], "initiator") != 0)) {
		fputs("usage: striped-write target|initiator FILE\n", stderr);
		return 2;
	}
	open_rails();
	if (is_target)
		be_target(argv[2]);
	else
		be_initiator(argv[2]);
	/* Closing waits for what the endpoint still has to send. */
	for (int i = 0; i < rail_count; i++)
		REQUIRE(!fi_close(&rails[i].ep->fid));
	return 0;
}
