// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The calls of fi_endpoint(3), and fi_getname. */
#include "api/api.h"

#include <rdma/fi_cm.h>

static const uint64_t role_flags[ROLES] = {
	[ROLE_SEND] = FI_SEND,
	[ROLE_RECV] = FI_RECV,
	[ROLE_READ] = FI_READ,
	[ROLE_WRITE] = FI_WRITE,
	[ROLE_REMOTE_READ] = FI_REMOTE_READ,
	[ROLE_REMOTE_WRITE] = FI_REMOTE_WRITE,
};

static int bind_av(struct endpoint *endpoint, struct av *av)
{
	if (endpoint->av || av->domain != endpoint->domain)
		return refuse(FI_EINVAL, EP_CTRL, "an endpoint binds one AV, of its own domain");
	endpoint->av = av;
	av->users++;
	list_append(&av->endpoints, &endpoint->av_link);
	return 0;
}

static void bind_direction(struct direction *direction, struct cq *cq, uint64_t flags)
{
	direction->cq = cq;
	direction->selective = flags & FI_SELECTIVE_COMPLETION;
	cq->users++;
}

static int bind_cq(struct endpoint *endpoint, struct cq *cq, uint64_t flags)
{
	if (flags & ~(FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION) ||
	    !(flags & (FI_TRANSMIT | FI_RECV)))
		return refuse(FI_EBADFLAGS, EP_CTRL,
			      "a CQ is bound for FI_TRANSMIT, FI_RECV or both");
	if (cq->domain != endpoint->domain || (flags & FI_TRANSMIT && endpoint->tx.cq) ||
	    (flags & FI_RECV && endpoint->rx.cq))
		return refuse(FI_EINVAL, EP_CTRL,
			      "each direction binds one CQ, of the same domain");
	if (flags & FI_TRANSMIT)
		bind_direction(&endpoint->tx, cq, flags);
	if (flags & FI_RECV)
		bind_direction(&endpoint->rx, cq, flags);
	return 0;
}

static int bind_counter(struct endpoint *endpoint, struct counter *counter, uint64_t flags)
{
	uint64_t unknown = flags;

	for (int role = 0; role < ROLES; role++) {
		unknown &= ~role_flags[role];
		if (counter->domain != endpoint->domain ||
		    (flags & role_flags[role] && endpoint->counters[role]))
			return refuse(FI_EINVAL, EP_CTRL,
				      "each kind of event binds one counter, of the same domain");
	}
	if (unknown)
		return refuse(FI_EBADFLAGS, EP_CTRL, "a counter cannot count flags %#llx",
			      (unsigned long long)unknown);
	/* Peers learn from the address whether to tell us of their RMA. */
	if (flags & (FI_REMOTE_READ | FI_REMOTE_WRITE) && !(endpoint->caps & FI_RMA_EVENT)) {
		log_warn(EP_CTRL, "remote access is not counted; ask for FI_RMA_EVENT");
		flags &= ~(FI_REMOTE_READ | FI_REMOTE_WRITE);
	}
	for (int role = 0; role < ROLES; role++) {
		if (flags & role_flags[role]) {
			endpoint->counters[role] = counter;
			counter->users++;
		}
	}
	return 0;
}

static int sfi_endpoint_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct endpoint *endpoint = OBJECT(fid, endpoint);

	GUARD(endpoint->domain);
	if (other->fclass == FI_CLASS_AV)
		return bind_av(endpoint, OBJECT(other, av));
	if (other->fclass == FI_CLASS_CQ)
		return bind_cq(endpoint, OBJECT(other, cq), flags);
	if (other->fclass == FI_CLASS_CNTR)
		return bind_counter(endpoint, OBJECT(other, counter), flags);
	if (other->fclass == FI_CLASS_EQ)
		return 0;
	return refuse(FI_EINVAL, EP_CTRL, "an endpoint binds an AV, CQs, counters and an EQ");
}

static bool is_rma_target(const struct endpoint *endpoint)
{
	return endpoint->caps & FI_RMA && endpoint->caps & (FI_REMOTE_READ | FI_REMOTE_WRITE);
}

