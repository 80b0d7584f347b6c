#include "formats/import/cast.h"

#include <string.h>

#include "trace/tables.h"

/* In a key, in place of a tid: the rest is the id of a name. */
#define NAMESAKE (1U << 31)

struct process {
	uint32_t pid;
	uint32_t id; /* 0 until it has a thread */
	uint32_t parent;
	const char *label, *executable;
	uint64_t started_ns;
	GQueue threads;
	bool is_ending;
};

struct thread {
	uint64_t key; /* pid and tid */
	GList link;   /* in its process's threads */
	struct process *process;
	uint32_t id, tid;
	const char *name;
	uint64_t started_ns, running_since_ns;
	bool is_running, is_ending;
};

struct dw_cast {
	struct dw_writer *writer;
	const uint64_t *now_ns;
	struct dw_strings names;
	GHashTable *processes, *threads;
	GArray *ending; /* keys of threads, some of which may be gone */
	uint32_t last_id;
};

static uint64_t key_of(uint32_t pid, uint32_t tid)
{
	return (uint64_t)pid << 32 | tid;
}

/* GLib's takes the low half, or both halves' difference, which is 0 for every main thread. */
static guint hash_key(gconstpointer key)
{
	return (*(const uint64_t *)key * 0x9e3779b97f4a7c15) >> 32;
}

struct dw_cast *dw_cast_new(struct dw_writer *writer, const uint64_t *now_ns)
{
	struct dw_cast *cast = g_new(struct dw_cast, 1);

	*cast = (struct dw_cast){
		.writer = writer,
		.now_ns = now_ns,
		.processes = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.threads = g_hash_table_new_full(hash_key, g_int64_equal, g_free, NULL),
		.ending = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
	};
	dw_strings_init(&cast->names);
	return cast;
}

void dw_cast_free(struct dw_cast *cast)
{
	dw_strings_clear(&cast->names);
	g_hash_table_unref(cast->processes);
	g_hash_table_unref(cast->threads);
	g_array_unref(cast->ending);
	g_free(cast);
}

static void put(const struct dw_cast *cast, const struct thread *thread, struct dw_event event)
{
	event.time_ns = *cast->now_ns;
	event.thread = thread->id;
	event.cpu = DW_NO_CPU;
	dw_writer_add_event(cast->writer, &event);
}

static struct dw_image_fields image_of(const struct dw_cast *cast, const struct process *process)
{
	return (struct dw_image_fields){ dw_writer_string(cast->writer, process->label),
					 dw_writer_string(cast->writer, process->executable) };
}

static void introduce(const struct dw_cast *cast, const struct thread *thread, uint16_t flags)
{
	const struct process *process = thread->process;

	put(cast, thread,
	    (struct dw_event){ .type = DW_EVENT_THREAD_START,
			       .flags = flags,
			       .thread_start = { process->id, process->pid, thread->tid,
						 dw_writer_string(cast->writer, thread->name),
						 .started_ns = thread->started_ns } });
	if (&thread->link == process->threads.head)
		put(cast, thread,
		    (struct dw_event){ .type = DW_EVENT_PROCESS_START,
				       .flags = flags,
				       .process_start = { image_of(cast, process), process->parent,
							  process->started_ns } });
}

static struct process *find_process(const struct dw_cast *cast, uint32_t pid)
{
	return g_hash_table_lookup(cast->processes, GUINT_TO_POINTER(pid));
}

static struct thread *find_thread(const struct dw_cast *cast, uint64_t key)
{
	return g_hash_table_lookup(cast->threads, &key);
}

static struct process *need_process(struct dw_cast *cast, uint32_t pid)
{
	struct process *process = find_process(cast, pid);

	if (!process) {
		process = g_new(struct process, 1);
		*process = (struct process){ pid, .label = "", .executable = "",
					     .started_ns = *cast->now_ns };
		g_hash_table_insert(cast->processes, GUINT_TO_POINTER(pid), process);
	}
	return process;
}

static struct thread *start_thread(struct dw_cast *cast, uint64_t key, const char *name)
{
	struct process *process = need_process(cast, key >> 32);
	struct thread *thread = g_new(struct thread, 1);

	*thread = (struct thread){
		.key = key,
		.link.data = thread,
		.process = process,
		.id = ++cast->last_id,
		.tid = key & NAMESAKE ? 0 : (uint32_t)key,
		.name = name ? dw_strings_share(&cast->names, name) : process->label,
		.started_ns = *cast->now_ns,
	};
	if (!process->id) {
		process->id = thread->id;
		process->label = *process->label ? process->label : thread->name;
	}
	g_queue_push_tail_link(&process->threads, &thread->link);
	g_hash_table_add(cast->threads, thread);
	introduce(cast, thread, 0);
	return thread;
}

static void rename_thread(struct dw_cast *cast, struct thread *thread, const char *name)
{
	thread->name = dw_strings_share(&cast->names, name);
	put(cast, thread,
	    (struct dw_event){
		    .type = DW_EVENT_THREAD_RENAME,
		    .thread_rename = { dw_writer_string(cast->writer, name), thread->tid } });
}

static void relabel(const struct dw_cast *cast, const struct thread *thread)
{
	put(cast, thread,
	    (struct dw_event){ .type = DW_EVENT_PROCESS_EXEC,
			       .process_exec = image_of(cast, thread->process) });
}

