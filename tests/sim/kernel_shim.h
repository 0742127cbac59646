/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The few kernel types and helpers that the transport uses, for user space. */
#ifndef SIM_KERNEL_SHIM_H
#define SIM_KERNEL_SHIM_H

#include <assert.h>
#include <endian.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s16 s16;
typedef __s32 s32;
typedef __s64 s64;

#define U8_MAX UINT8_MAX
#define U16_MAX UINT16_MAX
#define U32_MAX UINT32_MAX

#define __packed __attribute__((packed))
#define __aligned(n) __attribute__((aligned(n)))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define fallthrough __attribute__((fallthrough))
#undef static_assert
#define static_assert(condition) _Static_assert(condition, #condition)

#define READ_ONCE(x) (x)

#define cpu_to_le16 htole16
#define cpu_to_le32 htole32
#define cpu_to_le64(x) ((u64)htole64(x))
#define le16_to_cpu le16toh
#define le32_to_cpu le32toh
#define le64_to_cpu(x) ((u64)le64toh(x))

#define BIT(n) (1UL << (n))
#define BIT_ULL(n) (1ULL << (n))
#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))
#define DIV_ROUND_UP(n, d) (((n) + (d)-1) / (d))
#define round_down(x, power) ((x) & ~((__typeof__(x))(power)-1))
#define round_up(x, power) round_down((x) + (power)-1, power)
#define div_u64(n, d) ((u64)(n) / (u32)(d))
#define hweight64(x) ((u32)__builtin_popcountll(x))
#define __ffs64(x) ((u32)__builtin_ctzll(x))
#define struct_size(p, member, count) (sizeof(*(p)) + (count) * sizeof((p)->member[0]))
#define container_of(p, type, member) ((type *)((char *)(p)-offsetof(type, member)))

#define SHIM_PICK(a, op, b, x, y)                                                                  \
	({                                                                                         \
		__auto_type x = (a);                                                               \
		__auto_type y = (b);                                                               \
		x op y ? x : y;                                                                    \
	})
#define min(a, b) SHIM_PICK(a, <, b, min_a, min_b)
#define max(a, b) SHIM_PICK(a, >, b, max_a, max_b)
#define min_t(type, a, b) min((type)(a), (type)(b))
#define max_t(type, a, b) max((type)(a), (type)(b))
#define min3(a, b, c) min(min(a, b), c)
#define clamp(x, low, high) min(max(x, low), high)
#define clamp_t(type, x, low, high) clamp((type)(x), (type)(low), (type)(high))

struct list_head {
	struct list_head *next, *prev;
};

static inline void INIT_LIST_HEAD(struct list_head *head)
{
	head->next = head;
	head->prev = head;
}

static inline bool list_empty(const struct list_head *head)
{
	return head->next == head;
}

static inline void shim_link(struct list_head *left, struct list_head *right)
{
	left->next = right;
	right->prev = left;
}

static inline void list_add(struct list_head *node, struct list_head *head)
{
	shim_link(node, head->next);
	shim_link(head, node);
}

static inline void list_add_tail(struct list_head *node, struct list_head *head)
{
	list_add(node, head->prev);
}

/* Like the kernel's, it leaves the node unusable. */
static inline void list_del(struct list_head *node)
{
	shim_link(node->prev, node->next);
	*node = (struct list_head){ NULL, NULL };
}

static inline void list_del_init(struct list_head *node)
{
	list_del(node);
	INIT_LIST_HEAD(node);
}

static inline void list_move(struct list_head *node, struct list_head *head)
{
	list_del(node);
	list_add(node, head);
}

static inline void list_move_tail(struct list_head *node, struct list_head *head)
{
	list_del(node);
	list_add_tail(node, head);
}

static inline void list_splice_init(struct list_head *from, struct list_head *head)
{
	if (list_empty(from))
		return;
	shim_link(from->prev, head->next);
	shim_link(head, from->next);
	INIT_LIST_HEAD(from);
}

#define list_first_entry(head, type, member) container_of((head)->next, type, member)
#define list_first_entry_or_null(head, type, member)                                               \
	(list_empty(head) ? NULL : list_first_entry(head, type, member))
#define list_for_each_entry_safe(at, after, head, member)                                          \
	for (struct list_head *shim_at = (head)->next, *shim_after;                                \
	     shim_at != (head) && (shim_after = shim_at->next, (void)((after) = NULL),             \
				  (at) = container_of(shim_at, __typeof__(*(at)), member));        \
	     shim_at = shim_after)

struct hlist_node {
	struct hlist_node *next, **pprev;
};

struct hlist_head {
	struct hlist_node *first;
};

#define INIT_HLIST_HEAD(head) ((head)->first = NULL)
#define INIT_HLIST_NODE(node) (*(node) = (struct hlist_node){ NULL, NULL })
#define hlist_empty(head) (!(head)->first)
#define hlist_unhashed(node) (!(node)->pprev)
#define hlist_entry container_of
#define hlist_del_init hlist_del

static inline void hlist_add_head(struct hlist_node *node, struct hlist_head *head)
{
	*node = (struct hlist_node){ head->first, &head->first };
	if (node->next)
		node->next->pprev = &node->next;
	head->first = node;
}

static inline void hlist_del(struct hlist_node *node)
{
	*node->pprev = node->next;
	if (node->next)
		node->next->pprev = node->pprev;
	INIT_HLIST_NODE(node);
}

#define hlist_for_each_entry_safe(at, after, head, member)                                         \
	for (struct hlist_node *shim_at = (head)->first;                                           \
	     shim_at &&                                                                            \
	     ((after) = shim_at->next, (at) = container_of(shim_at, __typeof__(*(at)), member));   \
	     shim_at = (after))
#define hlist_for_each_entry(at, head, member)                                                     \
	for (struct hlist_node *shim_at = (head)->first;                                           \
	     shim_at && ((at) = container_of(shim_at, __typeof__(*(at)), member));                 \
	     shim_at = shim_at->next)

#endif /* SIM_KERNEL_SHIM_H */
