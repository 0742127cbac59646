// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The files that each message passes through, compiled as one, as in
 * kernel/sched/build_policy.c. A message would otherwise make some ninety calls
 * between them; the functions marked __flatten have those inlined.
 */
#include "srd/ack.c"
#include "srd/assembly.c"
#include "srd/congestion.c"
#include "srd/conn.c"
#include "srd/handshake.c"
#include "srd/inbound.c"
#include "srd/message.c"
#include "srd/mtu.c"
#include "srd/path.c"
#include "srd/ranges.c"
#include "srd/receive.c"
#include "srd/record.c"
#include "srd/recovery.c"
#include "srd/refusal.c"
#include "srd/schedule.c"
#include "srd/table.c"
#include "srd/timer.c"
#include "srd/transmit.c"
#include "srd/wire.c"

#include "net/route.c"
#include "net/socket.c"
#include "net/train.c"

#include "nic/address.c"
#include "nic/buffer.c"
#include "nic/cq.c"
#include "nic/keys.c"
#include "nic/local.c"
#include "nic/peer.c"
#include "nic/receive.c"
#include "nic/request.c"
#include "nic/rq.c"
#include "nic/sq.c"
#include "nic/target.c"
#include "nic/transmit.c"
#include "nic/watch.c"
#include "nic/wqe.c"
