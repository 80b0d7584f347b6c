#include "record/tasks/roster.h"

#include <string.h>

#include "record/runtimes/runtime.h"
#include "record/tasks/cgroups.h"

#define RECENT_THREADS 8192

struct dw_roster {
	struct dw_task_log log; /* at the record in hand */
	struct dw_images *images;
	struct dw_roster_observer observer;
	struct dw_cgroup_names *cgroups;

	GHashTable *threads;   /* by id */
	GHashTable *processes; /* by pid; each lives as long as its threads */
	uint32_t snapshot;
	bool distrusts_next_snapshot, distrusts_this_snapshot;

	/* Every record needs its thread, and this is far quicker than `threads`. */
	struct dw_live_thread *recent[RECENT_THREADS];
};

struct dw_roster *dw_roster_new(struct dw_images *images, struct dw_roster_observer observer)
{
	struct dw_roster *roster = g_new(struct dw_roster, 1);

	*roster = (struct dw_roster){
		.log.writer = images->writer,
		.images = images,
		.observer = observer,
		.cgroups = dw_cgroup_names_new(),
		.threads = g_hash_table_new(NULL, NULL),
		.processes = g_hash_table_new(NULL, NULL),
	};
	return roster;
}

struct dw_live_thread *dw_roster_thread(struct dw_roster *roster, uint32_t id)
{
	struct dw_live_thread **recent = &roster->recent[id % RECENT_THREADS];

	if (!*recent || (*recent)->id != id)
		*recent = g_hash_table_lookup(roster->threads, GUINT_TO_POINTER(id));
	return *recent;
}

struct dw_live_process *dw_roster_process(const struct dw_roster *roster, uint32_t pid)
{
	return g_hash_table_lookup(roster->processes, GUINT_TO_POINTER(pid));
}

size_t dw_roster_count(const struct dw_roster *roster)
{
	return g_hash_table_size(roster->threads);
}

/* Starts and ends */

/* Another process that is there spares us the search. */
static char *find_cgroup(const struct dw_roster *roster, const struct dw_live_process *relative,
			 const struct dw_task_record *record)
{
	if (relative && relative->cgroup_id == record->cgroup && *relative->cgroup)
		return g_strdup(relative->cgroup);
	return dw_cgroup_name(roster->cgroups, record->cgroup, record->tid);
}

static struct dw_live_process *new_process(struct dw_roster *roster,
					   const struct dw_task_record *record)
{
	const struct dw_live_thread *creator = dw_roster_thread(roster, record->creator);
	const struct dw_live_process *parent = dw_roster_process(roster, record->parent_pid);
	bool is_command = record->head.kind == DW_RECORD_THREAD_START && !record->creator;
	struct dw_live_process *process = g_new(struct dw_live_process, 1);

	*process = (struct dw_live_process){
		.id = record->head.thread,
		.parent = parent ? parent->id : 0,
		.started_ns = roster->log.moment.time_ns,
		.identity = { record->pid, record->own_pid, record->uid, record->process_start_ns },
		.lineage = { { record->pid, record->parent_pid } },
		.cgroup = find_cgroup(roster, parent, record),
		.cgroup_id = record->cgroup,
		.is_in_exec = is_command,
		.is_of_command = is_command || (creator && creator->process->is_of_command),
		.is_kernel = record->is_kernel_thread,
		.joinable = g_hash_table_new(NULL, NULL),
	};
	if (parent)
		memcpy(process->lineage.pids + 1, parent->lineage.pids,
		       sizeof(parent->lineage.pids) - sizeof(uint32_t));
	dw_images_begin(process, creator ? creator->process : NULL, record);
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
		dw_images_read_description(roster->images, thread);
	if (is_first)
		dw_log_task(roster->log, thread, DW_EVENT_PROCESS_START);
	if (is_first && is_stranger)
		dw_images_read_mappings(roster->images, roster->log, thread);
	roster->observer.started(roster->observer.context, thread, record, roster->log.moment);
}

static void remove_thread(struct dw_roster *roster, struct dw_live_thread *thread)
{
	struct dw_live_process *process = thread->process;

	g_hash_table_remove(roster->threads, GUINT_TO_POINTER(thread->id));
	roster->recent[thread->id % RECENT_THREADS] = NULL;
	if (g_hash_table_lookup(process->joinable, (void *)thread->tid_address) == thread)
		g_hash_table_remove(process->joinable, (void *)thread->tid_address);
	g_queue_unlink(&process->threads, &thread->link);
	g_free(thread);
	if (process->threads.length)
		return;

	if (dw_roster_process(roster, process->identity.pid) == process)
		g_hash_table_remove(roster->processes, GUINT_TO_POINTER(process->identity.pid));
	dw_images_end(roster->images, process);
	g_hash_table_unref(process->joinable);
	g_free(process->cgroup);
	g_free(process);
}

static void end_thread(struct dw_roster *roster, struct dw_live_thread *thread,
		       const struct dw_task_record *record)
{
	roster->observer.ending(roster->observer.context, thread, record, roster->log.moment);
	if (record && thread->process->threads.length == 1)
		dw_log_process_exit(roster->log, thread, record);
	dw_log_task(roster->log, thread, DW_EVENT_THREAD_EXIT);
	remove_thread(roster, thread);
}

/* Updates */

