#include "record/sources/sources.h"

static const struct dw_source_driver *const drivers[] = {
	&dw_sample_driver,  &dw_switch_driver, &dw_cpu_idle_driver,
	&dw_call_driver,    &dw_fault_driver,  &dw_io_driver,
	&dw_kmalloc_driver, &dw_marker_driver, &dw_heap_driver,
};

struct source {
	const struct dw_source_driver *driver; /* NULL after the last */
	struct dw_source_state *state;
};

struct dw_sources {
	const struct dw_services *services;
	uint64_t record_kinds;
	struct source in_use[G_N_ELEMENTS(drivers) + 1];

	const struct dw_inlet *inlet; /* or NULL */
	void *inlet_state;
	int inlet_fd;
};

#define CALL_EACH(sources, function, ...) \
	for (const struct source *source = (sources)->in_use; source->driver; source++) { \
		if (source->driver->function) \
			source->driver->function(source->state, ##__VA_ARGS__); \
	}

static struct dw_error *add_source(struct dw_sources *sources,
				   const struct dw_source_driver *driver)
{
	g_autofree struct dw_source_state *state = g_malloc0(driver->state_size);
	struct source *next = sources->in_use;

	state->services = sources->services;
	if (driver->inlet) {
		DW_TRY(driver->inlet->connect(state, &sources->inlet_fd));
		if (sources->inlet_fd < 0)
			return NULL;
		sources->inlet = driver->inlet;
		sources->inlet_state = state;
	}
	if (driver->open)
		driver->open(state);
	while (next->driver)
		next++;
	*next = (struct source){ driver, g_steal_pointer(&state) };
	sources->record_kinds |= driver->record_kinds;
	return NULL;
}

struct dw_error *dw_sources_open(const struct dw_services *services, struct dw_sources **out)
{
	struct dw_sources *sources = g_new(struct dw_sources, 1);
	struct dw_error *error = NULL;

	*sources = (struct dw_sources){ services, .inlet_fd = -1 };
	for (size_t i = 0; !error && i < G_N_ELEMENTS(drivers); i++) {
		if (!drivers[i]->sources || (drivers[i]->sources & services->sources))
			error = add_source(sources, drivers[i]);
	}
	if (error)
		dw_sources_close(sources);
	else
		*out = sources;
	return error;
}

void dw_sources_close(struct dw_sources *sources)
{
	CALL_EACH(sources, close);
	for (const struct source *source = sources->in_use; source->driver; source++)
		g_free(source->state);
	g_free(sources);
}

int dw_sources_fd(const struct dw_sources *sources)
{
	return sources->inlet_fd;
}

void dw_sources_begin_drain(struct dw_sources *sources)
{
	if (sources->inlet)
		sources->inlet->begin_drain(sources->inlet_state);
}

bool dw_sources_catch_up(struct dw_sources *sources, const struct dw_record *record)
{
	return sources->inlet && sources->inlet->catch_up(sources->inlet_state, record);
}

void dw_sources_end_drain(struct dw_sources *sources, uint64_t now_ns)
{
	if (sources->inlet)
		sources->inlet->end_drain(sources->inlet_state, now_ns);
}

void dw_sources_start_thread(struct dw_sources *sources, struct dw_live_thread *thread,
			     const struct dw_task_record *record, struct dw_moment moment)
{
	CALL_EACH(sources, thread_started, thread, record, moment);
}

void dw_sources_follow_exec(struct dw_sources *sources, struct dw_live_thread *thread,
			    const struct dw_task_record *record, struct dw_moment moment)
{
	CALL_EACH(sources, thread_execs, thread, record, moment);
}

void dw_sources_end_thread(struct dw_sources *sources, struct dw_live_thread *thread,
			   const struct dw_task_record *record, struct dw_moment moment)
{
	CALL_EACH(sources, thread_ending, thread, record, moment);
}

bool dw_sources_take(struct dw_sources *sources, const struct dw_record *record,
		     struct dw_moment moment)
{
	uint64_t kind = 1ULL << record->kind;

	if (!(sources->record_kinds & kind))
		return false;

	struct dw_live_thread *thread = dw_roster_thread(sources->services->roster, record->thread);

	if (record->thread && !thread) {
		/* While we attach, a thread's first records can overtake its snapshot. */
		if (record->time_ns >= sources->services->start_ns)
			dw_losses_add_orphan(sources->services->losses, record);
		return true;
	}
	for (const struct source *source = sources->in_use; source->driver; source++) {
		if (source->driver->record_kinds & kind)
			source->driver->take(source->state, thread, record, moment);
	}
	return true;
}

void dw_sources_end_segment(struct dw_sources *sources, uint64_t time_ns)
{
	CALL_EACH(sources, end_segment, time_ns);
}

void dw_sources_restate(struct dw_sources *sources, uint64_t time_ns)
{
	CALL_EACH(sources, restate, time_ns);
}

void dw_sources_tick(struct dw_sources *sources, uint64_t time_ns)
{
	CALL_EACH(sources, tick, time_ns);
}

void dw_sources_finish(struct dw_sources *sources, uint64_t time_ns)
{
	CALL_EACH(sources, finish, time_ns);
}
