/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the files of this folder share. Most are named for a manual page of libfabric. */
#ifndef SEFA_FI_API_H
#define SEFA_FI_API_H

#include "progress/progress.h"
#include "state/fabric.h"

#include <rdma/fi_atomic.h>

#define DEFAULT_QUEUE_SIZE 1024
/* FI_MR_BASIC and FI_MR_SCALABLE, whose names now draw warnings. */
#define LEGACY_MR_BASIC 1
#define LEGACY_MR_SCALABLE 2
/*
 * The ep_attr->protocol for a caller whose hints had FI_CONTEXT, and that may therefore dereference
 * every context. This tells fi_endpoint so without demanding the mode bit. Bit 31 means private.
 */
#define PROTOCOL_WITH_CONTEXTS (1u << 31 | 1)

/* libfabric calls through its tables unchecked, so each entry needs a function of its own type. */
#define UNSUPPORTED(type, name, ...)                                                               \
	type name(__VA_ARGS__)                                                                     \
	{                                                                                          \
		return -FI_ENOSYS;                                                                 \
	}

#define FID_OPS(close_call, bind_call, control_call)                                               \
	{                                                                                          \
		.size = sizeof(struct fi_ops), .close = (close_call), .bind = (bind_call),         \
		.control = (control_call), .ops_open = sfi_no_ops_open,                            \
	}

int sfi_no_bind(struct fid *fid, struct fid *other, uint64_t flags);
int sfi_no_control(struct fid *fid, int command, void *argument);
int sfi_no_ops_open(struct fid *fid, const char *name, uint64_t flags, void **ops, void *context);
/* For the strerror calls: copies text to buffer, if there is one. */
const char *sfi_return_text(const char *text, char *buffer, size_t size);

int sfi_info_get(uint32_t version, const char *node, const char *service, uint64_t flags,
		 const struct fi_info *hints, struct fi_info **info);
/* The capabilities with the kinds and roles that they imply. */
uint64_t sfi_info_full_caps(uint64_t caps);
/* For the calls that take a result of fi_getinfo: loads CUDA if it has FI_HMEM. */
int sfi_info_check_hmem(const struct fi_info *info);
/* For fi_info.nic. libfabric copies, prints and frees it through its fid. NULL without memory. */
struct fid_nic *sfi_nic_describe(const struct device *device, const uint8_t *gid);

struct service {
	struct addrinfo *hosts; /* NULL for this host */
	uint16_t number; /* 0 for none */
};

/* Either may be NULL. False if one is unknown. */
bool sfi_service_resolve(struct service *service, const char *node, const char *name, bool numeric);
void sfi_service_free(struct service *service);
/* Its address on the device with this GID, or as seen from there. False if it has none. */
bool sfi_service_address(const struct service *service, const uint8_t *gid, bool is_source,
			 struct address *address);

int sfi_domain_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **fid,
		    void *context);
int sfi_eq_open(struct fid_fabric *fid, struct fi_eq_attr *attr, struct fid_eq **result,
		void *context);
int sfi_av_open(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **fid,
		void *context);
int sfi_cq_open(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **fid,
		void *context);
int sfi_counter_open(struct fid_domain *domain, struct fi_cntr_attr *attr, struct fid_cntr **fid,
		     void *context);
int sfi_endpoint_open(struct fid_domain *domain, struct fi_info *info, struct fid_ep **fid,
		      void *context);

int sfi_eq_try_wait(struct fid *fid);
int sfi_cq_try_wait(struct cq *cq);
int sfi_counter_try_wait(struct counter *counter);

void sfi_options_init(struct options *options, const struct fi_info *info);
int sfi_options_get(fid_t fid, int level, int name, void *value, size_t *size);
int sfi_options_set(fid_t fid, int level, int name, const void *value, size_t size);

int sfi_atomic_query(struct fid_domain *domain, enum fi_datatype datatype, enum fi_op operation,
		     struct fi_atomic_attr *attr, uint64_t flags);

#define TX_FLAGS(fid) (OBJECT(fid, endpoint)->tx.flags)

struct call {
	fi_addr_t destination;
	void *context;
	uint64_t kind; /* the completion's flags */
	uint64_t flags;
	bool silent; /* one of the inject calls */
	/* Checks msg, which is of the type that it knows, and gives the operation its jobs. */
	int (*add_jobs)(struct operation *operation, const struct call *call);
	const void *msg;
	/* May be NULL. True if it has done the call whole, through a ring and with no operation. */
	bool (*try_at_once)(struct peer *peer, const struct call *call);
};

static inline bool call_reports_success(const struct endpoint *endpoint, const struct call *call)
{
	return !call->silent && (!endpoint->tx.selective || call->flags & FI_COMPLETION);
}

static inline int endpoint_check_usable(const struct endpoint *endpoint)
{
	if (unlikely(!endpoint->channel))
		return refuse(FI_EOPBADSTATE, EP_DATA, "call fi_enable first");
	return unlikely(endpoint->channel->broken) ? -FI_ENODEV : 0;
}

static inline size_t size_limit(const struct endpoint *endpoint, enum transfer kind, uint64_t flags)
{
	return (flags & FI_INJECT ? endpoint->options.inject_size
				  : endpoint->options.max_size)[kind];
}

/* Takes the domain's lock. Gives -FI_EAGAIN if the peer has no room even after progress. */
ssize_t sfi_transmit(struct fid_ep *ep, const struct call *call);

extern struct fi_ops_mr sfi_mr_ops;
extern struct fi_ops_msg sfi_msg_ops;
extern struct fi_ops_tagged sfi_tagged_ops;
extern struct fi_ops_rma sfi_rma_ops;
extern struct fi_ops_atomic sfi_atomic_ops;

#endif /* SEFA_FI_API_H */
