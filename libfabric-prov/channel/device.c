// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "channel/device.h"
#include "base/wire.h"

static pthread_mutex_t devices_lock = PTHREAD_MUTEX_INITIALIZER;
static struct list devices;

/* A context serves the address space that opened it, so a child opens its own. */
static void forget_in_child(void)
{
	pthread_mutex_init(&devices_lock, NULL);
	devices = (struct list){ 0 };
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, forget_in_child);
}

static uint64_t hash_of_host(const struct hash_node *node)
{
	return gid_hash(container_of(node, struct host, node)->gid.raw);
}

static void destroy_device(struct device *device)
{
	for (size_t i = 0; i <= device->hosts.mask; i++) {
		hash_for_each (node, &device->hosts, i) {
			struct host *host = container_of(node, struct host, node);

			ibv_destroy_ah(host->ah);
			free(host);
		}
	}
	sfi_hash_free(&device->hosts);
	free(device->hosts_by_number);
	if (device->pd)
		ibv_dealloc_pd(device->pd);
	if (device->context)
		ibv_close_device(device->context);
	pthread_mutex_destroy(&device->lock);
	free(device);
}

static int set_up_device(struct device *device, struct ibv_device *verbs)
{
	int err;

	pthread_mutex_init(&device->lock, NULL);
	sfi_hash_init(&device->hosts, hash_of_host);
	device->context = ibv_open_device(verbs);
	if (!device->context)
		return errno;
	err = ibv_query_device(device->context, &device->attr);
	if (err)
		return err;
	device->pd = ibv_alloc_pd(device->context);
	if (!device->pd)
		return errno;
	device->hosts_by_number = calloc(SEFADV_AH_NONE, sizeof(struct host *));
	return device->hosts_by_number ? 0 : ENOMEM;
}

static int share_or_create(struct ibv_device *verbs, struct device **result)
{
	struct device *device;
	int err;

	GUARD_MUTEX(&devices_lock);
	list_for_each (open, &devices, struct device, link) {
		if (open->context->device == verbs) {
			open->users++;
			*result = open;
			return 0;
		}
	}
	device = calloc(1, sizeof(*device));
	if (!device)
		return -FI_ENOMEM;
	err = set_up_device(device, verbs);
	if (err) {
		destroy_device(device);
		return refuse(err, DOMAIN, "cannot open %s: %s; check access to /dev/infiniband",
			      ibv_get_device_name(verbs), strerror(err));
	}
	device->users = 1;
	list_append(&devices, &device->link);
	*result = device;
	return 0;
}

void sfi_device_close(struct device *device)
{
	GUARD_MUTEX(&devices_lock);
	if (!--device->users) {
		list_remove(&devices, &device->link);
		destroy_device(device);
	}
}

static bool is_called(struct ibv_device *verbs, const char *name)
{
	return sefadv_is_supported(verbs) && (!name || !strcmp(name, ibv_get_device_name(verbs)));
}

static int compare_names(const void *a, const void *b)
{
	return strverscmp(ibv_get_device_name(*(struct ibv_device *const *)a),
			  ibv_get_device_name(*(struct ibv_device *const *)b));
}

int sfi_device_for_each(int (*visit)(struct device *device, void *argument), void *argument)
{
	int count, err = 0;
	struct ibv_device **list = ibv_get_device_list(&count);

	if (!list)
		return 0;
	/* Rails pair up by position, so every host must list them alike. */
	qsort(list, count, sizeof(struct ibv_device *), compare_names);
	for (int i = 0; i < count && !err; i++) {
		struct device *device;

		if (!is_called(list[i], sfi_settings.device) || share_or_create(list[i], &device))
			continue;
		err = visit(device, argument);
		sfi_device_close(device);
	}
	ibv_free_device_list(list);
	return err;
}

int sfi_device_open(const char *name, struct device **device)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_device **found = list;
	int err;

	while (found && *found && !is_called(*found, name))
		found++;
	if (found && *found)
		err = share_or_create(*found, device);
	else
		err = refuse(FI_ENODEV, DOMAIN, "there is no sefa device %s", name ? name : "");
	if (list)
		ibv_free_device_list(list);
	return err;
}

int sfi_device_gid(struct device *device, uint8_t *gid)
{
	static const union ibv_gid none;
	union ibv_gid found;

	if (ibv_query_gid(device->context, 1, 0, &found) ||
	    !memcmp(found.raw, none.raw, sizeof(none.raw)))
		return refuse(FI_EADDRNOTAVAIL, DOMAIN, "%s has no GID; give its netdev an address",
			      device_name(device));
	memcpy(gid, found.raw, sizeof(found.raw));
	return 0;
}

uint32_t sfi_device_new_key_space(struct device *device)
{
	GUARD_MUTEX(&device->lock);
	return ++device->key_spaces;
}

struct host *sfi_device_host(struct device *device, const uint8_t *gid)
{
	struct ibv_ah_attr attr = { .is_global = 1, .port_num = 1 };
	struct host *host;

	GUARD_MUTEX(&device->lock);
	hash_for_each (node, &device->hosts, gid_hash(gid)) {
		host = container_of(node, struct host, node);
		if (!memcmp(host->gid.raw, gid, sizeof(host->gid.raw)))
			return host;
	}
	host = calloc(1, sizeof(*host));
	if (!host)
		return NULL;
	memcpy(host->gid.raw, gid, sizeof(host->gid.raw));
	attr.grh.dgid = host->gid;
	host->ah = ibv_create_ah(device->pd, &attr);
	if (!host->ah) {
		log_warn(AV, "%s refuses an address handle: %s", device_name(device),
			 strerror(errno));
		free(host);
		return NULL;
	}
	host->is_local = sefadv_watch_qp(host->ah, 0);
	sfi_hash_insert(&device->hosts, &host->node);
	__atomic_store_n(&device->hosts_by_number[sefadv_ah_number(host->ah)], host,
			 __ATOMIC_RELEASE);
	return host;
}

struct host *sfi_device_host_by_number(struct device *device, uint16_t number)
{
	struct host *host = __atomic_load_n(&device->hosts_by_number[number], __ATOMIC_ACQUIRE);

	if (host)
		return host;
	/* Another domain has made the handle and is about to publish it. */
	GUARD_MUTEX(&device->lock);
	return device->hosts_by_number[number];
}
