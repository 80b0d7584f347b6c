/*
 * A Perfetto trace: runs and wake-ups as the kernel's tracepoints give them, samples, and slices.
 * Each is written once it has ended, since the importer sorts by time; ties keep their order.
 */
#include "analysis/slices.h"
#include "analysis/slots.h"
#include "analysis/threads/states.h"
#include "base/text.h"
#include "formats/export.h"
#include "formats/perfetto_packets.h"

#define USE_PPROF "use --format pprof, which Perfetto opens too"

/* As sched_switch reports them. */
enum task_state {
	TASK_RUNNABLE = 0,
	TASK_ASLEEP = 1,
	TASK_DEAD = 0x10,
};

struct thread_state {
	uint64_t uuid;       /* 0 until it has been described */
	uint64_t leaving_ns; /* when it last left its CPU, and in what state */
	enum task_state leaving_state;
	uint32_t waker_tid;
};

/*
 * Slices on one track must nest, in the order they began. So one that overlaps another goes to a
 * further track of the same name; Perfetto shows those as one.
 */
struct lane {
	uint64_t uuid;
	uint64_t busy_until_ns;
};

struct writer {
	struct dw_scan *scan;
	struct dw_perfetto_packets packets;
	uint64_t origin_ns;
	uint64_t last_uuid;
	GArray *threads;       /* by index */
	GArray *process_uuids; /* by index */
	GPtrArray *names;      /* printable, by string */
	struct dw_keyed lanes, counter_uuids;
};

static char *task_name(struct writer *writer, uint32_t string)
{
	if (string >= writer->names->len)
		g_ptr_array_set_size(writer->names, (int)string + 1);
	if (!writer->names->pdata[string])
		writer->names->pdata[string] =
			dw_text_printable(dw_scan_task_name(writer->scan, string));
	return writer->names->pdata[string];
}

static struct thread_state *state_of(const struct writer *writer, const struct dw_thread *thread)
{
	return DW_SLOT(writer->threads, struct thread_state, thread->index);
}

/* The importer takes a second track for a pid to mean that it was reused, from that time on. */
#define DESCRIBE(writer, started_ns, ...) \
	DW_PERFETTO_WRITE( \
		&(writer)->packets, \
		DW_SET(timestamp, \
		       (writer)->origin_ns + MAX(started_ns, (writer)->scan->filter->from_ns)), \
		.track_descriptor = &(Perfetto__TrackDescriptor){ \
			DW_MESSAGE(perfetto__track_descriptor), __VA_ARGS__ })

static uint64_t process_uuid(const struct writer *writer, const struct dw_process *process)
{
	return *DW_SLOT(writer->process_uuids, uint64_t, process->index);
}

static void describe_thread(struct writer *writer, const struct dw_thread *thread)
{
	const struct dw_process *process = thread->process;
	Perfetto__ProcessDescriptor about_process = {
		DW_MESSAGE(perfetto__process_descriptor),
		DW_SET(pid, process->pid),
		.process_name = task_name(writer, process->image.label),
	};
	Perfetto__ThreadDescriptor about_thread = {
		DW_MESSAGE(perfetto__thread_descriptor),
		DW_SET(pid, process->pid),
		DW_SET(tid, thread->tid),
		.thread_name = task_name(writer, thread->name),
	};

	DESCRIBE(writer, process->started_ns, DW_SET(uuid, process_uuid(writer, process)),
		 .process = &about_process);
	DESCRIBE(writer, thread->started_ns, DW_SET(uuid, state_of(writer, thread)->uuid),
		 .thread = &about_thread);
}

/* Returns its track, or 0 for the blank thread. */
static uint64_t introduce(struct writer *writer, const struct dw_thread *thread)
{
	struct thread_state *state = state_of(writer, thread);

	if (thread->index && !state->uuid) {
		state->uuid = ++writer->last_uuid;
		if (!process_uuid(writer, thread->process))
			*DW_SLOT(writer->process_uuids, uint64_t, thread->process->index) =
				++writer->last_uuid;
		describe_thread(writer, thread);
	}
	return state->uuid;
}

static void write_ftrace(struct writer *writer, uint32_t cpu, Perfetto__FtraceEvent **events,
			 size_t count)
{
	Perfetto__FtraceEventBundle bundle = { DW_MESSAGE(perfetto__ftrace_event_bundle),
					       DW_SET(cpu, cpu), .n_event = count,
					       .event = events };

	DW_PERFETTO_WRITE(&writer->packets, .ftrace_events = &bundle);
}

