/* Threads and processes, from perf's records of forks, names, mappings and exits. */
#include "record/perf/perf_capture.h"

#include <string.h>
#include <unistd.h>

#include "record/tasks/procfs.h"

/* The kernel stores a program's arguments a moment after it has mapped the vDSO. */
#define ARGUMENT_TRIES 20
#define ARGUMENT_WAIT_US 50

static struct dw_perf_thread *find_thread(const struct dw_perf_capture *capture, uint32_t tid)
{
	return g_hash_table_lookup(capture->threads, GUINT_TO_POINTER(tid));
}

static struct dw_perf_process *find_process(const struct dw_perf_capture *capture, uint32_t pid)
{
	return g_hash_table_lookup(capture->processes, GUINT_TO_POINTER(pid));
}

/* `parent` may be NULL. */
static struct dw_perf_process *add_process(struct dw_perf_capture *capture, uint32_t pid,
					   const struct dw_perf_process *parent, uint64_t start_ns)
{
	struct dw_perf_process *process = g_new(struct dw_perf_process, 1);

	/* A new process's space has the id of its first thread. */
	*process = (struct dw_perf_process){ pid, pid, parent ? parent->pid : 0,
					     capture->last_id + 1, start_ns };
	dw_address_space_init(&process->memory, 0, parent ? &parent->memory : NULL);
	g_hash_table_insert(capture->processes, GUINT_TO_POINTER(pid), process);
	return process;
}

static struct dw_perf_thread *add_thread(struct dw_perf_capture *capture,
					 struct dw_perf_process *process, uint32_t tid,
					 uint32_t origin, const char *name)
{
	struct dw_perf_thread *thread = g_new(struct dw_perf_thread, 1);

	*thread = (struct dw_perf_thread){
		++capture->last_id, tid, origin, process, .link.data = thread, .cpu = DW_NO_CPU
	};
	g_strlcpy(thread->name, name, sizeof(thread->name));
	g_queue_push_tail_link(&process->threads, &thread->link);
	g_hash_table_insert(capture->threads, GUINT_TO_POINTER(tid), thread);
	return thread;
}

void dw_perf_forget(struct dw_perf_capture *capture, struct dw_perf_thread *thread)
{
	struct dw_perf_process *process = thread->process;

	dw_perf_set_state(capture, thread, DW_STATE_UNKNOWN, DW_NO_CPU, 0);
	g_hash_table_remove(capture->threads, GUINT_TO_POINTER(thread->tid));
	g_queue_unlink(&process->threads, &thread->link);
	g_free(thread->executable);
	g_free(thread);
	if (process->threads.length)
		return;
	if (find_process(capture, process->pid) == process)
		g_hash_table_remove(capture->processes, GUINT_TO_POINTER(process->pid));
	dw_address_space_clear(&process->memory);
	g_free(process);
}

static struct dw_task_record describe(const struct dw_perf_capture *capture,
				      const struct dw_perf_thread *thread, enum dw_record_kind kind,
				      uint64_t time_ns)
{
	const struct dw_perf_process *process = thread->process;
	struct dw_task_record record = {
		.head = { time_ns, thread->id, sizeof(record), kind },
		.cpu_ns = thread->cpu_ns,
		.process_start_ns = process->start_ns,
		.counts.switches = thread->switches,
		.cpu = thread->cpu,
		.space = process->space,
		.pid = process->pid,
		.tid = thread->tid,
		.parent_pid = process->parent_pid,
		.own_pid = process->own_pid,
		.uid = capture->uid,
		.has_lost_marker = dw_perf_may_have_lost_marker(capture, thread),
	};

	memcpy(record.name, thread->name, sizeof(record.name));
	return record;
}

static void send_task(struct dw_perf_capture *capture, const struct dw_perf_thread *thread,
		      enum dw_record_kind kind, uint64_t time_ns)
{
	struct dw_task_record record = describe(capture, thread, kind, time_ns);

	dw_perf_send(capture, &record.head, DW_NO_CPU);
}

/* Threads whose start we did not see */

struct memory_reading {
	struct dw_perf_capture *capture;
	struct dw_perf_process *process;
};

static void note_listed(void *context, struct dw_mmap_record *mapping)
{
	const struct memory_reading *reading = context;

	dw_perf_note_memory(reading->capture, reading->process, mapping);
}

struct dw_perf_thread *dw_perf_adopt(struct dw_perf_capture *capture, uint32_t pid, uint32_t tid,
				     uint32_t origin)
{
	struct dw_perf_process *process = find_process(capture, pid);
	struct dw_proc_stat stat = { .name = "[unknown]" };

	dw_proc_stat(tid, &stat);
	if (!process) {
		process = add_process(capture, pid, NULL, stat.start_ns);
		process->parent_pid = stat.parent_pid;
		process->own_pid = dw_proc_own_pid(pid);
		if (dw_perf_records(capture, DW_SOURCE_PAGE_FAULT))
			dw_proc_visit_mappings(tid, true, note_listed,
					       &(struct memory_reading){ capture, process });
	}
	return add_thread(capture, process, tid, origin, stat.name);
}

