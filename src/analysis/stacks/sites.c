#include "analysis/stacks/sites.h"

#include <string.h>

#include "analysis/slots.h"
#include "analysis/stacks/profile.h"

/* A stripped program may export some names; a function without one goes by a caller this near. */
#define MAX_UNNAMED_CALLS 3

/* What a function's name says, which is slow to find out. */
struct traits {
	bool is_known, is_application, has_name, is_entry, takes_lock;
};

struct dw_sites {
	const struct dw_trace *trace;
	struct dw_functions *functions;
	struct dw_keyed by_stack; /* struct dw_site */
	GArray *traits;           /* by function */
};

static const char *const runtime_modules[] = {
	"libc.so", "libc-2.",     "libpthread",  "libm.so",     "libstdc++",
	"libc++",  "libgcc_s",    "libstd-",     "ld-linux",    "ld-musl",
	"[vdso]",  "libjemalloc", "libtcmalloc", "libmimalloc", NULL,
};

/* What is inlined from the runtime's headers, or linked statically. */
static const char *const runtime_prefixes[] = {
	"std::", "core::", "alloc::",   "__",        "_IO_",        "pthread_", "futex_",
	"lll_",  "sem_",   "do_futex_", "_int_free", "_int_malloc", NULL,
};

/* Libraries' thin covers for the runtime's locks, which would give all locks one name. */
static const char *const wrapper_prefixes[] = {
	"uv_cond_", "uv_mutex_", "uv_rwlock_", "uv_sem_", "uv__sem_",
	"g_cond_",  "g_mutex_",  "g_rw_lock_", NULL,
};

static const char *const runtime_functions[] = { "_start", "syscall", "start_thread", NULL };

/* What heads every stack of a thread, or of an entry into the kernel, and so says nothing. */
static const char *const entry_prefixes[] = {
	"_start", "__libc_start", "_dl_start_user", "start_thread", "clone",         "__clone",
	"entry_", "do_syscall_",  "x64_sys_call",   "asm_",         "ret_from_fork", "kthread",
	NULL,
};

/* Parts of the names that glibc, libstdc++ and Rust's std give to the functions that block. */
static const struct {
	const char *part;
	enum dw_lock_kind kind;
	bool is_rust;
} lock_functions[] = {
	{ "pthread_mutex_", DW_LOCK_MUTEX },
	{ "lll_lock_wait", DW_LOCK_MUTEX },
	{ "pthread_cond_", DW_LOCK_CONDVAR },
	{ "pthread_rwlock_", DW_LOCK_RWLOCK },
	{ "pthread_barrier_", DW_LOCK_BARRIER },
	{ "sem_wait", DW_LOCK_SEMAPHORE },
	{ "sem_timedwait", DW_LOCK_SEMAPHORE },
	{ "sem_clockwait", DW_LOCK_SEMAPHORE },
	{ "std::counting_semaphore", DW_LOCK_SEMAPHORE },
	{ "std::__atomic_semaphore", DW_LOCK_SEMAPHORE },
	{ "std::barrier", DW_LOCK_BARRIER },
	{ "std::__tree_barrier", DW_LOCK_BARRIER },
	{ "std::latch", DW_LOCK_BARRIER },
	{ "::Mutex", DW_LOCK_MUTEX, true },
	{ "::Condvar", DW_LOCK_CONDVAR, true },
	{ "::RwLock", DW_LOCK_RWLOCK, true },
	{ "::Barrier", DW_LOCK_BARRIER, true },
};

struct dw_sites *dw_sites_new(const struct dw_trace *trace)
{
	struct dw_sites *sites = g_new(struct dw_sites, 1);

	*sites = (struct dw_sites){ trace, dw_functions_new(trace), DW_KEYED_NEW(struct dw_site),
				    DW_SLOTS_NEW(struct traits) };
	return sites;
}

void dw_sites_free(struct dw_sites *sites)
{
	dw_functions_free(sites->functions);
	dw_keyed_clear(&sites->by_stack);
	g_array_unref(sites->traits);
	g_free(sites);
}

