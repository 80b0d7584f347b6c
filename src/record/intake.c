#include "record/intake.h"

#include "base/clock.h"

#define NAMES_POLL_US 2000

/* Threads */

static void thread_started(void *intake, struct dw_live_thread *thread,
			   const struct dw_task_record *record, struct dw_moment moment)
{
	dw_sources_start_thread(((struct dw_intake *)intake)->sources, thread, record, moment);
}

static void thread_execs(void *intake, struct dw_live_thread *thread,
			 const struct dw_task_record *record, struct dw_moment moment)
{
	dw_sources_follow_exec(((struct dw_intake *)intake)->sources, thread, record, moment);
}

static void thread_ending(void *intake, struct dw_live_thread *thread,
			  const struct dw_task_record *record, struct dw_moment moment)
{
	dw_sources_end_thread(((struct dw_intake *)intake)->sources, thread, record, moment);
}

/* Records */

/* Only a snapshot tells whether a thread that has been silent since a loss is still asleep. */
static void doubt_states(struct dw_intake *intake)
{
	intake->doubts_states |= intake->losses.affected_sources & DW_SOURCE_CONTEXT_SWITCH;
}

static void end_segment(struct dw_intake *intake)
{
	dw_sources_end_segment(intake->sources, dw_intake_duration_ns(intake));
	doubt_states(intake);
}

static void begin_segment(struct dw_intake *intake)
{
	uint64_t time_ns = dw_intake_duration_ns(intake);

	dw_writer_begin_segment(intake->services.writer);
	dw_stacks_forget(intake->services.stacks);
	dw_kernel_frames_forget(intake->services.kernel);
	dw_roster_restate(intake->services.roster, time_ns);
	dw_sources_restate(intake->sources, time_ns);
}

/* Moves on to the time of the next record, and gives it as the recording counts. */
static uint64_t reach(void *context, uint64_t time_ns)
{
	struct dw_intake *intake = context;

	/* A late record takes the present time, which still lies within its hook's run. */
	intake->time_ns = MAX(intake->time_ns, time_ns);
	if (dw_writer_segment_is_full(intake->services.writer)) {
		end_segment(intake);
		begin_segment(intake);
	}
	return dw_intake_duration_ns(intake);
}

static void take_record(void *context, const struct dw_record *record, uint32_t cpu)
{
	struct dw_intake *intake = context;

	intake->inputs.capture->news += record->kind == DW_RECORD_MMAP;
	/* The other threads of its process have moved too, unseen. */
	intake->doubts_states |=
		record->kind == DW_RECORD_ARRIVAL || record->kind == DW_RECORD_DEPARTURE;
	if (dw_sources_catch_up(intake->sources, record))
		return;

	struct dw_moment moment = { reach(intake, record->time_ns), cpu };

	if (!dw_sources_take(intake->sources, record, moment))
		dw_roster_update(intake->services.roster, record, moment.time_ns);
}

static void write_losses(struct dw_intake *intake)
{
	dw_losses_write(&intake->losses, intake->services.writer, intake->services.start_ns,
			intake->time_ns);
}

void dw_intake_drain(struct dw_intake *intake)
{
	struct dw_capture *capture = intake->inputs.capture;
	struct dw_capture_sink sink = { take_record, intake, intake->copies, intake->services.files,
					&intake->losses };
	uint64_t now_ns = dw_now_ns();

	dw_file_names_trim(intake->services.files);
	capture->driver->begin_drain(capture, &sink, now_ns);
	dw_images_poll_jits(&intake->images);
	dw_sources_begin_drain(intake->sources);
	capture->driver->end_drain(capture, &sink);
	dw_sources_end_drain(intake->sources, now_ns);

	intake->time_ns = now_ns;
	write_losses(intake);
}

bool dw_intake_needs_mending(const struct dw_intake *intake)
{
	return intake->losses.affects_tasks || intake->doubts_states;
}

struct dw_error *dw_intake_mend(struct dw_intake *intake)
{
	struct dw_capture *capture = intake->inputs.capture;
	uint64_t lost_before = intake->losses.total;

	if (intake->losses.affects_tasks)
		dw_roster_distrust(intake->services.roster);
	intake->losses.affects_tasks = intake->doubts_states = false;
	DW_TRY(capture->driver->snapshot(capture, true));
	dw_intake_drain(intake);
	if (intake->losses.total == lost_before)
		intake->losses.affected_sources = 0;
	return NULL;
}

void dw_intake_sweep(struct dw_intake *intake)
{
	g_autoptr(GList) threads = dw_roster_threads(intake->services.roster);

	dw_images_sweep(&intake->images, threads, intake->namer);
}

/* The file */

