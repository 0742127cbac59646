// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "../memory/dmabuf.h"
#include "../memory/pinned.h"
#include "command.h"
#include "comp_cntr.h"

#define ALL_OPS (BIT(SEFA_NR_COUNTED_OPS) - 1)

#define refuse(device, ...) sefa_refuse(device, SEFA_CMDS_ERR, __VA_ARGS__)

int sefa_query_comp_cntr_caps(struct ib_device *ib, struct ib_comp_cntr_caps *caps,
			      struct uverbs_attr_bundle *attrs)
{
	struct sefa_device *device = sefa_device_of(ib);

	if (!(device->caps & SEFA_CAP_COMP_CNTR))
		return -EOPNOTSUPP;
	caps->max_counters = device->limits[SEFA_MAX_COMP_CNTR];
	caps->max_value = SEFA_COMP_CNTR_MAX_VALUE;
	caps->supported_qp_attach_ops = ALL_OPS;
	return 0;
}

static struct sefa_backing *pin_word(u64 address, const char **why)
{
	struct sefa_backing *backing = sefa_pin_for_mr(address, sizeof(u64), true);

	*why = "it is not mapped for writing";
	if (backing != ERR_PTR(-EDQUOT))
		return backing;
	*why = "it would pass the memlock limit; raise ulimit -l";
	return ERR_PTR(-ENOMEM);
}

static int make_tally(struct sefa_device *device, struct uverbs_attr_bundle *attrs, u16 id,
		      struct sefa_tally *tally)
{
	struct sefa_comp_cntr_buffer buffer;
	struct sefa_backing *backing;
	const char *why;
	int err = uverbs_copy_from(&buffer, attrs, id);

	if (err)
		return err;
	if (buffer.flags || buffer.type > SEFA_COMP_CNTR_AT_ADDRESS)
		return refuse(device, -EINVAL, "a counter's buffer has an unknown type or flag");
	if (buffer.length < sizeof(u64) || !IS_ALIGNED(buffer.addr, sizeof(u64)))
		return refuse(device, -EINVAL, "a counter's buffer must be 8 aligned bytes");
	if (buffer.type == SEFA_COMP_CNTR_IN_DMABUF)
		backing = sefa_dmabuf_get(buffer.fd, buffer.addr, sizeof(u64), &why);
	else
		backing = pin_word(buffer.addr, &why);
	if (IS_ERR(backing))
		return refuse(device, PTR_ERR(backing), "cannot use a counter's buffer: %s", why);
	sefa_tally_init(tally, backing);
	return 0;
}

/* Also undoes a counter that was only partly made. */
int sefa_destroy_comp_cntr(struct ib_comp_cntr *ib)
{
	struct sefa_ib_comp_cntr *cntr = sefa_ib_of(comp_cntr, ib);
	struct sefa_device *device = sefa_device_of(ib->device);

	/* Not explained: when a process ends, the core tries each object until all have gone. */
	if (atomic_read_acquire(&cntr->uses))
		return -EBUSY;
	sefa_tally_destroy(&cntr->counter.successes);
	sefa_tally_destroy(&cntr->counter.errors);
	sefa_unclaim(device, SEFA_MAX_COMP_CNTR);
	return 0;
}

int sefa_create_comp_cntr(struct ib_comp_cntr *ib, struct uverbs_attr_bundle *attrs)
{
	struct sefa_comp_cntr *counter = &sefa_ib_of(comp_cntr, ib)->counter;
	struct sefa_device *device = sefa_device_of(ib->device);
	int err;

	if (!(device->caps & SEFA_CAP_COMP_CNTR))
		return refuse(device, -EOPNOTSUPP, "the device has completion_counters off");
	err = sefa_claim(device, SEFA_MAX_COMP_CNTR);
	if (err)
		return err;
	err = make_tally(device, attrs, SEFA_ATTR_CREATE_COMP_CNTR_COMP_BUFFER,
			 &counter->successes) ?:
	      make_tally(device, attrs, SEFA_ATTR_CREATE_COMP_CNTR_ERR_BUFFER, &counter->errors);
	if (err)
		sefa_destroy_comp_cntr(ib);
	return err;
}

