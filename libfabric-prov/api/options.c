// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* fi_getopt and fi_setopt. An option is a row of the table, and a field of struct options. */
#include "api/api.h"

/* The names are enumerators that older headers lack, so they go by number. */
#define EFA_OPTION(number) (-(0xefa << 16) + (number))

enum {
	GET = 1 << 0,
	SET = 1 << 1,
	EARLY = 1 << 2, /* it shapes the QP or the address, so only before fi_enable */
	OPPOSITE = 1 << 3, /* of its field, a bool */
	ACCELERATOR = 1 << 4, /* only an endpoint with FI_HMEM may set it */
};

struct option {
	int number;
	unsigned int access;
	const char *name;
	size_t offset, size;
	size_t most; /* the highest value that may be set */
};

#define OPTION(number, name, field, access, most)                                                  \
	{                                                                                          \
		number, access, "FI_OPT_" #name, offsetof(struct options, field),                  \
			sizeof(((struct options *)0)->field), most                                 \
	}

static const struct option table[] = {
	OPTION(0, MIN_MULTI_RECV, min_multi_recv, GET | SET, SIZE_MAX),
	OPTION(8, FI_HMEM_P2P, peer_to_peer, GET | SET | EARLY | ACCELERATOR, FI_HMEM_P2P_DISABLED),
	OPTION(10, CUDA_API_PERMITTED, cuda_permitted, SET | EARLY | ACCELERATOR, true),
	OPTION(11, SHARED_MEMORY_PERMITTED, shared_memory, SET | EARLY, true),
	OPTION(12, MAX_MSG_SIZE, max_size[TRANSFER_MSG], GET | SET, MAX_TRANSFER_SIZE),
	OPTION(13, MAX_TAGGED_SIZE, max_size[TRANSFER_TAGGED], GET | SET, MAX_TRANSFER_SIZE),
	OPTION(14, MAX_RMA_SIZE, max_size[TRANSFER_RMA], GET | SET, MAX_TRANSFER_SIZE),
	OPTION(15, MAX_ATOMIC_SIZE, max_size[TRANSFER_ATOMIC], GET | SET, MAX_TRANSFER_SIZE),
	OPTION(16, INJECT_MSG_SIZE, inject_size[TRANSFER_MSG], GET | SET, WIRE_MAX_PAYLOAD),
	OPTION(17, INJECT_TAGGED_SIZE, inject_size[TRANSFER_TAGGED], GET | SET, WIRE_MAX_PAYLOAD),
	OPTION(18, INJECT_RMA_SIZE, inject_size[TRANSFER_RMA], GET | SET, WIRE_MAX_PAYLOAD),
	OPTION(19, INJECT_ATOMIC_SIZE, inject_size[TRANSFER_ATOMIC], GET | SET, WIRE_MAX_PAYLOAD),
	OPTION(EFA_OPTION(0), EFA_RNR_RETRY, rnr_retry, GET | SET, RNR_FOREVER),
	OPTION(EFA_OPTION(1), EFA_EMULATED_READ, device_rdma, GET | OPPOSITE, true),
	OPTION(EFA_OPTION(2), EFA_EMULATED_WRITE, device_rdma, GET | OPPOSITE, true),
	OPTION(EFA_OPTION(3), EFA_EMULATED_ATOMICS, emulated_atomics, GET, true),
	OPTION(EFA_OPTION(4), EFA_USE_DEVICE_RDMA, device_rdma, SET | EARLY, true),
	OPTION(EFA_OPTION(5), EFA_SENDRECV_IN_ORDER_ALIGNED_128_BYTES, receive_in_order,
	       SET | EARLY, true),
	OPTION(EFA_OPTION(6), EFA_WRITE_IN_ORDER_ALIGNED_128_BYTES, write_in_order, SET | EARLY,
	       true),
	OPTION(EFA_OPTION(7), EFA_HOMOGENEOUS_PEERS, homogeneous_peers, SET, true),
	OPTION(EFA_OPTION(8), EFA_USE_UNSOLICITED_WRITE_RECV, unsolicited_writes, SET | EARLY,
	       true),
};

