// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Asks whether a peer's NIC answers, by sending to a QP that no device has: a refusal has come
 * through the UDP port both ways. A UDP socket could not tell, since replies go to the NIC's port.
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <infiniband/efadv.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define NO_SUCH_QP 0xffff
#define POLL_INTERVAL_US 1000
/* The NIC itself may wait for a quarter of an hour. */
#define PATIENCE_SECONDS 10
/* The RDMA core serves counters from a copy, which may be two clock ticks old. */
#define COUNTER_LIFESPAN_US 25000

enum {
	ANSWERS,
	NO_ANSWER,
	FAILED
};

static void require(bool done, const char *what)
{
	if (!done)
		err(FAILED, "cannot %s", what);
}

static union ibv_gid parse_gid(const char *address)
{
	union ibv_gid gid = { .raw = { [10] = 0xff, [11] = 0xff } };

	if (inet_pton(AF_INET, address, &gid.raw[12]) != 1 &&
	    inet_pton(AF_INET6, address, gid.raw) != 1)
		errx(FAILED, "'%s' is not an IP address", address);
	return gid;
}

static struct ibv_context *open_device(const char *name)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);

	for (int i = 0; devices && devices[i]; i++)
		if (!strcmp(ibv_get_device_name(devices[i]), name))
			return ibv_open_device(devices[i]);
	errx(FAILED, "libibverbs has no device %s", name);
}

static struct ibv_qp *make_qp(struct ibv_pd *pd, struct ibv_cq *cq)
{
	struct ibv_qp_init_attr shape = { .send_cq = cq,
					  .recv_cq = cq,
					  .cap = { 1, 1, 1, 1, 1 },
					  .qp_type = IBV_QPT_DRIVER,
					  .sq_sig_all = 1 };
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = 1 };
	struct efadv_device_attr efa;
	struct ibv_qp *qp;

	if (efadv_query_device(pd->context, &efa, sizeof(efa)))
		qp = ibv_create_qp(pd, &shape);
	else
		qp = efadv_create_driver_qp(pd, &shape, EFADV_QP_DRIVER_TYPE_SRD);
	require(qp, "make a QP");
	errno = ibv_modify_qp(qp, &attr,
			      IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
	attr.qp_state = IBV_QPS_RTR;
	errno = errno ?: ibv_modify_qp(qp, &attr, IBV_QP_STATE);
	attr.qp_state = IBV_QPS_RTS;
	errno = errno ?: ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN);
	require(!errno, "start the QP");
	return qp;
}

static double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* A number in the device's sysfs directory; 0 if there is none. */
static long read_number(const struct ibv_device *device, const char *name)
{
	char path[IBV_SYSFS_PATH_MAX + 64], text[32];
	long number = 0;
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s", device->ibdev_path, name);
	file = fopen(path, "re");
	if (!file)
		return 0;
	if (fgets(text, sizeof(text), file))
		number = strtol(text, NULL, 10);
	fclose(file);
	return number;
}

/* Seconds until a peer counts as silent: ours, or the link's give-up time if that is shorter. */
static long patience(const struct ibv_device *device)
{
	long give_up = read_number(device, "sefa/give_up");

	return give_up && give_up < PATIENCE_SECONDS ? give_up : PATIENCE_SECONDS;
}

static long packets_of_other_versions(const struct ibv_device *device)
{
	usleep(COUNTER_LIFESPAN_US);
	return read_number(device, "ports/1/hw_counters/rx_drop_version");
}

/* A request that is still waiting at the deadline has timed out too. */
static enum ibv_wc_status send_one(struct ibv_qp *qp, struct ibv_ah *ah, double deadline)
{
	char byte = 0;
	struct ibv_sge sge = { .addr = (uintptr_t)&byte, .length = sizeof(byte) };
	struct ibv_send_wr *bad, wr = { .sg_list = &sge,
					.num_sge = 1,
					.opcode = IBV_WR_SEND,
					.send_flags = IBV_SEND_INLINE,
					.wr.ud = { ah, NO_SUCH_QP, 0 } };
	struct ibv_wc wc;
	int count;

	errno = ibv_post_send(qp, &wr, &bad);
	require(!errno, "send");
	while (!(count = ibv_poll_cq(qp->send_cq, 1, &wc))) {
		if (seconds() >= deadline)
			return IBV_WC_RESP_TIMEOUT_ERR;
		usleep(POLL_INTERVAL_US);
	}
	require(count > 0, "poll the CQ");
	return wc.status;
}

int main(int argc, char **argv)
{
	struct ibv_ah_attr peer = { .is_global = 1, .port_num = 1 };
	struct ibv_context *context;
	enum ibv_wc_status status;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_ah *ah;
	double deadline;
	long foreign;

	if (argc != 3)
		errx(FAILED, "usage: sefa-probe DEVICE ADDRESS");
	peer.grh.dgid = parse_gid(argv[2]);
	require((context = open_device(argv[1])), "open the device");
	require((pd = ibv_alloc_pd(context)), "make a PD");
	require((cq = ibv_create_cq(context, 2, NULL, NULL, 0)), "make a CQ");
	require((ah = ibv_create_ah(pd, &peer)), "make an address handle");
	qp = make_qp(pd, cq);

	foreign = packets_of_other_versions(context->device);
	deadline = seconds() + (double)patience(context->device);
	status = send_one(qp, ah, deadline);
	/* The peer has restarted since we last spoke. */
	if (status == IBV_WC_REM_ABORT_ERR)
		status = send_one(qp, ah, deadline);
	if (status == IBV_WC_REM_INV_RD_REQ_ERR) {
		printf("%s answers\n", argv[2]);
		return ANSWERS;
	}
	if (status != IBV_WC_RESP_TIMEOUT_ERR)
		errx(FAILED, "the send ended with: %s", ibv_wc_status_str(status));
	/* The NIC ends a request early only when the peer's host has turned it away. */
	if (seconds() >= deadline)
		printf("%s is silent\n", argv[2]);
	else if (packets_of_other_versions(context->device) > foreign)
		printf("%s speaks another version\n", argv[2]);
	else
		printf("%s has no link\n", argv[2]);
	return NO_ANSWER;
}
