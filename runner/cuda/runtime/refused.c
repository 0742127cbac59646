// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Calls that exist so that programs load, and that answer "not supported" to any arguments. */
#include "context.h"

#define REFUSE_AND_NOTE(name, why)                                                                 \
	cudaError_t name(void)                                                                     \
	{                                                                                          \
		return note(UNSUPPORTED(why));                                                     \
	}

REFUSE_AND_NOTE(cudaLaunchKernel, NO_KERNELS)
REFUSE_AND_NOTE(cudaLaunchKernel_ptsz, NO_KERNELS)
REFUSE_AND_NOTE(cudaLaunchKernelExC, NO_KERNELS)
REFUSE_AND_NOTE(cudaLaunchKernelExC_ptsz, NO_KERNELS)
REFUSE_AND_NOTE(cudaLaunchCooperativeKernel, NO_KERNELS)
REFUSE_AND_NOTE(cudaLaunchCooperativeKernel_ptsz, NO_KERNELS)
REFUSE_AND_NOTE(__cudaLaunchKernel, NO_KERNELS)
REFUSE_AND_NOTE(__cudaLaunchKernel_ptsz, NO_KERNELS)
REFUSE_AND_NOTE(cudaFuncGetAttributes, NO_KERNELS)
REFUSE_AND_NOTE(cudaFuncSetAttribute, NO_KERNELS)
REFUSE_AND_NOTE(cudaOccupancyMaxActiveBlocksPerMultiprocessor, NO_KERNELS)
REFUSE_AND_NOTE(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, NO_KERNELS)

REFUSE_AND_NOTE(cudaGetSymbolAddress, NO_VARIABLES)
REFUSE_AND_NOTE(cudaGetSymbolSize, NO_VARIABLES)
REFUSE_AND_NOTE(cudaMemcpyToSymbol, NO_VARIABLES)
REFUSE_AND_NOTE(cudaMemcpyToSymbolAsync, NO_VARIABLES)
REFUSE_AND_NOTE(cudaMemcpyFromSymbol, NO_VARIABLES)
REFUSE_AND_NOTE(cudaMemcpyFromSymbolAsync, NO_VARIABLES)

REFUSE_AND_NOTE(cudaStreamBeginCapture, NO_GRAPHS)
REFUSE_AND_NOTE(cudaStreamEndCapture, NO_GRAPHS)
REFUSE_AND_NOTE(cudaGraphInstantiate, NO_GRAPHS)
REFUSE_AND_NOTE(cudaGraphLaunch, NO_GRAPHS)
REFUSE_AND_NOTE(cudaGraphDestroy, NO_GRAPHS)
REFUSE_AND_NOTE(cudaGraphExecDestroy, NO_GRAPHS)

REFUSE_AND_NOTE(cudaDeviceGetDefaultMemPool, NO_POOLS)
REFUSE_AND_NOTE(cudaMallocFromPoolAsync, NO_POOLS)
REFUSE_AND_NOTE(cudaMemPoolCreate, NO_POOLS)
REFUSE_AND_NOTE(cudaMemPoolDestroy, NO_POOLS)

REFUSE_AND_NOTE(cudaIpcGetEventHandle, NO_IPC_EVENTS)
REFUSE_AND_NOTE(cudaIpcOpenEventHandle, NO_IPC_EVENTS)

REFUSE_AND_NOTE(cudaMallocPitch, NO_PITCH)
REFUSE_AND_NOTE(cudaMemcpy2D, NO_PITCH)
REFUSE_AND_NOTE(cudaMemcpy2DAsync, NO_PITCH)