uint32_t dw_cast_thread(struct dw_cast *cast, uint32_t pid, uint32_t tid, const char *name)
{
	struct thread *thread = find_thread(cast, key_of(pid, tid));

	if (!thread)
		return start_thread(cast, key_of(pid, tid), name)->id;
	if (!name || !strcmp(name, thread->name))
		return thread->id;
	rename_thread(cast, thread, name);
	/* An exec shows only as a new name of the main thread. */
	if (pid == tid) {
		thread->process->label = thread->name;
		relabel(cast, thread);
	}
	return thread->id;
}

uint32_t dw_cast_namesake(struct dw_cast *cast, uint32_t pid, uint32_t tid, const char *name)
{
	return dw_cast_thread(cast, pid, tid ?: NAMESAKE | dw_strings_intern(&cast->names, name),
			      name);
}

uint32_t dw_cast_any_thread(struct dw_cast *cast, uint32_t pid)
{
	const struct thread *thread = g_queue_peek_head(&need_process(cast, pid)->threads);

	return thread ? thread->id : start_thread(cast, key_of(pid, pid), NULL)->id;
}

static void remove_thread(struct dw_cast *cast, struct thread *thread)
{
	struct process *process = thread->process;

	if (process->is_ending && process->threads.length == 1)
		put(cast, thread,
		    (struct dw_event){ .type = DW_EVENT_PROCESS_EXIT,
				       .process_exit.lacks_status = true });
	put(cast, thread, (struct dw_event){ .type = DW_EVENT_THREAD_EXIT });
	g_queue_unlink(&process->threads, &thread->link);
	g_hash_table_remove(cast->threads, thread);
}

static void remove_process(struct dw_cast *cast, struct process *process)
{
	process->is_ending = true;
	while (process->threads.head)
		remove_thread(cast, process->threads.head->data);
	g_hash_table_remove(cast->processes, GUINT_TO_POINTER(process->pid));
}

static void set_executable(struct dw_cast *cast, struct process *process, const char *executable)
{
	const char *slash = strrchr(executable, '/');

	process->executable = dw_strings_share(&cast->names, executable);
	process->label = dw_strings_share(&cast->names, slash ? slash + 1 : executable);
}

void dw_cast_start_process(struct dw_cast *cast, uint32_t pid, uint32_t parent_pid,
			   const char *executable)
{
	struct process *process = find_process(cast, pid);

	if (process)
		remove_process(cast, process);

	const struct process *parent = find_process(cast, parent_pid);

	process = need_process(cast, pid);
	process->parent = parent ? parent->id : 0;
	set_executable(cast, process, executable);
}

void dw_cast_exec(struct dw_cast *cast, uint32_t pid, const char *executable)
{
	struct process *process = need_process(cast, pid);
	const char *old_label = process->label;

	set_executable(cast, process, executable);
	if (!process->threads.head)
		return;
	relabel(cast, process->threads.head->data);
	for (const GList *link = process->threads.head; link && process->label != old_label;
	     link = link->next)
		rename_thread(cast, link->data, process->label);
}

void dw_cast_end_thread(struct dw_cast *cast, uint32_t pid, uint32_t tid)
{
	struct thread *thread = find_thread(cast, key_of(pid, tid));

	if (!thread)
		thread = start_thread(cast, key_of(pid, tid), NULL);
	thread->is_ending = true;
	g_array_append_val(cast->ending, thread->key);
}

void dw_cast_end_process(struct dw_cast *cast, uint32_t pid)
{
	struct process *process = need_process(cast, pid);

	dw_cast_any_thread(cast, pid);
	process->is_ending = true;
	dw_cast_end_thread(cast, pid, ((struct thread *)process->threads.head->data)->tid);
}

void dw_cast_set_running(struct dw_cast *cast, uint32_t pid, uint32_t tid, bool is_running)
{
	struct thread *thread = find_thread(cast, key_of(pid, tid));

	if (!thread)
		return;
	thread->is_running = is_running;
	thread->running_since_ns = *cast->now_ns;
}

/* A process's last thread waits for the process's own end, which needs a thread to be written. */
void dw_cast_settle(struct dw_cast *cast)
{
	for (unsigned i = 0; i < cast->ending->len; i++) {
		struct thread *thread = find_thread(cast, g_array_index(cast->ending, uint64_t, i));

		if (!thread || !thread->is_ending)
			continue;
		if (thread->process->is_ending)
			remove_process(cast, thread->process);
		else if (thread->process->threads.length > 1)
			remove_thread(cast, thread);
	}
	g_array_set_size(cast->ending, 0);
}

static void restate_process(void *pid, void *process, void *cast)
{
	for (const GList *link = ((struct process *)process)->threads.head; link;
	     link = link->next) {
		const struct thread *thread = link->data;

		introduce(cast, thread, DW_EVENT_RESTATED);
		if (thread->is_running)
			put(cast, thread,
			    (struct dw_event){ .type = DW_EVENT_THREAD_STATE,
					       .flags = DW_EVENT_RESTATED,
					       .thread_state = { DW_STATE_RUNNING,
								 thread->running_since_ns } });
	}
}

void dw_cast_restate(struct dw_cast *cast)
{
	g_hash_table_foreach(cast->processes, restate_process, cast);
}

static void end_last_thread(void *pid, void *process, void *cast)
{
	struct thread *thread = g_queue_peek_head(&((struct process *)process)->threads);

	if (thread && thread->is_ending)
		remove_thread(cast, thread);
}

void dw_cast_finish(struct dw_cast *cast)
{
	dw_cast_settle(cast);
	g_hash_table_foreach(cast->processes, end_last_thread, cast);
}

uint64_t dw_cast_size(const struct dw_cast *cast)
{
	return g_hash_table_size(cast->threads) + g_hash_table_size(cast->processes);
}
