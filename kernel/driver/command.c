// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "command.h"

void sefa_count_command(struct sefa_device *device)
{
	atomic64_inc(&device->counters[SEFA_SUBMITTED_CMDS]);
	atomic64_inc(&device->counters[SEFA_COMPLETED_CMDS]);
}

static __printf(3, 4) void report(struct sefa_device *device, enum sefa_device_counter counter,
				  const char *format, ...)
{
	va_list arguments;
	struct va_format line = { .fmt = format, .va = &arguments };

	va_start(arguments, format);
	sefa_report_command(device->nic, sefa_device_counter_name(counter), &line);
	va_end(arguments);
}

int sefa_refuse(struct sefa_device *device, enum sefa_device_counter counter, int err,
		const char *format, ...)
{
	va_list arguments;
	struct va_format cause = { .fmt = format, .va = &arguments };

	atomic64_inc(&device->counters[SEFA_CMDS_ERR]);
	if (counter != SEFA_CMDS_ERR)
		atomic64_inc(&device->counters[counter]);
	va_start(arguments, format);
	report(device, counter, "refused a command of process %d with %pe: %pV",
	       task_tgid_nr(current), ERR_PTR(err), &cause);
	va_end(arguments);
	return err;
}

int sefa_read_command(struct sefa_device *device, enum sefa_device_counter counter,
		      struct ib_udata *udata, void *command, size_t size)
{
	int err;

	if (!udata)
		return -EOPNOTSUPP;
	err = copy_struct_from_user(command, size, udata->inbuf, udata->inlen);
	if (err == -E2BIG)
		return sefa_refuse(device, counter, -EINVAL,
				   "the command has a field that this driver does not know");
	return err;
}

int sefa_respond(struct ib_udata *udata, const void *response, size_t size)
{
	return ib_copy_to_udata(udata, (void *)response, min(size, udata->outlen));
}

int sefa_claim(struct sefa_device *device, enum sefa_limit kind)
{
	static const u8 counters[] = {
		[SEFA_MAX_QP] = SEFA_CREATE_QP_ERR,
		[SEFA_MAX_CQ] = SEFA_CREATE_CQ_ERR,
		[SEFA_MAX_PD] = SEFA_ALLOC_PD_ERR,
		[SEFA_MAX_AH] = SEFA_CREATE_AH_ERR,
		[SEFA_MAX_MR] = SEFA_REG_MR_ERR,
		[SEFA_MAX_COMP_CNTR] = SEFA_CMDS_ERR,
	};

	sefa_count_command(device);
	if (atomic_add_unless(&device->objects[kind], 1, device->limits[kind]))
		return 0;
	return sefa_refuse(device, counters[kind], -ENOMEM, "the device has reached its %s of %u",
			   sefa_limit_info[kind].name, device->limits[kind]);
}

void sefa_unclaim(struct sefa_device *device, enum sefa_limit kind)
{
	sefa_count_command(device);
	atomic_dec(&device->objects[kind]);
}
