// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* fi_getopt and fi_setopt. An option is a row of the table, and a field of struct options. */
#include "api/api.h"
#include "channel/qp.h"

/* The names are enumerators that older headers lack, so they go by number. */
#define EFA_OPTION(number) (-(0xefa << 16) + (number))
#define PEER_TO_PEER_DISABLED 3

enum {
	GET = 1 << 0,
	SET = 1 << 1,
	EARLY = 1 << 2, /* it shapes the QP or the address, so only before fi_enable */
	OPPOSITE = 1 << 3, /* of its field, a bool */
};

struct option {
	int number;
	unsigned int access;
	const char *name;
	size_t offset, size;
	/* Returns 0 if the endpoint can keep the promise. NULL if it always can. */
	int (*check)(const struct endpoint *endpoint, const struct option *option, size_t value);
};

static int check_max_size(const struct endpoint *endpoint, const struct option *option,
			  size_t value)
{
	size_t limit = endpoint->unreliable ? WIRE_MAX_PAYLOAD : MAX_TRANSFER_SIZE;

	return value > limit ? refuse(FI_EINVAL, EP_CTRL, "%s is at most %zu", option->name, limit)
			     : 0;
}

static int check_inject_size(const struct endpoint *endpoint, const struct option *option,
			     size_t value)
{
	if (value > WIRE_MAX_PAYLOAD)
		return refuse(FI_EINVAL, EP_CTRL, "%s is at most %d", option->name,
			      WIRE_MAX_PAYLOAD);
	return 0;
}

static int check_rnr_retry(const struct endpoint *endpoint, const struct option *option,
			   size_t value)
{
	if (endpoint->channel || value > RNR_FOREVER)
		return refuse(FI_EINVAL, EP_CTRL, "%s is 0 to %d, and set before fi_enable",
			      option->name, RNR_FOREVER);
	return 0;
}

static int check_accelerator(const struct endpoint *endpoint, const struct option *option,
			     size_t value)
{
	return refuse(FI_EINVAL, EP_CTRL, "%s needs an accelerator; sefa moves only host memory",
		      option->name);
}

static int check_shared_memory(const struct endpoint *endpoint, const struct option *option,
			       size_t value)
{
	if (value && settings.shared_memory == CHOICE_OFF)
		return refuse(FI_EINVAL, EP_CTRL, "%s contradicts FI_SEFA_SHARED_MEMORY",
			      option->name);
	return 0;
}

static int check_device_rdma(const struct endpoint *endpoint, const struct option *option,
			     size_t value)
{
	if (settings.use_device_rdma != CHOICE_OPEN && settings.use_device_rdma != !!value)
		return refuse(FI_EINVAL, EP_CTRL, "%s contradicts FI_SEFA_USE_DEVICE_RDMA",
			      option->name);
	return 0;
}

#define OPTION(number, name, field, access, check)                                                 \
	{                                                                                          \
		number, access, "FI_OPT_" #name, offsetof(struct options, field),                  \
			sizeof(((struct options *)0)->field), check                                \
	}

