/*
 * C++'s new and delete. The standard library's call malloc and free, and are left to it. Those of
 * jemalloc and its like do not, which is why these exist.
 */
#include <dlfcn.h>
#include <stdlib.h>

#include "preload/glibc.h"
#include "preload/hooks.h"
#include "preload/loaded_image.h"

/* An operator's form. Arguments after the first come in the order of these. */
enum {
	SIZED = 1 << 0,
	ALIGNED = 1 << 1,
	NOTHROW = 1 << 2,
	ARRAY = 1 << 3,
	FORM_COUNT = 1 << 4
};

#define NEW_FORMS(X, name, array) \
	X(name, array) \
	X(name##RKSt9nothrow_t, (array) | NOTHROW) \
	X(name##St11align_val_t, (array) | ALIGNED) \
	X(name##St11align_val_tRKSt9nothrow_t, (array) | ALIGNED | NOTHROW)

#define DELETE_FORMS(X, name, array) \
	NEW_FORMS(X, name, array) \
	X(name##m, (array) | SIZED) \
	X(name##mSt11align_val_t, (array) | SIZED | ALIGNED)

#define EVERY_NEW(X) NEW_FORMS(X, _Znwm, 0) NEW_FORMS(X, _Znam, ARRAY)
#define EVERY_DELETE(X) DELETE_FORMS(X, _ZdlPv, 0) DELETE_FORMS(X, _ZdaPv, ARRAY)

/* Every form passes its arguments in the first three registers, so one type serves for all. */
typedef void *new_operator(size_t size, size_t second, size_t third);
typedef void delete_operator(void *block, size_t second, size_t third);

#define NAME_FORM(name, form) [form] = #name,

static const char *const new_names[FORM_COUNT] = { EVERY_NEW(NAME_FORM) };
static const char *const delete_names[FORM_COUNT] = { EVERY_DELETE(NAME_FORM) };

/*
 * The operators that the program would have used. A C program has none; for the C++ libraries that
 * it loads, we do as the standard library would.
 */
static struct {
	new_operator *new[FORM_COUNT];
	delete_operator *delete[FORM_COUNT];
	bool are_the_allocators;
} next;

static const void *base_of(const void *address)
{
	Dl_info object;

	return address && dladdr(address, &object) ? object.dli_fbase : NULL;
}

/* dladdr searches all of an object's symbols, so it is only for a libc that has nothing else. */
static bool share_an_object(const void *one, const void *other)
{
	return dw_has_recent_glibc() ? dw_object_of(one) == dw_object_of(other)
				     : base_of(one) == base_of(other);
}

/* Without a standard library, the other forms go to the basic ones if the program has its own. */
static void *find_next(const char *const *names, unsigned form, bool has_library)
{
	if (!names[form])
		return NULL;
	if (has_library)
		return dlsym(RTLD_NEXT, names[form]);

	unsigned basic_form = form & ALIGNED;
	void *basic = dlsym(RTLD_DEFAULT, names[basic_form]);
	bool takes_same_arguments = (form & (SIZED | ALIGNED)) != (SIZED | ALIGNED);

	return takes_same_arguments && !share_an_object(basic, &next) ? basic : NULL;
}

void dw_operators_start(void)
{
	const void *plain_new = dlsym(RTLD_NEXT, new_names[0]);

	next.are_the_allocators = plain_new && share_an_object(plain_new, dw_next.malloc);
	for (unsigned form = 0; form < FORM_COUNT; form++) {
		next.new[form] = find_next(new_names, form, plain_new);
		next.delete[form] = find_next(delete_names, form, plain_new);
	}
}

/* Calling the new-handler and throwing bad_alloc take the real operator. */
static new_operator *failing_new(unsigned form)
{
	static const char *const libraries[] = { "libstdc++.so.6", "libc++.so.1" };
	new_operator *real = next.new[form];

	for (size_t i = 0; !real && i < sizeof(libraries) / sizeof(*libraries); i++) {
		void *library = dlopen(libraries[i], RTLD_LAZY | RTLD_NOLOAD);

		real = library ? dlsym(library, new_names[form]) : NULL;
	}
	return real;
}

/* No exception may pass through DW_FORWARD. */
static void *try_new(unsigned form, size_t size, size_t alignment)
{
	static const char tag; /* std::nothrow */

	if (next.new[form | NOTHROW])
		return next.new[form | NOTHROW](size, form & ALIGNED ? alignment : (uintptr_t)&tag,
						(uintptr_t)&tag);
	return form & ALIGNED ? dw_next.memalign(alignment, size) : dw_next.malloc(size ? size : 1);
}

static inline __attribute__((always_inline)) void *do_new(unsigned form, size_t size, size_t second,
							  size_t third)
{
	dw_hooks_ensure_started();
	if (next.new[form] && !next.are_the_allocators)
		return next.new[form](size, second, third);

	void *block = DW_ALLOCATE(DW_HEAP_NEW, size, try_new(form, size, second));

	if (block)
		return block;

	new_operator *real = failing_new(form);

	if (!real && !(form & NOTHROW))
		abort();
	return real ? real(size, second, third) : NULL;
}

static void do_delete(unsigned form, void *block, size_t second, size_t third)
{
	dw_hooks_ensure_started();
	if (next.delete[form] && !next.are_the_allocators) {
		next.delete[form](block, second, third);
	} else if (block) {
		dw_track_free(DW_HEAP_DELETE, block);
		DW_FORWARD(next.delete[form] ? next.delete[form](block, second, third)
					     : dw_next.free(block));
	}
}

#define DEFINE_NEW(name, form) \
	DW_EXPORT new_operator name; \
	void *name(size_t size, size_t second, size_t third) \
	{ \
		return do_new(form, size, second, third); \
	}

#define DEFINE_DELETE(name, form) \
	DW_EXPORT delete_operator name; \
	void name(void *block, size_t second, size_t third) \
	{ \
		do_delete(form, block, second, third); \
	}

EVERY_NEW(DEFINE_NEW)
EVERY_DELETE(DEFINE_DELETE)