static void follow_name(struct dw_roster *roster, struct dw_live_thread *thread,
			const struct dw_task_record *record)
{
	if (thread->tid == record->tid && g_str_equal(thread->name, record->name))
		return;
	thread->tid = record->tid;
	g_strlcpy(thread->name, record->name, sizeof(thread->name));
	if (thread->process->is_kernel)
		dw_images_read_description(roster->images, thread);
	dw_log_task(roster->log, thread, DW_EVENT_THREAD_RENAME);
}

static void follow_cgroup(struct dw_roster *roster, struct dw_live_thread *thread,
			  const struct dw_task_record *record)
{
	struct dw_live_process *process = thread->process;
	bool has_moved = process->cgroup_id != record->cgroup;
	/* Without BPF there are no ids, and no word of a move; most come just before an exec. */
	bool may_have_moved = !record->cgroup && record->head.kind == DW_RECORD_EXEC;

	/* Threads can be in cgroups of their own. */
	if (!(has_moved || may_have_moved) || record->tid != record->pid)
		return;

	g_autofree char *name = dw_cgroup_name(roster->cgroups, record->cgroup, record->tid);

	if (!has_moved && (!*name || g_str_equal(name, process->cgroup)))
		return;
	g_free(process->cgroup);
	process->cgroup = g_steal_pointer(&name);
	process->cgroup_id = record->cgroup;
	dw_log_task(roster->log, thread, DW_EVENT_PROCESS_MOVE);
}

static void follow_exec(struct dw_roster *roster, struct dw_live_thread *thread,
			const struct dw_task_record *record)
{
	roster->observer.execs(roster->observer.context, thread, record, roster->log.moment);
	dw_images_describe(roster->images, thread, record);
	dw_log_task(roster->log, thread, DW_EVENT_PROCESS_EXEC);
}

static void update_thread(struct dw_roster *roster, const struct dw_task_record *record)
{
	struct dw_live_thread *thread = dw_roster_thread(roster, record->head.thread);
	enum dw_record_kind kind = record->head.kind;
	bool is_last = kind == DW_RECORD_THREAD_EXIT || kind == DW_RECORD_DEPARTURE ||
		       kind == DW_RECORD_HIDING;

	/* From a snapshot on, the kinds are sent from wherever someone looks at the thread. */
	roster->log.moment.cpu = kind >= DW_RECORD_SNAPSHOT ? DW_NO_CPU : record->cpu;
	if (!thread) {
		/* A thread that has lost its pid is past running any code of its own. */
		if (!is_last && record->tid)
			start_thread(roster, record);
		return;
	}
	thread->last_cpu_ns = record->cpu_ns;
	thread->snapshot = roster->snapshot;
	if (kind == DW_RECORD_HIDING)
		dw_runtimes_note(roster->images,
				 "%s and all that it starts are left out: it is set-id, has "
				 "capabilities or is unreadable, and only root may watch it",
				 thread->name);
	if (is_last) {
		end_thread(roster, thread, record);
		return;
	}
	if (!record->tid)
		return;

	/* Only a rename comes before the new image's mappings. */
	bool has_new_image = dw_images_follow_space(roster->images, thread->process, record);
	bool missed_exec = has_new_image && kind != DW_RECORD_RENAME;

	thread->process->is_in_exec |= has_new_image && !missed_exec;
	if (thread->process->is_in_exec &&
	    (kind == DW_RECORD_EXEC ||
	     (kind == DW_RECORD_SNAPSHOT && roster->distrusts_this_snapshot))) {
		thread->process->is_in_exec = false;
		dw_log_mappings(roster->log, thread);
	}
	thread->process->identity.uid = record->uid;
	follow_name(roster, thread, record);
	follow_cgroup(roster, thread, record);
	if (missed_exec)
		dw_images_read_description(roster->images, thread);
	if (kind == DW_RECORD_EXEC)
		follow_exec(roster, thread, record);
	else if (missed_exec)
		dw_log_task(roster->log, thread, DW_EVENT_PROCESS_EXEC);
	if (missed_exec)
		dw_images_read_mappings(roster->images, roster->log, thread);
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
			dw_images_read_mappings(roster->images, roster->log, thread);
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
			dw_images_map(roster->images, roster->log, process->threads.head->data,
				      mapping);
	} else if (record->kind == DW_RECORD_CGROUP) {
		dw_cgroup_names_add(roster->cgroups, (const void *)record);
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

void dw_roster_write_usage(struct dw_roster *roster, uint64_t time_ns, uint16_t flags)
{
	struct dw_task_log log = { roster->log.writer, { time_ns, DW_NO_CPU }, flags };
	g_autoptr(GList) threads = dw_roster_threads(roster);

	for (const GList *link = threads; link; link = link->next)
		dw_log_task(log, link->data, DW_EVENT_THREAD_USAGE);
}

void dw_roster_empty(struct dw_roster *roster)
{
	g_autoptr(GList) threads = g_hash_table_get_values(roster->threads);

	for (const GList *link = threads; link; link = link->next)
		remove_thread(roster, link->data);
}

void dw_roster_free(struct dw_roster *roster)
{
	dw_roster_empty(roster);
	g_hash_table_unref(roster->threads);
	g_hash_table_unref(roster->processes);
	dw_cgroup_names_free(roster->cgroups);
	g_free(roster);
}
