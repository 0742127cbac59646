// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "../base/report.h"
#include "../objects/ah.h"
#include "../objects/keys.h"
#include "admit.h"
#include "rq.h"

/* A message under decision. */
struct admission {
	struct sefa_nic *nic;
	const struct in6_addr *from;
	const struct srd_header *header;
	bool in_packets; /* so its pieces may come in any order */
	struct sefa_qp *qp; /* inside its gate */
};

/* The answer to a read. */
struct response {
	struct sefa_outbound out;
	struct sefa_qp *counting; /* a counted reference, if the QP counts remote reads */
	u32 epoch; /* of that QP's receive queue */
};

static __printf(3, 4) u8 refuse(const struct admission *admission, u8 status, const char *format,
				...)
{
	const struct srd_header *header = admission->header;
	va_list arguments;
	struct va_format cause = { .fmt = format, .va = &arguments };

	va_start(arguments, format);
	sefa_report_refusal(admission->nic,
			    "QP %u: refused a %s of %u bytes from QP %u at %pI6c: %pV",
			    header->dest_qpn, sefa_op_name(header->op), header->length,
			    header->src_qpn, admission->from, &cause);
	va_end(arguments);
	return status;
}

static u8 deny(const struct admission *admission, const struct sefa_access *access)
{
	char cause[SEFA_CAUSE_SIZE];

	return refuse(admission, SEFA_STATUS_REMOTE_BAD_KEY, "%s",
		      sefa_access_describe(access, cause));
}

static u8 not_ready(const struct admission *admission)
{
	sefa_report_not_ready(admission->nic, admission->qp->number);
	return SEFA_STATUS_REMOTE_RNR;
}

static u8 check_qp(const struct admission *admission)
{
	const struct srd_header *header = admission->header;
	const struct sefa_qp *qp = admission->qp;
	enum sefa_qp_mode mode = READ_ONCE(qp->mode);

	if (unlikely(mode != SEFA_QP_RUNNING && mode != SEFA_QP_RECEIVING))
		return refuse(admission, SEFA_STATUS_REMOTE_BAD_QP,
			      "the QP is in RESET, INIT or ERR");
	if (unlikely(qp->config.unreliable != !!(header->flags & SRD_UNRELIABLE)))
		return refuse(admission, SEFA_STATUS_REMOTE_BAD_QP,
			      "one QP is UD and the other SRD");
	if (unlikely(header->qkey != READ_ONCE(qp->qkey)))
		return refuse(admission, SEFA_STATUS_REMOTE_BAD_QP, "the qkey is not the QP's");
	if (unlikely(!(qp->config.ops & BIT(header->op))))
		return refuse(admission, SEFA_STATUS_REMOTE_UNSUPPORTED,
			      "the device's profile lacks that operation");
	if (unlikely(header->op == SEFA_OP_SEND && header->length > sefa_qp_max_send(qp)))
		return refuse(admission, SEFA_STATUS_REMOTE_BAD_LENGTH,
			      "the QP takes no send that long");
	if (header->op != SEFA_OP_SEND && !(qp->config.flags & SEFA_CREATE_QP_RDMA_WITHOUT_AH) &&
	    sefa_ah_number(qp->config.pd, admission->from) == SEFA_AH_NONE)
		return refuse(admission, SEFA_STATUS_REMOTE_NO_AH,
			      "the QP's PD has no AH for the requester");
	return 0;
}

/* On success the caller must leave the QP's gate. */
static u8 enter_qp(struct admission *admission)
{
	u8 status;

	admission->qp = xa_load(&admission->nic->qps, admission->header->dest_qpn);
	if (unlikely(!admission->qp || !sefa_gate_enter(&admission->qp->gate)))
		return refuse(admission, SEFA_STATUS_REMOTE_BAD_QP, "there is no such QP");
	status = check_qp(admission);
	if (unlikely(status))
		sefa_gate_leave(&admission->qp->gate);
	return status;
}