#define FTRACE_EVENT(writer, time_ns, tid, ...) \
	&(Perfetto__FtraceEvent) \
	{ \
		DW_MESSAGE(perfetto__ftrace_event), \
			DW_SET(timestamp, (writer)->origin_ns + (time_ns)), DW_SET(pid, tid), \
			__VA_ARGS__ \
	}

/* Thread 0 has the CPU whenever no thread of the trace does. */
static void write_run(struct writer *writer, const struct dw_interval *run)
{
	const struct thread_state *state = state_of(writer, run->thread);
	uint32_t tid = run->thread->tid;
	char *name = task_name(writer, run->thread_name);
	enum task_state after =
		state->leaving_ns == run->to_ns ? state->leaving_state : TASK_ASLEEP;
	Perfetto__SchedSwitch in = { DW_MESSAGE(perfetto__sched_switch), DW_SET(next_pid, tid),
				     .next_comm = name };
	Perfetto__SchedSwitch out = { DW_MESSAGE(perfetto__sched_switch), DW_SET(prev_pid, tid),
				      DW_SET(prev_state, after), .prev_comm = name };
	Perfetto__FtraceEvent *events[] = {
		FTRACE_EVENT(writer, run->from_ns, 0, .sched_switch = &in),
		FTRACE_EVENT(writer, run->to_ns, tid, .sched_switch = &out),
	};

	write_ftrace(writer, run->cpu, events, G_N_ELEMENTS(events));
}

static uint32_t tid_of(struct writer *writer, uint32_t id)
{
	const struct dw_thread *thread = dw_tasks_thread(writer->scan->tasks, id);

	if (!thread)
		return 0;
	introduce(writer, thread);
	return thread->tid;
}

/* A new thread is woken by its creator. */
static void write_wakeup(struct writer *writer, const struct dw_interval *queued)
{
	const struct dw_thread *thread = queued->thread;
	uint32_t cpu = queued->cpu == DW_NO_CPU ? 0 : queued->cpu;
	uint32_t waker = state_of(writer, thread)->waker_tid;

	if (queued->from_ns == thread->started_ns)
		waker = tid_of(writer, thread->creator);

	Perfetto__SchedWaking waking = { DW_MESSAGE(perfetto__sched_waking),
					 DW_SET(pid, thread->tid), DW_SET(target_cpu, cpu),
					 .comm = task_name(writer, queued->thread_name) };
	Perfetto__FtraceEvent *event =
		FTRACE_EVENT(writer, queued->from_ns, waker, .sched_waking = &waking);

	write_ftrace(writer, cpu, &event, 1);
}

static void see_interval(void *state, const struct dw_interval *interval)
{
	struct writer *writer = state;
	const struct dw_waker *waker = &interval->waker;
	uint32_t waker_tid = 0;

	if (interval->selected) {
		introduce(writer, interval->thread);
		if (interval->state == DW_STATE_RUNNING && interval->cpu != DW_NO_CPU)
			write_run(writer, interval);
		if (interval->state == DW_STATE_RUNNABLE && !interval->is_preempted &&
		    !interval->starts_earlier)
			write_wakeup(writer, interval);
	}
	if (interval->state == DW_STATE_BLOCKED && waker->kind == DW_WAKER_OUTSIDE)
		waker_tid = waker->pid;
	if (interval->state == DW_STATE_BLOCKED && waker->kind == DW_WAKER_THREAD)
		waker_tid = interval->selected ? tid_of(writer, waker->thread) : 0;
	state_of(writer, interval->thread)->waker_tid = waker_tid;
}

/* This sees a switch or an exit just before the run that it ends is given. */
static void see_leaving(void *context, const struct dw_sighting *sighting)
{
	const struct dw_event *event = sighting->event;
	struct thread_state *state = state_of(context, sighting->thread);

	state->leaving_ns = event->time_ns;
	if (event->type == DW_EVENT_THREAD_EXIT)
		state->leaving_state = TASK_DEAD;
	else if (event->context_switch.state == DW_STATE_RUNNABLE)
		state->leaving_state = TASK_RUNNABLE;
	else
		state->leaving_state = TASK_ASLEEP;
}