static bool starts_with_any(const char *text, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (g_str_has_prefix(text, *prefixes))
			return true;
	return false;
}

/* Without the '<' of a Rust method, or the return type of a C++ template. */
static const char *bare_name(const char *name)
{
	name += *name == '<';

	const char *space = memrchr(name, ' ', strcspn(name, "<(>"));

	return space ? space + 1 : name;
}

static bool is_runtime(const struct dw_function *function)
{
	return starts_with_any(function->module, runtime_modules) ||
	       starts_with_any(bare_name(function->name), runtime_prefixes) ||
	       starts_with_any(function->name, wrapper_prefixes) ||
	       g_strv_contains(runtime_functions, function->name) ||
	       g_str_has_suffix(function->name, "@plt");
}

/* The innermost function decides, but Rust makes a barrier of a condition variable. */
static void note_lock(struct dw_site *site, const char *name)
{
	name = bare_name(name);
	for (size_t i = 0; i < G_N_ELEMENTS(lock_functions); i++) {
		enum dw_lock_kind kind = lock_functions[i].kind;

		if ((!site->lock || (site->lock == DW_LOCK_CONDVAR && kind == DW_LOCK_BARRIER)) &&
		    g_strstr_len(name, (gssize)strcspn(name, "<("), lock_functions[i].part)) {
			site->lock = kind;
			site->is_rust = lock_functions[i].is_rust;
		}
	}
}

static bool has_name(const struct dw_function *function)
{
	return !strstr(function->name, "+0x");
}

static struct traits traits_of(struct dw_sites *sites, uint32_t id)
{
	struct traits *traits = DW_SLOT(sites->traits, struct traits, id);

	if (!traits->is_known) {
		const struct dw_function *function = dw_functions_get(sites->functions, id);
		struct dw_site alone = { 0 };

		note_lock(&alone, function->name);
		*traits = (struct traits){
			.is_known = true,
			.is_application =
				function->kind == DW_FUNCTION_USER && !is_runtime(function),
			.has_name = has_name(function),
			.is_entry = starts_with_any(function->name, entry_prefixes),
			.takes_lock = alone.lock != DW_LOCK_FUTEX,
		};
	}
	return *traits;
}

struct reading {
	struct dw_site site;
	unsigned unnamed_count; /* of the application's functions */
};

/* Takes functions from the innermost out, and returns true when it has seen enough. */
static bool read_function(struct reading *reading, uint32_t id, const struct dw_function *function,
			  struct traits traits)
{
	struct dw_site *site = &reading->site;
	bool is_application = traits.is_application;

	if (is_application && traits.has_name) {
		if (reading->unnamed_count && !site->call)
			site->call = site->function;
		site->function = id;
		return true;
	}
	if (is_application && !reading->unnamed_count)
		site->function = id;
	if (is_application || reading->unnamed_count)
		return !is_application || ++reading->unnamed_count > MAX_UNNAMED_CALLS;

	if (!site->function || (traits.has_name && !traits.is_entry))
		site->function = id;
	if (function->kind == DW_FUNCTION_USER) {
		site->call = id;
		if (traits.takes_lock)
			note_lock(site, function->name);
	}
	return false;
}

static struct dw_site read_stack(struct dw_sites *sites, uint32_t whole_stack)
{
	struct reading reading = { 0 };
	struct dw_site *site = &reading.site;

	for (uint32_t id = whole_stack; id >= DW_STACK_ROOT_COUNT;) {
		struct dw_stack stack = dw_trace_stack(sites->trace, id);
		uint32_t count = 0;
		const uint32_t *ids = dw_functions_at(sites->functions, stack.frame, &count);

		for (uint32_t i = 0; i < count; i++) {
			const struct dw_function *function =
				dw_functions_get(sites->functions, ids[i]);

			if (!site->user_stack && function->kind == DW_FUNCTION_USER)
				site->user_stack = id;
			if (read_function(&reading, ids[i], function, traits_of(sites, ids[i])))
				return *site;
		}
		id = stack.caller;
	}
	if (!reading.unnamed_count)
		site->call = 0;
	if (!site->user_stack)
		site->user_stack = whole_stack;
	return *site;
}

