/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The fabric object, and the list of live handles that hints may name. */
#ifndef SEFA_FI_FABRIC_H
#define SEFA_FI_FABRIC_H

#include "base/list.h"

#include <rdma/fi_eq.h>

struct domain;

struct fabric {
	struct fid_fabric fid;
	struct link link;
	struct list domains;
	unsigned int event_queues;
};

/* What fi_getinfo must know of a domain that the hints name. */
struct domain_traits {
	const struct device *device;
	enum fi_threading threading;
	enum fi_progress progress;
	int mr_mode;
};

int fabric_open(struct fi_fabric_attr *attr, struct fid_fabric **fid, void *context);
void fabric_add_domain(struct fabric *fabric, struct domain *domain);
void fabric_remove_domain(struct fabric *fabric, struct domain *domain);

/* True if each handle given is ours and open, and they belong together. */
bool fabric_recognises(const struct fid_fabric *fabric, const struct fid_domain *domain,
		       struct domain_traits *traits);

int eq_open(struct fid_fabric *fid, struct fi_eq_attr *attr, struct fid_eq **result, void *context);
int eq_try_wait(struct fid *fid);

#endif /* SEFA_FI_FABRIC_H */
