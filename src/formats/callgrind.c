/*
 * Callgrind's text: the cost of each line, and of each call made there. Readers take a function's
 * total from the calls to it. So a thread calls its outermost function, and where a function
 * recurses, only the outermost call has the cost.
 */
#include <inttypes.h>

#include "analysis/slots.h"
#include "analysis/stacks/places.h"
#include "analysis/stacks/sums.h"
#include "base/text.h"
#include "formats/export.h"
#include "trace/tables.h"

#define UNKNOWN "???"

enum name_kind {
	OBJECT,
	SOURCE,
	FUNCTION,
	NAME_KIND_COUNT
};

/* Readers tell functions apart by these three names. */
struct routine {
	uint32_t names[NAME_KIND_COUNT];
	uint32_t last_sum; /* that went through it, plus one */
};

/* A routine's own cost on a line, or that of a call there. Routines are given plus one. */
struct cost {
	uint32_t routine, line, callee;
	uint64_t amounts[DW_SUM_MAX_COLUMNS];
};

struct graph {
	const struct dw_scan *scan;
	struct dw_places *places;
	struct dw_strings strings;
	struct dw_keyed routines, costs;
	GArray *routines_by_place;
	struct dw_idmap written[NAME_KIND_COUNT];
};

static uint32_t intern_name(struct graph *graph, const char *bytes)
{
	g_autofree char *text = g_strstrip(dw_text_printable(bytes));

	return dw_strings_intern(&graph->strings, *text ? text : UNKNOWN);
}

static uint32_t routine_named(struct graph *graph, const char *object, const char *source,
			      const char *function)
{
	uint32_t names[] = { intern_name(graph, object), intern_name(graph, source),
			     intern_name(graph, function) };
	uint32_t index = dw_keyed_index(&graph->routines, dw_pair(names[OBJECT], names[SOURCE]),
					names[FUNCTION]);

	memcpy(DW_KEYED_AT(&graph->routines, struct routine, index)->names, names, sizeof(names));
	return index + 1;
}

static struct routine *routine_at(const struct graph *graph, uint32_t routine)
{
	return DW_KEYED_AT(&graph->routines, struct routine, routine - 1);
}

static uint32_t routine_of(struct graph *graph, uint32_t place_id)
{
	uint32_t *routine = DW_SLOT(graph->routines_by_place, uint32_t, place_id);

	if (!*routine) {
		const struct dw_place *place = dw_places_get(graph->places, place_id);
		const struct dw_module *module = dw_place_module(graph->places, place);

		*routine = routine_named(graph, module ? module->path : "", place->file,
					 dw_place_function(graph->places, place)->name);
	}
	return *routine;
}

static void charge(struct graph *graph, struct cost where, const struct dw_sum *sum)
{
	struct cost *cost = DW_KEYED(&graph->costs, struct cost,
				     dw_pair(where.routine, where.callee), where.line);

	for (unsigned i = 0; i < DW_SUM_MAX_COLUMNS; i++)
		where.amounts[i] = cost->amounts[i] + (sum ? sum->amounts[i] : 0);
	*cost = where;
}

static void add_sum(struct graph *graph, const struct dw_sum *sum, uint32_t number)
{
	g_autofree char *thread =
		g_strdup_printf("[thread %s]", dw_scan_task_name(graph->scan, sum->thread_name));
	struct cost where = { routine_named(graph, "", "", thread) };
	uint32_t count = 0;
	const uint32_t *ids = dw_places_of(graph->places, sum->stack, &count);

	while (count--) {
		where.callee = routine_of(graph, ids[count]);

		struct routine *callee = routine_at(graph, where.callee);

		charge(graph, where, callee->last_sum == number ? NULL : sum);
		callee->last_sum = number;
		where = (struct cost){ where.callee,
				       dw_places_get(graph->places, ids[count])->line };
	}
	charge(graph, where, sum);
}

static int compare_costs(const void *a, const void *b)
{
	const struct cost *first = a, *second = b;

	return DW_COMPARE(dw_pair(first->routine, first->line),
			  dw_pair(second->routine, second->line));
}

