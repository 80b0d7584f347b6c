#include "record/roster.h"

#include <string.h>

#include "record/label.h"
#include "record/procfs.h"
#include "record/task_events.h"

struct dw_roster {
	struct dw_task_log log; /* at the record in hand */
	struct dw_teacher *teacher;
	struct dw_mapped_files *files;
	struct dw_roster_observer observer;
	bool keep_args;

	GHashTable *threads;   /* by id */
	GHashTable *processes; /* by pid; each lives as long as its threads */
	GPtrArray *jits;
	uint32_t snapshot;
	bool distrusts_next_snapshot, distrusts_this_snapshot;
};

struct dw_roster *dw_roster_new(struct dw_writer *writer, struct dw_teacher *teacher,
				struct dw_mapped_files *files, struct dw_roster_observer observer,
				bool keep_args)
{
	struct dw_roster *roster = g_new(struct dw_roster, 1);

	*roster = (struct dw_roster){
		.log.writer = writer,
		.teacher = teacher,
		.files = files,
		.observer = observer,
		.keep_args = keep_args,
		.threads = g_hash_table_new(NULL, NULL),
		.processes = g_hash_table_new(NULL, NULL),
		.jits = g_ptr_array_new_with_free_func((GDestroyNotify)dw_jit_finish),
	};
	return roster;
}

struct dw_live_thread *dw_roster_thread(struct dw_roster *roster, uint32_t id)
{
	return g_hash_table_lookup(roster->threads, GUINT_TO_POINTER(id));
}

struct dw_live_process *dw_roster_process(const struct dw_roster *roster, uint32_t pid)
{
	return g_hash_table_lookup(roster->processes, GUINT_TO_POINTER(pid));
}

size_t dw_roster_count(const struct dw_roster *roster)
{
	return g_hash_table_size(roster->threads);
}

/* Images and mappings */

static void replace_text(char **text, char *with)
{
	g_free(*text);
	*text = with;
}

static void drop_image(struct dw_roster *roster, struct dw_live_process *process)
{
	if (process->jit)
		g_ptr_array_remove_fast(roster->jits, g_steal_pointer(&process->jit));
	dw_teacher_forget(roster->teacher, &process->space);
	dw_address_space_clear(&process->space);
}

/* Takes `args`. */
static void describe_image(const struct dw_roster *roster, const struct dw_live_thread *thread,
			   GStrv args)
{
	struct dw_live_process *process = thread->process;

	replace_text(&process->label, dw_process_label(thread->name, process->executable,
						       (const char *const *)args));
	if (roster->keep_args)
		replace_text(&process->args, dw_command_line((const char *const *)args));
	g_strfreev(args);
}

static void add_mapping(struct dw_roster *roster, const struct dw_live_thread *thread,
			const struct dw_mmap_record *record)
{
	struct dw_live_process *process = thread->process;
	struct dw_mapping mapping = {
		.start = record->start,
		.end = record->start + record->size_bytes,
		.file_bias = record->start - record->file_offset,
		.file = dw_mapped_files_find(roster->files, thread->tid, record),
		.path = dw_mapped_files_path(roster->files, record),
	};
	uint64_t address;

	if (mapping.file && mapping.file->image &&
	    dw_image_address_of(mapping.file->image, record->file_offset, record->size_bytes,
				&address)) {
		mapping.image = mapping.file->image;
		mapping.image_bias = record->start - address;
	}
	/* An exec maps the program first. */
	if (mapping.file && !*process->executable && *mapping.path == '/')
		replace_text(&process->executable, g_strdup(mapping.path));

	enum dw_mapping_change change =
		dw_address_space_map(&process->space, mapping, ++roster->teacher->last_revision);

	if (change == DW_MAPPING_REPLACED_CODE)
		dw_teacher_forget(roster->teacher, &process->space);
	if (change != DW_MAPPING_KNOWN)
		dw_log_mapping(roster->log, thread, &mapping);
}

struct maps_reading {
	struct dw_roster *roster;
	const struct dw_live_thread *thread;
};

static void add_listed_mapping(void *context, struct dw_mmap_record *record)
{
	const struct maps_reading *reading = context;

	add_mapping(reading->roster, reading->thread, record);
}

/* Through a thread, since the leader may have exited and then shows none. */
static void read_mappings(struct dw_roster *roster, const struct dw_live_thread *thread)
{
	dw_proc_visit_mappings(thread->tid, add_listed_mapping,
			       &(struct maps_reading){ roster, thread });
}

static void read_image(const struct dw_roster *roster, const struct dw_live_thread *thread)
{
	replace_text(&thread->process->executable, dw_proc_executable(thread->tid));
	describe_image(roster, thread, dw_proc_args(thread->tid));
}

/* Starts and ends */