void dw_perf_list_threads(struct dw_perf_capture *capture, uint64_t time_ns)
{
	g_autoptr(GList) processes = g_hash_table_get_values(capture->processes);
	g_autoptr(GPtrArray) gone = g_ptr_array_new();
	struct dw_record bound = { time_ns, 0, sizeof(bound), DW_RECORD_SNAPSHOT_BEGIN };
	bool may_miss_ends = capture->tasks_lost_ns > capture->listed_ns;
	struct dw_proc_stat stat;

	capture->listed_ns = time_ns;
	dw_perf_send(capture, &bound, DW_NO_CPU);
	for (const GList *process = processes; process; process = process->next) {
		const GQueue *threads = &((const struct dw_perf_process *)process->data)->threads;

		for (const GList *link = threads->head; link; link = link->next) {
			struct dw_perf_thread *thread = link->data;

			if (may_miss_ends && !dw_proc_stat(thread->tid, &stat)) {
				g_ptr_array_add(gone, thread);
				continue;
			}
			dw_perf_count_time(capture, thread, time_ns);
			send_task(capture, thread, DW_RECORD_SNAPSHOT, time_ns);
		}
	}
	bound.kind = DW_RECORD_SNAPSHOT_END;
	dw_perf_send(capture, &bound, DW_NO_CPU);
	for (guint i = 0; i < gone->len; i++)
		dw_perf_forget(capture, gone->pdata[i]);
}

/* Execs */

static void begin_exec(struct dw_perf_capture *capture, struct dw_perf_thread *thread)
{
	thread->is_in_exec = true;
	g_clear_pointer(&thread->executable, g_free);
	thread->process->space = ++capture->last_id;
	dw_address_space_clear(&thread->process->memory);
	dw_address_space_init(&thread->process->memory, 0, NULL);
}

/* NULL if the process has ended, or has gone on to another program. */
static char *read_arguments(const struct dw_perf_thread *thread, gsize *size)
{
	for (int i = 0; thread->executable && i < ARGUMENT_TRIES; i++) {
		g_autofree char *bytes = dw_proc_read(thread->tid, "cmdline", size);
		g_autofree char *executable = dw_proc_executable(thread->tid);

		if (!bytes || !g_str_equal(executable, thread->executable))
			break;
		if (*size)
			return g_steal_pointer(&bytes);
		g_usleep(ARGUMENT_WAIT_US);
	}
	*size = 0;
	return NULL;
}

void dw_perf_end_exec(struct dw_perf_capture *capture, struct dw_perf_thread *thread,
		      uint64_t time_ns)
{
	gsize size = 0;
	g_autofree char *arguments = read_arguments(thread, &size);
	size_t kept_bytes = MIN(size, DW_ARGS_BYTES);
	g_autofree struct dw_task_record *record = g_malloc(sizeof(*record) + kept_bytes);

	thread->is_in_exec = false;
	*record = describe(capture, thread, DW_RECORD_EXEC, time_ns);
	record->args_bytes = (__u16)kept_bytes;
	record->args_are_cut = size > kept_bytes;
	record->head.size_bytes += kept_bytes;
	if (arguments)
		memcpy(record + 1, arguments, kept_bytes);
	dw_perf_send(capture, &record->head, DW_NO_CPU);
}

/* Records */

static const char *name_in(const struct dw_perf_item *item)
{
	return (const char *)(item->header + 1) + 2 * sizeof(uint32_t);
}

static bool is_exec(const struct dw_perf_item *item)
{
	return item->header->type == PERF_RECORD_COMM &&
	       (item->header->misc & PERF_RECORD_MISC_COMM_EXEC);
}

static void start_command(struct dw_perf_capture *capture, const struct dw_perf_item *item)
{
	struct dw_perf_process *process = add_process(capture, item->pid, NULL, item->time_ns);
	struct dw_perf_thread *thread =
		add_thread(capture, process, item->tid, item->origin, name_in(item));

	capture->command_pid = 0;
	thread->is_in_exec = true;
	dw_perf_set_state(capture, thread, DW_STATE_RUNNING, item->cpu, item->time_ns);
	send_task(capture, thread, DW_RECORD_THREAD_START, item->time_ns);
}

static struct dw_perf_thread *meet_thread(struct dw_perf_capture *capture,
					  const struct dw_perf_item *item)
{
	const struct dw_perf_process *process = find_process(capture, item->pid);
	struct dw_perf_thread *thread;

	if (item->tid == capture->command_pid) {
		if (is_exec(item))
			start_command(capture, item);
		return NULL;
	}
	/* A thread that execs takes the tid of its leader, once all others have ended. */
	if (process && item->tid == item->pid && process->threads.length == 1) {
		thread = process->threads.head->data;
		g_hash_table_remove(capture->threads, GUINT_TO_POINTER(thread->tid));
		g_hash_table_insert(capture->threads, GUINT_TO_POINTER(item->tid), thread);
		thread->tid = item->tid;
		return thread;
	}
	if (item->header->type == PERF_RECORD_EXIT)
		return NULL;
	thread = dw_perf_adopt(capture, item->pid, item->tid, item->origin);
	send_task(capture, thread, DW_RECORD_SNAPSHOT, item->time_ns);
	return thread;
}

