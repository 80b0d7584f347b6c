#include "analysis/tasks.h"

#include "base/idmap.h"

#define RECENT_COUNT 4096

struct roster {
	GPtrArray *records;
	struct dw_idmap index_by_id;
	/* By the low bits of ids, which count up; each record starts with its id. */
	void *recent[RECENT_COUNT];
};

struct dw_tasks {
	struct roster threads, processes;
};

static void *roster_find(const struct roster *roster, uint64_t id)
{
	void *recent = roster->recent[id % RECENT_COUNT];

	if (recent && *(const uint32_t *)recent == id)
		return recent;

	uint32_t index = dw_idmap_get(&roster->index_by_id, id, 0);

	return index ? roster->records->pdata[index] : NULL;
}

static uint32_t roster_add(struct roster *roster, uint32_t id, void *record)
{
	uint32_t index = roster->records->len;

	g_ptr_array_add(roster->records, record);
	if (index) {
		dw_idmap_intern(&roster->index_by_id, id, 0, index);
		roster->recent[id % RECENT_COUNT] = record;
	}
	return index;
}

static void roster_clear(struct roster *roster)
{
	g_ptr_array_unref(roster->records);
	dw_idmap_clear(&roster->index_by_id);
}

static struct dw_process *add_process(struct dw_tasks *tasks, uint32_t id)
{
	struct dw_process *process = g_new(struct dw_process, 1);

	*process = (struct dw_process){ .id = id, .ended_ns = DW_NOT_ENDED };
	process->index = roster_add(&tasks->processes, id, process);
	return process;
}

static struct dw_thread *add_thread(struct dw_tasks *tasks, uint32_t id)
{
	struct dw_thread *thread = g_new(struct dw_thread, 1);

	*thread = (struct dw_thread){
		.id = id,
		.process = tasks->processes.records->pdata[0],
		.ended_ns = DW_NOT_ENDED,
	};
	thread->index = roster_add(&tasks->threads, id, thread);
	return thread;
}

struct dw_tasks *dw_tasks_new(void)
{
	struct dw_tasks *tasks = g_new0(struct dw_tasks, 1);

	tasks->threads.records = g_ptr_array_new_with_free_func(g_free);
	tasks->processes.records = g_ptr_array_new_with_free_func(g_free);
	add_process(tasks, 0);
	add_thread(tasks, 0);
	return tasks;
}

void dw_tasks_free(struct dw_tasks *tasks)
{
	roster_clear(&tasks->threads);
	roster_clear(&tasks->processes);
	g_free(tasks);
}

static void start_thread(struct dw_tasks *tasks, struct dw_thread *thread,
			 const struct dw_event *event)
{
	uint32_t process_id = event->thread_start.process;
	struct dw_process *process = roster_find(&tasks->processes, process_id);

	thread->process = process ? process : add_process(tasks, process_id);
	thread->process->pid = event->thread_start.pid;
	thread->tid = event->thread_start.tid;
	thread->name = event->thread_start.name;
	if (event->thread_start.creator)
		thread->creator = event->thread_start.creator;
	thread->started_ns = event->thread_start.started_ns;
}

static void update_thread(struct dw_tasks *tasks, struct dw_thread *thread,
			  const struct dw_event *event)
{
	switch (event->type) {
	case DW_EVENT_THREAD_START:
		start_thread(tasks, thread, event);
		break;
	case DW_EVENT_THREAD_RENAME:
		thread->name = event->thread_rename.name;
		thread->tid = event->thread_rename.tid;
		break;
	case DW_EVENT_THREAD_EXIT:
		thread->ended_ns = event->time_ns;
		G_GNUC_FALLTHROUGH;
	case DW_EVENT_THREAD_USAGE:
		thread->has_cpu_ns = true;
		thread->cpu_ns = event->thread_usage.cpu_ns;
		break;
	default:
		break;
	}
}

static void update_process(struct dw_process *process, const struct dw_event *event)
{
	switch (event->type) {
	case DW_EVENT_PROCESS_START:
		process->image = event->process_start.image;
		process->parent = event->process_start.parent;
		process->started_ns = event->process_start.started_ns;
		process->cgroup = event->process_start.cgroup;
		process->is_kernel = event->process_start.is_kernel;
		break;
	case DW_EVENT_THREAD_RENAME:
		/* It runs no program, and gets its name after it has started. */
		if (process->is_kernel)
			process->image.label = event->thread_rename.name;
		break;
	case DW_EVENT_PROCESS_MOVE:
		process->cgroup = event->process_move.cgroup;
		break;
	case DW_EVENT_PROCESS_EXEC:
		process->image = event->process_exec;
		break;
	case DW_EVENT_PROCESS_EXIT:
		process->ended_ns = event->time_ns;
		process->exit_code = event->process_exit.code;
		process->exit_signal = event->process_exit.signal;
		process->lacks_status = event->process_exit.lacks_status;
		process->has_left = event->process_exit.has_left;
		break;
	default:
		break;
	}
}

const struct dw_thread *dw_tasks_apply(struct dw_tasks *tasks, const struct dw_event *event)
{
	if (!event->thread)
		return tasks->threads.records->pdata[0];

	struct dw_thread *thread = roster_find(&tasks->threads, event->thread);

	if (!thread)
		thread = add_thread(tasks, event->thread);
	update_thread(tasks, thread, event);
	if (thread->process->index)
		update_process(thread->process, event);
	return thread;
}

const struct dw_thread *dw_tasks_thread(const struct dw_tasks *tasks, uint64_t id)
{
	return roster_find(&tasks->threads, id);
}

const struct dw_process *dw_tasks_process(const struct dw_tasks *tasks, uint64_t id)
{
	return roster_find(&tasks->processes, id);
}

bool dw_tasks_number(const struct dw_tasks *tasks, enum dw_field_type type, uint64_t id,
		     uint32_t *number)
{
	const struct dw_thread *thread =
		type == DW_FIELD_THREAD ? dw_tasks_thread(tasks, id) : NULL;
	const struct dw_process *process =
		type == DW_FIELD_PROCESS ? dw_tasks_process(tasks, id) : NULL;

	*number = thread ? thread->tid : process ? process->pid : 0;
	return thread || process;
}

const GPtrArray *dw_tasks_threads(const struct dw_tasks *tasks)
{
	return tasks->threads.records;
}

const GPtrArray *dw_tasks_processes(const struct dw_tasks *tasks)
{
	return tasks->processes.records;
}
