/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Every difference between the kernels that the module builds for. */
#ifndef SEFA_COMPAT_H
#define SEFA_COMPAT_H

#include <linux/hrtimer.h>
#include <linux/timer.h>
#include <linux/version.h>

/* Before, a pin for reading took the zero page, or a file's, where a write makes a copy. */
#define SEFA_READ_PINS_UNSHARE (KERNEL_VERSION(6, 2, 0) <= LINUX_VERSION_CODE)

#if KERNEL_VERSION(6, 2, 0) > LINUX_VERSION_CODE
#define dma_buf_map_attachment_unlocked dma_buf_map_attachment
#define dma_buf_unmap_attachment_unlocked dma_buf_unmap_attachment
#define timer_delete_sync del_timer_sync
#endif

#if KERNEL_VERSION(6, 3, 0) > LINUX_VERSION_CODE
#define vm_flags_set(area, flags) ((area)->vm_flags |= (flags))
#define vm_flags_clear(area, flags) ((area)->vm_flags &= ~(flags))
#endif

/* An older RDMA core knows no faster lane than NDR. */
#if KERNEL_VERSION(6, 7, 0) > LINUX_VERSION_CODE
#define SEFA_SPEED_XDR IB_SPEED_NDR
#else
#define SEFA_SPEED_XDR IB_SPEED_XDR
#endif

#if KERNEL_VERSION(6, 11, 0) > LINUX_VERSION_CODE
#define SEFA_CREATE_CQ_ARG struct ib_udata
#define sefa_create_cq_udata(arg) (arg)
#define SEFA_REG_DMABUF_MR_ARGS struct ib_udata *udata
#else
#define SEFA_CREATE_CQ_ARG struct uverbs_attr_bundle
#define sefa_create_cq_udata(arg) (&(arg)->driver_udata)
#if KERNEL_VERSION(6, 17, 0) > LINUX_VERSION_CODE
#define SEFA_REG_DMABUF_MR_ARGS struct uverbs_attr_bundle *attrs
#else
#define SEFA_REG_DMABUF_MR_ARGS struct ib_dmah *dmah, struct uverbs_attr_bundle *attrs
#endif
#endif

#if KERNEL_VERSION(6, 13, 0) > LINUX_VERSION_CODE
#define SEFA_IMPORT_NS(name) MODULE_IMPORT_NS(name)
#else
#define SEFA_IMPORT_NS(name) MODULE_IMPORT_NS(#name)
#endif

/* Where a device may be incoherent, unmapping its buffers would discard what the CPU wrote. */
#if !defined(CONFIG_ARCH_HAS_SYNC_DMA_FOR_CPU) && !defined(CONFIG_ARCH_HAS_SYNC_DMA_FOR_DEVICE)
#define sefa_set_dma_coherent(dev) ((void)(dev))
#elif KERNEL_VERSION(7, 2, 0) <= LINUX_VERSION_CODE
#define sefa_set_dma_coherent(dev) dev_set_dma_coherent(dev)
#else
#define sefa_set_dma_coherent(dev) ((dev)->dma_coherent = true)
#endif

/* Timers run in softirq, like the rest of the data path. */
static inline void sefa_timer_setup(struct hrtimer *timer,
				    enum hrtimer_restart (*function)(struct hrtimer *))
{
#if KERNEL_VERSION(6, 13, 0) > LINUX_VERSION_CODE
	hrtimer_init(timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_SOFT);
	timer->function = function;
#else
	hrtimer_setup(timer, function, CLOCK_MONOTONIC, HRTIMER_MODE_REL_SOFT);
#endif
}

#if KERNEL_VERSION(6, 17, 0) > LINUX_VERSION_CODE
#define SEFA_REG_MR_ARGS struct ib_udata *udata
#define sefa_reg_mr_has_dma_handle() false
#define sefa_udp4_xmit(...) udp_tunnel_xmit_skb(__VA_ARGS__)
#define sefa_udp6_xmit(...) udp_tunnel6_xmit_skb(__VA_ARGS__)
#else
#define SEFA_REG_MR_ARGS struct ib_dmah *dmah, struct ib_udata *udata
#define sefa_reg_mr_has_dma_handle() (dmah)
#define sefa_udp4_xmit(...) udp_tunnel_xmit_skb(__VA_ARGS__, 0)
#define sefa_udp6_xmit(...) udp_tunnel6_xmit_skb(__VA_ARGS__, 0)
#endif

/* Kbuild sets SEFA_CORE_HAS_* from the headers. driver/newer_verbs.c makes up for the core. */
#if defined(SEFA_CORE_HAS_COMP_CNTR) && !SEFA_CORE_HAS_COMP_CNTR
struct ib_comp_cntr {
	struct ib_device *device;
};

struct ib_comp_cntr_caps {
	u64 max_value;
	u32 max_counters;
	u32 supported_qp_attach_ops;
};

struct ib_qp_attach_comp_cntr_attr {
	u32 op_mask;
};

enum ib_comp_cntr_entry {
	IB_COMP_CNTR_ENTRY_COMP,
	IB_COMP_CNTR_ENTRY_ERR,
};

enum ib_comp_cntr_modify_op {
	IB_COMP_CNTR_MODIFY_OP_SET,
	IB_COMP_CNTR_MODIFY_OP_INC,
};
#endif

/* The first cores to know a CQ's external memory map it themselves, which takes a DMA device. */
#define SEFA_MAY_IMPORT_CQ_BUFFER (!SEFA_CORE_HAS_CQ_BUFFER || SEFA_CORE_HAS_GET_CQ_BUF)

struct net;
struct socket;
struct udp_tunnel_sock_cfg;

typedef void sefa_old_tunnel_setup(struct net *, struct socket *, struct udp_tunnel_sock_cfg *);

/* Its socket became a struct sock in stable releases too, so the version does not tell. */
#define SEFA_TUNNEL_SETUP_TAKES_SOCKET __same_type(setup_udp_tunnel_sock, sefa_old_tunnel_setup)

#endif /* SEFA_COMPAT_H */
