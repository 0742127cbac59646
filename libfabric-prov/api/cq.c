// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The calls of fi_cq(3). */
#include "api/api.h"

static ssize_t sfi_cq_read_from(struct fid_cq *fid, void *buffer, size_t count, fi_addr_t *sources)
{
	struct cq *cq = OBJECT(fid, cq);

	GUARD(cq->domain);
	sfi_progress_run(cq->domain);
	return sfi_cq_take(cq, buffer, count, sources);
}

static ssize_t sfi_cq_read(struct fid_cq *fid, void *buffer, size_t count)
{
	return sfi_cq_read_from(fid, buffer, count, NULL);
}

static ssize_t sfi_cq_read_error(struct fid_cq *fid, struct fi_cq_err_entry *to, uint64_t flags)
{
	struct cq *cq = OBJECT(fid, cq);
	uint32_t version = cq->domain->fabric->fid.api_version;
	const struct completion *from;

	GUARD(cq->domain);
	from = sfi_cq_take_error(cq);
	if (!from)
		return -FI_EAGAIN;
	/* Field by field, since the caller's structure may be an older, shorter one. */
	to->op_context = from->entry.op_context;
	to->flags = from->entry.flags;
	to->len = from->entry.len;
	to->buf = from->entry.buf;
	to->data = from->entry.data;
	to->tag = from->entry.tag;
	to->olen = from->overflow;
	to->err = from->err;
	to->prov_errno = from->device_status;
	if (version < FI_VERSION(1, 5) || !to->err_data_size)
		to->err_data = NULL;
	if (version >= FI_VERSION(1, 5))
		to->err_data_size = 0;
#if FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION) >= FI_VERSION(1, 20)
	if (version >= FI_VERSION(1, 20))
		to->src_addr = from->source;
#endif
	return 1;
}

static bool has_entries(void *argument)
{
	const struct cq *cq = argument;

	return cq->head != cq->tail || cq->overrun;
}

struct sleeper {
	struct cq *cq;
	unsigned int signals_seen; /* when it began to wait */
};

static unsigned int signal_count(const struct cq *cq)
{
	return __atomic_load_n(&cq->signals, __ATOMIC_ACQUIRE);
}

static bool ends_wait(void *argument)
{
	const struct sleeper *sleeper = argument;

	return has_entries(sleeper->cq) || signal_count(sleeper->cq) != sleeper->signals_seen;
}

/* A threshold is only a hint, and the first entry ends the wait. */
static ssize_t sfi_cq_wait_from(struct fid_cq *fid, void *buffer, size_t count, fi_addr_t *sources,
				const void *threshold, int timeout)
{
	struct cq *cq = OBJECT(fid, cq);
	struct sleeper sleeper = { .cq = cq };
	unsigned int signals;
	ssize_t result;

	GUARD(cq->domain);
	sleeper.signals_seen = cq->signals_seen;
	sfi_wait_until(&cq->waiter, ends_wait, &sleeper, sfi_deadline_after(timeout));
	signals = signal_count(cq);
	/* We may have cleared the signal before the other sleepers saw it. */
	if (signals != sleeper.signals_seen)
		sfi_waiter_wake(&cq->waiter);
	result = sfi_cq_take(cq, buffer, count, sources);
	if (result == -FI_EAGAIN)
		cq->signals_seen = signals;
	return result;
}

static ssize_t sfi_cq_wait(struct fid_cq *fid, void *buffer, size_t count, const void *threshold,
			   int timeout)
{
	return sfi_cq_wait_from(fid, buffer, count, NULL, threshold, timeout);
}

int sfi_cq_try_wait(struct cq *cq)
{
	GUARD(cq->domain);
	return sfi_wait_try(&cq->waiter, has_entries, cq);
}

/* Comes from another thread even in a domain that has no lock. */
static int sfi_cq_signal(struct fid_cq *fid)
{
	struct cq *cq = OBJECT(fid, cq);

	if (cq->waiter.signal < 0)
		return refuse(FI_EINVAL, CQ, "nothing waits on a CQ with FI_WAIT_NONE");
	__atomic_add_fetch(&cq->signals, 1, __ATOMIC_RELEASE);
	sfi_waiter_interrupt(&cq->waiter);
	return 0;
}

static const char *sfi_cq_error_text(struct fid_cq *fid, int device_status, const void *data,
				     char *buffer, size_t size)
{
	return sfi_return_text(device_status ? ibv_wc_status_str(device_status)
					     : "no error in the device",
			       buffer, size);
}

static int sfi_cq_control(struct fid *fid, int command, void *argument)
{
	return sfi_wait_control(&OBJECT(fid, cq)->waiter, command, argument);
}

static int sfi_cq_close(struct fid *fid)
{
	struct cq *cq = OBJECT(fid, cq);
	int err = sfi_domain_remove_object(cq->domain, &cq->users);

	if (err)
		return err;
	sfi_waiter_close(&cq->waiter);
	free(cq->ring);
	free(cq);
	return 0;
}

static struct fi_ops fid_ops = FID_OPS(sfi_cq_close, sfi_no_bind, sfi_cq_control);

static struct fi_ops_cq cq_ops = {
	.size = sizeof(cq_ops),
	.read = sfi_cq_read,
	.readfrom = sfi_cq_read_from,
	.readerr = sfi_cq_read_error,
	.sread = sfi_cq_wait,
	.sreadfrom = sfi_cq_wait_from,
	.signal = sfi_cq_signal,
	.strerror = sfi_cq_error_text,
};

int sfi_cq_open(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **fid,
		void *context)
{
	static const size_t entry_sizes[] = {
		[FI_CQ_FORMAT_UNSPEC] = sizeof(struct fi_cq_entry),
		[FI_CQ_FORMAT_CONTEXT] = sizeof(struct fi_cq_entry),
		[FI_CQ_FORMAT_MSG] = sizeof(struct fi_cq_msg_entry),
		[FI_CQ_FORMAT_DATA] = sizeof(struct fi_cq_data_entry),
		[FI_CQ_FORMAT_TAGGED] = sizeof(struct fi_cq_tagged_entry),
	};
	struct cq *cq;
	int err;

	if ((size_t)attr->format >= ARRAY_SIZE(entry_sizes) || attr->flags & ~FI_AFFINITY)
		return refuse(FI_EINVAL, CQ, "unknown CQ format or flags");
	cq = calloc(1, sizeof(*cq));
	if (!cq)
		return -FI_ENOMEM;
	cq->fid = (struct fid_cq){ { FI_CLASS_CQ, context, &fid_ops }, &cq_ops };
	cq->domain = OBJECT(domain, domain);
	cq->entry_size = entry_sizes[attr->format];
	err = sfi_waiter_open(&cq->waiter, cq->domain, attr->wait_obj);
	if (err) {
		free(cq);
		return err;
	}
	sfi_domain_add_object(cq->domain);
	*fid = &cq->fid;
	return 0;
}
