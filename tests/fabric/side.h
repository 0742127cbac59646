/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One end of a libfabric test. Waiting on any side makes progress on all of them. */
#ifndef TESTS_SIDE_H
#define TESTS_SIDE_H

#include <check.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <stdlib.h>
#include <string.h>

#define API FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION)
#define USUAL_CAPS (FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | FI_DIRECTED_RECV | FI_FENCE)
#define REMOTE (FI_REMOTE_READ | FI_REMOTE_WRITE)
#define CONTEXT(number) ((void *)(uintptr_t)(number))
#define ADDRESS_SIZE 32
#define SERVICE "9228"
/* More messages than it takes to set a ring up. */
#define WARM_UP 16

/* Older headers lack these. */
enum {
	OPT_CUDA_API_PERMITTED = 10,
	OPT_SHARED_MEMORY_PERMITTED,
	OPT_MAX_MSG_SIZE,
	OPT_INJECT_MSG_SIZE = 16,
	OPT_RNR_RETRY = -(0xefa << 16),
	OPT_EMULATED_READ,
	OPT_EMULATED_WRITE,
	OPT_EMULATED_ATOMICS,
	OPT_USE_DEVICE_RDMA,
	OPT_SENDRECV_IN_ORDER,
	OPT_WRITE_IN_ORDER,
	OPT_HOMOGENEOUS_PEERS,
	OPT_USE_UNSOLICITED_WRITE_RECV,
};

/* Zero gives a default. */
struct plan {
	int host, rail;
	uint64_t extra_caps;
	enum fi_ep_type type;
	enum fi_threading threading;
	enum fi_progress progress;
	enum fi_wait_obj wait;
	uint64_t bind_flags, tx_flags;
	int option; /* a bool to set before fi_enable */
	bool option_value;
	bool stays_disabled;
	const char *service;
	int mr_mode; /* given to fi_domain, whatever fi_getinfo said */
	uint64_t caps, mode; /* of the hints */
	const struct side *shares; /* its domain and AV */
};

struct side {
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_cq *cq;
	struct fid_ep *ep;
	fi_addr_t peer;
	int host;
	bool owns_domain;
	bool is_paused; /* waiting elsewhere makes no progress here */
};

struct fi_info *make_hints(uint64_t caps);
struct side *side_open(struct plan plan);
/* Closes only the endpoint. */
void side_stop(struct side *side);
fi_addr_t introduce(struct side *to, const struct side *who);
/* By node and service alone. The service is on host 2. */
fi_addr_t introduce_service(struct side *to);
/*
 * a is on host 1, and b on host 2, or on host 1 too if the test's argument is "local". With "rings"
 * they have also talked for long enough to use shared memory.
 */
void open_pair(struct side **a, struct side **b, struct plan plan);
struct fid_mr *expose(struct side *side, void *memory, size_t size, uint64_t key);
struct fid_cntr *count(struct side *side, uint64_t flags);

/* Forks. The child starts with no sides, and ends with the process. */
pid_t fork_sides(void);
/* Checks that the child exits with status 0. */
void await_child(pid_t child);

void progress(void);
/* Retries on -FI_EAGAIN. */
#define POST(call)                                                                                 \
	({                                                                                         \
		ssize_t result_;                                                                   \
                                                                                                   \
		UNTIL ((result_ = (call)) != -FI_EAGAIN)                                           \
			progress();                                                                \
		OK(result_);                                                                       \
	})

/* err is 0 for a success. */
struct fi_cq_err_entry next_entry(struct side *side, fi_addr_t *source);
#define ENDS(side, code)                                                                           \
	({                                                                                         \
		struct fi_cq_err_entry entry_ = next_entry(side, NULL);                            \
                                                                                                   \
		EQUAL(entry_.err, code);                                                           \
		entry_;                                                                            \
	})
#define SUCCEEDS(side) ENDS(side, 0)
void stays_quiet(struct side *side);
/* Sends one checked message from one side to the other. */
void exchange(struct side *from, struct side *to, size_t size);
size_t heap_bytes(void);
/* Checks how many objects of a kind, as `rdma resource` names it, host 1 has. */
void has_resources(const char *kind, int wanted);

#endif /* TESTS_SIDE_H */