static uint8_t wants(const struct endpoint *endpoint)
{
	/* An immediate does not say which endpoint it came from, as FI_SOURCE needs. */
	bool notices = endpoint->caps & FI_SOURCE || !endpoint->options.unsolicited_writes;
	/* The device would serve any pinned MR of the domain, a GPU's too. */
	bool bars_gpus = endpoint->caps & FI_HMEM && sfi_settings.peer_to_peer &&
			 endpoint->options.peer_to_peer == FI_HMEM_P2P_DISABLED;
	bool takes_rdma = endpoint->options.device_rdma && is_rma_target(endpoint) && !bars_gpus;
	int mode = endpoint->domain->mr_mode;
	uint8_t addressing = !(mode & FI_MR_VIRT_ADDR) ? 0
			     : mode & FI_MR_PROV_KEY   ? WANTS_BASE_IN_KEY
						       : WANTS_SENDS;

	return (endpoint->caps & FI_RMA_EVENT ? WANTS_EVENTS : 0) | (notices ? WANTS_NOTICES : 0) |
	       (takes_rdma ? 0 : WANTS_SENDS) | addressing;
}

/* A datagram service is never looked up, so it keeps the well-known qkey. */
static int choose_qkey(struct endpoint *endpoint)
{
	uint32_t *qkey = &endpoint->address.qkey;
	int err;

	if (endpoint->unreliable && *qkey == WIRE_SERVICE_QKEY)
		return 0;
	do {
		err = sfi_fill_random(qkey, sizeof(*qkey));
		/* The high bit is for privileged users. */
		*qkey &= INT32_MAX;
	} while (!err && (!*qkey || *qkey == WIRE_SERVICE_QKEY));
	return err;
}

static int open_channel(struct endpoint *endpoint)
{
	const struct options *options = &endpoint->options;
	const struct domain *domain = endpoint->domain;
	struct channel_config config = {
		.device = domain->device,
		.comp_channel = domain->comp_channel,
		.address = &endpoint->address,
		.service = endpoint->service,
		.key_space = is_rma_target(endpoint) ? domain->key_space : 0,
		.iova_offset = domain->iova_offset,
		.flags = (options->shared_memory ? 0 : SEFADV_QP_NO_LOCAL_PATH) |
			 (options->write_in_order ? SEFADV_QP_IN_ORDER_128 : 0),
		.rnr_retry = options->rnr_retry,
		.unreliable = endpoint->unreliable,
	};

	return sfi_channel_open(&config, &endpoint->channel);
}

static int enable(struct endpoint *endpoint)
{
	struct address *address = &endpoint->address;
	int err;

	if (endpoint->channel)
		return 0;
	if (!endpoint->av)
		return refuse(FI_ENOAV, EP_CTRL, "bind an AV before fi_enable");
	if (!endpoint->tx.cq && !endpoint->rx.cq && !endpoint->counters[ROLE_SEND] &&
	    endpoint->caps & (FI_MSG | FI_TAGGED))
		return refuse(FI_ENOCQ, EP_CTRL, "bind a CQ before fi_enable");
	address->version = WIRE_VERSION;
	address->wants = wants(endpoint);
	address->secret = endpoint->unreliable ? 0 : endpoint->domain->secret;
	err = choose_qkey(endpoint) ?: sfi_device_gid(endpoint->domain->device, address->gid);
	err = err ?: open_channel(endpoint);
	if (err)
		return err;
	if (endpoint->service)
		sfi_pin_charge(&endpoint->pin_budget, address, sizeof(*address));
	list_append(&endpoint->domain->endpoints, &endpoint->link);
	return 0;
}

static int control_flags(struct endpoint *endpoint, int command, uint64_t *flags)
{
	uint64_t which = *flags & (FI_TRANSMIT | FI_RECV);
	struct direction *direction = which == FI_RECV ? &endpoint->rx : &endpoint->tx;

	if (which != FI_TRANSMIT && which != FI_RECV)
		return refuse(FI_EINVAL, EP_CTRL, "name either FI_TRANSMIT or FI_RECV");
	if (command == FI_GETOPSFLAG)
		*flags = direction->flags;
	else
		direction->flags = *flags & ~which;
	return 0;
}

