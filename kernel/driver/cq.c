// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Making and destroying completion queues. */
#include "../memory/dmabuf.h"
#include "efa/locator.h"
#include "command.h"
#include "external_cq.h"
#include "mmap.h"

#define KNOWN_FLAGS (SEFA_CREATE_CQ_CHANNEL | SEFA_CREATE_CQ_SGID | SEFA_CREATE_CQ_REQ_ID_64)

#define refuse(device, ...) sefa_refuse(device, SEFA_CREATE_CQ_ERR, __VA_ARGS__)

static void raise_event(struct sefa_cq *cq)
{
	struct ib_cq *ib = &container_of(cq, struct sefa_ib_cq, cq)->ib;

	ib->comp_handler(ib, ib->cq_context);
}

static void locate_reader(struct sefa_cq *cq)
{
	sefa_locator_ask(container_of(cq, struct sefa_ib_cq, cq)->locator);
}

static bool has_entry_size(const struct sefa_device *device,
			   const struct sefa_create_cq_cmd *command)
{
	if (command->entry_size == SEFA_CQE_SHORT_SIZE)
		return !(command->flags & SEFA_CREATE_CQ_SGID);
	if (command->entry_size == SEFA_CQE_LONG_SIZE)
		return device->type->native;
	return command->entry_size == sizeof(struct sefa_cqe);
}

static int check(struct sefa_device *device, const struct ib_cq_init_attr *attr,
		 const struct sefa_create_cq_cmd *command)
{
	const struct sefa_profile *profile = device->profile;

	if (attr->flags)
		return refuse(device, -EOPNOTSUPP, "there are no CQ flags");
	if (!is_power_of_2(attr->cqe) || attr->cqe > device->limits[SEFA_MAX_CQE])
		return refuse(device, -EINVAL, "a CQ holds a power of two up to %u entries, not %u",
			      device->limits[SEFA_MAX_CQE], attr->cqe);
	if (command->comp_mask || memchr_inv(command->reserved, 0, sizeof(command->reserved)) ||
	    command->flags & ~KNOWN_FLAGS)
		return refuse(device, -EINVAL, "the CQ command has an unknown flag or field");
	if (command->num_sub_cqs != device->limits[SEFA_SUB_CQS])
		return refuse(device, -EINVAL, "a CQ has %u sub-CQs, not %u",
			      device->limits[SEFA_SUB_CQS], command->num_sub_cqs);
	if (!has_entry_size(device, command))
		return refuse(device, -EINVAL, "a CQE cannot have %u bytes", command->entry_size);
	if (command->flags & SEFA_CREATE_CQ_CHANNEL && !(device->caps & SEFA_CAP_CQ_EVENTS))
		return refuse(device, -EOPNOTSUPP, "profile %s has no CQ events", profile->name);
	if (command->flags & SEFA_CREATE_CQ_SGID && !(device->caps & SEFA_CAP_CQ_SGID))
		return refuse(device, -EOPNOTSUPP, "profile %s has no source GIDs", profile->name);
	if (command->flags & SEFA_CREATE_CQ_REQ_ID_64 && !(device->caps & SEFA_CAP_REQ_ID_64))
		return refuse(device, -EOPNOTSUPP, "the device has request_ids_64 off");
	return 0;
}

static u32 least_depth(const struct sefa_device *device, const struct sefa_create_cq_cmd *command)
{
	/* A fault locates the reader in one sub-CQ, so no two may share a page. */
	if (command->num_sub_cqs > 1)
		return PAGE_SIZE / command->entry_size;
	return device->type->native ? 1 : 2 * SEFA_CQ_GAP;
}

static int map_own_ring(struct sefa_ib_cq *cq, size_t size, struct ib_udata *udata)
{
	struct ib_ucontext *context = &sefa_context_of(udata)->ib;
	struct sefa_create_cq_resp response = { .comp_mask = SEFA_CREATE_CQ_RESP_DOORBELL };

	if (!sefa_device_of(cq->ib.device)->type->native) {
		cq->locator = sefa_locator_create();
		if (!cq->locator)
			return -ENOMEM;
	}
	cq->ring = sefa_mmap_create(context, size, false,
				    cq->locator ? &cq->locator->trap : NULL);
	cq->doorbell = sefa_mmap_create(context, PAGE_SIZE, true, NULL);
	if (!cq->ring || !cq->doorbell)
		return -ENOMEM;
	cq->cq.ring = cq->ring->memory;
	cq->cq.doorbell = cq->doorbell->memory;
	cq->cq.locate_reader = cq->locator ? locate_reader : NULL;
	response.ring_key = cq->ring->key;
	response.ring_size = cq->ring->size;
	response.doorbell_key = cq->doorbell->key;
	return sefa_respond(udata, &response, sizeof(response));
}

