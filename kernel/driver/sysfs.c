// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The device's "sefa" directory. A write can return only a number, so the log says the rest. */
#include <linux/inet.h>

#include "../net/netdev.h"
#include "link.h"
#include "parent.h"
#include "verbs.h"
#include "watch.h"

/* A file for one limit, one switch or one fault. */
struct indexed_attribute {
	struct device_attribute attribute;
	int index; /* for a switch, its SEFA_CAP_* */
	u32 highest; /* of a fault */
};

static struct sefa_device *device_of(struct device *dev)
{
	return rdma_device_to_drv_device(dev, struct sefa_device, ib);
}

static struct indexed_attribute *indexed(struct device_attribute *attribute)
{
	return container_of(attribute, struct indexed_attribute, attribute);
}

static __printf(4, 5) int refuse(struct device *dev, struct device_attribute *attribute, int err,
				 const char *format, ...)
{
	va_list arguments;
	struct va_format cause = { .fmt = format, .va = &arguments };

	va_start(arguments, format);
	pr_notice("sefa: %s: %s %pV\n", dev_name(dev), attribute->attr.name, &cause);
	va_end(arguments);
	return err;
}

/* User space sizes its tables when it opens the device. Returns 0 with the lock held. */
static int lock_unopened(struct device *dev, struct device_attribute *attribute)
{
	struct sefa_device *device = device_of(dev);

	mutex_lock(&device->lock);
	if (!device->contexts)
		return 0;
	mutex_unlock(&device->lock);
	return refuse(dev, attribute, -EBUSY, "cannot change while a process has the device open");
}

/* The core answers ibv_query_device from a copy that it made at registration. */
static void unlock_changed(struct sefa_device *device)
{
	struct ib_device_attr attr;

	if (!device->ib.ops.query_device(&device->ib, &attr, NULL))
		device->ib.attrs = attr;
	mutex_unlock(&device->lock);
}

static ssize_t profile_show(struct device *dev, struct device_attribute *attribute, char *text)
{
	return sysfs_emit(text, "%s\n", READ_ONCE(device_of(dev)->profile)->name);
}

static ssize_t profile_store(struct device *dev, struct device_attribute *attribute,
			     const char *text, size_t size)
{
	struct sefa_device *device = device_of(dev);
	const struct sefa_link_type *type = device->type;
	char allowed[64];
	int i, err, used = 0;

	for (i = 0; i < type->nr_profiles && !sysfs_streq(text, type->profiles[i].name); i++)
		used += scnprintf(allowed + used, sizeof(allowed) - used, "%s%s", i ? ", " : "",
				  type->profiles[i].name);
	if (i == type->nr_profiles)
		return refuse(dev, attribute, -EINVAL, "must be one of: %s", allowed);
	err = lock_unopened(dev, attribute);
	if (err)
		return err;
	sefa_device_set_profile(device, &type->profiles[i]);
	sefa_parent_show_profile(device);
	unlock_changed(device);
	return size;
}

static ssize_t switch_show(struct device *dev, struct device_attribute *attribute, char *text)
{
	return sysfs_emit(text, "%d\n",
			  !!(READ_ONCE(device_of(dev)->caps) & indexed(attribute)->index));
}

static ssize_t switch_store(struct device *dev, struct device_attribute *attribute,
			    const char *text, size_t size)
{
	struct sefa_device *device = device_of(dev);
	u32 cap = indexed(attribute)->index;
	bool on;
	int err;

	if (device->type->native)
		return refuse(dev, attribute, -EOPNOTSUPP, "is only for link type efa");
	if (kstrtobool(text, &on))
		return refuse(dev, attribute, -EINVAL, "must be 0 or 1");
	err = lock_unopened(dev, attribute);
	if (err)
		return err;
	WRITE_ONCE(device->caps, on ? device->caps | cap : device->caps & ~cap);
	unlock_changed(device);
	return size;
}

static bool allows(const struct sefa_limit_info *info, u32 value)
{
	if (!value)
		return info->optional;
	return value >= info->lowest && value <= info->highest &&
	       (!info->power_of_two || is_power_of_2(value));
}

static ssize_t limit_show(struct device *dev, struct device_attribute *attribute, char *text)
{
	return sysfs_emit(text, "%u\n",
			  READ_ONCE(device_of(dev)->limits[indexed(attribute)->index]));
}