static int sfi_endpoint_control(struct fid *fid, int command, void *argument)
{
	struct endpoint *endpoint = OBJECT(fid, endpoint);

	GUARD(endpoint->domain);
	if (command == FI_GETOPSFLAG || command == FI_SETOPSFLAG)
		return control_flags(endpoint, command, argument);
	return command == FI_ENABLE ? enable(endpoint) : -FI_ENOSYS;
}

static void unbind_reports(struct endpoint *endpoint)
{
	if (endpoint->tx.cq)
		endpoint->tx.cq->users--;
	if (endpoint->rx.cq)
		endpoint->rx.cq->users--;
	endpoint->tx.cq = endpoint->rx.cq = NULL;
	for (int role = 0; role < ROLES; role++) {
		if (endpoint->counters[role])
			endpoint->counters[role]->users--;
		endpoint->counters[role] = NULL;
	}
}

static int sfi_endpoint_close(struct fid *fid)
{
	struct endpoint *endpoint = OBJECT(fid, endpoint);
	struct domain *domain = endpoint->domain;
	int err = 0;

	GUARD(domain);
	unbind_reports(endpoint);
	if (endpoint->channel) {
		sfi_match_fail_posted(endpoint, FI_ECANCELED);
		err = sfi_linger_endpoint(endpoint);
		list_remove(&domain->endpoints, &endpoint->link);
		endpoint_submit(endpoint);
		sfi_completion_end_all(endpoint, FI_ECANCELED);
		sfi_channel_close(endpoint->channel);
	}
	sfi_match_destroy(endpoint);
	list_for_each (peer, &endpoint->peers, struct peer, link) {
		sfi_inbox_discard(peer);
		sfi_peer_free(peer);
	}
	if (endpoint->av) {
		list_remove(&endpoint->av->endpoints, &endpoint->av_link);
		endpoint->av->users--;
	}
	domain->objects--;
	sfi_ids_free(&endpoint->operations);
	sfi_ids_free(&endpoint->open_cts);
	free(endpoint->spare_slot);
	free(endpoint);
	return err;
}

static ssize_t sfi_endpoint_cancel(fid_t fid, void *context)
{
	struct endpoint *endpoint = OBJECT(fid, endpoint);

	GUARD(endpoint->domain);
	return sfi_match_cancel(endpoint, context) ? sfi_outbox_cancel(endpoint, context) : 0;
}

static int sfi_endpoint_name(fid_t fid, void *address, size_t *size)
{
	struct endpoint *endpoint = OBJECT(fid, endpoint);
	struct address name = endpoint->address;
	size_t room = *size;

	if (endpoint->service) {
		name.qp_number = endpoint->service;
		name.qkey = WIRE_SERVICE_QKEY;
		name.secret = 0;
	}
	*size = sizeof(name);
	if (room >= sizeof(name) && !endpoint->channel)
		return refuse(FI_EOPBADSTATE, EP_CTRL, "an endpoint gets its address in fi_enable");
	if (room)
		memcpy(address, &name, MIN(room, sizeof(name)));
	return room < sizeof(name) ? -FI_ETOOSMALL : 0;
}

static UNSUPPORTED(int, no_tx_ctx, struct fid_ep *sep, int index, struct fi_tx_attr *attr,
		   struct fid_ep **ep, void *context);
static UNSUPPORTED(int, no_rx_ctx, struct fid_ep *sep, int index, struct fi_rx_attr *attr,
		   struct fid_ep **ep, void *context);
static UNSUPPORTED(ssize_t, no_size_left, struct fid_ep *ep);
static UNSUPPORTED(int, no_setname, fid_t fid, void *address, size_t size);
static UNSUPPORTED(int, no_getpeer, struct fid_ep *ep, void *address, size_t *size);
static UNSUPPORTED(int, no_connect, struct fid_ep *ep, const void *address, const void *data,
		   size_t size);
