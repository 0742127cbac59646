// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The files that every message passes through, compiled as one, as in
 * kernel/sched/build_policy.c. The functions marked __flatten then take in the
 * hundred small ones that they call, up to those marked noinline.
 *
 * Each file also compiles alone: with SEFA_APART=y, the linters see them so.
 */
#include "srd/ack.c"
#include "srd/assembly.c"
#include "srd/congestion.c"
#include "srd/inbound.c"
#include "srd/lease.c"
#include "srd/message.c"
#include "srd/mtu.c"
#include "srd/nak.c"
#include "srd/path.c"
#include "srd/ranges.c"
#include "srd/receive.c"
#include "srd/record.c"
#include "srd/recovery.c"
#include "srd/schedule.c"
#include "srd/table.c"
#include "srd/timer.c"
#include "srd/transmit.c"
#include "srd/wire.c"

/* The engine as a user program has a network of its own. */
#ifdef __KERNEL__
#include "net/gro.c"
#include "net/gso.c"
#include "net/port.c"
#include "net/queue.c"
#include "net/route.c"
#include "net/socket.c"
#include "net/stack.c"
#endif

#include "nic/objects/ah.c"
#include "nic/objects/buffer.c"
#include "nic/objects/cq.c"
#include "nic/objects/keys.c"
#include "nic/objects/mr.c"
#include "nic/responder/admit.c"
#include "nic/responder/inbound.c"
#include "nic/responder/pool.c"
#include "nic/responder/rq.c"
#include "nic/link/peer.c"
#include "nic/link/receive.c"
#include "nic/link/transmit.c"
#include "nic/requester/dispatch.c"
#include "nic/requester/doorbell.c"
#include "nic/requester/request.c"
#include "nic/requester/retry.c"
#include "nic/requester/ring.c"
#include "nic/requester/stripe.c"
#include "nic/requester/wqe.c"
#include "nic/transport.c"
