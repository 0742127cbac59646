// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Looking up calls and errors by name. */
#include <ctype.h>
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "state.h"

/*
 * The calls whose arguments have changed, the latest first: the suffix of the symbol that a
 * caller gets, from which version of CUDA. Any other call is NAME_v2 if that exists, or NAME.
 */
static const struct {
	const char *name, *suffix;
	int since;
} revisions[] = {
	{ "cuCtxCreate", "_v4", 12050 },	{ "cuCtxCreate", "_v3", 11040 },
	{ "cuCtxGetDevice", "_v2", 13000 },	{ "cuCtxGetDevice", "", 0 },
	{ "cuCtxSynchronize", "_v2", 13000 },	{ "cuCtxSynchronize", "", 0 },
	{ "cuGetProcAddress", "_v2", 12000 },	{ "cuGetProcAddress", "", 0 },
	{ "cuMemcpyBatchAsync", "_v2", 13000 }, { "cuMemcpyBatchAsync", "", 0 },
};

static void *find_symbol(const char *name, const char *suffix)
{
	void *self, *address;
	char symbol[128];
	Dl_info library;

	snprintf(symbol, sizeof(symbol), "%s%s", name, suffix);
	self = dladdr(revisions, &library) ? dlopen(library.dli_fname, RTLD_NOW | RTLD_NOLOAD)
					   : NULL;
	if (!self)
		return NULL;
	address = dlsym(self, symbol);
	dlclose(self);
	return address;
}

static void *find_call(const char *name, int version)
{
	void *address;

	/* dlsym would also search the C library. */
	if (strncmp(name, "cu", 2) != 0 || !isupper((unsigned char)name[2]))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(revisions); i++)
		if (!strcmp(revisions[i].name, name) && version >= revisions[i].since)
			return find_symbol(name, revisions[i].suffix);
	address = find_symbol(name, "_v2");
	return address ? address : find_symbol(name, "");
}

CUresult cuGetProcAddress_v2(const char *name, void **address, int version, uint64_t flags,
			     unsigned int *status)
{
	REQUIRE(name && address && flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
	*address = find_call(name, version);
	if (status)
		*status = *address ? CU_GET_PROC_ADDRESS_SUCCESS
				   : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
	return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *name, void **address, int version, uint64_t flags)
{
	TRY(cuGetProcAddress_v2(name, address, version, flags, NULL));
	return *address ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

#define DESCRIBE(number, driver, runtime, text) { number, #driver, text },
static const struct {
	CUresult number;
	const char *name, *text;
} errors[] = { CUDA_ERRORS(DESCRIBE) };

static CUresult describe(CUresult error, bool by_name, const char **result)
{
	REQUIRE(result);
	*result = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(errors); i++)
		if (errors[i].number == error)
			*result = by_name ? errors[i].name : errors[i].text;
	return *result ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult error, const char **name)
{
	return describe(error, true, name);
}

CUresult cuGetErrorString(CUresult error, const char **text)
{
	return describe(error, false, text);
}
