// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* fi_getinfo: checks the hints, then describes each device with each endpoint type. */
#include "api/api.h"
#include "base/cuda.h"

/* libfabric's private flag for a utility provider that seeks something to layer on. */
#define CORE_PROVIDER_ONLY (1ull << 59)
/* Those that change what keys and addresses mean. */
#define ADDRESSING_MR_MODE (FI_MR_PROV_KEY | FI_MR_VIRT_ADDR)

#define MESSAGE_KINDS (FI_MSG | FI_TAGGED)
#define MESSAGE_ROLES (FI_SEND | FI_RECV)
#define MEMORY_KINDS (FI_RMA | FI_ATOMIC)
#define MEMORY_ROLES (FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE)
#define KINDS (MESSAGE_KINDS | MEMORY_KINDS)
#define DOMAIN_CAPS (FI_LOCAL_COMM | FI_REMOTE_COMM)
#define TX_CAPS (KINDS | FI_SEND | FI_READ | FI_WRITE | FI_FENCE | FI_HMEM)
#define RX_CAPS                                                                                    \
	(KINDS | FI_RECV | FI_REMOTE_READ | FI_REMOTE_WRITE | FI_DIRECTED_RECV | FI_MULTI_RECV |   \
	 FI_SOURCE | FI_RMA_EVENT | FI_HMEM)
#define SEND_FLAGS (FI_COMPLETION | FI_INJECT | FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE)
#define CQ_DATA_SIZE 4
#define MANY (1u << 30)

static const struct endpoint_type {
	enum fi_ep_type type;
	uint64_t caps;
	uint64_t order;
	uint64_t tx_flags, rx_flags;
	size_t max_size;
	size_t max_ordered_size;
} endpoint_types[] = {
	{
		.type = FI_EP_RDM,
		.caps = TX_CAPS | (RX_CAPS & ~(KINDS | FI_HMEM)) | DOMAIN_CAPS,
		.order = FI_ORDER_SAS | FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW |
			 FI_ORDER_ATOMIC_WAR | FI_ORDER_ATOMIC_WAW,
		.tx_flags = SEND_FLAGS | FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE,
		.rx_flags = FI_COMPLETION | FI_MULTI_RECV,
		.max_size = MAX_TRANSFER_SIZE,
		.max_ordered_size = WIRE_MAX_PAYLOAD,
	},
	{
		.type = FI_EP_DGRAM,
		.caps = FI_MSG | MESSAGE_ROLES | FI_SOURCE | DOMAIN_CAPS,
		.tx_flags = SEND_FLAGS,
		.rx_flags = FI_COMPLETION,
		.max_size = WIRE_MAX_PAYLOAD,
	},
};

/* The hints with nothing missing, and the answer so far. */
struct query {
	uint32_t version; /* of the API. Intel MPI lists the providers with 0 */
	struct fi_info hints;
	struct fi_tx_attr tx;
	struct fi_rx_attr rx;
	struct fi_ep_attr ep;
	struct fi_domain_attr domain;
	struct fi_fabric_attr fabric;
	const struct domain *shared; /* the open domain that the hints name, or NULL */
	struct service source, destination; /* the arguments name one; the other stays zeroed */
	struct fi_info *results, **tail;
};

struct objection {
	bool applies;
	const char *reason;
};

static bool none_applies(const struct objection *objections, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (objections[i].applies) {
			log_info(CORE, "the hints ask for %s", objections[i].reason);
			return false;
		}
	}
	return true;
}

static bool is_foreign_address(const void *address, size_t size)
{
	return address && size != sizeof(struct address);
}

static uint64_t asked_caps(const struct query *query)
{
	return query->hints.caps | query->tx.caps | query->rx.caps;
}

/* The bits of the open domain that the caller has to follow. Who chooses keys matters only to RMA.
 */
static int shared_mr_mode(const struct query *query)
{
	bool uses_keys = sfi_info_full_caps(asked_caps(query)) & MEMORY_KINDS;
	int open = query->shared->mr_mode & ADDRESSING_MR_MODE;

	return open == FI_MR_PROV_KEY && !uses_keys ? 0 : open;
}

static bool suits_mr_mode(int asked, int open)
{
	return asked == LEGACY_MR_BASIC ? open == ADDRESSING_MR_MODE : !(open & ~asked);
}