/* A name is given once, and after that by its number. */
static void write_routine(struct graph *graph, uint32_t routine, const char *const *keys,
			  FILE *stream)
{
	for (unsigned kind = 0; kind < NAME_KIND_COUNT; kind++) {
		uint32_t name = routine_at(graph, routine)->names[kind], id = 0;

		if (dw_idmap_add(&graph->written[kind], name, 0, &id))
			fprintf(stream, "%s=(%u) %s\n", keys[kind], id,
				dw_strings_get(&graph->strings, name));
		else
			fprintf(stream, "%s=(%u)\n", keys[kind], id);
	}
}

static void end_with_amounts(const uint64_t *amounts, unsigned count, FILE *stream)
{
	for (unsigned i = 0; i < count; i++)
		fprintf(stream, " %" PRIu64, amounts[i]);
	fputc('\n', stream);
}

static void write_costs(struct graph *graph, unsigned column_count, FILE *stream)
{
	GArray *costs = graph->costs.slots;

	g_array_sort(costs, compare_costs);
	for (unsigned i = 0; i < costs->len && !ferror(stream); i++) {
		const struct cost *cost = &g_array_index(costs, struct cost, i);

		if (!i || cost->routine != cost[-1].routine)
			write_routine(graph, cost->routine, (const char *[]){ "\nob", "fl", "fn" },
				      stream);
		if (cost->callee) {
			/* callgrind_annotate shows only the calls of lines that have a cost. */
			fprintf(stream, "%u 0\n", cost->line);
			write_routine(graph, cost->callee, (const char *[]){ "cob", "cfi", "cfn" },
				      stream);
			/* The format demands a count and a target line; a profile knows neither. */
			fputs("calls=1 0\n", stream);
		}
		fprintf(stream, "%u", cost->line);
		end_with_amounts(cost->amounts, column_count, stream);
	}
}

/* Samples and CPU time have the names that Haiku's profiler gives them. */
static char *event_name(const struct dw_measure *measure)
{
	if (measure == &dw_measure_samples)
		return g_strdup("Ticks");
	if (measure == &dw_measure_cpu)
		return g_strdup("Time");
	return g_strcanon(g_strdup(measure->name), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
}

static void write_head(const struct dw_sums *sums, FILE *stream)
{
	g_autoptr(GString) events = g_string_new("events:");
	uint64_t totals[DW_SUM_MAX_COLUMNS] = { 0 };

	fputs("# callgrind format\nversion: 1\ncreator: dwell " DW_VERSION "\npositions: line\n",
	      stream);
	for (unsigned i = 0; i < sums->count; i++) {
		const struct dw_measure *measure = sums->measures[i];
		g_autofree char *name = event_name(measure);
		g_autofree char *summary = dw_text_printable(measure->summary);

		fprintf(stream, "event: %s : %s%s\n", name, summary,
			measure->unit == DW_CELL_NS ? " (ns)" : "");
		g_string_append_printf(events, " %s", name);
		for (unsigned row = 0; row < sums->rows->len; row++)
			totals[i] += g_array_index(sums->rows, struct dw_sum, row).amounts[i];
	}
	fprintf(stream, "%s\nsummary:", events->str);
	end_with_amounts(totals, sums->count, stream);
}

static struct dw_error *write_callgrind(struct dw_scan *scan, const struct dw_measure *measure,
					FILE *stream)
{
	struct dw_sums sums;

	DW_TRY(dw_sums_collect(scan, measure, &sums));

	g_autoptr(dw_places) places = dw_places_new(scan->trace);
	g_autoptr(GArray) routines_by_place = DW_SLOTS_NEW(uint32_t);
	struct graph graph = { scan, places, .routines = DW_KEYED_NEW(struct routine),
			       .costs = DW_KEYED_NEW(struct cost),
			       .routines_by_place = routines_by_place };

	dw_strings_init(&graph.strings);
	for (unsigned i = 0; i < sums.rows->len; i++)
		add_sum(&graph, &g_array_index(sums.rows, struct dw_sum, i), i + 1);
	write_head(&sums, stream);
	write_costs(&graph, sums.count, stream);

	dw_strings_clear(&graph.strings);
	dw_keyed_clear(&graph.routines);
	dw_keyed_clear(&graph.costs);
	for (unsigned kind = 0; kind < NAME_KIND_COUNT; kind++)
		dw_idmap_clear(&graph.written[kind]);
	return NULL;
}

const struct dw_export_format dw_export_callgrind = {
	.name = "callgrind",
	.summary = "costs of lines and calls, for KCachegrind",
	.write = write_callgrind,
};