static void see_sample(void *state, const struct dw_sighting *sighting)
{
	struct writer *writer = state;
	const struct dw_event *event = sighting->event;

	if (!sighting->selected)
		return;
	introduce(writer, sighting->thread);

	Perfetto__PerfSample sample = {
		DW_MESSAGE(perfetto__perf_sample),
		.has_cpu = event->cpu != DW_NO_CPU,
		.cpu = event->cpu,
		DW_SET(pid, sighting->thread->process->pid),
		DW_SET(tid, sighting->thread->tid),
		DW_SET(callstack_iid, dw_perfetto_callstack(&writer->packets, event->stack)),
		DW_SET(cpu_mode, dw_trace_is_in_kernel(writer->scan->trace, event->stack)
					 ? PERFETTO__PERF_SAMPLE__CPU_MODE__MODE_KERNEL
					 : PERFETTO__PERF_SAMPLE__CPU_MODE__MODE_USER),
	};

	DW_PERFETTO_WRITE(&writer->packets, DW_SET(timestamp, writer->origin_ns + event->time_ns),
			  .perf_sample = &sample);
}

#define TRACK_EVENT(writer, time_ns, kind, uuid, ...) \
	DW_PERFETTO_WRITE(&(writer)->packets, DW_SET(timestamp, (writer)->origin_ns + (time_ns)), \
			  .track_event = &(Perfetto__TrackEvent){ \
				  DW_MESSAGE(perfetto__track_event), DW_SET(type, kind), \
				  DW_SET(track_uuid, uuid), __VA_ARGS__ })

static void write_counter(struct writer *writer, const struct dw_slice *slice, uint64_t name_id)
{
	const struct dw_process *process = slice->thread->process;
	uint64_t *uuid = DW_KEYED(&writer->counter_uuids, uint64_t, name_id, process->index);

	if (!*uuid) {
		g_autofree char *name = dw_text_printable(slice->name);
		Perfetto__CounterDescriptor counter = { DW_MESSAGE(perfetto__counter_descriptor) };

		*uuid = ++writer->last_uuid;
		DESCRIBE(writer, process->started_ns, DW_SET(uuid, *uuid), .name = name,
			 DW_SET_UNLESS_0(parent_uuid, process_uuid(writer, process)),
			 .counter = &counter);
	}
	TRACK_EVENT(writer, slice->from_ns, PERFETTO__TRACK_EVENT__TYPE__TYPE_COUNTER, *uuid,
		    DW_SET(counter_value, slice->value));
}

static uint64_t take_lane(struct writer *writer, const struct dw_slice *slice, uint64_t parent)
{
	struct lane *lane = NULL;

	for (uint32_t i = 0; !lane || lane->busy_until_ns > slice->from_ns; i++)
		lane = DW_KEYED(&writer->lanes, struct lane,
				dw_pair(slice->thread->index, slice->type), i);
	lane->busy_until_ns = slice->to_ns;
	if (!lane->uuid) {
		lane->uuid = ++writer->last_uuid;
		DESCRIBE(writer, slice->thread->started_ns, DW_SET(uuid, lane->uuid),
			 DW_SET_UNLESS_0(parent_uuid, parent),
			 .name = (char *)dw_slice_kinds[slice->type].name);
	}
	return lane->uuid;
}

