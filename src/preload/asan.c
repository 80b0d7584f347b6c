/*
 * GCC's AddressSanitizer refuses to start unless it is the first library in the loader's list, lest
 * another take its calls. We pass every call on to it, so we keep out of the list that it sees.
 * Its option for this is no help: a program that has options of its own would replace ours.
 */
#include <dlfcn.h>
#include <link.h>

#include "preload/hooks.h"

/* The loader lists it before us, as our auxiliary library. */
#define AUXILIARY "/libdl.so.2"

extern void __asan_init(void) __attribute__((weak));

typedef int object_visitor(struct dl_phdr_info *object, size_t size, void *context);

struct visit {
	object_visitor *visitor;
	void *context;
};

static typeof(dl_iterate_phdr) *next_iterate;
static bool has_started;

/* Not strcmp, which the sanitizer has taken over and cannot serve yet. */
static bool ends_with(const char *text, const char *ending)
{
	const volatile char *at = text + __builtin_strlen(text);

	for (size_t left = __builtin_strlen(ending); left > 0; left--) {
		if (at == text || *--at != ending[left - 1])
			return false;
	}
	return true;
}

static bool is_ours(const struct dl_phdr_info *object)
{
	for (int i = 0; i < object->dlpi_phnum; i++) {
		if (object->dlpi_addr + object->dlpi_phdr[i].p_vaddr == (uintptr_t)_DYNAMIC)
			return true;
	}
	return ends_with(object->dlpi_name, AUXILIARY);
}

static int visit_others(struct dl_phdr_info *object, size_t size, void *context)
{
	const struct visit *visit = context;

	return is_ours(object) ? 0 : visit->visitor(object, size, visit->context);
}

static void find_next(void)
{
	if (!next_iterate)
		next_iterate = dlsym(RTLD_NEXT, "dl_iterate_phdr");
}

/* The sanitizer starts before any constructor of ours, and later needs to know all the code. */
static __attribute__((constructor)) void come_out(void)
{
	find_next();
	has_started = true;
}

DW_EXPORT int dl_iterate_phdr(object_visitor *callback, void *data)
{
	find_next();
	if (has_started || !__asan_init)
		return next_iterate(callback, data);
	return next_iterate(visit_others, &(struct visit){ callback, data });
}