static ssize_t limit_store(struct device *dev, struct device_attribute *attribute,
			   const char *text, size_t size)
{
	enum sefa_limit limit = indexed(attribute)->index;
	const struct sefa_limit_info *info = &sefa_limit_info[limit];
	u32 value;
	int err;

	if (info->efa_only && device_of(dev)->type->native)
		return refuse(dev, attribute, -EOPNOTSUPP, "is only for link type efa");
	if (kstrtou32(text, 0, &value) || !allows(info, value))
		return refuse(dev, attribute, -EINVAL, "must be %s%s from %u to %u",
			      info->optional ? "0 for none, or " : "",
			      info->power_of_two ? "a power of two" : "a number", info->lowest,
			      info->highest);
	err = lock_unopened(dev, attribute);
	if (err)
		return err;
	WRITE_ONCE(device_of(dev)->limits[limit], value);
	unlock_changed(device_of(dev));
	return size;
}

static ssize_t fault_show(struct device *dev, struct device_attribute *attribute, char *text)
{
	const struct sefa_faults *faults = &device_of(dev)->nic->faults;

	return sysfs_emit(text, "%u\n", READ_ONCE(faults->percent[indexed(attribute)->index]));
}

static ssize_t fault_store(struct device *dev, struct device_attribute *attribute,
			   const char *text, size_t size)
{
	const struct indexed_attribute *fault = indexed(attribute);
	u32 value;

	if (kstrtou32(text, 0, &value) || value > fault->highest)
		return refuse(dev, attribute, -EINVAL, "must be a number from 0 to %u",
			      fault->highest);
	sefa_faults_set(&device_of(dev)->nic->faults, fault->index, value);
	sefa_watch_faults_changed(device_of(dev));
	return size;
}

static ssize_t fault_seed_show(struct device *dev, struct device_attribute *attribute, char *text)
{
	return sysfs_emit(text, "%llu\n", device_of(dev)->nic->faults.seed);
}

static ssize_t fault_seed_store(struct device *dev, struct device_attribute *attribute,
				const char *text, size_t size)
{
	u64 seed;

	if (kstrtou64(text, 0, &seed))
		return refuse(dev, attribute, -EINVAL, "must be a number from 0 to %llu", U64_MAX);
	sefa_faults_seed(&device_of(dev)->nic->faults, seed);
	return size;
}

static ssize_t explain_show(struct device *dev, struct device_attribute *attribute, char *text)
{
	return sysfs_emit(text, "%d\n", READ_ONCE(device_of(dev)->nic->explain));
}

static ssize_t explain_store(struct device *dev, struct device_attribute *attribute,
			     const char *text, size_t size)
{
	bool explain;

	if (kstrtobool(text, &explain))
		return refuse(dev, attribute, -EINVAL, "must be 0 or 1");
	WRITE_ONCE(device_of(dev)->nic->explain, explain);
	return size;
}

/* Not through ib_device_set_netdev(): programs would then expect the RDMA CM to work. */
static ssize_t netdev_show(struct device *dev, struct device_attribute *attribute, char *text)
{
	const struct net_device *netdev;
	ssize_t size;

	rcu_read_lock();
	netdev = sefa_port_netdev(device_of(dev)->port);
	size = netdev ? sysfs_emit(text, "%s\n", netdev_name(netdev)) : -ENODEV;
	rcu_read_unlock();
	return size;
}

static ssize_t give_up_show(struct device *dev, struct device_attribute *attribute, char *text)
{
	return sysfs_emit(text, "%u\n", READ_ONCE(device_of(dev)->link.give_up_s));
}

static ssize_t give_up_store(struct device *dev, struct device_attribute *attribute,
			     const char *text, size_t size)
{
	struct sefa_device *device = device_of(dev);
	u32 seconds;

	if (kstrtou32(text, 10, &seconds) || !seconds || seconds > SRD_MAX_GIVE_UP_S)
		return refuse(dev, attribute, -EINVAL, "must be a number of seconds from 1 to %u",
			      SRD_MAX_GIVE_UP_S);
	sefa_link_set_give_up(device, seconds);
	return size;
}

static ssize_t link_speed_show(struct device *dev, struct device_attribute *attribute, char *text)
{
	return sysfs_emit(text, "%u\n", READ_ONCE(device_of(dev)->gbps));
}

static ssize_t link_speed_store(struct device *dev, struct device_attribute *attribute,
				const char *text, size_t size)
{
	u32 gbps;

	if (kstrtou32(text, 10, &gbps) || !gbps || gbps > SEFA_MOST_GBPS)
		return refuse(dev, attribute, -EINVAL, "must be a number of Gb/s from 1 to %u",
			      SEFA_MOST_GBPS);
	WRITE_ONCE(device_of(dev)->gbps, gbps);
	return size;
}