static struct dw_live_process *new_process(struct dw_roster *roster,
					   const struct dw_task_record *record)
{
	const struct dw_live_thread *creator = dw_roster_thread(roster, record->creator);
	const struct dw_live_process *original = creator ? creator->process : NULL;
	const struct dw_live_process *parent = dw_roster_process(roster, record->parent_pid);
	struct dw_live_process *process = g_new(struct dw_live_process, 1);

	*process = (struct dw_live_process){
		.id = record->head.thread,
		.parent = parent ? parent->id : 0,
		.started_ns = roster->log.moment.time_ns,
		.identity = { record->pid, record->own_pid, record->uid, record->process_start_ns },
		.label = g_strdup(original ? original->label : record->name),
		.executable = g_strdup(original ? original->executable : ""),
		.joinable = g_hash_table_new(NULL, NULL),
		.args = g_strdup(original ? original->args : ""),
	};
	dw_address_space_init(&process->space, record->space, original ? &original->space : NULL);
	g_hash_table_insert(roster->processes, GUINT_TO_POINTER(record->pid), process);
	return process;
}

static void start_thread(struct dw_roster *roster, const struct dw_task_record *record)
{
	struct dw_live_process *process = dw_roster_process(roster, record->pid);
	bool is_first = !process || record->space == record->head.thread;
	bool is_existing = record->head.kind != DW_RECORD_THREAD_START;
	/* So that we missed how it got its image. */
	bool is_stranger =
		is_existing || (record->creator && !dw_roster_thread(roster, record->creator));
	struct dw_live_thread *thread = g_new(struct dw_live_thread, 1);

	*thread = (struct dw_live_thread){
		.id = record->head.thread,
		.tid = record->tid,
		.creator = is_stranger ? 0 : record->creator,
		.process = is_first ? new_process(roster, record) : process,
		.link.data = thread,
		.is_existing = is_existing,
		.started_ns = roster->log.moment.time_ns,
		.first_cpu_ns = record->cpu_ns,
		.last_cpu_ns = record->cpu_ns,
		.tid_address = record->tid_address,
		.snapshot = roster->snapshot,
	};
	g_strlcpy(thread->name, record->name, sizeof(thread->name));
	g_hash_table_insert(thread->process->joinable, (void *)thread->tid_address, thread);
	g_queue_push_tail_link(&thread->process->threads, &thread->link);
	g_hash_table_insert(roster->threads, GUINT_TO_POINTER(thread->id), thread);

	dw_log_task(roster->log, thread, DW_EVENT_THREAD_START);
	if (is_first && is_stranger)
		read_image(roster, thread);
	if (is_first)
		dw_log_task(roster->log, thread, DW_EVENT_PROCESS_START);
	if (is_first && is_stranger)
		read_mappings(roster, thread);
	roster->observer.started(roster->observer.context, thread, record, roster->log.moment);
}

static void remove_thread(struct dw_roster *roster, struct dw_live_thread *thread)
{
	struct dw_live_process *process = thread->process;

	g_hash_table_remove(roster->threads, GUINT_TO_POINTER(thread->id));
	if (g_hash_table_lookup(process->joinable, (void *)thread->tid_address) == thread)
		g_hash_table_remove(process->joinable, (void *)thread->tid_address);
	g_queue_unlink(&process->threads, &thread->link);
	g_free(thread);
	if (process->threads.length)
		return;

	if (dw_roster_process(roster, process->identity.pid) == process)
		g_hash_table_remove(roster->processes, GUINT_TO_POINTER(process->identity.pid));
	drop_image(roster, process);
	g_hash_table_unref(process->joinable);
	g_free(process->label);
	g_free(process->executable);
	g_free(process->args);
	g_free(process);
}

static void end_thread(struct dw_roster *roster, struct dw_live_thread *thread,
		       const struct dw_task_record *record)
{
	roster->observer.ending(roster->observer.context, thread, record, roster->log.moment);
	if (record && thread->process->threads.length == 1)
		dw_log_process_exit(roster->log, thread, (int)record->wait_status);
	dw_log_task(roster->log, thread, DW_EVENT_THREAD_EXIT);
	remove_thread(roster, thread);
}

/* Updates */

/* Returns whether the process has begun a new image. Ids only grow; a dying thread has an old one.
 */
static bool follow_space(struct dw_roster *roster, struct dw_live_process *process,
			 const struct dw_task_record *record)
{
	if (record->space <= process->space.id)
		return false;
	drop_image(roster, process);
	dw_address_space_init(&process->space, record->space, NULL);
	replace_text(&process->executable, g_strdup(""));
	return true;
}

static void follow_name(struct dw_roster *roster, struct dw_live_thread *thread,
			const struct dw_task_record *record)
{
	if (thread->tid == record->tid && g_str_equal(thread->name, record->name))
		return;
	thread->tid = record->tid;
	g_strlcpy(thread->name, record->name, sizeof(thread->name));
	dw_log_task(roster->log, thread, DW_EVENT_THREAD_RENAME);
}

static void follow_exec(struct dw_roster *roster, struct dw_live_thread *thread,
			const struct dw_task_record *record)
{
	roster->observer.execs(roster->observer.context, thread, record, roster->log.moment);
	describe_image(roster, thread,
		       dw_split_args((const char *)(record + 1), record->args_bytes));
	if (roster->keep_args && record->args_are_cut)
		replace_text(&thread->process->args,
			     g_strconcat(thread->process->args, "...", NULL));
	dw_log_task(roster->log, thread, DW_EVENT_PROCESS_EXEC);
}