static u8 resolve_remote(const struct admission *admission, u8 right, struct sefa_access *access,
			 struct sefa_buffer *buffer)
{
	const struct srd_header *header = admission->header;
	bool app_key = header->flags & SRD_APP_KEY;

	*access = (struct sefa_access){
		.key.value = header->key,
		.key.space = app_key ? admission->qp->config.key_space : 0,
		.key.kind = app_key ? SEFA_APP_KEY : SEFA_RKEY,
		.addr = header->addr,
		.length = header->length,
		.right = right,
	};
	/* As in InfiniBand, an empty access needs no rkey. */
	if (sefa_keys_resolve(admission->qp->config.pd, access, buffer) ||
	    (!header->length && !app_key))
		return 0;
	return deny(admission, access);
}

static void describe_sender(const struct admission *admission, struct sefa_cqe *cqe)
{
	const struct srd_header *header = admission->header;

	cqe->flags |= header->op << SEFA_CQE_OP_SHIFT;
	if (header->flags & SRD_HAS_IMM)
		cqe->flags |= SEFA_CQE_HAS_IMM;
	cqe->imm = header->imm;
	cqe->src_qpn = header->src_qpn;
	cqe->ah = sefa_ah_number(admission->qp->config.pd, admission->from);
}

static bool injects_rnr(const struct admission *admission)
{
	/* Nobody would retry an unreliable send. */
	return !admission->qp->config.unreliable &&
	       sefa_fault_strikes(&admission->nic->faults, SEFA_FAULT_RNR);
}

static u8 claim(const struct admission *admission, struct sefa_inbound *inbound, u32 needed)
{
	u32 room = needed;
	u8 status;

	if (injects_rnr(admission))
		return not_ready(admission);
	status = sefa_rq_claim(inbound, &room);
	if (status == SEFA_STATUS_REMOTE_BAD_LENGTH)
		return refuse(admission, status,
			      "the next receive holds %u bytes, and %u are needed",
			      room, needed);
	return status ? not_ready(admission) : 0;
}

/* No receive queue bounds what takes no receive, so the CQ must. */
static bool cq_is_overfull(const struct sefa_qp *qp)
{
	const struct sefa_cq *cq = qp->config.recv_cq;

	return sefa_cq_backlog(cq) >=
	       cq->depth + qp->config.overflow_size / SEFA_HELD_COMPLETION_COST;
}

static u8 take_no_receive(const struct admission *admission, struct sefa_inbound *inbound)
{
	inbound->completion.cqe.flags |= SEFA_CQE_UNSOLICITED;
	return cq_is_overfull(admission->qp) ? not_ready(admission) : 0;
}

static bool fits_in_entry(const struct sefa_inbound *inbound)
{
	const struct sefa_qp_config *config = &inbound->qp->config;

	return config->recv_cq->entry_size == SEFA_CQE_LONG_SIZE && !config->unreliable &&
	       inbound->length <= sizeof(inbound->message) &&
	       !(config->pool_size && cq_is_overfull(inbound->qp));
}

static u8 take_inline_send(const struct admission *admission, struct sefa_inbound *inbound)
{
	inbound->buffer.bytes = inbound->message;
	inbound->completion.message = inbound->message;
	return injects_rnr(admission) ? not_ready(admission) : take_no_receive(admission,
									       inbound);
}

/* The blocks are described as a receive would be, so that their key is checked in the same way. */
static u8 take_pooled_send(const struct admission *admission, struct sefa_inbound *inbound)
{
	const struct sefa_qp_config *config = &admission->qp->config;
	const struct sefa_place *place = &inbound->place;
	struct sefa_cqe *cqe = &inbound->completion.cqe;

	cqe->flags |= SEFA_CQE_UNSOLICITED;
	inbound->gap = 0;
	/* The process looks at the pool only after a completion. */
	inbound->ordered = false;
	if (injects_rnr(admission) || !sefa_rq_claim_pooled(inbound))
		return not_ready(admission);
	if (unlikely(place->overflow)) {
		cqe->req_id = SEFA_PLACE_OVERFLOW;
		inbound->buffer.bytes = place->overflow->bytes;
		return 0;
	}
	cqe->req_id = 1 + place->blocks.first;
	inbound->posted.descs[0] = (struct sefa_recv_desc){
		.addr = config->pool_addr + (u64)place->blocks.first * SEFA_POOL_BLOCK,
		.length = inbound->length,
		.ctrl = config->pool_lkey & SEFA_LKEY_MASK,
	};
	return 0;
}

