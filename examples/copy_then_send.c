// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * An EFA program with a bug in its use of GPU memory: it starts a copy to the GPU, and sends from
 * there without waiting for it. A NIC knows nothing of CUDA's streams. On hardware that is a race,
 * which a short copy may win. The stand-in's copies are late, so it loses.
 *
 *	sefa-run --type efa --gpus 1 -- copy-then-send        fails
 *	sefa-run --type efa --gpus 1 -- copy-then-send --fix  passes
 */
#include <stdbool.h>
#include <string.h>

#include "loopback.h"

#define ROUNDS 100

/* From <cuda_runtime_api.h>, so that this builds without CUDA. */
enum cudaMemcpyKind {
	cudaMemcpyHostToDevice = 1
};
typedef struct CUstream_st *cudaStream_t;
int cudaMalloc(void **pointer, size_t size);
int cudaMemset(void *pointer, int value, size_t size);
int cudaMemcpyAsync(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
		    cudaStream_t stream);
int cudaStreamCreate(cudaStream_t *stream);
int cudaStreamSynchronize(cudaStream_t stream);

int main(int argc, char **argv)
{
	bool fixed = argc > 1 && !strcmp(argv[1], "--fix");
	struct ibv_mr *gpu_mr, *host_mr;
	struct ibv_qp *sender, *receiver;
	cudaStream_t stream;
	static int received;
	void *on_gpu;

	REQUIRE(!cudaMalloc(&on_gpu, sizeof(int)));
	REQUIRE(!cudaMemset(on_gpu, 0, sizeof(int)));
	REQUIRE(!cudaStreamCreate(&stream));
	open_device();
	REQUIRE(gpu_mr = ibv_reg_mr(pd, on_gpu, sizeof(int), 0));
	REQUIRE(host_mr = ibv_reg_mr(pd, &received, sizeof(received), IBV_ACCESS_LOCAL_WRITE));
	sender = make_qp();
	receiver = make_qp();

	for (int round = 1; round <= ROUNDS; round++) {
		receive_into(receiver, host_mr, &received);

		REQUIRE(!cudaMemcpyAsync(on_gpu, &round, sizeof(round), cudaMemcpyHostToDevice,
					 stream));
		/* The cure: the data is on the GPU only once the stream has got that far. */
		if (fixed)
			REQUIRE(!cudaStreamSynchronize(stream));
		send_to(sender, receiver, gpu_mr, on_gpu);

		wait_for(sender);
		wait_for(receiver);
		if (received != round) {
			printf("round %d: the NIC sent the data of round %d\n", round, received);
			return 1;
		}
	}
	printf("%d rounds, and the data was always there\n", ROUNDS);
	return 0;
}