static void update_thread(struct dw_roster *roster, const struct dw_task_record *record)
{
	struct dw_live_thread *thread = dw_roster_thread(roster, record->head.thread);
	enum dw_record_kind kind = record->head.kind;

	roster->log.moment.cpu = kind == DW_RECORD_SNAPSHOT ? DW_NO_CPU : record->cpu;
	if (!thread) {
		/* A thread that has lost its pid is past running any code of its own. */
		if (kind != DW_RECORD_THREAD_EXIT && record->tid)
			start_thread(roster, record);
		return;
	}
	thread->last_cpu_ns = record->cpu_ns;
	thread->snapshot = roster->snapshot;
	if (kind == DW_RECORD_THREAD_EXIT) {
		end_thread(roster, thread, record);
		return;
	}
	if (!record->tid)
		return;

	/* Only a rename comes before the new image's mappings. */
	bool missed_exec =
		follow_space(roster, thread->process, record) && kind != DW_RECORD_RENAME;

	thread->process->identity.uid = record->uid;
	follow_name(roster, thread, record);
	if (missed_exec)
		read_image(roster, thread);
	if (kind == DW_RECORD_EXEC)
		follow_exec(roster, thread, record);
	else if (missed_exec)
		dw_log_task(roster->log, thread, DW_EVENT_PROCESS_EXEC);
	if (missed_exec)
		read_mappings(roster, thread);
}

static void end_snapshot(struct dw_roster *roster)
{
	g_autoptr(GList) threads = g_hash_table_get_values(roster->threads);

	for (const GList *link = threads; roster->distrusts_this_snapshot && link;
	     link = link->next) {
		struct dw_live_thread *thread = link->data;

		if (thread->snapshot != roster->snapshot)
			end_thread(roster, thread, NULL);
		else if (&thread->link == thread->process->threads.tail)
			read_mappings(roster, thread);
	}
}

void dw_roster_distrust(struct dw_roster *roster)
{
	roster->distrusts_next_snapshot = true;
}

void dw_roster_update(struct dw_roster *roster, const struct dw_record *record, uint64_t time_ns)
{
	roster->log.moment = (struct dw_moment){ time_ns, DW_NO_CPU };

	if (record->kind == DW_RECORD_MMAP) {
		const struct dw_mmap_record *mapping = (const void *)record;
		const struct dw_live_process *process = dw_roster_process(roster, mapping->pid);

		if (process)
			add_mapping(roster, process->threads.head->data, mapping);
	} else if (record->kind == DW_RECORD_SNAPSHOT_BEGIN) {
		roster->snapshot++;
		roster->distrusts_this_snapshot = roster->distrusts_next_snapshot;
		roster->distrusts_next_snapshot = false;
	} else if (record->kind == DW_RECORD_SNAPSHOT_END) {
		end_snapshot(roster);
	} else {
		update_thread(roster, (const void *)record);
	}
}

struct dw_jit *dw_roster_jit(struct dw_roster *roster, struct dw_live_process *process)
{
	if (!process->jit) {
		process->jit = dw_jit_new(roster->log.writer, process->identity);
		g_ptr_array_add(roster->jits, process->jit);
	}
	return process->jit;
}

bool dw_roster_poll_jits(struct dw_roster *roster)
{
	for (guint i = 0; i < roster->jits->len; i++)
		dw_jit_poll(roster->jits->pdata[i]);
	return roster->jits->len > 0;
}

static int compare_ids(const void *left, const void *right)
{
	uint32_t a = ((const struct dw_live_thread *)left)->id,
		 b = ((const struct dw_live_thread *)right)->id;

	return (a > b) - (a < b);
}

GList *dw_roster_threads(const struct dw_roster *roster)
{
	return g_list_sort(g_hash_table_get_values(roster->threads), compare_ids);
}

void dw_roster_restate(struct dw_roster *roster, uint64_t time_ns)
{
	struct dw_task_log log = { roster->log.writer, { time_ns, DW_NO_CPU }, DW_EVENT_RESTATED };
	g_autoptr(GList) threads = dw_roster_threads(roster);

	for (const GList *link = threads; link; link = link->next) {
		const struct dw_live_thread *thread = link->data;

		if (&thread->link == thread->process->threads.head)
			dw_log_whole_process(log, thread->process);
	}
}

void dw_roster_finish(struct dw_roster *roster, uint64_t time_ns)
{
	g_autoptr(GList) threads = dw_roster_threads(roster);

	roster->log.moment = (struct dw_moment){ time_ns, DW_NO_CPU };
	for (const GList *link = threads; link; link = link->next) {
		dw_log_task(roster->log, link->data, DW_EVENT_THREAD_USAGE);
		remove_thread(roster, link->data);
	}
}

void dw_roster_free(struct dw_roster *roster)
{
	g_autoptr(GList) threads = g_hash_table_get_values(roster->threads);

	for (const GList *link = threads; link; link = link->next)
		remove_thread(roster, link->data);
	g_hash_table_unref(roster->threads);
	g_hash_table_unref(roster->processes);
	g_ptr_array_unref(roster->jits);
	g_free(roster);
}
