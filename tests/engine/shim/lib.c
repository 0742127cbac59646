// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Memory, text and hashes, on the C library. */
#include <linux/printk.h>
#include <linux/random.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *kmalloc(size_t size, gfp_t flags)
{
	u32 odds = shim_options.no_memory_odds;
	void *memory;

	if (flags & __GFP_DIRECT_RECLAIM)
		might_sleep();
	else if (odds && !get_random_u32_below(odds))
		return NULL;
	memory = malloc(size ?: 1);
	if (!memory)
		shim_fail("no memory for %zu bytes", size);
	return memory;
}

void *kzalloc(size_t size, gfp_t flags)
{
	void *memory = kmalloc(size, flags);

	return memory ? memset(memory, 0, size) : NULL;
}

size_t ksize(const void *memory)
{
	return memory ? malloc_usable_size((void *)memory) : 0;
}

void kfree(const void *memory)
{
	free((void *)memory);
}

void printk(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
}

int vscnprintf(char *to, size_t size, const char *format, va_list arguments)
{
	return min_t(int, vsnprintf(to, size, format, arguments), size - 1);
}

int scnprintf(char *to, size_t size, const char *format, ...)
{
	va_list arguments;
	int length;

	va_start(arguments, format);
	length = vscnprintf(to, size, format, arguments);
	va_end(arguments);
	return length;
}

void shim_abort(const char *file, int line, const char *format, ...)
{
	char text[256];
	va_list arguments;

	va_start(arguments, format);
	vscnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	printk("%s:%d: %s\n", file, line, text);
	abort();
}

u64 shim_hash(const void *data, size_t size, u64 key)
{
	const u8 *bytes = data;
	u64 word;

	for (; size >= sizeof(word); size -= sizeof(word), bytes += sizeof(word)) {
		memcpy(&word, bytes, sizeof(word));
		key = shim_random(&key) ^ word;
	}
	while (size--)
		key = shim_random(&key) ^ *bytes++;
	return shim_random(&key);
}
