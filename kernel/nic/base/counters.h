/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The NIC's counters: one list gives their numbers and their names. */
#ifndef SEFA_NIC_BASE_COUNTERS_H
#define SEFA_NIC_BASE_COUNTERS_H

#include <linux/types.h>

#define SEFA_COUNTERS(X) \
	/* EFA's */ \
	X(TX_BYTES, tx_bytes) \
	X(TX_PKTS, tx_pkts) \
	X(RX_BYTES, rx_bytes) \
	X(RX_PKTS, rx_pkts) \
	X(RX_DROPS, rx_drops) \
	X(SEND_BYTES, send_bytes) \
	X(SEND_WRS, send_wrs) \
	X(RECV_BYTES, recv_bytes) \
	X(RECV_WRS, recv_wrs) \
	X(READ_WRS, rdma_read_wrs) \
	X(READ_BYTES, rdma_read_bytes) \
	X(READ_ERRORS, rdma_read_wr_err) \
	X(READ_RESPONSE_BYTES, rdma_read_resp_bytes) \
	X(WRITE_WRS, rdma_write_wrs) \
	X(WRITE_BYTES, rdma_write_bytes) \
	X(WRITE_ERRORS, rdma_write_wr_err) \
	X(WRITE_RECV_BYTES, rdma_write_recv_bytes) \
	X(RETRANS_BYTES, retrans_bytes) \
	X(RETRANS_PKTS, retrans_pkts) \
	X(TIMEOUTS, retrans_timeout_events) \
	X(UNRESPONSIVE, unresponsive_remote_events) \
	X(IMPAIRED, impaired_remote_conn_events) \
	/* Dropped packets; rx_drops is the sum of the first group. */ \
	X(RX_DROP_CHECKSUM, rx_drop_checksum) \
	X(RX_DROP_ADDRESS, rx_drop_address) \
	X(RX_DROP_MALFORMED, rx_drop_malformed) \
	X(RX_DROP_VERSION, rx_drop_version) \
	X(RX_DROP_STRANGER, rx_drop_stranger) \
	X(RX_DROP_DUPLICATE, rx_drop_duplicate) \
	X(RX_DROP_WINDOW, rx_drop_window) \
	X(RX_DROP_NO_MEMORY, rx_drop_no_memory) \
	X(RX_DROP_FAULT, rx_drop_fault) \
	X(TX_DROP_NO_ROUTE, tx_drop_no_route) \
	X(TX_DROP_NO_MEMORY, tx_drop_no_memory) \
	X(TX_DROP_REVOKED, tx_drop_revoked) \
	X(TX_DROP_FAULT, tx_drop_fault) \
	/* Failed requests, by status. */ \
	X(ERR_FLUSHED, wr_err_flushed) \
	X(ERR_INTERNAL, wr_err_internal) \
	X(ERR_UNSUPPORTED, wr_err_unsupported) \
	X(ERR_BAD_AH, wr_err_bad_ah) \
	X(ERR_BAD_LKEY, wr_err_bad_lkey) \
	X(ERR_BAD_LENGTH, wr_err_bad_length) \
	X(ERR_MEMLOCK, wr_err_memlock) \
	X(ERR_BAD_RKEY, wr_err_bad_rkey) \
	X(ERR_ABORTED, wr_err_aborted) \
	X(ERR_BAD_QP, wr_err_bad_qp) \
	X(ERR_RNR, wr_err_rnr) \
	X(ERR_SHORT_RECV, wr_err_short_recv) \
	X(ERR_BAD_STATUS, wr_err_bad_status) \
	X(ERR_TIMEOUT, wr_err_timeout) \
	X(ERR_NO_AH, wr_err_no_remote_ah) \
	X(ERR_REMOTE_UNSUPPORTED, wr_err_remote_unsupported) \
	/* The rest. */ \
	X(REFUSED, refused_messages) \
	X(RNR_RETRIES, rnr_retries) \
	X(LOCAL_WRS, same_host_wrs) \
	X(RESTARTS, remote_restart_events) \
	X(DOORBELLS, doorbells) \
	X(POLLING_STARTS, doorbell_watch_events) \
	X(DEFERRED_SENDS, deferred_send_events) \
	X(HELD_CQES, held_completions) \
	X(OVERFLOWS, overflow_recv_wrs) \
	X(COPIED_WRS, copied_wrs) \
	X(TX_BATCHES, tx_batches) \
	X(RX_COALESCED, rx_coalesced_pkts) \
	X(DELAYED_ACKS, delayed_acks) \
	X(WINDOW_CUTS, window_cut_events) \
	X(PACED_SENDS, paced_send_events) \
	X(QUEUE_FULL, queue_full_events) \
	X(STRIPED_AHS, striped_ahs) \
	X(DECODED_DOORBELLS, decoded_doorbells) \
	X(CQ_LOCATES, cq_locate_events) \
	X(TIMER_RUNS, timer_runs)

#define SEFA_COUNTER_NUMBER(id, name) SEFA_##id,
enum sefa_counter {
	SEFA_COUNTERS(SEFA_COUNTER_NUMBER)
	SEFA_NR_COUNTERS
};

struct sefa_counters {
	u64 value[SEFA_NR_COUNTERS];
};

#endif /* SEFA_NIC_BASE_COUNTERS_H */
