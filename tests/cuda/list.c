// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Prints the devices' PCI addresses, or the error. With an argument, it also launches kernels. */
#include <api/runtime.h>
#include <stdio.h>

/* What nvcc makes of kernel<<<...>>>(). The stand-in reads none of their arguments. */
unsigned int __cudaPushCallConfiguration(void);
cudaError_t cudaLaunchKernel(void);

int main(int argc, char **argv)
{
	char address[16];
	int count;

	cudaGetDeviceCount(&count);
	for (int i = 0; i < count; i++)
		if (!cudaDeviceGetPCIBusId(address, sizeof(address), i))
			puts(address);
	for (int i = 0; argc > 1 && i < 3; i++)
		if (!__cudaPushCallConfiguration())
			cudaLaunchKernel();
	if (cudaPeekAtLastError())
		puts(cudaGetErrorName(cudaGetLastError()));
	return 0;
}
