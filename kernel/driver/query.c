// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What a device and its port report. The figures are those of EFA hardware. */
#include "command.h"

/*
 * On both link types, since software takes it to mean "no RC and no RDMA CM". With any
 * other, libfabric's verbs provider keeps the device open and offers itself ahead of ours.
 */
#define EFA_VENDOR_ID 0x1d0f
#define DEFAULT_PKEY 0xffff

static int query_device(struct ib_device *ib, struct ib_device_attr *attr, struct ib_udata *udata)
{
	struct sefa_device *device = sefa_device_of(ib);
	const struct sefa_profile *profile = READ_ONCE(device->profile);
	u32 caps = READ_ONCE(device->caps);
	bool has_rdma = caps & (SEFA_CAP_RDMA_READ | SEFA_CAP_RDMA_WRITE);
	const u32 *limits = device->limits;
	struct sefa_query_device_resp response = {
		.max_sq_wr = limits[SEFA_MAX_SQ_WR],
		.max_rq_wr = limits[SEFA_MAX_RQ_WR],
		.max_sq_sge = SEFA_WQE_SGES,
		.max_rq_sge = SEFA_RECV_SGES,
		.max_rdma_size = has_rdma ? SEFA_MAX_RDMA : 0,
		.caps = caps,
	};

	*attr = (struct ib_device_attr){
		.sys_image_guid = ib->node_guid,
		.vendor_id = EFA_VENDOR_ID,
		.vendor_part_id = profile->part_id,
		.hw_ver = profile->part_id,
		.kernel_cap_flags = IBK_ALLOW_USER_UNREG,
		.max_mr_size = device->type->max_mr_size,
		.page_size_cap = (u32)PAGE_MASK,
		.max_qp = limits[SEFA_MAX_QP],
		.max_cq = limits[SEFA_MAX_CQ],
		.max_pd = limits[SEFA_MAX_PD],
		.max_ah = limits[SEFA_MAX_AH],
		.max_mr = limits[SEFA_MAX_MR],
		.max_cqe = limits[SEFA_MAX_CQE],
		.max_qp_wr = min(limits[SEFA_MAX_SQ_WR], limits[SEFA_MAX_RQ_WR]),
		.max_send_sge = SEFA_WQE_SGES,
		.max_recv_sge = SEFA_RECV_SGES,
		.max_sge_rd = has_rdma ? 1 : 0,
		.max_pkeys = 1,
	};
	return udata ? sefa_respond(udata, &response, sizeof(response)) : 0;
}

/* The lanes that EFA's driver reports for a link speed. */
static void set_lanes(struct ib_port_attr *attr, u32 gbps)
{
	static const struct {
		u16 least_gbps;
		u8 width;
		u16 speed;
	} rates[] = {
		{ 1600, IB_WIDTH_8X, SEFA_SPEED_XDR },
		{ 800, IB_WIDTH_8X, IB_SPEED_NDR },
		{ 400, IB_WIDTH_8X, IB_SPEED_HDR },
		{ 200, IB_WIDTH_4X, IB_SPEED_HDR },
		{ 120, IB_WIDTH_12X, IB_SPEED_FDR10 },
		{ 100, IB_WIDTH_4X, IB_SPEED_EDR },
		{ 60, IB_WIDTH_12X, IB_SPEED_DDR },
		{ 50, IB_WIDTH_1X, IB_SPEED_HDR },
		{ 40, IB_WIDTH_4X, IB_SPEED_FDR10 },
		{ 30, IB_WIDTH_12X, IB_SPEED_SDR },
		{ 0, IB_WIDTH_1X, IB_SPEED_EDR },
	};
	int i = 0;

	while (gbps < rates[i].least_gbps)
		i++;
	attr->active_width = rates[i].width;
	attr->active_speed = rates[i].speed;
}

static int query_port(struct ib_device *ib, u32 port, struct ib_port_attr *attr)
{
	bool up = READ_ONCE(sefa_device_of(ib)->port->up);

	attr->state = up ? IB_PORT_ACTIVE : IB_PORT_DOWN;
	attr->phys_state = up ? IB_PORT_PHYS_STATE_LINK_UP : IB_PORT_PHYS_STATE_DISABLED;
	attr->lmc = 1;
	attr->gid_tbl_len = 1;
	attr->pkey_tbl_len = 1;
	set_lanes(attr, READ_ONCE(sefa_device_of(ib)->gbps));
	attr->max_mtu = IB_MTU_4096;
	attr->active_mtu = IB_MTU_4096;
	attr->max_msg_sz = SEFA_MAX_SEND;
	attr->max_vl_num = 1;
	return 0;
}

int sefa_query_port_speed(struct ib_device *ib, u32 port, u64 *speed)
{
	*speed = 10 * READ_ONCE(sefa_device_of(ib)->gbps);
	return 0;
}

static int get_port_immutable(struct ib_device *ib, u32 port, struct ib_port_immutable *immutable)
{
	immutable->gid_tbl_len = 1;
	immutable->pkey_tbl_len = 1;
	return 0;
}

/* "Ethernet" would make programs take the device for RoCE. */
static enum rdma_link_layer get_link_layer(struct ib_device *ib, u32 port)
{
	return IB_LINK_LAYER_UNSPECIFIED;
}

static int query_gid(struct ib_device *ib, u32 port, int index, union ib_gid *gid)
{
	struct in6_addr address = sefa_port_address(sefa_device_of(ib)->port);

	memcpy(gid->raw, &address, sizeof(gid->raw));
	return 0;
}

static int query_pkey(struct ib_device *ib, u32 port, u16 index, u16 *pkey)
{
	if (index)
		return -EINVAL;
	*pkey = DEFAULT_PKEY;
	return 0;
}

const struct ib_device_ops sefa_query_ops = {
	.get_link_layer = get_link_layer,
	.get_port_immutable = get_port_immutable,
	.query_device = query_device,
	.query_gid = query_gid,
	.query_pkey = query_pkey,
	.query_port = query_port,
};