struct dw_perf_thread *dw_perf_thread_of(struct dw_perf_capture *capture,
					 const struct dw_perf_item *item)
{
	unsigned type = item->header->type;

	if (type == PERF_RECORD_LOST || type == PERF_RECORD_THROTTLE ||
	    type == PERF_RECORD_UNTHROTTLE || (int32_t)item->tid <= 0)
		return NULL;

	struct dw_perf_thread *thread =
		find_thread(capture, item->tid) ?: meet_thread(capture, item);

	/* One that began while we attached has its own events, and some of its creator's too. */
	return thread && thread->origin == item->origin ? thread : NULL;
}

static void take_fork(struct dw_perf_capture *capture, const struct dw_perf_thread *creator,
		      const struct dw_perf_item *item)
{
	const struct {
		uint32_t pid, parent_pid, tid;
	} *fork = (const void *)(item->header + 1);
	struct dw_perf_thread *thread = find_thread(capture, fork->tid);

	if (thread && item->time_ns < capture->start_ns)
		return;
	/* Its end was lost. */
	if (thread)
		dw_perf_forget(capture, thread);
	thread = add_thread(
		capture,
		fork->pid == creator->process->pid
			? creator->process
			: add_process(capture, fork->pid, creator->process, item->time_ns),
		fork->tid, creator->origin, creator->name);
	thread->marker_ns = item->time_ns;
	dw_perf_set_state(capture, thread, DW_STATE_RUNNABLE, DW_NO_CPU, item->time_ns);

	struct dw_task_record record =
		describe(capture, thread, DW_RECORD_THREAD_START, item->time_ns);

	record.creator = creator->id;
	record.cpu = item->cpu;
	dw_perf_send(capture, &record.head, DW_NO_CPU);
}

/* A thread can name another of its process. */
static void take_name(struct dw_perf_capture *capture, const struct dw_perf_item *item)
{
	struct dw_perf_thread *thread =
		find_thread(capture, ((const uint32_t *)(item->header + 1))[1]);

	if (!thread)
		return;
	if (is_exec(item))
		begin_exec(capture, thread);
	g_strlcpy(thread->name, name_in(item), sizeof(thread->name));
	send_task(capture, thread, DW_RECORD_RENAME, item->time_ns);
}

static void take_mapping(struct dw_perf_capture *capture, struct dw_perf_thread *thread,
			 const struct dw_perf_item *item)
{
	struct dw_mmap_record mapping;

	dw_perf_decode_mmap(item->header, item->time_ns, &mapping);
	capture->last_was_marker = dw_mmap_is_marker(&mapping);
	if (capture->last_was_marker) {
		dw_perf_take_marker(capture, thread, &mapping, item->cpu);
		return;
	}
	dw_perf_note_memory(capture, thread->process, &mapping);
	if (!mapping.is_executable)
		return;
	dw_perf_send(capture, &mapping.head, DW_NO_CPU);
	if (thread->is_in_exec && !thread->executable && mapping.inode)
		dw_strip_deleted(thread->executable = g_strdup(mapping.path));
	/* An exec maps it last. */
	if (thread->is_in_exec && g_str_equal(mapping.path, "[vdso]"))
		dw_perf_end_exec(capture, thread, item->time_ns);
}

static void take_exit(struct dw_perf_capture *capture, struct dw_perf_thread *thread,
		      const struct dw_perf_item *item)
{
	/* The kernel takes the events from a program that we may not watch, before it maps it. */
	bool is_hidden = thread->is_in_exec && !thread->executable;

	dw_perf_note_running(capture, thread, item);
	dw_perf_count_last_time(capture, thread, item->time_ns);
	if (!is_hidden)
		dw_perf_wake_for_end(capture, thread,
				     find_process(capture, thread->process->parent_pid),
				     item->time_ns);

	struct dw_task_record record =
		describe(capture, thread, is_hidden ? DW_RECORD_HIDING : DW_RECORD_THREAD_EXIT,
			 item->time_ns);

	record.counts.switches++;
	if (thread->process->threads.length == 1)
		record.wait_status = dw_proc_wait_status(item->pid);
	dw_perf_send(capture, &record.head, DW_NO_CPU);
	dw_perf_forget(capture, thread);
}

void dw_perf_take_task(struct dw_perf_capture *capture, struct dw_perf_thread *thread,
		       const struct dw_perf_item *item)
{
	capture->base.news++;
	if (item->header->type == PERF_RECORD_FORK)
		take_fork(capture, thread, item);
	else if (item->header->type == PERF_RECORD_COMM)
		take_name(capture, item);
	else if (item->header->type == PERF_RECORD_MMAP2)
		take_mapping(capture, thread, item);
	else if (item->header->type == PERF_RECORD_EXIT)
		take_exit(capture, thread, item);
}
