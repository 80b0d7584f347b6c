#include "record/tasks/task_events.h"

#include <sys/wait.h>

static struct dw_event begin(struct dw_task_log log, const struct dw_live_thread *thread,
			     enum dw_event_type type)
{
	struct dw_event event = dw_thread_event(thread, type, log.moment);

	event.flags = log.flags;
	return event;
}

static struct dw_image_fields image_of(struct dw_writer *writer,
				       const struct dw_live_process *process)
{
	return (struct dw_image_fields){
		.label = dw_writer_string(writer, process->label),
		.executable = dw_writer_string(writer, process->executable),
		.args = dw_writer_string(writer, process->args),
	};
}

void dw_log_task(struct dw_task_log log, const struct dw_live_thread *thread,
		 enum dw_event_type type)
{
	const struct dw_live_process *process = thread->process;
	struct dw_event event = begin(log, thread, type);

	switch (type) {
	case DW_EVENT_THREAD_START:
		event.thread_start.process = process->id;
		event.thread_start.pid = process->identity.pid;
		event.thread_start.tid = thread->tid;
		event.thread_start.name = dw_writer_string(log.writer, thread->name);
		event.thread_start.creator = thread->creator;
		event.thread_start.existing = thread->is_existing;
		event.thread_start.started_ns = thread->started_ns;
		break;
	case DW_EVENT_THREAD_RENAME:
		event.thread_rename.name = dw_writer_string(log.writer, thread->name);
		event.thread_rename.tid = thread->tid;
		break;
	case DW_EVENT_PROCESS_START:
		event.process_start.image = image_of(log.writer, process);
		event.process_start.parent = process->parent;
		event.process_start.started_ns = process->started_ns;
		event.process_start.cgroup = dw_writer_string(log.writer, process->cgroup);
		event.process_start.is_kernel = process->is_kernel;
		break;
	case DW_EVENT_PROCESS_MOVE:
		event.process_move.cgroup = dw_writer_string(log.writer, process->cgroup);
		break;
	case DW_EVENT_PROCESS_EXEC:
		event.process_exec = image_of(log.writer, process);
		break;
	default:
		event.thread_usage.cpu_ns = thread->last_cpu_ns - thread->first_cpu_ns;
		break;
	}
	dw_writer_add_event(log.writer, &event);
}

void dw_log_process_exit(struct dw_task_log log, const struct dw_live_thread *thread,
			 const struct dw_task_record *record)
{
	struct dw_event event = begin(log, thread, DW_EVENT_PROCESS_EXIT);

	event.process_exit.has_left = record->head.kind != DW_RECORD_THREAD_EXIT;
	event.process_exit.lacks_status = record->wait_status == DW_UNKNOWN_STATUS;
	if (!event.process_exit.lacks_status) {
		event.process_exit.code = WEXITSTATUS(record->wait_status);
		event.process_exit.signal = WTERMSIG(record->wait_status);
	}
	dw_writer_add_event(log.writer, &event);
}

void dw_log_mapping(struct dw_task_log log, const struct dw_live_thread *thread,
		    const struct dw_mapping *mapping)
{
	struct dw_event event = begin(log, thread, DW_EVENT_MAPPING);

	if (thread->process->is_in_exec)
		return;
	event.mapping.address = mapping->start;
	event.mapping.size_bytes = mapping->end - mapping->start;
	event.mapping.file_offset = mapping->file ? mapping->start - mapping->file_bias : 0;
	event.mapping.path = dw_writer_string(log.writer, mapping->path);
	dw_writer_add_event(log.writer, &event);
}

void dw_log_mappings(struct dw_task_log log, const struct dw_live_thread *thread)
{
	const GArray *mappings = thread->process->space.mappings;

	for (guint i = 0; i < mappings->len; i++)
		dw_log_mapping(log, thread, &g_array_index(mappings, struct dw_mapping, i));
}

void dw_log_whole_process(struct dw_task_log log, const struct dw_live_process *process)
{
	const GList *first = process->threads.head;

	for (const GList *link = first; link; link = link->next) {
		dw_log_task(log, link->data, DW_EVENT_THREAD_START);
		if (link == first)
			dw_log_task(log, link->data, DW_EVENT_PROCESS_START);
	}
	if (first)
		dw_log_mappings(log, first->data);
}
