/*
 * A shared library that leaks SIZE bytes when loaded and when called, in a function called NAME
 * whose frame is as large. Builds differ in their unwind rules, but not in their addresses.
 */
#include "spin.h"

#include <dlfcn.h>

#ifndef NAME
#define NAME in_library
#define SIZE 1000
#endif

FRAME static void *keep(void *block)
{
	return block;
}

FRAME static void NAME(void)
{
	char frame[SIZE];
	keep(frame);
	keep(malloc(SIZE));
}

FRAME __attribute__((constructor)) static void when_loaded(void)
{
	NAME();
}

FRAME void library_entry(void)
{
	NAME();
#ifdef PLUGIN
	if (!dlopen(PLUGIN, RTLD_NOW))
		errx(1, "%s", dlerror());
#endif
}
