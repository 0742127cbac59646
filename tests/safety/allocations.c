// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Fails each allocation of each create path in turn. It needs the debug kernel. */
#include "bystander.h"
#include "commands.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static struct ibv_context *context;
static struct command command;
static const char *link_type, *link_name;
static int netlink;

/* Returns how many of the tries failed. Each success is undone, and the last one met no fault. */
static int sweep(int (*try)(void), void (*undo)(uint32_t argument), uint32_t argument, int stride)
{
	int fd = open("/proc/thread-self/fail-nth", O_RDWR | O_CLOEXEC), failures = 0;
	bool struck = true;

	CHECK(fd >= 0);
	for (int nth = 1; struck; nth += stride) {
		char text[16] = "";
		int err;

		CHECK(dprintf(fd, "%d", nth) > 0);
		err = try();
		/* The countdown may also run out in these two calls, and fail one. */
		struck = pread(fd, text, sizeof(text) - 1, 0) > 0 && !strtol(text, NULL, 10);
		if (pwrite(fd, "0", 1, 0) < 0)
			EQUAL(errno, EFAULT);
		CHECK(struck || !err);
		failures += !!err;
		if (!err)
			undo(argument);
	}
	close(fd);
	return failures;
}

static int run_command(void)
{
	return execute(context, &command);
}

static void destroy(uint32_t number)
{
	struct command undo;

	on_handle(&undo, number, command.handle);
	OK(execute(context, &undo));
}

static uint32_t made(void)
{
	OK(run_command());
	return command.handle;
}

static struct ibv_context *opened;

static int open_another(void)
{
	opened = ibv_open_device(context->device);
	return !opened;
}

static void close_it(uint32_t unused)
{
	OK(ibv_close_device(opened));
}

TEST(objects_without_memory)
{
	struct qp_shape shape = { .depth = 256, .wqe_size = SEFA_WQE_MIN_SIZE };
	char *memory = pages(4 * MIB);
	struct node *a, *b;

	open_pair(&a, &b, (struct shape){ 0 });
	context = open_device(1);
	CHECK(sweep(open_another, close_it, 0, 1) >= 2);
	alloc_pd(&command);
	CHECK(sweep(run_command, destroy, IB_USER_VERBS_CMD_DEALLOC_PD, 1) >= 4);
	shape.pd = made();
	memset(memory, 1, 4 * MIB);
	reg_mr(&command, shape.pd, memory, 4 * MIB, ALL_ACCESS);
	CHECK(sweep(run_command, destroy, IB_USER_VERBS_CMD_DEREG_MR, 1) >= 3);
	create_ah(&command, shape.pd, b->gid);
	CHECK(sweep(run_command, destroy, IB_USER_VERBS_CMD_DESTROY_AH, 1) >= 3);
	create_cq(&command, 256, sizeof(struct sefa_cqe), -1);
	CHECK(sweep(run_command, destroy, IB_USER_VERBS_CMD_DESTROY_CQ, 1) >= 8);
	shape.send_cq = shape.recv_cq = made();
	create_qp(&command, context, &shape);
	CHECK(sweep(run_command, destroy, IB_USER_VERBS_CMD_DESTROY_QP, 1) >= 16);
	EQUAL(process_status("VmPin"), 2 * a->shape.size / KIB);
	checked_round(a, b);
}

static void put_string(struct nlmsghdr *message, uint16_t type, const char *text)
{
	struct nlattr *attribute = (void *)((char *)message + message->nlmsg_len);

	*attribute = (struct nlattr){ NLA_HDRLEN + strlen(text) + 1, type };
	memcpy(attribute + 1, text, strlen(text) + 1);
	message->nlmsg_len += NLA_ALIGN(attribute->nla_len);
}

/* The kernel's answer can be lost to a fault too, so delete_link looks for itself. */
static int add_link(void)
{
	struct {
		struct nlmsghdr header;
		char attributes[200];
	} message = { { NLMSG_HDRLEN, RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_NEWLINK),
			NLM_F_REQUEST | NLM_F_ACK } };

	put_string(&message.header, RDMA_NLDEV_ATTR_DEV_NAME, link_name);
	put_string(&message.header, RDMA_NLDEV_ATTR_LINK_TYPE, link_type);
	put_string(&message.header, RDMA_NLDEV_ATTR_NDEV_NAME, "br0");
	return send(netlink, &message, message.header.nlmsg_len, 0) < 0;
}

static int tries, links_made;

static void delete_link(uint32_t unused)
{
	char answer[512];

	tries++;
	while (recv(netlink, answer, sizeof(answer), MSG_DONTWAIT) > 0 || errno == ENOBUFS)
		;
	if (access("/sys/class/infiniband/tried", F_OK))
		return;
	links_made++;
	on_host(0, "rdma link delete tried");
}

/* The argument is the link type. */
TEST(links_without_memory)
{
	link_type = test_argument;
	context = open_device(1);
	enter_host(0);
	netlink = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_RDMA);
	CHECK(netlink >= 0);
	/* A name that is taken ends each try as the device is registered. */
	link_name = ibv_get_device_name(context->device);
	sweep(add_link, delete_link, 0, 1);
	CHECK(tries > 20);
	/* The hundreds from there on are the RDMA core's, and reach us by one error path. */
	link_name = "tried";
	sweep(add_link, delete_link, 0, 37);
	CHECK(links_made);
}
