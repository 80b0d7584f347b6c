#include "preload/clock.h"

#include <sys/auxv.h>

#include "preload/loaded_image.h"

int (*dw_read_clock)(clockid_t clock, struct timespec *time) = clock_gettime;

/* The loader's handle for an object is its link map. */
void dw_clock_start(void)
{
	const void *vdso = dw_object_of((const void *)getauxval(AT_SYSINFO_EHDR));
	void *function = vdso ? dlsym((void *)vdso, "__vdso_clock_gettime") : NULL;

	if (function)
		dw_read_clock = function;
}