static bool resolve_receive(struct sefa_inbound *inbound, struct sefa_access *access)
{
	const struct sefa_recv_desc *desc = inbound->posted.descs;
	u32 covered;

	for (covered = 0; covered < inbound->gap + inbound->length; covered += desc++->length) {
		*access = (struct sefa_access){
			.key = { .value = desc->ctrl & SEFA_LKEY_MASK, .kind = SEFA_LKEY },
			.addr = desc->addr,
			.length = desc->length,
			.right = SEFA_MAY_LOCAL_WRITE,
		};
		if (desc->length &&
		    !sefa_keys_resolve(inbound->qp->config.pd, access, &inbound->buffer))
			return false;
	}
	return true;
}

/* The phase is the destination's address, modulo a block. */
static u8 check_cuts(const struct admission *admission, const struct sefa_inbound *inbound,
		     u8 phase)
{
	const struct srd_header *header = admission->header;

	if (likely(!inbound->ordered) || !admission->in_packets || header->flags & SRD_UNRELIABLE ||
	    (header->flags & SRD_ORDERED && header->phase == phase))
		return 0;
	return SEFA_NAK_RECUT + phase;
}

/*
 * A sender cannot know where its receive will lie, so its packets may end inside a block there.
 * The phase of the header is where it has assumed the message to start.
 */
static bool could_tear_blocks(const struct admission *admission, const struct sefa_inbound *inbound)
{
	const struct srd_header *header = admission->header;
	const struct sefa_buffer *buffer = &inbound->buffer;
	u32 i, phase = header->phase - inbound->gap;

	if (likely(!inbound->ordered) || !admission->in_packets || !buffer->nr_spans)
		return false;
	if (!(header->flags & SRD_ORDERED))
		return true;
	if (header->phase + inbound->length <= SEFA_ORDERED_BLOCK)
		return false;
	for (i = 0; i < buffer->nr_spans; phase += buffer->spans[i++].length)
		if ((buffer->spans[i].mr->page_offset + buffer->spans[i].offset - phase) %
		    SEFA_ORDERED_BLOCK)
			return true;
	return false;
}

/* Why hardware would not take the receive. NULL if it would. */
static const char *flaw_of_receive(const struct sefa_posted *posted)
{
	u32 i;

	/* libfabric sets it in the later descriptors too. */
	if (!(posted->descs[0].ctrl & SEFA_RECV_FIRST))
		return "lacks the first bit";
	for (i = 0; i < posted->nr_descs; i++)
		if (posted->descs[i].ctrl & ~(SEFA_LKEY_MASK | SEFA_RECV_FIRST | SEFA_RECV_LAST))
			return "has a reserved bit set above an lkey";
	return posted->descs[i - 1].ctrl & SEFA_RECV_LAST ? NULL : "lacks the last bit";
}

static noinline void fail_receive(struct sefa_inbound *inbound, u8 status,
				  enum sefa_counter counter)
{
	inbound->completion.cqe.status = status;
	sefa_count(inbound->qp->nic, counter, 1);
	sefa_rq_complete(inbound);
}