static UNSUPPORTED(int, no_listen, struct fid_pep *pep);
static UNSUPPORTED(int, no_accept, struct fid_ep *ep, const void *data, size_t size);
static UNSUPPORTED(int, no_reject, struct fid_pep *pep, fid_t handle, const void *data,
		   size_t size);
static UNSUPPORTED(int, no_shutdown, struct fid_ep *ep, uint64_t flags);
static UNSUPPORTED(int, no_join, struct fid_ep *ep, const void *address, uint64_t flags,
		   struct fid_mc **group, void *context);

static struct fi_ops fid_ops = FID_OPS(sfi_endpoint_close, sfi_endpoint_bind, sfi_endpoint_control);

static struct fi_ops_ep endpoint_ops = {
	.size = sizeof(endpoint_ops),
	.cancel = sfi_endpoint_cancel,
	.getopt = sfi_options_get,
	.setopt = sfi_options_set,
	.tx_ctx = no_tx_ctx,
	.rx_ctx = no_rx_ctx,
	.rx_size_left = no_size_left,
	.tx_size_left = no_size_left,
};

static struct fi_ops_cm connection_ops = {
	.size = sizeof(connection_ops),
	.setname = no_setname,
	.getname = sfi_endpoint_name,
	.getpeer = no_getpeer,
	.connect = no_connect,
	.listen = no_listen,
	.accept = no_accept,
	.reject = no_reject,
	.shutdown = no_shutdown,
	.join = no_join,
};

int sfi_endpoint_open(struct fid_domain *domain, struct fi_info *info, struct fid_ep **fid,
		      void *context)
{
	struct endpoint *endpoint;
	int err;

	if (!info || !info->ep_attr ||
	    (info->ep_attr->type != FI_EP_RDM && info->ep_attr->type != FI_EP_DGRAM))
		return refuse(FI_EINVAL, EP_CTRL, "an endpoint is FI_EP_RDM or FI_EP_DGRAM");
	err = sfi_info_check_hmem(info);
	if (err)
		return err;
	endpoint = calloc(1, sizeof(*endpoint));
	if (!endpoint)
		return -FI_ENOMEM;
	endpoint->match = sfi_match_create();
	if (!endpoint->match) {
		free(endpoint);
		return -FI_ENOMEM;
	}
	endpoint->fid = (struct fid_ep){
		.fid = { FI_CLASS_EP, context, &fid_ops },
		.ops = &endpoint_ops,
		.cm = &connection_ops,
		.msg = &sfi_msg_ops,
		.rma = &sfi_rma_ops,
		.tagged = &sfi_tagged_ops,
		.atomic = &sfi_atomic_ops,
	};
	endpoint->domain = OBJECT(domain, domain);
	endpoint->caps = sfi_info_full_caps(info->caps);
	endpoint->follows_contexts = info->ep_attr->protocol == PROTOCOL_WITH_CONTEXTS;
	endpoint->gets_descriptors = info->domain_attr && info->domain_attr->mr_mode & FI_MR_HMEM;
	endpoint->unreliable = info->ep_attr->type == FI_EP_DGRAM;
	endpoint->queue_size = (info->tx_attr ? info->tx_attr->size : 0) ?: DEFAULT_QUEUE_SIZE;
	endpoint->tx.flags = info->tx_attr ? info->tx_attr->op_flags : 0;
	endpoint->rx.flags = info->rx_attr ? info->rx_attr->op_flags : 0;
	if (info->src_addr && info->src_addrlen == sizeof(endpoint->address))
		memcpy(&endpoint->address, info->src_addr, sizeof(endpoint->address));
	if (endpoint->address.qkey == WIRE_SERVICE_QKEY && !endpoint->unreliable) {
		endpoint->service = endpoint->address.qp_number;
		endpoint->address.qp_number = 0;
	}
	sfi_options_init(&endpoint->options, info);
	sfi_domain_add_object(endpoint->domain);
	if (endpoint->caps & FI_HMEM)
		__atomic_store_n(&endpoint->domain->has_hmem, true, __ATOMIC_RELEASE);
	*fid = &endpoint->fid;
	return 0;
}
