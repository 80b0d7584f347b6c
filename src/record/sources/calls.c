/* The sources `syscall` and `filesystem`, which share the kernel's record of each call. */
#include <asm/unistd_64.h>
#include <string.h>

#include "bpf/calls.h"
#include "record/sources/call_plans.h"
#include "record/sources/source.h"
#include "record/sources/syscall_names.h"
#include "trace/syscall_signature.h"

struct known_call {
	uint32_t name; /* a string of this segment, or 0 */
	uint8_t arg_count;
	uint8_t narrow_args; /* a bit for each that is an int, whose upper half is chance */
};

struct calls {
	const struct dw_services *services;
	struct known_call known[DW_CALL_PLANS];
	GHashTable *entered; /* thread -> the event of a call that may never return, at its start */
};

static void open_calls(void *state)
{
	((struct calls *)state)->entered = g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

static void close_calls(void *state)
{
	g_hash_table_unref(((struct calls *)state)->entered);
}

static struct dw_call_plan plan_of(const struct calls *calls, uint64_t number)
{
	return calls->services->call_plans[MIN(number, DW_CALL_PLANS - 1)];
}

static struct known_call know(struct calls *calls, uint64_t number)
{
	if (number < DW_CALL_PLANS && calls->known[number].name)
		return calls->known[number];

	struct dw_syscall_name name = dw_syscall_name((long)number);
	const char *signature = dw_syscall_signature(name.text);
	struct known_call call = { dw_writer_string(calls->services->writer, name.text) };

	for (; signature && signature[call.arg_count]; call.arg_count++)
		call.narrow_args |= !strchr("ulxps", signature[call.arg_count]) << call.arg_count;
	if (number < DW_CALL_PLANS)
		calls->known[number] = call;
	return call;
}

/* Registers that are not arguments hold whatever the program last had there. */
static void set_call(struct calls *calls, struct dw_event *event, uint64_t number,
		     const __u64 *args)
{
	struct known_call call = know(calls, number);

	event->syscall.name = call.name;
	for (unsigned i = 0; i < call.arg_count; i++)
		event->syscall.args[i] =
			call.narrow_args & 1U << i ? (uint64_t)(int32_t)args[i] : args[i];
}

static void set_paths(struct calls *calls, struct dw_event *event,
		      const struct dw_call_record *record)
{
	struct dw_call_plan plan = plan_of(calls, record->number);

	for (size_t i = 0; i < G_N_ELEMENTS(plan.files); i++) {
		const struct dw_file_name *file =
			plan.files[i].kind >= DW_FILE_BY_PATH
				? dw_file_names_find(calls->services->files, record->files[i])
				: NULL;

		if (file)
			event->syscall.paths[i] =
				dw_writer_string(calls->services->writer, file->given);
	}
}

/* `start_ns` and `end_ns` are monotonic. No call starts before its thread does. */
static void set_times(const struct calls *calls, struct dw_event *event,
		      const struct dw_live_thread *thread, uint64_t start_ns, uint64_t end_ns,
		      uint64_t off_cpu_ns)
{
	uint64_t earliest_ns = calls->services->start_ns + thread->started_ns;

	if (start_ns < earliest_ns)
		event->syscall.extent |= DW_CALL_BEGAN_EARLIER;
	event->syscall.duration_ns = end_ns - MIN(end_ns, MAX(start_ns, earliest_ns));
	event->syscall.off_cpu_ns = MIN(off_cpu_ns, event->syscall.duration_ns);
}

static void write_unmapping(const struct calls *calls, struct dw_event event,
			    const struct dw_call_record *record)
{
	bool moves = record->number == __NR_mremap;

	if ((!moves && record->number != __NR_munmap) || record->result < 0)
		return;
	event.type = DW_EVENT_UNMAPPING;
	event.flags = 0;
	event.unmapping = (struct dw_unmapping_fields){ record->args[0], record->args[1],
							moves ? (uint64_t)record->result : 0,
							moves ? record->args[2] : 0 };
	dw_writer_add_event(calls->services->writer, &event);
}

/* `event` is the call's own. */
static void write_file_event(const struct calls *calls, struct dw_event event,
			     enum dw_file_operation operation, __u64 key, uint64_t duration_ns)
{
	const struct dw_file_name *file = dw_file_names_find(calls->services->files, key);
	int64_t result = (int64_t)event.syscall.result;
	bool moves_bytes = operation == DW_FILE_READ || operation == DW_FILE_WRITE;

	if (key && !file)
		dw_losses_add(calls->services->losses, DW_EVENT_FILESYSTEM, 1,
			      calls->services->start_ns + event.time_ns);
	/* Without a key, the call had a bad descriptor or pointer. */
	if (!file || !file->has_path)
		return;
	event.type = DW_EVENT_FILESYSTEM;
	event.filesystem = (struct dw_filesystem_fields){
		.operation = operation,
		.call = event.syscall.name,
		.path = dw_writer_string(calls->services->writer, file->text),
		.bytes = moves_bytes ? (uint64_t)MAX(result, 0) : 0,
		.result = (uint64_t)result,
		.duration_ns = duration_ns,
	};
	dw_writer_add_event(calls->services->writer, &event);
}

static void write_file_events(const struct calls *calls, const struct dw_event *event,
			      const struct dw_call_record *record)
{
	uint64_t duration_ns = event->syscall.duration_ns;
	struct dw_file_call call;

	dw_file_call_of((long)record->number, &call);
	if (call.copies) {
		write_file_event(calls, *event, DW_FILE_READ, record->files[0], duration_ns / 2);
		write_file_event(calls, *event, DW_FILE_WRITE, record->files[1],
				 duration_ns - duration_ns / 2);
	} else {
		/* What an open has opened has the path that later calls will have. */
		write_file_event(calls, *event, call.operation,
				 record->files[1] ? record->files[1] : record->files[0],
				 duration_ns);
	}
}

static struct dw_event event_of(struct calls *calls, const struct dw_live_thread *thread,
				const struct dw_call_record *record, struct dw_moment moment)
{
	struct dw_event event = dw_stack_event(calls->services, thread, DW_EVENT_SYSCALL, moment,
					       &record->head, sizeof(*record));

	set_call(calls, &event, record->number, record->args);
	set_paths(calls, &event, record);
	return event;
}

static bool is_heap_librarys(const struct calls *calls, const struct dw_live_thread *thread,
			     const struct dw_call_record *record)
{
	const struct dw_raw_stack *raw = (const void *)(record + 1);

	if (!(calls->services->sources & DW_SOURCE_HEAP) || !raw->user_count)
		return false;

	const struct dw_mapping *code =
		dw_address_space_find(&thread->process->space, *(const __u64 *)(raw + 1));

	return code && code->file && code->file->is_ours;
}

static void take_exit(struct calls *calls, const struct dw_live_thread *thread,
		      const struct dw_call_record *record, struct dw_moment moment)
{
	struct dw_call_plan plan = plan_of(calls, record->number);
	struct dw_event event = event_of(calls, thread, record, moment);

	/* Only now, so that the kernel is taught its stack like any other. */
	if (is_heap_librarys(calls, thread, record))
		return;
	if (plan.flags & DW_PLAN_NO_RETURN) {
		const struct dw_event *entered = g_hash_table_lookup(calls->entered, thread);

		/* A new image has replaced the caller's stack and the arguments. */
		if (entered)
			event = *entered;
		else if (record->result == 0)
			event.syscall = (struct dw_syscall_fields){ event.syscall.name };
		event.time_ns = moment.time_ns;
		event.cpu = moment.cpu;
		g_hash_table_remove(calls->entered, thread);
	}
	event.syscall.result = (uint64_t)record->result;
	set_times(calls, &event, thread, record->start_ns, record->head.time_ns,
		  record->off_cpu_ns);
	if (plan.flags & DW_PLAN_SYSCALL) {
		dw_writer_add_event(calls->services->writer, &event);
		write_unmapping(calls, event, record);
	}
	if (plan.flags & DW_PLAN_FILESYSTEM)
		write_file_events(calls, &event, record);
}

/* Returns whether the thread is in a call that was sent at its entry. */
static bool write_entered(struct calls *calls, const struct dw_live_thread *thread,
			  struct dw_moment moment, uint16_t flags)
{
	const struct dw_event *entered = g_hash_table_lookup(calls->entered, thread);

	if (!entered)
		return false;

	struct dw_event event = *entered;

	event.flags |= flags;
	event.syscall.extent = DW_CALL_UNFINISHED;
	event.syscall.duration_ns = moment.time_ns - event.time_ns;
	event.time_ns = moment.time_ns;
	event.cpu = moment.cpu;
	dw_writer_add_event(calls->services->writer, &event);
	return true;
}

static void end_thread(void *state, struct dw_live_thread *thread,
		       const struct dw_task_record *record, struct dw_moment moment)
{
	struct calls *calls = state;

	if (write_entered(calls, thread, moment, 0))
		g_hash_table_remove(calls->entered, thread);
}

/* The call that a thread is still in as the recording ends. */
static void take_last_state(struct calls *calls, struct dw_live_thread *thread,
			    const struct dw_state_record *record, struct dw_moment moment)
{
	const struct dw_open_call *call = &record->call;
	const __u64 *registers = record->user.registers;
	const __u64 args[] = { registers[DW_RDI], registers[DW_RSI], registers[DW_RDX],
			       registers[DW_R10], registers[DW_R8],  registers[DW_R9] };
	bool is_open = call->has_entered
			       ? call->start_ns != 0
			       : !record->is_running && record->left.wait.call != DW_NO_CALL;
	uint64_t number = call->has_entered ? call->number : (uint64_t)record->left.wait.call;
	uint64_t now_ns = record->left.run.head.time_ns;
	uint16_t flags = calls->services->ending_flags;

	if (write_entered(calls, thread, moment, flags)) {
		if (!flags)
			g_hash_table_remove(calls->entered, thread);
		return;
	}
	if (!is_open || !(plan_of(calls, number).flags & DW_PLAN_SYSCALL))
		return;

	struct dw_event event = dw_thread_event(thread, DW_EVENT_SYSCALL, moment);

	event.flags = DW_EVENT_UNWOUND_LATE | flags;
	event.stack = dw_stacks_take_sleeping(calls->services->stacks, thread, record);
	event.syscall.extent = DW_CALL_UNFINISHED;
	set_call(calls, &event, number, args);
	set_times(calls, &event, thread, call->start_ns, now_ns,
		  call->off_cpu_ns + (record->is_running ? 0 : now_ns - call->left_cpu_ns));
	dw_writer_add_event(calls->services->writer, &event);
}

static void take(void *state, struct dw_live_thread *thread, const struct dw_record *record,
		 struct dw_moment moment)
{
	struct calls *calls = state;

	if (record->kind == DW_RECORD_CALL) {
		take_exit(calls, thread, (const void *)record, moment);
	} else if (record->kind == DW_RECORD_CALL_ENTRY) {
		struct dw_event event = event_of(calls, thread, (const void *)record, moment);

		g_hash_table_insert(calls->entered, thread, g_memdup2(&event, sizeof(event)));
	} else if (calls->services->is_ending) {
		take_last_state(calls, thread, (const void *)record, moment);
	}
}

static void carry_entered(void *thread, void *event, void *writer)
{
	dw_writer_carry_event(writer, event);
}

static void restate(void *state, uint64_t time_ns)
{
	struct calls *calls = state;

	memset(calls->known, 0, sizeof(calls->known));
	g_hash_table_foreach(calls->entered, carry_entered, calls->services->writer);
}

const struct dw_source_driver dw_call_driver = {
	DW_SOURCE_SYSCALL | DW_SOURCE_FILESYSTEM,
	DW_KIND(CALL_ENTRY) | DW_KIND(CALL) | DW_KIND(STATE_SNAPSHOT),
	sizeof(struct calls),
	open_calls,
	close_calls,
	take,
	.thread_ending = end_thread,
	.restate = restate,
};