static bool suits_provider(const struct query *query)
{
	const struct fi_domain_attr *domain = &query->domain;
	const struct fi_info *hints = &query->hints;
	const struct domain *shared = query->shared;
	const struct objection objections[] = {
		{ query->fabric.name && strcmp(query->fabric.name, PROVIDER_NAME) != 0,
		  "another fabric" },
		{ hints->addr_format != FI_FORMAT_UNSPEC ||
			  is_foreign_address(hints->src_addr, hints->src_addrlen) ||
			  is_foreign_address(hints->dest_addr, hints->dest_addrlen),
		  "another address format" },
		{ hints->handle, "a connection" },
		{ (query->ep.protocol && query->ep.protocol != PROTOCOL_WITH_CONTEXTS) ||
			  query->ep.protocol_version > WIRE_VERSION,
		  "another protocol" },
		{ query->tx.comp_order || query->rx.comp_order, "ordered completions" },
		{ query->tx.inject_size > WIRE_MAX_PAYLOAD, "an inject size above 8192" },
		{ MAX(query->tx.iov_limit, query->rx.iov_limit) > IOV_LIMIT ||
			  query->tx.rma_iov_limit > IOV_LIMIT || domain->mr_iov_limit > 1,
		  "too many iovs" },
		{ MAX(query->tx.size, query->rx.size) > MANY, "too long a queue" },
		{ MAX(query->ep.tx_ctx_cnt, query->ep.rx_ctx_cnt) > 1 ||
			  MAX(domain->max_ep_tx_ctx, domain->max_ep_rx_ctx) > 1 ||
			  domain->max_ep_stx_ctx || domain->max_ep_srx_ctx,
		  "scalable endpoints or shared contexts" },
		{ query->ep.auth_key_size || domain->auth_key_size, "an authorisation key" },
		{ domain->caps & ~DOMAIN_CAPS, "a domain capability that sefa lacks" },
		{ shared && !suits_mr_mode(domain->mr_mode, shared_mr_mode(query)),
		  "other keys or addresses than the open domain has" },
		{ domain->mr_key_size > sizeof(uint64_t), "keys above 8 bytes" },
		{ domain->cq_data_size > CQ_DATA_SIZE, "CQ data above 4 bytes" },
		{ shared && shared->threading == FI_THREAD_DOMAIN && domain->threading &&
			  domain->threading != FI_THREAD_DOMAIN,
		  "locks in an open domain that has none" },
		{ shared && !shared->has_thread && domain->data_progress == FI_PROGRESS_AUTO,
		  "automatic progress in an open domain that has none" },
	};

	return none_applies(objections, ARRAY_SIZE(objections));
}

static bool suits_type(const struct query *query, const struct endpoint_type *type)
{
	const struct fi_ep_attr *ep = &query->ep;
	const struct objection objections[] = {
		{ ep->type && ep->type != type->type, "another endpoint type" },
		{ asked_caps(query) & ~type->caps, "a capability that this endpoint type lacks" },
		{ (query->tx.msg_order | query->rx.msg_order) & ~type->order, "a stricter order" },
		{ query->tx.op_flags & ~type->tx_flags || query->rx.op_flags & ~type->rx_flags,
		  "unsupported op_flags" },
		{ ep->max_msg_size > type->max_size, "longer messages" },
		{ MAX(ep->max_order_raw_size, MAX(ep->max_order_war_size, ep->max_order_waw_size)) >
			  type->max_ordered_size,
		  "order among longer operations" },
	};

	return none_applies(objections, ARRAY_SIZE(objections));
}

/* A kind without roles has them all. What costs or changes behaviour is given only on request. */
static uint64_t caps_for(uint64_t asked, uint64_t supported)
{
	uint64_t caps = asked | DOMAIN_CAPS;

	if (!asked)
		return supported & ~FI_HMEM;
	if (!(caps & KINDS))
		caps |= KINDS;
	if (caps & MESSAGE_KINDS && !(caps & MESSAGE_ROLES))
		caps |= MESSAGE_ROLES;
	if (caps & MEMORY_KINDS && !(caps & MEMORY_ROLES))
		caps |= MEMORY_ROLES;
	if (caps & FI_MSG && caps & FI_RECV)
		caps |= FI_MULTI_RECV;
	return caps & supported;
}

uint64_t sfi_info_full_caps(uint64_t caps)
{
	/* No capabilities at all stand for every kind, and for nothing that changes behaviour. */
	return caps_for(caps ?: KINDS, UINT64_MAX);
}