static ssize_t address_show(struct device *dev, struct device_attribute *attribute, char *text)
{
	struct in6_addr address = sefa_port_pinned(device_of(dev)->port);

	if (ipv6_addr_any(&address))
		return sysfs_emit(text, "auto\n");
	if (ipv6_addr_v4mapped(&address))
		return sysfs_emit(text, "%pI4\n", &address.s6_addr32[3]);
	return sysfs_emit(text, "%pI6c\n", &address);
}

/* Takes only an address that one host can have, or "auto" as all zeroes. */
static bool parse_address(const char *word, struct in6_addr *address)
{
	__be32 ipv4;

	*address = (struct in6_addr){};
	if (!strcasecmp(word, "auto"))
		return true;
	if (in4_pton(word, -1, (u8 *)&ipv4, 0, NULL))
		ipv6_addr_set_v4mapped(ipv4, address);
	else if (!in6_pton(word, -1, address->s6_addr, 0, NULL))
		return false;
	if (!ipv6_addr_v4mapped(address))
		return ipv6_addr_type(address) & IPV6_ADDR_UNICAST;
	ipv4 = address->s6_addr32[3];
	return ipv4 && !ipv4_is_multicast(ipv4) && !ipv4_is_lbcast(ipv4);
}

static ssize_t address_store(struct device *dev, struct device_attribute *attribute,
			     const char *text, size_t size)
{
	struct in6_addr address;
	char line[64];

	if (strscpy(line, text, sizeof(line)) < 0 || !parse_address(strim(line), &address))
		return refuse(dev, attribute, -EINVAL,
			      "must be auto, or a unicast IPv4 or IPv6 address with no prefix length");
	sefa_port_pin(device_of(dev)->port, &address);
	return size;
}

static DEVICE_ATTR_RW(address);
static DEVICE_ATTR_RW(give_up);
static DEVICE_ATTR_RW(link_speed);
static DEVICE_ATTR_RW(profile);
static DEVICE_ATTR_RW(fault_seed);
static DEVICE_ATTR_RW(explain);
static DEVICE_ATTR_RO(netdev);

#define INDEXED(name, kind, ...) \
	(&((struct indexed_attribute){ __ATTR(name, 0644, kind##_show, kind##_store), \
				       __VA_ARGS__ }).attribute.attr)

static struct attribute *attributes[] = {
	&dev_attr_netdev.attr,
	&dev_attr_address.attr,
	&dev_attr_give_up.attr,
	&dev_attr_explain.attr,
	&dev_attr_link_speed.attr,
	&dev_attr_profile.attr,
	INDEXED(rdma_read, switch, SEFA_CAP_RDMA_READ),
	INDEXED(rdma_write, switch, SEFA_CAP_RDMA_WRITE),
	INDEXED(unsolicited_write_recv, switch, SEFA_CAP_UNSOLICITED_WRITE),
	INDEXED(completion_counters, switch, SEFA_CAP_COMP_CNTR),
	INDEXED(request_ids_64, switch, SEFA_CAP_REQ_ID_64),
	INDEXED(polling_128, switch, SEFA_CAP_POLLING_128),
	INDEXED(max_qp, limit, SEFA_MAX_QP),
	INDEXED(max_cq, limit, SEFA_MAX_CQ),
	INDEXED(max_pd, limit, SEFA_MAX_PD),
	INDEXED(max_ah, limit, SEFA_MAX_AH),
	INDEXED(max_mr, limit, SEFA_MAX_MR),
	INDEXED(max_comp_cntr, limit, SEFA_MAX_COMP_CNTR),
	INDEXED(max_sq_wr, limit, SEFA_MAX_SQ_WR),
	INDEXED(max_rq_wr, limit, SEFA_MAX_RQ_WR),
	INDEXED(max_cqe, limit, SEFA_MAX_CQE),
	INDEXED(max_tx_batch, limit, SEFA_MAX_TX_BATCH),
	INDEXED(min_sq_wr, limit, SEFA_MIN_SQ_WR),
	INDEXED(sub_cqs, limit, SEFA_SUB_CQS),
	&dev_attr_fault_seed.attr,
	/* Percentages. Past these, a correct program would no longer get through. */
	INDEXED(fault_reorder, fault, SEFA_FAULT_REORDER, 100),
	INDEXED(fault_delay, fault, SEFA_FAULT_DELAY, 100),
	INDEXED(fault_rnr, fault, SEFA_FAULT_RNR, 90),
	INDEXED(fault_loss, fault, SEFA_FAULT_LOSS, 30),
	INDEXED(fault_unresponsive, fault, SEFA_FAULT_UNRESPONSIVE, 1),
	NULL
};

const struct attribute_group sefa_attribute_group = {
	.name = "sefa",
	.attrs = attributes,
};
