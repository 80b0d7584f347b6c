/*
 * What only a recent glibc has. The library must load beside any libc, so these are weak; where one
 * is missing, calls pass straight through.
 */
#pragma once

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>

extern void *__libc_stack_end;
/* pthread_atfork itself is not in the shared libc. */
int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
		      void *object);

#pragma weak _dl_find_object
#pragma weak _r_debug
#pragma weak __libc_stack_end
#pragma weak __register_atfork

static inline bool dw_has_recent_glibc(void)
{
	return _dl_find_object && &_r_debug && &__libc_stack_end && __register_atfork;
}