static int map_external_ring(struct sefa_ib_cq *cq, struct ib_udata *udata)
{
	struct sefa_create_cq_resp no_mappings = {};

	cq->cq.ring = sefa_dmabuf_vmap(cq->external);
	return cq->cq.ring ? sefa_respond(udata, &no_mappings, sizeof(no_mappings)) : -ENOMEM;
}

static int make_ring(struct sefa_ib_cq *cq, const struct sefa_create_cq_cmd *command,
		     struct ib_udata *udata)
{
	struct sefa_device *device = sefa_device_of(cq->ib.device);
	size_t row = command->num_sub_cqs * command->entry_size;
	struct sefa_backing *external;
	int err;

	external = sefa_external_cq_get(device, rdma_udata_to_uverbs_attr_bundle(udata),
					cq->cq.depth * row);
	if (IS_ERR(external))
		return PTR_ERR(external);
	cq->external = external;
	if (external) {
		err = map_external_ring(cq, udata);
	} else {
		cq->cq.depth = max(cq->cq.depth, least_depth(device, command));
		err = map_own_ring(cq, cq->cq.depth * row, udata);
	}
	return err ? refuse(device, err, "cannot make a CQ's ring") : 0;
}

static void release(struct sefa_ib_cq *cq)
{
	if (cq->external)
		cq->external->ops->release(cq->external);
	if (cq->locator)
		sefa_locator_destroy(cq->locator);
	sefa_mmap_remove(cq->ring);
	sefa_mmap_remove(cq->doorbell);
	sefa_unclaim(sefa_device_of(cq->ib.device), SEFA_MAX_CQ);
}

static int create_cq(struct ib_cq *ib, const struct ib_cq_init_attr *attr, SEFA_CREATE_CQ_ARG *arg)
{
	struct sefa_device *device = sefa_device_of(ib->device);
	struct ib_udata *udata = sefa_create_cq_udata(arg);
	struct sefa_ib_cq *cq = sefa_ib_of(cq, ib);
	struct sefa_create_cq_cmd command;
	int err;

	err = sefa_read_command(device, SEFA_CREATE_CQ_ERR, udata, &command, sizeof(command)) ?:
	      check(device, attr, &command) ?: sefa_claim(device, SEFA_MAX_CQ);
	if (err)
		return err;
	cq->req_id_64 = command.flags & SEFA_CREATE_CQ_REQ_ID_64;
	cq->cq = (struct sefa_cq){
		.nic = device->nic,
		.depth = attr->cqe,
		.entry_size = command.entry_size,
		.with_source_gid = command.flags & SEFA_CREATE_CQ_SGID,
		.raise_event = raise_event,
	};
	err = make_ring(cq, &command, udata);
	if (err) {
		release(cq);
		return err;
	}
	ib->cqe = cq->cq.depth;
	/* Only a doorbell can arm a CQ. */
	if (command.flags & SEFA_CREATE_CQ_CHANNEL && cq->doorbell)
		cq->cq.arming = device->type->native ? SEFA_ARM_BY_COUNT : SEFA_ARM_BY_SEQUENCE;
	sefa_cq_init(&cq->cq);
	if (cq->locator)
		sefa_locator_attach(cq->locator, &cq->cq, cq->ring);
	return 0;
}

static int destroy_cq(struct ib_cq *ib, struct ib_udata *udata)
{
	struct sefa_ib_cq *cq = sefa_ib_of(cq, ib);

	if (cq->locator)
		sefa_locator_attach(cq->locator, NULL, NULL);
	sefa_cq_destroy(&cq->cq);
	release(cq);
	return 0;
}

const struct ib_device_ops sefa_cq_ops = {
	.create_cq = create_cq,
	.destroy_cq = destroy_cq,

	INIT_RDMA_OBJ_SIZE(ib_cq, sefa_ib_cq, ib),
};
