/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One libfabric endpoint, with its AV and one CQ. */
#ifndef SEFA_BENCH_ENDPOINT_H
#define SEFA_BENCH_ENDPOINT_H

#include "common.h"

#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

#define MAX_ADDRESS_SIZE 64
#define CHECK(call) check(call, #call)

extern struct fid_av *av;
extern struct fid_cq *cq;
extern struct fid_ep *ep;
extern size_t inject_size;

/* The fabric and the domain may be NULL. */
void open_endpoint(const char *provider, const char *fabric_name, const char *domain_name,
		   uint64_t caps);
/* Tells the other end of the connection our address, and inserts its own. */
fi_addr_t exchange_addresses(int connection);
/* Returns how many operations have completed. */
size_t poll_cq(void);
/* Ends the program unless the result is 0. */
void check(long result, const char *call);

#endif /* SEFA_BENCH_ENDPOINT_H */
