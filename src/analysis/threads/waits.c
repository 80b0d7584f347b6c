#include "analysis/threads/waits.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/slots.h"

#define NUMBER_CHARACTERS "0123456789*"

static const struct {
	const char *name;
	unsigned last_word_offset; /* of the futexes in glibc's type */
	bool has_two_words;
} locks[DW_LOCK_KIND_COUNT] = {
	[DW_LOCK_FUTEX] = { "futex" },
	[DW_LOCK_MUTEX] = { "mutex" },
	[DW_LOCK_CONDVAR] = { "condvar", 44, true },
	[DW_LOCK_RWLOCK] = { "rwlock", 12, true },
	[DW_LOCK_SEMAPHORE] = { "semaphore" },
	[DW_LOCK_BARRIER] = { "barrier", 4 },
	[DW_LOCK_GIL] = { "gil" },
};

struct verdict {
	bool is_known, is_wanted;
};

struct dw_waits {
	const struct dw_scan *scan;
	struct dw_sites *sites;
	GArray *all;             /* struct dw_wait, by id */
	struct dw_keyed classes; /* numbers what tells waits apart, besides the object */
	struct dw_keyed objects; /* uint32_t: the id for an object and a class */
	struct dw_keyed polls;   /* uint32_t: the id for a class and a ready file */
	GHashTable *ids_by_key;  /* of groups, and of polls */
	GArray *verdicts;        /* by id */
};

struct dw_waits *dw_waits_new(const struct dw_scan *scan, struct dw_sites *sites)
{
	struct dw_waits *waits = g_new(struct dw_waits, 1);

	*waits = (struct dw_waits){
		.scan = scan,
		.sites = sites,
		.all = g_array_set_size(DW_SLOTS_NEW(struct dw_wait), 1),
		.classes = DW_KEYED_NEW(bool),
		.objects = DW_KEYED_NEW(uint32_t),
		.polls = DW_KEYED_NEW(uint32_t),
		.verdicts = DW_SLOTS_NEW(struct verdict),
		.ids_by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
	};
	return waits;
}

static struct dw_wait *wait_at(const struct dw_waits *waits, uint32_t id)
{
	return &g_array_index(waits->all, struct dw_wait, id);
}

void dw_waits_free(struct dw_waits *waits)
{
	for (unsigned i = 0; i < waits->all->len; i++)
		g_free(wait_at(waits, i)->name);
	g_array_unref(waits->all);
	g_array_unref(waits->verdicts);
	dw_keyed_clear(&waits->classes);
	dw_keyed_clear(&waits->objects);
	dw_keyed_clear(&waits->polls);
	g_hash_table_unref(waits->ids_by_key);
	g_free(waits);
}

const struct dw_wait *dw_waits_get(const struct dw_waits *waits, uint32_t id)
{
	return wait_at(waits, id);
}

/* `name` with a '*' for each number that `other`, which has its shape, does not share. */
static char *generalize(const char *name, const char *other)
{
	GString *text = g_string_new(NULL);

	while (*name) {
		size_t length = strspn(name, NUMBER_CHARACTERS);
		size_t other_length = strspn(other, NUMBER_CHARACTERS);

		if (!length) {
			g_string_append_c(text, *name++);
			other += *other != '\0';
			continue;
		}
		if (length == other_length && !memcmp(name, other, length))
			g_string_append_len(text, name, (gssize)length);
		else
			g_string_append_c(text, '*');
		name += length;
		other += other_length;
	}
	return g_string_free(text, FALSE);
}

/* All numbers become '*'. */
static char *shape_of(const char *name)
{
	GString *shape = g_string_new(NULL);

	while (*name) {
		size_t length = strspn(name, NUMBER_CHARACTERS);

		g_string_append_c(shape, length ? '*' : *name);
		name += MAX(length, 1);
	}
	return g_string_free(shape, FALSE);
}

static uint32_t add_wait(struct dw_waits *waits, struct dw_wait wait)
{
	wait.name = g_strdup(wait.name);
	wait.group = wait.group ? wait.group : waits->all->len;
	return g_array_append_val(waits->all, wait)->len - 1;
}

/* Finds or adds the wait that stands for all with this key, and makes its name fit this one too. */
static uint32_t merge_wait(struct dw_waits *waits, const char *key, struct dw_wait wait)
{
	uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(waits->ids_by_key, key));

	if (!id) {
		id = add_wait(waits, wait);
		g_hash_table_insert(waits->ids_by_key, g_strdup(key), GUINT_TO_POINTER(id));
		return id;
	}

	g_autofree char *old_name = wait_at(waits, id)->name;

	wait_at(waits, id)->name = generalize(old_name, wait.name);
	return id;
}