void sfi_options_init(struct options *options, const struct fi_info *info)
{
	size_t max_size = info->ep_attr->type == FI_EP_DGRAM ? WIRE_MAX_PAYLOAD : MAX_TRANSFER_SIZE;

	*options = (struct options){
		.min_multi_recv = WIRE_MAX_PAYLOAD,
		.rnr_retry = RNR_FOREVER,
		.peer_to_peer = info->caps & FI_HMEM && sfi_settings.peer_to_peer
					? FI_HMEM_P2P_ENABLED
					: FI_HMEM_P2P_DISABLED,
		.cuda_permitted = true,
		.shared_memory = sfi_settings.shared_memory != CHOICE_OFF,
		.device_rdma = sfi_settings.use_device_rdma != CHOICE_OFF,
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

int sfi_options_get(fid_t fid, int level, int name, void *value, size_t *size)
{
	struct endpoint *endpoint = OBJECT(fid, endpoint);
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

/* Whether GPU memory could still be moved with these two options. */
static int check_way_to_gpu(const struct endpoint *endpoint, const char *name, int peer_to_peer,
			    bool cuda_permitted)
{
	if (cuda_permitted && peer_to_peer != FI_HMEM_P2P_REQUIRED)
		return 0;
	if (peer_to_peer == FI_HMEM_P2P_DISABLED || !sfi_hmem_gpu_is_direct())
		return refuse(FI_EOPNOTSUPP, EP_CTRL, "%s: only CUDA can copy GPU memory, since %s",
			      name,
			      peer_to_peer == FI_HMEM_P2P_DISABLED || !sfi_settings.peer_to_peer
				      ? "peer to peer is disabled"
				      : "the CPU cannot map it");
	if (!cuda_permitted && !endpoint->gets_descriptors)
		return refuse(FI_EOPNOTSUPP, EP_CTRL,
			      "%s: without FI_MR_HMEM, only CUDA can tell which memory is a GPU's",
			      name);
	return 0;
}

/* An option that has been set is a promise, so a value that the endpoint cannot keep is refused. */
static int set_option(struct endpoint *endpoint, const struct option *option, size_t value)
{
	struct options *options = &endpoint->options;
	void *field = (char *)options + option->offset;
	bool is_capped = endpoint->unreliable && option->most == MAX_TRANSFER_SIZE;
	size_t most = is_capped ? WIRE_MAX_PAYLOAD : option->most;
	const char *name = option->name;
	int err = 0;

	if (option->access & ACCELERATOR && !(endpoint->caps & FI_HMEM))
		return refuse(FI_EINVAL, EP_CTRL, "%s needs an endpoint with FI_HMEM", name);
	if (value > most)
		return refuse(FI_EINVAL, EP_CTRL, "%s is at most %zu", name, most);
	if (field == &options->rnr_retry && endpoint->channel)
		return refuse(FI_EINVAL, EP_CTRL, "%s is set before fi_enable", name);
	if (field == &options->shared_memory && value && sfi_settings.shared_memory == CHOICE_OFF)
		return refuse(FI_EINVAL, EP_CTRL, "%s contradicts FI_SEFA_SHARED_MEMORY", name);
	if (field == &options->device_rdma && sfi_settings.use_device_rdma == !value)
		return refuse(FI_EINVAL, EP_CTRL, "%s contradicts FI_SEFA_USE_DEVICE_RDMA", name);
	if (field == &options->peer_to_peer && value != FI_HMEM_P2P_REQUIRED &&
	    !sfi_settings.peer_to_peer)
		value = FI_HMEM_P2P_DISABLED;
	if (option->access & EARLY && endpoint->channel && memcmp(field, &value, option->size) != 0)
		return refuse(FI_EOPBADSTATE, EP_CTRL, "%s can change only before fi_enable", name);
	if (field == &options->peer_to_peer)
		err = check_way_to_gpu(endpoint, name, (int)value, options->cuda_permitted);
	else if (field == &options->cuda_permitted)
		err = check_way_to_gpu(endpoint, name, options->peer_to_peer, value);
	if (!err)
		memcpy(field, &value, option->size);
	return err;
}

int sfi_options_set(fid_t fid, int level, int name, const void *bytes, size_t size)
{
	struct endpoint *endpoint = OBJECT(fid, endpoint);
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