static bool is_standard_library(const char *path)
{
	return *path == '[' || g_str_has_prefix(path, "<frozen ") ||
	       (strstr(path, "/python3.") && !strstr(path, "-packages/"));
}

static uint32_t place_in_script(struct dw_sites *sites, uint32_t id, struct dw_frame frame)
{
	const struct dw_location *location = dw_trace_location(sites->trace, frame);
	const struct dw_function *function = dw_functions_get(sites->functions, id);

	if (!location || !location->name_count || !location->names[0].line)
		return id;

	g_autofree char *name = g_strdup_printf("%s (%s:%u)", function->name, function->module,
						location->names[0].line);

	return dw_functions_intern(sites->functions, DW_FUNCTION_USER, name, function->module);
}

/*
 * In a script the application is the script: its innermost line outside the standard library, or
 * failing that in it.
 */
static void read_script(struct dw_sites *sites, uint32_t id, struct dw_site *site)
{
	uint32_t callee = 0;
	bool is_direct = true;

	for (; dw_trace_stack(sites->trace, id).has_script;
	     id = dw_trace_stack(sites->trace, id).caller) {
		uint32_t frame_id = dw_trace_stack(sites->trace, id).frame, count = 0;
		struct dw_frame frame = dw_trace_frame(sites->trace, frame_id);
		const struct dw_module *module = dw_trace_module(sites->trace, frame.module);
		const uint32_t *ids = dw_functions_at(sites->functions, frame_id, &count);
		bool is_own = !is_standard_library(module->path);

		if (module->kind == DW_MODULE_SCRIPT && (is_own || !site->place)) {
			site->function = ids[0];
			site->place = place_in_script(sites, ids[0], frame);
			site->call = callee;
			site->is_direct = is_direct && is_own;
			if (is_own)
				return;
		}
		if (module->is_interpreter || module->kind == DW_MODULE_KERNEL)
			continue;

		const struct dw_function *function =
			dw_functions_get(sites->functions, ids[count - 1]);

		is_direct &= starts_with_any(function->module, runtime_modules);
		if (has_name(function))
			callee = ids[count - 1];
	}
}

struct dw_site dw_sites_get(struct dw_sites *sites, uint32_t stack)
{
	struct dw_site *site = DW_KEYED(&sites->by_stack, struct dw_site, stack, 0);
	bool is_sampled = !dw_stack_is_unsampled(stack);

	if (!site->function && is_sampled) {
		*site = read_stack(sites, stack);
		read_script(sites, stack, site);
	}
	if (!site->function)
		site->function =
			dw_functions_intern(sites->functions, DW_FUNCTION_MARK,
					    is_sampled ? "[unknown]" : DW_UNSAMPLED_NAME, "");
	site->place = site->place ?: site->function;
	return *site;
}

const char *dw_sites_name(const struct dw_sites *sites, uint32_t function)
{
	return dw_functions_get(sites->functions, function)->name;
}

const char *dw_sites_function_name(struct dw_sites *sites, uint32_t stack)
{
	return dw_sites_name(sites, dw_sites_get(sites, stack).place);
}

char *dw_sites_describe_stack(struct dw_sites *sites, uint32_t stack)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new();
	GString *text = g_string_new(NULL);
	uint32_t id = dw_sites_get(sites, stack).user_stack;

	for (; id >= DW_STACK_ROOT_COUNT; id = dw_trace_stack(sites->trace, id).caller) {
		uint32_t count = 0;
		const uint32_t *ids = dw_functions_at(
			sites->functions, dw_trace_stack(sites->trace, id).frame, &count);

		for (uint32_t i = 0; i < count; i++)
			g_ptr_array_add(names, (char *)dw_sites_name(sites, ids[i]));
	}
	if (id != DW_STACK_COMPLETE || !names->len)
		g_ptr_array_add(names, id ? DW_INCOMPLETE_NAME : "[unknown]");
	for (unsigned i = names->len; i-- > 0;)
		g_string_append_printf(text, "%s%s", text->len ? ";" : "", (char *)names->pdata[i]);
	return g_string_free(text, FALSE);
}
