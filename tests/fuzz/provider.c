// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Two endpoints of the libfabric provider, with the fuzzer as the device between them. It starts
 * operations, restarts endpoints, and reorders, repeats, rewrites and fails their packets. As a
 * neighbour it writes to their rings. Each buffer is freed at its completion, so that ASan sees an
 * access outside it or after that.
 */
#include "fake_verbs.h"
#include "input.h"

#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <state/peer.h>

struct fi_provider *fi_prov_ini(void);

#define OK(call) REQUIRE(!(call))
#define MOST_BUFFERS 32
#define WINDOW_SIZE 40000
#define WINDOW_KEY 1

static struct side {
	struct fid_ep *ep;
	struct fid_cq *cq;
	struct fid_av *av;
	char *buffers[MOST_BUFFERS]; /* each is the context of its operation */
} sides[2];
static struct fid_domain *domain;
static struct fi_info *info;

static void open_domain(void)
{
	struct fi_fabric_attr attr = { .api_version = FI_VERSION(1, 17) };
	const struct fi_provider *sefa = fi_prov_ini();
	static struct fid_fabric *fabric;

	sfi_settings.linger = 0;
	sfi_settings.rx_buffers = sfi_settings.tx_buffers = 8;
	sfi_settings.eager_size = 70000;
	sfi_settings.unexpected_size = 2000;
	info = fi_allocinfo();
	REQUIRE(info);
	info->ep_attr->type = FI_EP_RDM;
	info->domain_attr->threading = FI_THREAD_DOMAIN;
	OK(sefa->fabric(&attr, &fabric, NULL));
	OK(fi_domain(fabric, info, &domain, NULL));
	OK(fi_mr_reg(domain, calloc(1, WINDOW_SIZE), WINDOW_SIZE, FI_REMOTE_READ | FI_REMOTE_WRITE,
		     0, WINDOW_KEY, 0, &(struct fid_mr *){ 0 }, NULL));
}

static void open_side(struct side *side, uint8_t choices)
{
	info->caps = FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | FI_DIRECTED_RECV |
		     (choices & 1 ? FI_RMA_EVENT : 0) | (choices & 2 ? FI_SOURCE : 0);
	OK(fi_av_open(domain, &(struct fi_av_attr){ 0 }, &side->av, NULL));
	OK(fi_cq_open(domain, &(struct fi_cq_attr){ .format = FI_CQ_FORMAT_MSG }, &side->cq, NULL));
	OK(fi_endpoint(domain, info, &side->ep, NULL));
	OK(fi_ep_bind(side->ep, &side->av->fid, 0));
	OK(fi_ep_bind(side->ep, &side->cq->fid, FI_TRANSMIT | FI_RECV));
	OBJECT(side->ep, endpoint)->options.device_rdma = !(choices & 4);
	OBJECT(side->ep, endpoint)->options.receive_in_order = choices & 8;
	OBJECT(side->ep, endpoint)->service = choices & 16 ? 2 + (side - sides) : 0;
	OBJECT(side->ep, endpoint)->options.shared_memory = choices & 32;
	OBJECT(side->ep, endpoint)->options.rnr_retry -= !!(choices & 64);
	fake_round_trip = choices & 128 ? 5000 : 1;
	OK(fi_enable(side->ep));
}

static void introduce(const struct side *side)
{
	struct address address;

	OK(fi_getname(&sides[side == sides].ep->fid, &address, &(size_t){ sizeof(address) }));
	REQUIRE(fi_av_insert(side->av, &address, 1, NULL, 0, NULL) == 1);
}

static void free_buffer(char **buffer)
{
	free(*buffer);
	*buffer = NULL;
}

/* Closing completes nothing, so the side's buffers are freed here. */
static void close_side(struct side *side)
{
	fi_close(&side->ep->fid);
	OK(fi_close(&side->cq->fid));
	OK(fi_close(&side->av->fid));
	for (size_t i = 0; i < MOST_BUFFERS; i++)
		free_buffer(&side->buffers[i]);
}

static void drain(const struct side *side)
{
	struct fi_cq_err_entry entry = { 0 };
	ssize_t result;

	while ((result = fi_cq_read(side->cq, &entry, 1)) != -FI_EAGAIN) {
		REQUIRE(result == 1 || fi_cq_readerr(side->cq, &entry, 0) == 1);
		/* An untagged receive is a multi-receive buffer here. */
		if (!entry.op_context ||
		    (entry.flags & (FI_RECV | FI_MSG | FI_MULTI_RECV)) == (FI_RECV | FI_MSG))
			continue;
		REQUIRE(*(char **)entry.op_context);
		free_buffer(entry.op_context);
	}
}