static const char *kind_name(uint64_t kind)
{
	if (kind == DW_WAIT_NONE)
		return "unknown";
	return DW_VALUE_NAME(DW_EVENT_CONTEXT_SWITCH, context_switch.wait.kind, kind);
}

static uint32_t group_of(struct dw_waits *waits, struct dw_wait wait, bool ignores_numbers,
			 uint64_t scope)
{
	g_autofree char *shape = ignores_numbers ? shape_of(wait.name) : g_strdup(wait.name);
	g_autofree char *key = g_strdup_printf("group %" PRIu64 " %s %s", scope, wait.kind, shape);

	return merge_wait(waits, key, wait);
}

/* The variable that holds a futex, or NULL. */
static const char *find_global(const struct dw_waits *waits, uint32_t global, uint64_t *offset)
{
	const struct dw_trace *trace = waits->scan->trace;

	if (global < DW_STACK_ROOT_COUNT)
		return NULL;

	struct dw_frame frame = dw_trace_frame(trace, dw_trace_stack(trace, global).frame);
	const struct dw_location *location = dw_trace_location(trace, frame);

	if (!location || !location->name_count || !*location->names[0].function)
		return NULL;
	*offset = frame.offset - location->function_start;
	return location->names[0].function;
}

static uint32_t add_futex(struct dw_waits *waits, const struct dw_interval *interval,
			  enum dw_lock_kind lock, uint64_t address)
{
	uint64_t offset = 0;
	const char *global = find_global(waits, interval->wait.global, &offset);
	const char *function = dw_sites_function_name(waits->sites, interval->stack);
	g_autofree char *name = NULL;
	g_autofree char *group_name = NULL;

	if (lock == DW_LOCK_GIL) {
		name = g_strdup(dw_trace_string(waits->scan->trace, interval->wait.name));
	} else if (!global) {
		name = g_strdup_printf("0x%" PRIx64 " in %s", address, function);
		group_name = g_strdup_printf("%s in %s", locks[lock].name, function);
	} else if (offset > locks[lock].last_word_offset) {
		offset -= MIN(offset, interval->wait.object - address);
		name = g_strdup_printf("%s+0x%" PRIx64, global, offset);
	} else {
		name = g_strdup(global);
	}

	bool is_scripts_lock = dw_sites_get(waits->sites, interval->stack).is_direct;
	struct dw_wait wait = { locks[lock].name,
				group_name ? group_name : name,
				interval->thread->process->pid,
				.is_lock = true,
				.is_held = lock == DW_LOCK_MUTEX || lock == DW_LOCK_RWLOCK ||
					   lock == DW_LOCK_GIL || is_scripts_lock,
				.is_gil = lock == DW_LOCK_GIL };

	wait.group = group_of(waits, wait, false, 0);
	wait.name = name;
	return add_wait(waits, wait);
}

static uint32_t class_of(struct dw_waits *waits, uint32_t kind, uint32_t name, uint32_t scope)
{
	return dw_keyed_index(&waits->classes, dw_pair(name, scope), kind);
}

static uint32_t futex_class(struct dw_waits *waits, const struct dw_interval *interval,
			    enum dw_lock_kind lock)
{
	return class_of(waits, DW_WAIT_FUTEX, lock, interval->thread->process->id);
}

/*
 * pthread_cond_wait() ends by locking the mutex, in functions that only debug files name. No
 * condition variable's futex is its first word.
 */
static bool is_relocking(struct dw_waits *waits, const struct dw_interval *interval)
{
	uint64_t offset = 0;

	if (dw_idmap_get(&waits->objects.numbers, interval->wait.object,
			 futex_class(waits, interval, DW_LOCK_MUTEX)))
		return true;
	return find_global(waits, interval->wait.global, &offset) && !offset;
}

static uint32_t identify_futex(struct dw_waits *waits, const struct dw_interval *interval)
{
	struct dw_site site = dw_sites_get(waits->sites, interval->stack);
	uint64_t address = interval->wait.object;

	if (interval->wait.name)
		site.lock = DW_LOCK_GIL;
	if (site.lock == DW_LOCK_CONDVAR && !site.is_rust && is_relocking(waits, interval))
		site.lock = DW_LOCK_MUTEX;
	if (locks[site.lock].has_two_words && !(site.is_rust && site.lock == DW_LOCK_CONDVAR))
		address &= ~UINT64_C(7);

	uint32_t *id = DW_KEYED(&waits->objects, uint32_t, address,
				futex_class(waits, interval, site.lock));

	if (!*id)
		*id = add_futex(waits, interval, site.lock, address);
	return *id;
}

