/* A table for each row of the event table, and `events` for what all have in common. */
#include <string.h>

#include "sql/feed.h"

enum {
	TIME,
	THREAD,
	PID,
	TID,
	CPU,
	COMM,
	STACK, /* this and the next only for kinds that have a stack */
	FUNCTION,
	TYPE, /* only in `events` */
};

static const struct dw_sql_column common_columns[] = {
	[TIME] = { "time_ns", DW_CELL_ID, DW_SQL_FROM | DW_SQL_TO },
	[THREAD] = { "thread", DW_CELL_ID },
	[PID] = { "pid", DW_CELL_ID, DW_SQL_PID },
	[TID] = { "tid", DW_CELL_ID, DW_SQL_TID },
	[CPU] = { "cpu", DW_CELL_ID },
	[COMM] = { "comm", DW_CELL_TEXT },
	[STACK] = { "stack", DW_CELL_ID },
	[FUNCTION] = { "function", DW_CELL_TEXT },
	[TYPE] = { "type", DW_CELL_TEXT },
};

struct reader {
	struct dw_feed *feed;
	uint64_t time_ns, count_at_time;
	unsigned field_count;
	struct {
		unsigned field, column;
	} fields[DW_EVENT_MAX_FIELDS]; /* those that the query uses */
};

static unsigned count_common_columns(const struct dw_event_kind *kind)
{
	return !kind ? TYPE + 1 : kind->has_stack ? TYPE : STACK;
}

static union dw_cell field_cell(struct dw_feed *feed, const struct dw_field *field, uint64_t value)
{
	uint32_t number = 0;
	bool is_known = false;

	switch (field->type) {
	case DW_FIELD_STRING:
		return (union dw_cell){ .text = dw_trace_string(feed->scan->trace, value) };
	case DW_FIELD_EVENT_TYPE:
	case DW_FIELD_ENUM:
		return (union dw_cell){ .text = dw_field_value_name(field, value) };
	case DW_FIELD_STACK:
		return value ? dw_catalog_stack(feed->catalog, value) : dw_cell_if(false, 0);
	case DW_FIELD_THREAD:
	case DW_FIELD_PROCESS:
		is_known = dw_tasks_number(feed->scan->tasks, field->type, value, &number);
		return dw_cell_if(is_known, number);
	default:
		return (union dw_cell){ value };
	}
}

static enum dw_cell_type field_cell_type(enum dw_field_type type)
{
	if (type == DW_FIELD_STRING || type == DW_FIELD_EVENT_TYPE || type == DW_FIELD_ENUM)
		return DW_CELL_TEXT;
	return type == DW_FIELD_SIGNED || type == DW_FIELD_ADDRESS ? DW_CELL_INTEGER : DW_CELL_ID;
}

static void add_common_cells(struct dw_feed *feed, const struct dw_sighting *sighting,
			     union dw_cell *cells)
{
	const struct dw_event *event = sighting->event;
	const struct dw_event_kind *kind = &dw_event_kinds[event->type];
	const struct dw_thread *thread = sighting->thread;

	cells[TIME].number = event->time_ns;
	cells[THREAD] = dw_cell_if(thread->id, thread->id);
	cells[PID] = dw_cell_if(thread->process->id, thread->process->pid);
	cells[TID] = dw_cell_if(thread->process->id, thread->tid);
	cells[CPU] = dw_cell_if(event->cpu != DW_NO_CPU, event->cpu);
	if (dw_feed_uses(feed, COMM))
		cells[COMM].text = dw_trace_string(feed->scan->trace, thread->name);
	if (kind->has_stack) {
		cells[STACK] = dw_catalog_stack(feed->catalog, event->stack);
		if (dw_feed_uses(feed, FUNCTION))
			cells[FUNCTION].text = dw_catalog_function(feed->catalog, event->stack);
	} else if (!feed->table->kind) {
		cells[STACK].number = DW_CELL_UNKNOWN;
		cells[FUNCTION].text = NULL;
	}
	if (!feed->table->kind)
		cells[TYPE].text = kind->name;
}

static void see_event(void *state, const struct dw_sighting *sighting)
{
	struct reader *reader = state;
	const struct dw_event *event = sighting->event;

	if (event->flags & DW_EVENT_RESTATED)
		return;
	reader->count_at_time = event->time_ns == reader->time_ns ? reader->count_at_time + 1 : 0;
	reader->time_ns = event->time_ns;
	if (!sighting->selected)
		return;

	union dw_cell *cells =
		dw_feed_add(reader->feed, dw_row_id(event->time_ns, reader->count_at_time));

	add_common_cells(reader->feed, sighting, cells);
	for (unsigned i = 0; i < reader->field_count; i++) {
		unsigned field = reader->fields[i].field;

		cells[reader->fields[i].column] =
			field_cell(reader->feed, &reader->feed->table->kind->fields[field],
				   event->fields[field]);
	}
}

static struct dw_error *produce_events(struct dw_feed *feed)
{
	const struct dw_event_kind *kind = feed->table->kind;
	struct reader reader = { feed, UINT64_MAX };
	unsigned column = count_common_columns(kind);

	for (unsigned field = 0; column < feed->table->columns->len; field++) {
		if (dw_sql_column(feed->table, column)->name != kind->fields[field].name)
			continue;
		if (dw_feed_uses(feed, column)) {
			reader.fields[reader.field_count].field = field;
			reader.fields[reader.field_count++].column = column;
		}
		column++;
	}
	dw_scan_observe(feed->scan, (struct dw_observer){ kind ? DW_EVENT_BIT(kind - dw_event_kinds)
							       : DW_ALL_EVENTS,
							  see_event, &reader });
	return dw_scan_run(feed->scan);
}

static void add_kind(struct dw_catalog *catalog, const struct dw_event_kind *kind)
{
	struct dw_sql_table *table = dw_catalog_add(
		catalog,
		(struct dw_sql_table){
			.name = (char *)(kind ? kind->name : "events"),
			.size = kind && !kind->source ? DW_SQL_SOME_ROWS : DW_SQL_MANY_ROWS,
			.sources = kind ? kind->source : 0,
			.produce = produce_events,
			.kind = kind,
		},
		common_columns, count_common_columns(kind));

	for (unsigned i = 0; kind && kind->fields[i].name; i++) {
		const struct dw_field *field = &kind->fields[i];
		struct dw_sql_column column = { field->name, field_cell_type(field->type) };

		if (dw_field_is_shown(field, dw_trace_is_imported(catalog->scan->trace)))
			g_array_append_val(table->columns, column);
	}
}

void dw_catalog_add_events(struct dw_catalog *catalog)
{
	add_kind(catalog, NULL);
	for (unsigned type = 0; type < DW_EVENT_TYPE_COUNT; type++)
		add_kind(catalog, &dw_event_kinds[type]);
}