static const struct option table[] = {
	OPTION(0, MIN_MULTI_RECV, min_multi_recv, GET | SET, NULL),
	OPTION(8, FI_HMEM_P2P, peer_to_peer, GET | SET, check_accelerator),
	/* Never stored, so any bool will do for its size. */
	OPTION(10, CUDA_API_PERMITTED, emulated_atomics, SET, check_accelerator),
	OPTION(11, SHARED_MEMORY_PERMITTED, shared_memory, SET | EARLY, check_shared_memory),
	OPTION(12, MAX_MSG_SIZE, max_size[TRANSFER_MSG], GET | SET, check_max_size),
	OPTION(13, MAX_TAGGED_SIZE, max_size[TRANSFER_TAGGED], GET | SET, check_max_size),
	OPTION(14, MAX_RMA_SIZE, max_size[TRANSFER_RMA], GET | SET, check_max_size),
	OPTION(15, MAX_ATOMIC_SIZE, max_size[TRANSFER_ATOMIC], GET | SET, check_max_size),
	OPTION(16, INJECT_MSG_SIZE, inject_size[TRANSFER_MSG], GET | SET, check_inject_size),
	OPTION(17, INJECT_TAGGED_SIZE, inject_size[TRANSFER_TAGGED], GET | SET, check_inject_size),
	OPTION(18, INJECT_RMA_SIZE, inject_size[TRANSFER_RMA], GET | SET, check_inject_size),
	OPTION(19, INJECT_ATOMIC_SIZE, inject_size[TRANSFER_ATOMIC], GET | SET, check_inject_size),
	OPTION(EFA_OPTION(0), EFA_RNR_RETRY, rnr_retry, GET | SET, check_rnr_retry),
	OPTION(EFA_OPTION(1), EFA_EMULATED_READ, device_rdma, GET | OPPOSITE, NULL),
	OPTION(EFA_OPTION(2), EFA_EMULATED_WRITE, device_rdma, GET | OPPOSITE, NULL),
	OPTION(EFA_OPTION(3), EFA_EMULATED_ATOMICS, emulated_atomics, GET, NULL),
	OPTION(EFA_OPTION(4), EFA_USE_DEVICE_RDMA, device_rdma, SET | EARLY, check_device_rdma),
	OPTION(EFA_OPTION(5), EFA_SENDRECV_IN_ORDER_ALIGNED_128_BYTES, receive_in_order,
	       SET | EARLY, NULL),
	OPTION(EFA_OPTION(6), EFA_WRITE_IN_ORDER_ALIGNED_128_BYTES, write_in_order, SET | EARLY,
	       NULL),
	OPTION(EFA_OPTION(7), EFA_HOMOGENEOUS_PEERS, homogeneous_peers, SET, NULL),
	OPTION(EFA_OPTION(8), EFA_USE_UNSOLICITED_WRITE_RECV, unsolicited_writes, SET | EARLY,
	       NULL),
};

void options_init(struct options *options, const struct fi_info *info)
{
	size_t max_size = info->ep_attr->type == FI_EP_DGRAM ? WIRE_MAX_PAYLOAD : MAX_TRANSFER_SIZE;

	*options = (struct options){
		.min_multi_recv = WIRE_MAX_PAYLOAD,
		.rnr_retry = RNR_FOREVER,
		.peer_to_peer = PEER_TO_PEER_DISABLED,
		.shared_memory = settings.shared_memory != CHOICE_OFF,
		.device_rdma = settings.use_device_rdma != CHOICE_OFF,
		.emulated_atomics = true,
		.unsolicited_writes = true,
	};
	for (int transfer = 0; transfer < TRANSFERS; transfer++) {
		options->max_size[transfer] = max_size;
		options->inject_size[transfer] = WIRE_MAX_PAYLOAD;
	}
}

static const struct option *find_option(int level, int number, unsigned int access)
{
	for (size_t i = 0; level == FI_OPT_ENDPOINT && i < ARRAY_SIZE(table); i++)
		if (table[i].number == number && table[i].access & access)
			return &table[i];
	return NULL;
}

int options_get(fid_t fid, int level, int name, void *value, size_t *size)
{
	struct endpoint *endpoint = container_of(fid, struct endpoint, fid.fid);
	const struct option *option = find_option(level, name, GET);

	if (!option)
		return -FI_ENOPROTOOPT;
	if (*size < option->size)
		return refuse(FI_ETOOSMALL, EP_CTRL, "%s takes %zu bytes", option->name,
			      option->size);
	GUARD(endpoint->domain);
	memcpy(value, (char *)&endpoint->options + option->offset, option->size);
	if (option->access & OPPOSITE)
		*(bool *)value = !*(bool *)value;
	*size = option->size;
	return 0;
}

static int set_option(struct endpoint *endpoint, const struct option *option, size_t value)
{
	char *field = (char *)&endpoint->options + option->offset;
	int err = option->check ? option->check(endpoint, option, value) : 0;

	if (err)
		return err;
	if (option->access & EARLY && endpoint->channel && memcmp(field, &value, option->size) != 0)
		return refuse(FI_EOPBADSTATE, EP_CTRL, "%s can change only before fi_enable",
			      option->name);
	memcpy(field, &value, option->size);
	return 0;
}

int options_set(fid_t fid, int level, int name, const void *bytes, size_t size)
{
	struct endpoint *endpoint = container_of(fid, struct endpoint, fid.fid);
	const struct option *option = find_option(level, name, SET);
	size_t value = 0;

	if (!option)
		return -FI_ENOPROTOOPT;
	if (size != option->size)
		return refuse(FI_EINVAL, EP_CTRL, "%s takes %zu bytes", option->name, option->size);
	memcpy(&value, bytes, size);
	GUARD(endpoint->domain);
	return set_option(endpoint, option, size == sizeof(bool) ? !!value : value);
}