int sfi_info_check_hmem(const struct fi_info *info)
{
	if (info->caps & FI_HMEM && !sfi_cuda_load())
		return refuse(FI_ENOSYS, DOMAIN, "FI_HMEM needs a CUDA driver and a GPU");
	return 0;
}

static void describe_endpoint(struct fi_info *info, const struct query *query,
			      const struct endpoint_type *type)
{
	info->caps = caps_for(asked_caps(query), type->caps);
	*info->tx_attr = (struct fi_tx_attr){
		.caps = info->caps & TX_CAPS,
		.op_flags = query->tx.op_flags,
		.msg_order = type->order,
		.inject_size = WIRE_MAX_PAYLOAD,
		.size = query->tx.size ?: DEFAULT_QUEUE_SIZE,
		.iov_limit = IOV_LIMIT,
		.rma_iov_limit = type->caps & FI_RMA ? IOV_LIMIT : 0,
	};
	*info->rx_attr = (struct fi_rx_attr){
		.caps = info->caps & RX_CAPS,
		.op_flags = query->rx.op_flags,
		.msg_order = type->order,
		.size = query->rx.size ?: DEFAULT_QUEUE_SIZE,
		.iov_limit = IOV_LIMIT,
	};
	*info->ep_attr = (struct fi_ep_attr){
		.type = type->type,
		.protocol = query->hints.mode & (FI_CONTEXT | FI_CONTEXT2) ? PROTOCOL_WITH_CONTEXTS
									   : query->ep.protocol,
		.protocol_version = WIRE_VERSION,
		.max_msg_size = type->max_size,
		.max_order_raw_size = type->max_ordered_size,
		.max_order_war_size = type->max_ordered_size,
		.max_order_waw_size = type->max_ordered_size,
		/* 64 fields of one bit: any mask will do. */
		.mem_tag_format = query->ep.mem_tag_format ?: 0xaaaaaaaaaaaaaaaaull,
		.tx_ctx_cnt = 1,
		.rx_ctx_cnt = 1,
	};
}

/* The bits of a hint say what the caller can do, and only FI_MR_BASIC says what it must have. */
static int mr_mode(const struct query *query)
{
	int welcome = FI_MR_ALLOCATED;

	/* aws-ofi-nccl's threads reuse a key of its own choice before its region has been closed.
	 */
	if (asked_caps(query) & FI_HMEM)
		welcome |= FI_MR_HMEM | (query->shared ? 0 : FI_MR_PROV_KEY);
	if (query->domain.mr_mode == LEGACY_MR_BASIC || query->domain.mr_mode == LEGACY_MR_SCALABLE)
		return query->domain.mr_mode;
	if (query->version < FI_VERSION(1, 5))
		return LEGACY_MR_SCALABLE;
	return (query->domain.mr_mode & welcome) | (query->shared ? shared_mr_mode(query) : 0);
}

static void describe_domain(struct fi_domain_attr *attr, const struct query *query,
			    const struct device *device)
{
	const struct fi_domain_attr *asked = &query->domain;
	const struct domain *shared = query->shared;
	bool automatic = shared && shared->has_thread;

	*attr = (struct fi_domain_attr)
	{
		.domain = asked->domain, .name = strdup(device_name(device)),
		.threading = asked->threading ?: (shared ? shared->threading : FI_THREAD_SAFE),
		.control_progress = asked->control_progress ?: FI_PROGRESS_AUTO,
		.data_progress =
			asked->data_progress ?: (automatic ? FI_PROGRESS_AUTO : FI_PROGRESS_MANUAL),
		.resource_mgmt = asked->resource_mgmt ?: FI_RM_ENABLED, .av_type = asked->av_type,
		.mr_mode = mr_mode(query), .mr_key_size = sizeof(uint64_t),
		.cq_data_size = CQ_DATA_SIZE, .cq_cnt = device->attr.max_cq,
		.ep_cnt = device->attr.max_qp, .tx_ctx_cnt = device->attr.max_qp,
		.rx_ctx_cnt = device->attr.max_qp, .max_ep_tx_ctx = 1, .max_ep_rx_ctx = 1,
		.cntr_cnt = device->attr.max_cq, .mr_iov_limit = 1, .caps = DOMAIN_CAPS,
		.mr_cnt = device->attr.max_mr,
#if FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION) >= FI_VERSION(2, 6)
		.max_cntr_value = UINT64_MAX, .max_err_cntr_value = UINT64_MAX,
#endif
	};
}