/* Makes the claimed receive the message's buffer. Ends the message if it refuses it. */
static u8 open_receive(const struct admission *admission, struct sefa_inbound *inbound)
{
	bool is_strict = admission->qp->features.strict_wqes;
	const char *flaw = is_strict ? flaw_of_receive(&inbound->posted) : NULL;
	struct sefa_access access;

	if (unlikely(flaw)) {
		fail_receive(inbound, SEFA_STATUS_LOCAL_UNSUPPORTED, SEFA_ERR_UNSUPPORTED);
		return refuse(admission, SEFA_STATUS_REMOTE_BAD_KEY, "the next receive %s", flaw);
	}
	if (unlikely(!resolve_receive(inbound, &access))) {
		fail_receive(inbound, SEFA_STATUS_LOCAL_BAD_KEY, SEFA_ERR_BAD_LKEY);
		return deny(admission, &access);
	}
	if (could_tear_blocks(admission, inbound) && !sefa_inbound_stage(inbound)) {
		sefa_buffer_release(&inbound->buffer);
		sefa_rq_abandon(inbound);
		return not_ready(admission);
	}
	return 0;
}

/* Both of these free or complete the message if they refuse it. */
static u8 admit_send(const struct admission *admission, struct sefa_inbound *inbound)
{
	struct sefa_cqe *cqe = &inbound->completion.cqe;
	u8 status;

	inbound->gap = admission->qp->config.unreliable ? SEFA_UD_GAP : 0;
	inbound->completes = true;
	if (fits_in_entry(inbound))
		status = take_inline_send(admission, inbound);
	else if (admission->qp->config.pool_size)
		status = take_pooled_send(admission, inbound);
	else
		status = check_cuts(admission, inbound, 0) ?:
			 claim(admission, inbound, inbound->gap + inbound->length);
	if (unlikely(status)) {
		sefa_inbound_free(inbound);
		return status;
	}
	status = inbound->buffer.bytes ? 0 : open_receive(admission, inbound);
	if (unlikely(status))
		return status;
	describe_sender(admission, cqe);
	cqe->length = inbound->gap + inbound->length;
	if (cqe->ah == SEFA_AH_NONE && admission->qp->config.recv_cq->with_source_gid)
		memcpy(cqe->src_gid, admission->from, sizeof(cqe->src_gid));
	return 0;
}

static u8 prepare_write_completion(const struct admission *admission, struct sefa_inbound *inbound)
{
	const struct sefa_qp_config *config = &admission->qp->config;
	bool unsolicited = config->flags & SEFA_CREATE_QP_UNSOLICITED_WRITE;
	struct sefa_cqe *cqe = &inbound->completion.cqe;
	u8 flags = admission->header->flags;

	if (unlikely(admission->qp->features.unsolicited_must_match &&
		     unsolicited != !!(flags & SRD_UNSOLICITED)))
		return refuse(admission, SEFA_STATUS_REMOTE_UNSUPPORTED,
			      "only one of the QPs has unsolicited write receives");
	describe_sender(admission, cqe);
	cqe->length = inbound->length;
	cqe->write.length_hi = inbound->length >> 16;
	return unsolicited ? take_no_receive(admission, inbound) : claim(admission, inbound, 0);
}

static u8 admit_write(const struct admission *admission, struct sefa_inbound *inbound)
{
	const struct sefa_span *span = inbound->buffer.spans;
	struct sefa_access access;
	u8 status = resolve_remote(admission, SEFA_MAY_REMOTE_WRITE, &access, &inbound->buffer);

	if (!status && inbound->length)
		status = check_cuts(admission, inbound,
				    (span->mr->page_offset + span->offset) % SEFA_ORDERED_BLOCK);
	inbound->gap = 0;
	inbound->completes = admission->header->flags & SRD_HAS_IMM;
	/* A process may poll such a word, and clear it as soon as it changes. */
	inbound->ordered |= inbound->length <= SEFA_ORDERED_BLOCK;
	inbound->completion.cqe.write.mr_cookie = access.cookie;
	if (!status && inbound->completes)
		status = prepare_write_completion(admission, inbound);
	if (unlikely(status))
		sefa_inbound_free(inbound);
	return status;
}

