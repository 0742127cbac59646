// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * What the host code that nvcc generates calls. Device code is ignored when it is registered,
 * so a program runs until it launches a kernel. None of these reads its arguments.
 */
#include "context.h"

#define IGNORE(name)                                                                               \
	void name(void)                                                                            \
	{                                                                                          \
	}

IGNORE(__cudaRegisterFatBinaryEnd)
IGNORE(__cudaUnregisterFatBinary)
IGNORE(__cudaRegisterFunction)
IGNORE(__cudaRegisterVar)
IGNORE(__cudaRegisterHostVar)
IGNORE(__cudaRegisterManagedVar)
IGNORE(__cudaRegisterUnifiedTable)

void **__cudaRegisterFatBinary(void)
{
	static void *module;

	return &module;
}

/* Called before the host first uses a __managed__ variable, whose address then stays NULL. */
char __cudaInitModule(void)
{
	note(UNSUPPORTED(NO_VARIABLES));
	return 0;
}

/* These three lead up to a launch, and succeed so that it is the launch that fails. */
cudaError_t __cudaPushCallConfiguration(void)
{
	return cudaSuccess;
}

cudaError_t __cudaPopCallConfiguration(void)
{
	return cudaSuccess;
}

cudaError_t __cudaGetKernel(void)
{
	return cudaSuccess;
}
