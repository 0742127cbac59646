// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The provider's entry point, and the calls of fi_fabric(3). */
#include "api/api.h"

/* After the program's own exit handlers, and before libfabric's. */
__attribute__((destructor)) static void sfi_linger_at_exit(void)
{
	sfi_fabric_seize_domains(sfi_linger_domains);
}

static int sfi_fabric_try_wait(struct fid_fabric *fabric, struct fid **fids, int count)
{
	int err = 0;

	for (int i = 0; i < count && !err; i++) {
		if (fids[i]->fclass == FI_CLASS_CQ)
			err = sfi_cq_try_wait(OBJECT(fids[i], cq));
		else if (fids[i]->fclass == FI_CLASS_CNTR)
			err = sfi_counter_try_wait(OBJECT(fids[i], counter));
		else if (fids[i]->fclass == FI_CLASS_EQ)
			err = sfi_eq_try_wait(fids[i]);
		else
			err = refuse(FI_EINVAL, FABRIC, "fi_trywait takes CQs, counters and EQs");
	}
	return err;
}

static int sfi_fabric_close(struct fid *fid)
{
	struct fabric *fabric = OBJECT(fid, fabric);
	int err = sfi_fabric_remove(fabric);

	if (!err)
		free(fabric);
	return err;
}

static UNSUPPORTED(int, no_passive_ep, struct fid_fabric *fabric, struct fi_info *info,
		   struct fid_pep **pep, void *context);
static UNSUPPORTED(int, no_wait_open, struct fid_fabric *fabric, struct fi_wait_attr *attr,
		   struct fid_wait **set);

/*
 * aws-ofi-nccl warns at each query unless it can ask for mixed_hmem_iov, and a yes turns on its
 * eager messages. With manual progress, it may then write into a receive that one of those has
 * taken. So the answer is no, although iovs may be mixed.
 */
static bool sfi_fabric_has_feature(const char *name)
{
	return false;
}

/* FI_EFA_FEATURE_OPS and struct fi_efa_feature_ops, which older headers lack. */
static int sfi_fabric_open_ops(struct fid *fid, const char *name, uint64_t flags, void **ops,
			       void *context)
{
	static struct {
		bool (*query)(const char *name);
	} features = { sfi_fabric_has_feature };

	if (strcmp(name, "efa feature ops") != 0)
		return -FI_ENOSYS;
	*ops = &features;
	return 0;
}

static struct fi_ops fid_ops = {
	.size = sizeof(fid_ops),
	.close = sfi_fabric_close,
	.bind = sfi_no_bind,
	.control = sfi_no_control,
	.ops_open = sfi_fabric_open_ops,
};

static struct fi_ops_fabric fabric_ops = {
	.size = sizeof(fabric_ops),
	.domain = sfi_domain_open,
	.passive_ep = no_passive_ep,
	.eq_open = sfi_eq_open,
	.wait_open = no_wait_open,
	.trywait = sfi_fabric_try_wait,
};

static int sfi_fabric_open(struct fi_fabric_attr *attr, struct fid_fabric **fid, void *context)
{
	struct fabric *fabric;

	if (attr->name && strcmp(attr->name, PROVIDER_NAME) != 0)
		return -FI_ENODATA;
	fabric = calloc(1, sizeof(*fabric));
	if (!fabric)
		return -FI_ENOMEM;
	fabric->fid = (struct fid_fabric){
		.fid = { FI_CLASS_FABRIC, context, &fid_ops },
		.ops = &fabric_ops,
		.api_version = attr->api_version,
	};
	sfi_fabric_add(fabric);
	*fid = &fabric->fid;
	return 0;
}

FI_EXT_INI;

FI_EXT_INI
{
	sfi_provider.version = FI_VERSION(VERSION_MAJOR, VERSION_MINOR);
	sfi_provider.fi_version = fi_version();
	sfi_provider.getinfo = sfi_info_get;
	sfi_provider.fabric = sfi_fabric_open;
	sfi_settings_read();
	return &sfi_provider;
}