static bool copy_address(void **to, size_t *size, const void *address)
{
	if (!address)
		return true;
	*to = malloc(sizeof(struct address));
	if (!*to)
		return false;
	memcpy(*to, address, sizeof(struct address));
	*size = sizeof(struct address);
	return true;
}

static int add_result(struct query *query, const struct endpoint_type *type,
		      const struct device *device, const struct address *source,
		      const struct address *destination)
{
	struct fi_info *info = fi_allocinfo();

	if (!info)
		return -FI_ENOMEM;
	*query->tail = info;
	query->tail = &info->next;
	describe_endpoint(info, query, type);
	describe_domain(info->domain_attr, query, device);
	info->fabric_attr->fabric = query->fabric.fabric;
	info->fabric_attr->name = strdup(PROVIDER_NAME);
	info->nic = sfi_nic_describe(device, source->gid);
	if (!info->nic || !info->fabric_attr->name || !info->domain_attr->name ||
	    !copy_address(&info->src_addr, &info->src_addrlen, source) ||
	    !copy_address(&info->dest_addr, &info->dest_addrlen, destination))
		return -FI_ENOMEM;
	return 0;
}

static bool suits_device(const struct query *query, const struct device *device, const uint8_t *gid)
{
	const struct fi_domain_attr *domain = &query->domain;
	const struct objection objections[] = {
		{ (domain->name && strcmp(domain->name, device_name(device)) != 0) ||
			  (query->shared && query->shared->device != device),
		  "another device" },
		{ query->hints.src_addr && memcmp(query->hints.src_addr, gid, 16) != 0,
		  "another source address" },
		{ domain->ep_cnt > (size_t)device->attr.max_qp ||
			  domain->mr_cnt > (size_t)device->attr.max_mr,
		  "more endpoints or regions than the device has" },
	};

	return none_applies(objections, ARRAY_SIZE(objections));
}

static int add_results(struct device *device, void *argument)
{
	struct address source, destination;
	struct query *query = argument;
	uint8_t gid[sizeof(source.gid)];
	int err = 0;

	if (sfi_device_gid(device, gid) || !suits_device(query, device, gid) ||
	    !sfi_service_address(&query->source, gid, true, &source) ||
	    !sfi_service_address(&query->destination, gid, false, &destination))
		return 0;
	if (query->hints.src_addr && !query->source.number)
		memcpy(&source, query->hints.src_addr, sizeof(source));
	/* Only now, so that CUDA is left alone where there is no device to offer. */
	if (asked_caps(query) & FI_HMEM && !sfi_cuda_load())
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(endpoint_types) && !err; i++)
		if (suits_type(query, &endpoint_types[i]))
			err = add_result(query, &endpoint_types[i], device, &source,
					 query->destination.number ? &destination
								   : query->hints.dest_addr);
	return err;
}

static void read_hints(struct query *query, const struct fi_info *hints)
{
	if (!hints) {
		query->domain.mr_mode = FI_MR_ALLOCATED;
		return;
	}
	query->hints = *hints;
	if (hints->tx_attr)
		query->tx = *hints->tx_attr;
	if (hints->rx_attr)
		query->rx = *hints->rx_attr;
	if (hints->ep_attr)
		query->ep = *hints->ep_attr;
	if (hints->domain_attr)
		query->domain = *hints->domain_attr;
	if (hints->fabric_attr)
		query->fabric = *hints->fabric_attr;
}

int sfi_info_get(uint32_t version, const char *node, const char *service, uint64_t flags,
		 const struct fi_info *hints, struct fi_info **info)
{
	struct query query = { .version = version, .tail = &query.results };
	int err;

	/* Otherwise ofi_rxd over our FI_EP_DGRAM would be listed ahead of our FI_EP_RDM. */
	if (flags & CORE_PROVIDER_ONLY)
		return -FI_ENODATA;
	read_hints(&query, hints);
	if (!sfi_fabric_recognises(query.fabric.fabric, query.domain.domain))
		return -FI_ENODATA;
	query.shared = query.domain.domain ? OBJECT(query.domain.domain, domain) : NULL;
	if (!suits_provider(&query) ||
	    !sfi_service_resolve(flags & FI_SOURCE ? &query.source : &query.destination, node,
				 service, flags & FI_NUMERICHOST))
		return -FI_ENODATA;
	err = sfi_device_for_each(add_results, &query);
	sfi_service_free(&query.source);
	sfi_service_free(&query.destination);
	if (err) {
		fi_freeinfo(query.results);
		return err;
	}
	*info = query.results;
	return query.results ? 0 : -FI_ENODATA;
}
