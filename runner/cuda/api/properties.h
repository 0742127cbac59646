/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Where struct cudaDeviceProp has the fields that the stand-in fills. The rest are zero. */
#ifndef CUDA_API_PROPERTIES_H
#define CUDA_API_PROPERTIES_H

#if CUDART_VERSION < 13000
#define BY_RELEASE(in_12, in_13) (in_12)
#else
#define BY_RELEASE(in_12, in_13) (in_13)
#endif

#define PROPERTIES_SIZE BY_RELEASE(1032, 1008)
#define PROPERTIES_UUID 256 /* The name fills all before it. */
#define PROPERTIES_MEMORY 288

/* The fields of type int: name, offset, and the device attribute that gives the value. */
#define PROPERTIES(X)                                                                              \
	X(warpSize, 308, WARP_SIZE)                                                                \
	X(maxThreadsPerBlock, 320, MAX_THREADS_PER_BLOCK)                                          \
	X(major, 360, COMPUTE_CAPABILITY_MAJOR)                                                    \
	X(minor, 364, COMPUTE_CAPABILITY_MINOR)                                                    \
	X(multiProcessorCount, BY_RELEASE(388, 384), MULTIPROCESSOR_COUNT)                         \
	X(canMapHostMemory, BY_RELEASE(400, 392), CAN_MAP_HOST_MEMORY)                             \
	X(pciBusID, BY_RELEASE(584, 568), PCI_BUS_ID)                                              \
	X(pciDeviceID, BY_RELEASE(588, 572), PCI_DEVICE_ID)                                        \
	X(pciDomainID, BY_RELEASE(592, 576), PCI_DOMAIN_ID)                                        \
	X(asyncEngineCount, BY_RELEASE(600, 584), ASYNC_ENGINE_COUNT)                              \
	X(unifiedAddressing, BY_RELEASE(604, 588), UNIFIED_ADDRESSING)                             \
	X(managedMemory, BY_RELEASE(652, 636), MANAGED_MEMORY)                                     \
	X(concurrentManagedAccess, BY_RELEASE(676, 656), CONCURRENT_MANAGED_ACCESS)                \
	X(canUseHostPointerForRegisteredMem, BY_RELEASE(684, 664),                                 \
	  CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM)                                                 \
	X(hostRegisterSupported, BY_RELEASE(728, 704), HOST_REGISTER_SUPPORTED)                    \
	X(gpuDirectRDMASupported, BY_RELEASE(748, 724), GPU_DIRECT_RDMA_SUPPORTED)                 \
	X(gpuDirectRDMAFlushWritesOptions, BY_RELEASE(752, 728),                                   \
	  GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS)                                                    \
	X(gpuDirectRDMAWritesOrdering, BY_RELEASE(756, 732), GPU_DIRECT_RDMA_WRITES_ORDERING)

#endif /* CUDA_API_PROPERTIES_H */