static void assemble(struct dw_intake *intake, struct dw_writer *writer,
		     const struct dw_trace_header *header)
{
	struct dw_capture *capture = intake->inputs.capture;
	struct dw_roster_observer observer = { intake, thread_started, thread_execs,
					       thread_ending };

	intake->time_ns = header->start_monotonic_ns;
	intake->teacher = (struct dw_teacher){ capture->rule_cache, capture->code_tables_fd };
	intake->copies = dw_stack_copies_new();
	dw_images_init(&intake->images, writer, &intake->teacher, capture->python,
		       intake->inputs.keep_args);
	intake->services = (struct dw_services){
		.writer = writer,
		.roster = dw_roster_new(&intake->images, observer),
		.stacks = dw_stacks_new((struct dw_stacks_parts){
			writer, &intake->images, &intake->teacher, intake->copies, intake->namer }),
		.kernel = dw_kernel_frames_new(capture->symbol_oracle),
		.files = dw_file_names_new(capture->file_epoch),
		.losses = &intake->losses,
		.heap_keeper = intake->inputs.heap_keeper,
		.reach = reach,
		.intake = intake,
		.sources = header->sources,
		.sample_hz = header->sample_hz,
		.call_plans = intake->inputs.call_plans,
		.start_ns = header->start_monotonic_ns,
	};
}

struct dw_error *dw_intake_open(struct dw_intake_inputs inputs,
				const struct dw_trace_header *header, int fd,
				struct dw_intake **out)
{
	g_autoptr(dw_namer) namer = NULL;
	struct dw_writer *writer;

	DW_TRY(dw_namer_new(&namer));
	DW_TRY(dw_writer_open(fd, header, &writer));

	struct dw_intake *intake = g_new0(struct dw_intake, 1);

	intake->inputs = inputs;
	intake->namer = g_steal_pointer(&namer);
	assemble(intake, writer, header);

	struct dw_error *error = dw_sources_open(&intake->services, &intake->sources);

	if (error)
		dw_intake_close(intake);
	else
		*out = intake;
	return error;
}

void dw_intake_close(struct dw_intake *intake)
{
	g_clear_pointer(&intake->sources, dw_sources_close);
	dw_file_names_free(intake->services.files);
	dw_kernel_frames_free(intake->services.kernel);
	dw_stacks_free(intake->services.stacks);
	dw_roster_free(intake->services.roster);
	dw_namer_free(intake->namer);
	dw_images_clear(&intake->images);
	dw_stack_copies_free(intake->copies);
	dw_writer_free(intake->services.writer);
	g_free(intake);
}

static void write_location(void *writer, const struct dw_location *location)
{
	dw_writer_add_location(writer, location);
}

struct dw_error *dw_intake_flush(struct dw_intake *intake)
{
	struct dw_capture *capture = intake->inputs.capture;

	capture->driver->poll_losses(capture, &intake->losses);
	doubt_states(intake);
	dw_sources_tick(intake->sources, dw_intake_duration_ns(intake));
	dw_namer_collect(intake->namer, false, write_location, intake->services.writer);
	return dw_writer_flush(intake->services.writer, dw_intake_duration_ns(intake));
}

/* For the CPU time, the waits and the calls of the threads that go on. */
static struct dw_error *take_last_look(struct dw_intake *intake, bool is_ending, uint16_t flags)
{
	struct dw_capture *capture = intake->inputs.capture;

	intake->services.is_ending = is_ending;
	intake->services.ending_flags = flags;
	if (dw_roster_count(intake->services.roster))
		DW_TRY(capture->driver->snapshot(capture, is_ending));
	capture->driver->poll_losses(capture, &intake->losses);
	dw_intake_drain(intake);
	intake->services.is_ending = false;
	dw_sources_tick(intake->sources, dw_intake_duration_ns(intake));
	dw_sources_finish(intake->sources, dw_intake_duration_ns(intake));
	return NULL;
}

struct dw_error *dw_intake_cut(struct dw_intake *intake, bool ends_excerpt, int next_fd)
{
	struct dw_writer *writer = intake->services.writer;

	DW_TRY(take_last_look(intake, ends_excerpt, DW_EVENT_PROVISIONAL));

	uint64_t time_ns = dw_intake_duration_ns(intake);

	end_segment(intake);
	dw_roster_write_usage(intake->services.roster, time_ns, DW_EVENT_PROVISIONAL);
	dw_namer_collect(intake->namer, false, write_location, writer);
	DW_TRY(next_fd < 0 ? dw_writer_flush(writer, time_ns)
			   : dw_writer_move_on(writer, time_ns, next_fd));
	begin_segment(intake);
	dw_roster_write_usage(intake->services.roster, time_ns, DW_EVENT_PROVISIONAL);
	return NULL;
}

struct dw_error *dw_intake_flush_names(struct dw_intake *intake)
{
	uint64_t ticket = dw_namer_ticket(intake->namer);

	/* A large debug file takes seconds, and the buffers do not wait. */
	while (!dw_namer_has_answered(intake->namer, ticket)) {
		g_usleep(NAMES_POLL_US);
		dw_intake_drain(intake);
		dw_namer_collect(intake->namer, false, write_location, intake->services.writer);
	}
	return dw_writer_flush(intake->services.writer, dw_intake_duration_ns(intake));
}

struct dw_error *dw_intake_finish(struct dw_intake *intake)
{
	struct dw_roster *roster = intake->services.roster;

	dw_intake_drain(intake);
	DW_TRY(take_last_look(intake, true, 0));

	uint64_t duration_ns = dw_intake_duration_ns(intake);

	write_losses(intake);
	dw_roster_write_usage(roster, duration_ns, 0);
	dw_roster_empty(roster);
	dw_namer_collect(intake->namer, true, write_location, intake->services.writer);
	return dw_writer_finish(intake->services.writer, duration_ns);
}