/* NULL, after saying so, if there is no such entry. */
static struct sefa_tally *tally_of(struct ib_comp_cntr *ib, enum ib_comp_cntr_entry entry)
{
	struct sefa_comp_cntr *counter = &sefa_ib_of(comp_cntr, ib)->counter;

	if (entry == IB_COMP_CNTR_ENTRY_COMP)
		return &counter->successes;
	if (entry == IB_COMP_CNTR_ENTRY_ERR)
		return &counter->errors;
	refuse(sefa_device_of(ib->device), -EINVAL, "a counter has no entry %u", entry);
	return NULL;
}

int sefa_modify_comp_cntr(struct ib_comp_cntr *ib, enum ib_comp_cntr_entry entry,
			  enum ib_comp_cntr_modify_op op, u64 value)
{
	struct sefa_device *device = sefa_device_of(ib->device);
	struct sefa_tally *tally = tally_of(ib, entry);

	sefa_count_command(device);
	if (!tally)
		return -EINVAL;
	if (value > SEFA_COMP_CNTR_MAX_VALUE)
		return refuse(device, -EINVAL, "a counter goes up to %u, not %llu",
			      SEFA_COMP_CNTR_MAX_VALUE, value);
	if (op == IB_COMP_CNTR_MODIFY_OP_SET)
		sefa_tally_set(tally, value);
	else if (op == IB_COMP_CNTR_MODIFY_OP_INC)
		sefa_tally_add(tally, value);
	else
		return refuse(device, -EINVAL, "a counter can only be set or added to");
	return 0;
}

int sefa_read_comp_cntr(struct ib_comp_cntr *ib, enum ib_comp_cntr_entry entry, u64 *value)
{
	struct sefa_tally *tally = tally_of(ib, entry);

	if (!tally)
		return -EINVAL;
	*value = sefa_tally_read(tally);
	return 0;
}

static int attach(struct sefa_ib_qp *qp, struct sefa_ib_comp_cntr *cntr, unsigned long op_mask)
{
	struct sefa_device *device = sefa_device_of(qp->ib.device);
	int op;

	lockdep_assert_held(&qp->lock);
	if (!op_mask || op_mask & ~ALL_OPS)
		return refuse(device, -EINVAL, "an op mask has some of the bits %#lx, not %#lx",
			      ALL_OPS, op_mask);
	if (qp->state != IB_QPS_RESET && qp->state != IB_QPS_INIT)
		return refuse(device, -EINVAL, "QP %u takes a counter only in RESET or INIT",
			      qp->ib.qp_num);
	for_each_set_bit(op, &op_mask, SEFA_NR_COUNTED_OPS)
		if (qp->comp_cntrs[op])
			return refuse(device, -EBUSY, "QP %u has a counter for op mask %#lx",
				      qp->ib.qp_num, BIT(op));
	for_each_set_bit(op, &op_mask, SEFA_NR_COUNTED_OPS) {
		qp->comp_cntrs[op] = cntr;
		atomic_inc(&cntr->uses);
	}
	sefa_qp_attach(qp->qp, &cntr->counter, op_mask);
	return 0;
}

int sefa_qp_attach_comp_cntr(struct ib_qp *ib_qp, struct ib_comp_cntr *ib,
			     struct ib_qp_attach_comp_cntr_attr *attr)
{
	struct sefa_ib_qp *qp = sefa_ib_of(qp, ib_qp);
	int err;

	sefa_count_command(sefa_device_of(ib->device));
	mutex_lock(&qp->lock);
	err = attach(qp, sefa_ib_of(comp_cntr, ib), attr->op_mask);
	mutex_unlock(&qp->lock);
	return err;
}

void sefa_comp_cntrs_detach(struct sefa_ib_qp *qp)
{
	int op;

	for (op = 0; op < SEFA_NR_COUNTED_OPS; op++)
		if (qp->comp_cntrs[op])
			atomic_dec_return_release(&qp->comp_cntrs[op]->uses);
}