static void write_slice(struct writer *writer, const struct dw_slice *slice, uint64_t name_id,
			uint64_t uuid)
{
	struct dw_perfetto_packets *packets = &writer->packets;
	const struct dw_slice_kind *kind = &dw_slice_kinds[slice->type];
	uint64_t callstack = slice->stack ? dw_perfetto_callstack(packets, slice->stack) : 0;
	bool is_moment = slice->from_ns == slice->to_ns;
	Perfetto__DebugAnnotation arguments[2];
	size_t count = 0;

	if (*slice->detail)
		arguments[count++] = (Perfetto__DebugAnnotation){
			DW_MESSAGE(perfetto__debug_annotation),
			DW_SET(name_iid,
			       dw_perfetto_text(packets, DW_PERFETTO_ARGUMENT_NAME, kind->detail)),
			DW_SET(string_value_iid,
			       dw_perfetto_text(packets, DW_PERFETTO_ARGUMENT_VALUE,
						slice->detail)),
		};
	if (kind->value)
		arguments[count++] = (Perfetto__DebugAnnotation){
			DW_MESSAGE(perfetto__debug_annotation),
			DW_SET(name_iid,
			       dw_perfetto_text(packets, DW_PERFETTO_ARGUMENT_NAME, kind->value)),
			DW_SET(int_value, slice->value),
		};

	Perfetto__DebugAnnotation *pointers[] = { &arguments[0], &arguments[1] };

	TRACK_EVENT(writer, slice->from_ns,
		    is_moment ? PERFETTO__TRACK_EVENT__TYPE__TYPE_INSTANT
			      : PERFETTO__TRACK_EVENT__TYPE__TYPE_SLICE_BEGIN,
		    uuid, DW_SET_UNLESS_0(name_iid, name_id),
		    DW_SET_UNLESS_0(callstack_iid, callstack), .n_debug_annotations = count,
		    .debug_annotations = pointers);
	if (!is_moment)
		TRACK_EVENT(writer, slice->to_ns, PERFETTO__TRACK_EVENT__TYPE__TYPE_SLICE_END,
			    uuid);
}

static void see_slice(void *state, const struct dw_slice *slice)
{
	struct writer *writer = state;
	uint64_t parent = introduce(writer, slice->thread);
	uint64_t name_id = dw_perfetto_text(&writer->packets, DW_PERFETTO_EVENT_NAME, slice->name);

	if (slice->type == DW_SLICE_COUNTER)
		write_counter(writer, slice, name_id);
	else
		write_slice(writer, slice, name_id, take_lane(writer, slice, parent));
}

static struct dw_error *run_scan(struct writer *writer)
{
	const uint64_t leavings =
		DW_EVENT_BIT(DW_EVENT_CONTEXT_SWITCH) | DW_EVENT_BIT(DW_EVENT_THREAD_EXIT);
	struct dw_scan *scan = writer->scan;
	const GPtrArray *threads = dw_tasks_threads(scan->tasks);

	dw_scan_observe(scan, (struct dw_observer){ leavings, see_leaving, writer });
	dw_scan_observe(scan,
			(struct dw_observer){ DW_EVENT_BIT(DW_EVENT_SAMPLE), see_sample, writer });
	if (dw_scan_has_sources(scan, DW_SOURCE_CONTEXT_SWITCH))
		dw_intervals_watch(scan, see_interval, writer);
	dw_slices_watch(scan, see_slice, writer);
	DW_TRY(dw_scan_run(scan));

	/* Once more, since Perfetto has one name for each, and the last one is the most telling. */
	for (unsigned i = 1; i < threads->len; i++)
		if (state_of(writer, threads->pdata[i])->uuid)
			describe_thread(writer, threads->pdata[i]);
	return NULL;
}

static struct dw_error *write_perfetto(struct dw_scan *scan, const struct dw_measure *measure,
				       FILE *stream)
{
	if (dw_trace_info(scan->trace)->header.is_untimed)
		return dw_error_new(
			"a Perfetto trace needs times, and this file has none; " USE_PPROF);
	if (measure->sources != DW_SOURCE_SAMPLE)
		return dw_error_new("a Perfetto trace holds events, and cannot weigh them by '%s'; "
				    "leave out --measure, or " USE_PPROF,
				    measure->name);

	g_autoptr(GArray) threads = DW_SLOTS_NEW(struct thread_state);
	g_autoptr(GArray) process_uuids = DW_SLOTS_NEW(uint64_t);
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
	struct writer writer = {
		.scan = scan,
		.origin_ns = dw_trace_info(scan->trace)->header.start_monotonic_ns,
		.threads = threads,
		.process_uuids = process_uuids,
		.names = names,
		.lanes = DW_KEYED_NEW(struct lane),
		.counter_uuids = DW_KEYED_NEW(uint64_t),
	};

	dw_perfetto_begin(&writer.packets, scan, stream);

	struct dw_error *error = run_scan(&writer);

	dw_perfetto_end(&writer.packets);
	dw_keyed_clear(&writer.lanes);
	dw_keyed_clear(&writer.counter_uuids);
	return error;
}

const struct dw_export_format dw_export_perfetto = {
	.name = "perfetto",
	.summary = "runs, wake-ups, samples and markers, for Perfetto",
	.write = write_perfetto,
	.is_binary = true,
};