struct sefa_inbound *sefa_responder_admit(struct sefa_nic *nic, const struct in6_addr *from,
					  const struct srd_header *header, bool in_packets,
					  u8 *status)
{
	struct admission admission = { .nic = nic, .from = from, .header = header };
	struct sefa_inbound *inbound;

	*status = enter_qp(&admission);
	if (unlikely(*status))
		return NULL;
	admission.in_packets = in_packets;
	inbound = sefa_inbound_alloc(admission.qp, GFP_ATOMIC | __GFP_NOWARN);
	if (unlikely(!inbound) && sefa_cq_backlog(admission.qp->config.recv_cq)) {
		/* It will cost the cgroup nothing once the process has polled. */
		*status = not_ready(&admission);
	} else if (likely(inbound)) {
		inbound->op = header->op;
		inbound->length = header->length;
		inbound->ordered = header->flags & SRD_ORDERED ||
				   admission.qp->config.flags & SEFA_CREATE_QP_IN_ORDER_128;
		*status = header->op == SEFA_OP_SEND ? admit_send(&admission, inbound) :
						       admit_write(&admission, inbound);
	}
	sefa_gate_leave(&admission.qp->gate);
	return *status ? NULL : inbound;
}

bool sefa_responder_finish(struct sefa_inbound *inbound, bool whole)
{
	struct sefa_nic *nic = inbound->qp->nic;

	sefa_inbound_release(inbound);
	if (whole && inbound->op == SEFA_OP_SEND) {
		sefa_count(nic, SEFA_RECV_WRS, 1);
		sefa_count(nic, SEFA_RECV_BYTES, inbound->length);
	} else if (whole) {
		sefa_count(nic, SEFA_WRITE_RECV_BYTES, inbound->length);
	}
	if (likely(whole && inbound->completes))
		return sefa_rq_complete(inbound);
	if (whole && sefa_qp_counts(inbound->qp, SEFA_COUNT_REMOTE_WRITE))
		sefa_rq_count(inbound->qp, inbound->epoch, SEFA_COUNT_REMOTE_WRITE);
	if (inbound->completes)
		sefa_rq_abandon(inbound);
	else
		sefa_inbound_free(inbound);
	return whole;
}

static u8 prepare_response(const struct admission *admission, struct response *response)
{
	struct sefa_qp *qp = admission->qp;
	struct sefa_access access;
	u8 status;

	response->out.is_response = true;
	response->out.message.header.length = admission->header->length;
	response->counting = NULL;
	sefa_buffer_init(&response->out.buffer);
	status = resolve_remote(admission, SEFA_MAY_REMOTE_READ, &access, &response->out.buffer);
	if (!status && sefa_qp_counts(qp, SEFA_COUNT_REMOTE_READ)) {
		refcount_inc(&qp->refs);
		response->counting = qp;
		response->epoch = READ_ONCE(qp->rq->epoch);
	}
	return status;
}

struct sefa_outbound *sefa_responder_admit_read(struct sefa_nic *nic, const struct in6_addr *from,
						const struct srd_header *header, u8 *status)
{
	struct admission admission = { .nic = nic, .from = from, .header = header };
	struct response *response;

	*status = enter_qp(&admission);
	if (unlikely(*status))
		return NULL;
	response = kmalloc(sizeof(*response), GFP_ATOMIC | __GFP_NOWARN);
	if (likely(response)) {
		*status = prepare_response(&admission, response);
		if (unlikely(*status))
			kfree(response);
	}
	sefa_gate_leave(&admission.qp->gate);
	return *status || !response ? NULL : &response->out;
}

void sefa_responder_end_read(struct sefa_nic *nic, struct sefa_outbound *out, bool whole)
{
	struct response *response = container_of(out, struct response, out);

	if (whole)
		sefa_count(nic, SEFA_READ_RESPONSE_BYTES, out->message.header.length);
	if (unlikely(response->counting)) {
		/* Only now, since until the ack any part of it may be read again. */
		if (whole)
			sefa_rq_count(response->counting, response->epoch, SEFA_COUNT_REMOTE_READ);
		sefa_qp_put(response->counting);
	}
	sefa_buffer_release(&out->buffer);
	kfree(response);
}