/* A process's polls are one wait for each shape of file, so that all of a server's clients are. */
static uint32_t identify_poll(struct dw_waits *waits, const struct dw_interval *interval)
{
	const struct dw_process *process = interval->thread->process;
	bool timed_out = !interval->ready && interval->waker.kind == DW_WAKER_TIMER;
	uint32_t class = class_of(waits, DW_WAIT_POLL, interval->wait.name, process->id);
	uint32_t *id =
		DW_KEYED(&waits->polls, uint32_t, dw_pair(class, interval->ready), timed_out);

	if (*id)
		return *id;

	const char *call = dw_trace_string(waits->scan->trace, interval->wait.name);
	const char *ready = dw_trace_string(waits->scan->trace, interval->ready);
	g_autofree char *name =
		g_strconcat(call, *ready ? " " : "", timed_out ? DW_TIMED_OUT : ready, NULL);
	g_autofree char *shape = shape_of(name);
	g_autofree char *key = g_strdup_printf("poll %u %s", class, shape);
	struct dw_wait wait = { kind_name(DW_WAIT_POLL), name, process->pid };

	wait.group = group_of(waits, wait, true, process->image.label);
	return *id = merge_wait(waits, key, wait);
}

static uint32_t identify_other(struct dw_waits *waits, const struct dw_interval *interval)
{
	const struct dw_wait_fields *fields = &interval->wait;
	uint32_t kind = MIN(fields->kind, DW_WAIT_KIND_COUNT);
	uint32_t *id = DW_KEYED(&waits->objects, uint32_t, fields->object,
				class_of(waits, kind, fields->name, 0));

	if (*id)
		return *id;

	struct dw_wait wait = {
		.kind = kind_name(kind),
		.name = (char *)dw_scan_task_name(waits->scan, fields->name),
		.pid = interval->thread->process->pid,
		.is_join = kind == DW_WAIT_THREAD || kind == DW_WAIT_CHILD,
	};

	wait.group = group_of(waits, wait, kind == DW_WAIT_PIPE || kind == DW_WAIT_SOCKET, 0);
	return *id = add_wait(waits, wait);
}

uint32_t dw_waits_identify(struct dw_waits *waits, const struct dw_interval *interval)
{
	uint32_t pid = interval->thread->process->pid;
	uint32_t id = 0;

	if (interval->wait.kind == DW_WAIT_FUTEX)
		id = identify_futex(waits, interval);
	else if (interval->wait.kind == DW_WAIT_POLL)
		id = identify_poll(waits, interval);
	else
		id = identify_other(waits, interval);

	struct dw_wait *wait = wait_at(waits, id);

	if (wait->pid != pid)
		wait->pid = 0;
	if (wait_at(waits, wait->group)->pid != pid)
		wait_at(waits, wait->group)->pid = 0;
	return id;
}

/* Whether the waits view, under any filter and with or without --by-name, may so name it. */
static bool answers_to(const struct dw_waits *waits, uint32_t id, const char *name)
{
	const struct dw_wait *wait = wait_at(waits, id);
	g_autofree char *shape = shape_of(name);
	g_autofree char *own_shape = shape_of(wait->name);
	g_autofree char *both = strcmp(shape, own_shape) ? NULL : generalize(name, wait->name);

	if (!g_strcmp0(both, name))
		return true;
	if (!wait->is_lock)
		return false;
	/* What follows a futex's address depends on who waited first. */
	if (g_str_has_prefix(name, "0x"))
		return !strncmp(name, wait->name, strcspn(name, " ")) &&
		       wait->name[strcspn(name, " ")] == ' ';
	return !strcmp(name, wait_at(waits, wait->group)->name);
}

bool dw_waits_is_wanted(struct dw_waits *waits, uint32_t id)
{
	const char *on = waits->scan->filter->on;

	if (!on)
		return true;

	struct verdict *verdict = DW_SLOT(waits->verdicts, struct verdict, id);

	if (!verdict->is_known)
		*verdict = (struct verdict){ true, answers_to(waits, id, on) };
	return verdict->is_wanted;
}

const char *dw_waker_name(const struct dw_scan *scan, const struct dw_waker *waker)
{
	const struct dw_thread *thread = dw_tasks_thread(scan->tasks, waker->thread);

	if (thread)
		return dw_scan_task_name(scan, thread->name);
	if (waker->kind == DW_WAKER_TIMER)
		return "timer";
	if (waker->name)
		return dw_trace_string(scan->trace, waker->name);
	return waker->kind == DW_WAKER_INTERRUPT ? "interrupt" : NULL;
}
