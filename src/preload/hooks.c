/* The C allocator's functions. reallocarray, strdup and the like call these. */
#include "preload/hooks.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#include "preload/clock.h"
#include "preload/loaded_image.h"

struct dw_allocator dw_next;

/* Before glibc 2.34 the first lookup calls calloc, and does without if that fails. */
static void *refuse_calloc(size_t count, size_t size)
{
	return NULL;
}

static void ignore_free(void *block)
{
}

#define FIND_NEXT(name) (dw_next.name = dlsym(RTLD_NEXT, #name))

/* The first call comes before there is a second thread, since starting one allocates. */
void dw_hooks_start(void)
{
	int saved = errno;

	dw_next.calloc = refuse_calloc;
	dw_next.free = ignore_free;
	FIND_NEXT(malloc);
	FIND_NEXT(calloc);
	FIND_NEXT(realloc);
	FIND_NEXT(posix_memalign);
	FIND_NEXT(aligned_alloc);
	FIND_NEXT(memalign);
	FIND_NEXT(valloc);
	FIND_NEXT(free);
	dw_this_thread.phase = DW_PHASE_FORWARDING;
	FIND_NEXT(pvalloc);
	dw_exec_start();
	dw_clock_start();
	dw_operators_start();
	dw_loaded_images_start();
	dw_tracker_look_around();
	/* A lookup that succeeds clears what failed ones have left for dlerror(), except in musl.
	 */
	(void)dlsym(RTLD_DEFAULT, "free");
	(void)dlerror();
	dw_tracker_start();
	dw_this_thread.phase = DW_PHASE_IDLE;
	errno = saved;
}

/* A malloc in the program itself comes before ours. It may still pass its calls on. */
static bool is_bypassed(void)
{
	void *(*first_malloc)(size_t) = dlsym(RTLD_DEFAULT, "malloc");
	void (*first_free)(void *) = dlsym(RTLD_DEFAULT, "free");

	dw_this_thread.was_called = false;

	void *block = first_malloc(1);
	bool was_called = dw_this_thread.was_called;

	first_free(block);
	return !was_called;
}

static __attribute__((constructor)) void greet(void)
{
	int saved = errno;

	DW_FORWARD(dw_tracker_greet(is_bypassed()));
	errno = saved;
}

DW_EXPORT void *malloc(size_t size)
{
	dw_this_thread.was_called = true;
	return DW_ALLOCATE(DW_HEAP_MALLOC, size, dw_next.malloc(size));
}

DW_EXPORT void *calloc(size_t nmemb, size_t size)
{
	return DW_ALLOCATE(DW_HEAP_CALLOC, nmemb * size, dw_next.calloc(nmemb, size));
}

/* Another thread can be given the old block before realloc returns, so its end is told first. */
DW_EXPORT void *realloc(void *ptr, size_t size)
{
	if (ptr)
		dw_track_free(DW_HEAP_REALLOC, ptr);

	void *block = DW_ALLOCATE(DW_HEAP_REALLOC, size, dw_next.realloc(ptr, size));

	if (ptr && size && !block)
		dw_track_free(DW_HEAP_FAILED_REALLOC, ptr);
	return block;
}

DW_EXPORT int posix_memalign(void **memptr, size_t alignment, size_t size)
{
	int error;

	DW_ALLOCATE(DW_HEAP_POSIX_MEMALIGN, size,
		    (error = dw_next.posix_memalign(memptr, alignment, size)) ? NULL : *memptr);
	return error;
}

DW_EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
	return DW_ALLOCATE(DW_HEAP_ALIGNED_ALLOC, size, dw_next.aligned_alloc(alignment, size));
}

DW_EXPORT void *memalign(size_t alignment, size_t size)
{
	return DW_ALLOCATE(DW_HEAP_MEMALIGN, size, dw_next.memalign(alignment, size));
}

DW_EXPORT void *valloc(size_t size)
{
	return DW_ALLOCATE(DW_HEAP_VALLOC, size, dw_next.valloc(size));
}

DW_EXPORT void *pvalloc(size_t size)
{
	return DW_ALLOCATE(DW_HEAP_PVALLOC, size, dw_next.pvalloc(size));
}

DW_EXPORT void free(void *ptr)
{
	if (!ptr)
		return;
	dw_track_free(DW_HEAP_FREE, ptr);
	DW_FORWARD(dw_next.free(ptr));
}
