// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Calls that exist so that programs load, and that answer "not supported" to any arguments. */
#include "common/say.h"

/* NVIDIA's own runtime works through this undocumented call. */
REFUSE(cuGetExportTable, "this program has NVIDIA's own CUDA runtime; link it with the shared one "
			 "(nvcc -cudart shared)")

REFUSE(cuLaunchKernel, NO_KERNELS)
REFUSE(cuLaunchKernel_ptsz, NO_KERNELS)
REFUSE(cuLaunchKernelEx, NO_KERNELS)
REFUSE(cuLaunchKernelEx_ptsz, NO_KERNELS)
REFUSE(cuLaunchCooperativeKernel, NO_KERNELS)
REFUSE(cuModuleLoad, NO_KERNELS)
REFUSE(cuModuleLoadData, NO_KERNELS)
REFUSE(cuModuleLoadDataEx, NO_KERNELS)
REFUSE(cuModuleLoadFatBinary, NO_KERNELS)
REFUSE(cuModuleUnload, NO_KERNELS)
REFUSE(cuModuleGetFunction, NO_KERNELS)
REFUSE(cuModuleGetGlobal_v2, NO_KERNELS)
REFUSE(cuLibraryLoadData, NO_KERNELS)
REFUSE(cuLibraryGetKernel, NO_KERNELS)
REFUSE(cuLibraryGetGlobal, NO_KERNELS)
REFUSE(cuLibraryUnload, NO_KERNELS)
REFUSE(cuFuncGetAttribute, NO_KERNELS)
REFUSE(cuFuncSetAttribute, NO_KERNELS)

REFUSE(cuStreamBeginCapture_v2, NO_GRAPHS)
REFUSE(cuStreamEndCapture, NO_GRAPHS)
REFUSE(cuGraphLaunch, NO_GRAPHS)

REFUSE(cuDeviceGetDefaultMemPool, NO_POOLS)
REFUSE(cuMemAllocFromPoolAsync, NO_POOLS)
REFUSE(cuMemPoolCreate, NO_POOLS)
REFUSE(cuMemPoolDestroy, NO_POOLS)
REFUSE(cuMemPoolGetAccess, NO_POOLS)
REFUSE(cuMemPoolSetAccess, NO_POOLS)
REFUSE(cuMemPoolExportPointer, NO_POOLS)
REFUSE(cuMemPoolImportPointer, NO_POOLS)
REFUSE(cuMemPoolExportToShareableHandle, NO_POOLS)
REFUSE(cuMemPoolImportFromShareableHandle, NO_POOLS)

REFUSE(cuIpcGetEventHandle, NO_IPC_EVENTS)
REFUSE(cuIpcOpenEventHandle, NO_IPC_EVENTS)

REFUSE(cuMemAllocPitch_v2, NO_PITCH)
REFUSE(cuMemcpy2D_v2, NO_PITCH)
REFUSE(cuMemcpy2DAsync_v2, NO_PITCH)

REFUSE(cuMemRangeGetAttribute, "managed memory stays on the host")

REFUSE(cuStreamWaitValue32_v2, "streams have no memory operations")
REFUSE(cuStreamWaitValue64_v2, "streams have no memory operations")
REFUSE(cuStreamWriteValue32_v2, "streams have no memory operations")
REFUSE(cuStreamWriteValue64_v2, "streams have no memory operations")
REFUSE(cuStreamBatchMemOp_v2, "streams have no memory operations")
