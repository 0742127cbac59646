/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Every difference between the kernels that the module builds for. */
#ifndef SEFA_COMPAT_H
#define SEFA_COMPAT_H

#include <linux/hrtimer.h>
#include <linux/memcontrol.h>
#include <linux/mm.h>
#include <linux/version.h>
#include <net/udp_tunnel.h>

/* Pins pages that will still be the process's own once it has written to them. */
static inline int sefa_pin_unshared(unsigned long start, int count, unsigned int flags,
				    struct page **pages)
{
#if KERNEL_VERSION(6, 2, 0) > LINUX_VERSION_CODE
	/* A pin for reading would take the zero page, or a file's, where a write makes a copy. */
	unsigned int copy = flags & FOLL_WRITE ? 0 : FOLL_WRITE | FOLL_FORCE;
	int pinned = pin_user_pages_fast(start, count, flags | copy, pages);

	/* A shared mapping that is read-only has no copy to make. It may end after one page. */
	return pinned > 0 ? pinned : pin_user_pages_fast(start, 1, flags, pages);
#else
	return pin_user_pages_fast(start, count, flags, pages);
#endif
}

/* Another reference, for mem_cgroup_put(). */
static inline struct mem_cgroup *sefa_memcg_get(struct mem_cgroup *memcg)
{
#ifdef CONFIG_MEMCG
	if (memcg)
		css_get(&memcg->css);
#endif
	return memcg;
}

#if KERNEL_VERSION(6, 3, 0) > LINUX_VERSION_CODE
static inline void vm_flags_mod(struct vm_area_struct *vma, vm_flags_t set, vm_flags_t clear)
{
	vma->vm_flags = (vma->vm_flags | set) & ~clear;
}
#endif

#if KERNEL_VERSION(6, 11, 0) > LINUX_VERSION_CODE
#define SEFA_CREATE_CQ_ARG struct ib_udata
#define sefa_create_cq_udata(arg) (arg)
#else
#define SEFA_CREATE_CQ_ARG struct uverbs_attr_bundle
#define sefa_create_cq_udata(arg) (&(arg)->driver_udata)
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

typedef void sefa_old_tunnel_setup(struct net *, struct socket *, struct udp_tunnel_sock_cfg *);

/* The argument became a struct sock in stable releases too, so the version does not tell. */
static inline void sefa_tunnel_setup(struct net *net, struct socket *socket,
				     struct udp_tunnel_sock_cfg *config)
{
	setup_udp_tunnel_sock(net,
			      __builtin_choose_expr(__same_type(setup_udp_tunnel_sock,
								sefa_old_tunnel_setup),
						    socket, socket->sk), config);
}

#endif /* SEFA_COMPAT_H */