static ssize_t start(struct fid_ep *ep, char **buffer, size_t length, struct input *input)
{
	uint8_t kind = take(input, 1), extra = take(input, 1);
	uint64_t flags = (extra & 1 ? FI_REMOTE_CQ_DATA : 0) | (extra & 2 ? FI_FENCE : 0) |
			 (extra & 4 ? FI_DELIVERY_COMPLETE : 0) |
			 (extra & 8 ? FI_MATCH_COMPLETE : 0) | (extra & 16 ? FI_INJECT : 0) |
			 (extra & 32 ? FI_MORE : 0);
	size_t first = extra & 64 ? length : length / 3;
	struct iovec iov[] = { { *buffer, first }, { *buffer + first, length - first } };
	struct fi_msg_tagged tagged = { iov, NULL, 2, 0, extra >> 7, 0, buffer, 0 };
	struct fi_rma_iov remote = { extra, length, WINDOW_KEY };
	struct fi_msg_rma rma = { iov, NULL, 2, 0, &remote, 1, buffer, 0 };
	size_t count = length / sizeof(long double _Complex);

	switch (kind % 8) {
	case 0:
		return fi_tsendmsg(ep, &tagged, flags);
	case 1:
		return fi_trecvmsg(ep, &tagged,
				   extra & 1 ? FI_PEEK | (extra & 2 ? FI_DISCARD : 0) : 0);
	case 2:
		return fi_send(ep, *buffer, length, NULL, 0, buffer);
	case 3:
		iov[0].iov_len = length;
		return fi_recvmsg(ep, &(struct fi_msg){ iov, NULL, 1, FI_ADDR_UNSPEC, buffer, 0 },
				  FI_MULTI_RECV);
	case 4:
		return fi_writemsg(ep, &rma, flags);
	case 5:
		return fi_readmsg(ep, &rma, flags & FI_FENCE);
	case 6:
		return fi_fetch_atomic(ep, *buffer, count, NULL, *buffer, NULL, 0, 0, WINDOW_KEY,
				       extra % 16, kind / 8, buffer);
	default:
		return fi_compare_atomic(ep, *buffer, count, NULL, *buffer, NULL, *buffer, NULL, 0,
					 0, WINDOW_KEY, extra % 16, kind / 8, buffer);
	}
}

static void post(struct side *side, struct input *input)
{
	char **buffer = &side->buffers[take(input, 1) % MOST_BUFFERS];
	size_t length = take(input, 1);

	if (*buffer) {
		fi_cancel(&side->ep->fid, buffer);
		return;
	}
	length <<= take(input, 1) % 13;
	*buffer = calloc(1, length ?: 1);
	if (start(side->ep, buffer, length, input))
		free_buffer(buffer);
}

static void tamper(struct input *input)
{
	size_t index = take(input, 1);
	uint8_t how = take(input, 1);
	struct fake_request *request;

	if (!fake_request_count)
		return;
	index %= fake_request_count;
	request = fake_requests[index];
	for (int changes = how & 3; changes && request->opcode == IBV_WR_SEND; changes--) {
		size_t at = take(input, 1) % 128;

		request->bytes[at] = (char)(request->bytes[at] + take(input, 1));
	}
	if (how & 4 && request->opcode == IBV_WR_SEND)
		request->length = take(input, 2) % FAKE_ZEROED;
	if (how & 8)
		fake_deliver(request);
	if (how & 16)
		fake_complete(index, how & 32 ? take(input, 1) % (IBV_WC_GENERAL_ERR + 1) : 0,
			      how & 64 ? SEFADV_VENDOR_ERR_MEMLOCK : 0);
}

static void deliver_all(void)
{
	while (fake_request_count && fake_deliver(fake_requests[0]))
		fake_complete(0, fake_verdict(fake_requests[0]), 0);
}

/* Sends enough to be offered a ring, and to start using it. */
static void warm_up(struct side *side)
{
	for (int i = 0; i < 12; i++) {
		fi_tinject(side->ep, NULL, 0, 0, 2);
		deliver_all();
		drain(&sides[0]);
		drain(&sides[1]);
	}
}

/* Changes the next record that the side will read, or what it is told of the ring that it writes.
 */
static void scribble(struct side *side, struct input *input)
{
	const struct neighbour *neighbour = OBJECT(side->ep, endpoint)->neighbours.all;
	uint8_t how = take(input, 1);

	if (how & 4)
		post(&sides[side == sides], input);
	for (int changes = how & 3; changes && neighbour->in.memory; changes--) {
		char *record = (char *)ring_record_at(&neighbour->in, neighbour->in.position);
		size_t at = take(input, 1) % 128;

		record[at] = (char)(record[at] + take(input, 1));
	}
	if (how & 8 && neighbour->out.memory)
		neighbour->out.memory->consumed = take(input, 4);
	if (how & 16)
		fake_watch_word++;
}

static void step(struct input *input)
{
	uint8_t code = take(input, 1);
	struct side *side = &sides[code & 1];

	switch (code / 2 % 7) {
	case 0:
		deliver_all();
		break;
	case 1:
		post(side, input);
		break;
	case 2:
		tamper(input);
		break;
	case 3:
		fi_av_remove(side->av, &(fi_addr_t){ 0 }, 1, 0);
		break;
	case 4:
		introduce(side);
		break;
	case 6:
		if (code < 14)
			warm_up(side);
		else
			scribble(side, input);
		break;
	default:
		OBJECT(domain, domain)->next_tick = 1;
		/* Seldom, since it is slow and ends most of what is under way. */
		if (code < 12) {
			close_side(side);
			open_side(side, take(input, 1));
			introduce(side);
		}
	}
	drain(&sides[0]);
	drain(&sides[1]);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct input input = { bytes, bytes + size };

	if (!domain)
		open_domain();
	fake_dice = fake_watch_word = 0;
	open_side(&sides[0], take(&input, 1));
	open_side(&sides[1], take(&input, 1));
	introduce(&sides[0]);
	introduce(&sides[1]);
	while (input.at < input.end)
		step(&input);
	close_side(&sides[0]);
	close_side(&sides[1]);
	return 0;
}
