/*
 * Private copies of the string functions that the unwinder calls. Sanitizers take over libc's, and
 * allocate before their versions are ready.
 */
#include <stddef.h>

/* Not from string.h, whose declarations are public. */
#pragma GCC visibility push(hidden)
size_t strlen(const char *text);
void *memchr(const void *bytes, int byte, size_t size);
void *memmem(const void *bytes, size_t size, const void *wanted, size_t wanted_size);
#pragma GCC visibility pop

/* The pointers are volatile, lest the compiler make a loop a call to its own function. */

size_t strlen(const char *text)
{
	const volatile char *end = text;

	while (*end)
		end++;
	return end - text;
}

void *memmem(const void *bytes, size_t size, const void *wanted, size_t wanted_size)
{
	const volatile char *at = bytes;

	for (; size >= wanted_size; at++, size--) {
		size_t same = 0;

		while (same < wanted_size && at[same] == ((const char *)wanted)[same])
			same++;
		if (same == wanted_size)
			return (void *)at;
	}
	return NULL;
}

void *memchr(const void *bytes, int byte, size_t size)
{
	return memmem(bytes, size, &(char){ (char)byte }, 1);
}
