// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The calls of fi_cntr(3). */
#include "api/api.h"

static uint64_t read_field(struct counter *counter, struct tally *field)
{
	GUARD(counter->domain);
	sfi_progress_run(counter->domain);
	field->changed = false;
	return field->count;
}

static uint64_t sfi_counter_read(struct fid_cntr *fid)
{
	return read_field(OBJECT(fid, counter), &OBJECT(fid, counter)->value);
}

static uint64_t sfi_counter_read_errors(struct fid_cntr *fid)
{
	return read_field(OBJECT(fid, counter), &OBJECT(fid, counter)->errors);
}

static int write_field(struct counter *counter, struct tally *field, uint64_t value, bool add)
{
	GUARD(counter->domain);
	counter_change(counter, field, add ? field->count + value : value);
	return 0;
}

static int sfi_counter_add(struct fid_cntr *fid, uint64_t value)
{
	return write_field(OBJECT(fid, counter), &OBJECT(fid, counter)->value, value, true);
}

static int sfi_counter_set(struct fid_cntr *fid, uint64_t value)
{
	return write_field(OBJECT(fid, counter), &OBJECT(fid, counter)->value, value, false);
}

static int sfi_counter_add_errors(struct fid_cntr *fid, uint64_t value)
{
	return write_field(OBJECT(fid, counter), &OBJECT(fid, counter)->errors, value, true);
}

static int sfi_counter_set_errors(struct fid_cntr *fid, uint64_t value)
{
	return write_field(OBJECT(fid, counter), &OBJECT(fid, counter)->errors, value, false);
}

struct goal {
	const struct counter *counter;
	uint64_t threshold;
	uint64_t errors;
};

static bool is_settled(void *argument)
{
	const struct goal *goal = argument;

	return goal->counter->value.count >= goal->threshold ||
	       goal->counter->errors.count != goal->errors;
}

static int sfi_counter_wait(struct fid_cntr *fid, uint64_t threshold, int timeout)
{
	struct counter *counter = OBJECT(fid, counter);
	struct goal goal = { .counter = counter, .threshold = threshold };
	uint64_t deadline = sfi_deadline_after(timeout);
	int err;

	GUARD(counter->domain);
	goal.errors = counter->errors.count;
	/* Unlike a CQ's wait, this one has no result that stands for a signal. */
	do
		err = sfi_wait_until(&counter->waiter, is_settled, &goal, deadline);
	while (err == -FI_EINTR);
	return !err && counter->value.count < threshold ? -FI_EAVAIL : err;
}

static bool has_changed(void *argument)
{
	const struct counter *counter = argument;

	return counter->value.changed || counter->errors.changed;
}

int sfi_counter_try_wait(struct counter *counter)
{
	int err;

	GUARD(counter->domain);
	err = sfi_wait_try(&counter->waiter, has_changed, counter);
	counter->value.changed = counter->errors.changed = false;
	return err;
}

static int sfi_counter_control(struct fid *fid, int command, void *argument)
{
	return sfi_wait_control(&OBJECT(fid, counter)->waiter, command, argument);
}

static int sfi_counter_close(struct fid *fid)
{
	struct counter *counter = OBJECT(fid, counter);
	int err = sfi_domain_remove_object(counter->domain, &counter->users);

	if (err)
		return err;
	sfi_waiter_close(&counter->waiter);
	free(counter);
	return 0;
}

static struct fi_ops fid_ops = FID_OPS(sfi_counter_close, sfi_no_bind, sfi_counter_control);

static struct fi_ops_cntr counter_ops = {
	.size = sizeof(counter_ops),
	.read = sfi_counter_read,
	.readerr = sfi_counter_read_errors,
	.add = sfi_counter_add,
	.set = sfi_counter_set,
	.wait = sfi_counter_wait,
	.adderr = sfi_counter_add_errors,
	.seterr = sfi_counter_set_errors,
};

int sfi_counter_open(struct fid_domain *domain, struct fi_cntr_attr *attr, struct fid_cntr **fid,
		     void *context)
{
	struct counter *counter;
	int err;

	if (attr->events != FI_CNTR_EVENTS_COMP || attr->flags)
		return refuse(FI_ENOSYS, CNTR, "counters count completions, and take no flags");
	counter = calloc(1, sizeof(*counter));
	if (!counter)
		return -FI_ENOMEM;
	counter->fid = (struct fid_cntr){ { FI_CLASS_CNTR, context, &fid_ops }, &counter_ops };
	counter->domain = OBJECT(domain, domain);
	err = sfi_waiter_open(&counter->waiter, counter->domain, attr->wait_obj);
	if (err) {
		free(counter);
		return err;
	}
	sfi_domain_add_object(counter->domain);
	*fid = &counter->fid;
	return 0;
}
