#include "analysis/memory/ledger_views.h"

#include <string.h>

#include "analysis/slots.h"
#include "analysis/stacks/sites.h"

/* Stacks whose innermost functions are the same up to this many share a row. */
#define SITE_FUNCTIONS 4

struct call_site {
	uint32_t functions[SITE_FUNCTIONS]; /* innermost first */
	unsigned function_count;
	struct dw_allocations sum;
};

struct site_reading {
	struct call_site site;
	const char *application; /* its innermost function, until that is reached */
	bool last_is_internal, is_in_kernel;
};

/*
 * Of the runtime's functions, only the one that the application called is kept: a container's
 * insides would fill the site. For the kernel's memory it is the one that made the syscall. Returns
 * false once the site is whole.
 */
static bool read_function(struct site_reading *reading, uint32_t id,
			  const struct dw_function *function)
{
	struct call_site *site = &reading->site;

	if (!g_strcmp0(function->name, reading->application))
		reading->application = NULL;
	if (!site->function_count && g_str_has_prefix(function->name, "operator new"))
		return true;

	/* A function without a name may be the application's. */
	bool is_internal = reading->application && function->kind == DW_FUNCTION_USER &&
			   !strstr(function->name, "+0x");

	reading->is_in_kernel |= function->kind != DW_FUNCTION_USER && !site->function_count;
	if (is_internal && reading->last_is_internal && reading->is_in_kernel)
		return true;
	site->function_count -= is_internal && reading->last_is_internal;
	if (site->function_count == SITE_FUNCTIONS)
		return false;
	site->functions[site->function_count++] = id;
	reading->last_is_internal = is_internal;
	return !g_str_equal(function->name, "main");
}

static struct call_site call_site_of(struct dw_functions *functions, struct dw_sites *sites,
				     const struct dw_trace *trace, uint32_t stack)
{
	struct site_reading reading = { .application = dw_sites_name(
						sites, dw_sites_get(sites, stack).function) };

	for (; stack >= DW_STACK_ROOT_COUNT; stack = dw_trace_stack(trace, stack).caller) {
		uint32_t count = 0;
		const uint32_t *ids =
			dw_functions_at(functions, dw_trace_stack(trace, stack).frame, &count);

		for (uint32_t i = 0; i < count; i++) {
			if (!read_function(&reading, ids[i], dw_functions_get(functions, ids[i])))
				return reading.site;
		}
	}
	return reading.site;
}

static GArray *gather_call_sites(const struct dw_ledger *ledger, struct dw_functions *functions,
				 const struct dw_trace *trace)
{
	GArray *sites = DW_SLOTS_NEW(struct call_site);
	struct dw_sites *applications = dw_sites_new(trace);
	struct dw_idmap paths = { 0 }, rows = { 0 };

	for (uint32_t i = 0; i < dw_ledger_site_count(ledger); i++) {
		struct dw_allocation_site figures = dw_ledger_site(ledger, i);
		struct call_site site = call_site_of(functions, applications, trace, figures.stack);
		uint32_t path = 0;

		for (unsigned depth = 0; depth < site.function_count; depth++)
			path = dw_idmap_intern(&paths, path, site.functions[depth],
					       (uint32_t)paths.count + 1);

		uint32_t row = dw_idmap_intern(&rows, path, 0, sites->len + 1) - 1;

		if (row == sites->len)
			g_array_append_val(sites, site);
		dw_allocations_add(&g_array_index(sites, struct call_site, row).sum, &figures.sum);
	}
	dw_sites_free(applications);
	dw_idmap_clear(&paths);
	dw_idmap_clear(&rows);
	return sites;
}

static void add_site_row(struct dw_table *table, const struct dw_functions *functions,
			 const struct call_site *site)
{
	const struct dw_allocations *sum = &site->sum;
	struct dw_function innermost = { "[unknown]", "" };

	if (site->function_count)
		innermost = *dw_functions_get(functions, site->functions[0]);

	g_autoptr(GString) path = g_string_new(innermost.name);

	for (unsigned i = 1; i < site->function_count; i++)
		g_string_append_printf(path, " < %s",
				       dw_functions_get(functions, site->functions[i])->name);
	DW_TABLE_ADD(table, { sum->peak_bytes }, { sum->leaked_bytes }, { sum->leaked_count },
		     { sum->bytes }, { sum->count }, { sum->short_lived },
		     { .text = innermost.name }, { .text = innermost.module },
		     { .text = path->str });
}

char *dw_ledger_describe(const struct dw_ledger *ledger)
{
	struct dw_allocations total = dw_ledger_total(ledger);

	return g_strdup_printf(
		"%s %s of %s; peak %s at %s; %s not freed", dw_count_format(total.count).text,
		g_dngettext(NULL, "allocation", "allocations", total.count),
		dw_size_format(total.bytes).text, dw_size_format(total.peak_bytes).text,
		dw_duration_format(dw_ledger_peak_ns(ledger)).text,
		dw_size_format(total.leaked_bytes).text);
}

static uint64_t highest_step(const struct dw_ledger_step *steps)
{
	uint64_t highest = 0;

	for (unsigned i = 0; i < DW_LEDGER_STEPS; i++)
		highest = MAX(highest, steps[i].live_bytes);
	return highest;
}

static char *caption_with_graph(struct dw_ledger *ledger)
{
	static const char *const bars[] = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	const struct dw_ledger_step *steps = dw_ledger_steps(ledger);
	uint64_t highest = MAX(highest_step(steps), 1);
	g_autofree char *totals = dw_ledger_describe(ledger);
	GString *caption = g_string_new(totals);

	g_string_append(caption, "\nLive over time: |");
	for (unsigned i = 0; i < DW_LEDGER_STEPS; i++) {
		__uint128_t eighths = (__uint128_t)steps[i].live_bytes * (G_N_ELEMENTS(bars) - 1);

		g_string_append(caption, bars[(eighths + highest - 1) / highest]);
	}
	return g_string_free(g_string_append_c(caption, '|'), FALSE);
}

struct dw_table *dw_ledger_sites_table(struct dw_ledger *ledger, const struct dw_trace *trace)
{
	enum {
		PEAK = 0,
		BYTES = 3
	};
	static const struct dw_column columns[] = {
		[PEAK] = { "peak_bytes", "At peak", DW_CELL_BYTES },
		{ "leaked_bytes", "Not freed", DW_CELL_BYTES },
		{ "leaks", NULL, DW_CELL_COUNT },
		[BYTES] = { "bytes", "Allocated", DW_CELL_BYTES },
		{ "allocations", "Calls", DW_CELL_COUNT },
		{ "short_lived", "Short-lived", DW_CELL_COUNT },
		{ "function", NULL, DW_CELL_TEXT },
		{ "module", NULL, DW_CELL_TEXT },
		{ "stack", "Function < callers", DW_CELL_TEXT, DW_ROLE_NAME },
	};
	struct dw_table *table = dw_table_new(columns, G_N_ELEMENTS(columns));
	struct dw_functions *functions = dw_functions_new(trace);
	g_autoptr(GArray) sites = gather_call_sites(ledger, functions, trace);

	for (unsigned i = 0; i < sites->len; i++)
		add_site_row(table, functions, &g_array_index(sites, struct call_site, i));
	dw_functions_free(functions);
	dw_table_sort(table, BYTES);
	dw_table_sort(table, PEAK);
	table->caption = caption_with_graph(ledger);
	return table;
}

struct dw_table *dw_ledger_steps_table(struct dw_ledger *ledger)
{
	static const struct dw_column columns[] = {
		{ "time_ns", "From", DW_CELL_NS },
		{ "live_bytes", "Most live", DW_CELL_BYTES },
		{ NULL, "Of peak", DW_CELL_SHARE },
		{ "bytes", "Allocated", DW_CELL_BYTES },
		{ "allocations", "Calls", DW_CELL_COUNT },
	};
	struct dw_table *table = dw_table_new(columns, G_N_ELEMENTS(columns));
	const struct dw_ledger_step *steps = dw_ledger_steps(ledger);

	for (const struct dw_ledger_step *step = steps; step < steps + DW_LEDGER_STEPS; step++)
		DW_TABLE_ADD(table, { step->start_ns }, { step->live_bytes }, { step->live_bytes },
			     { step->bytes }, { step->count });
	table->whole = highest_step(steps);
	table->caption = dw_ledger_describe(ledger);
	return table;
}

struct measuring {
	const struct dw_ledger *ledger;
	struct dw_profile *profile;
	size_t figure;
};

void *dw_ledger_measure(const struct dw_ledger *ledger, struct dw_profile *profile, size_t figure)
{
	struct measuring *measuring = g_new(struct measuring, 1);

	*measuring = (struct measuring){ ledger, profile, figure };
	dw_scan_observe(profile->scan,
			(struct dw_observer){ .state = measuring, .free_state = g_free });
	return measuring;
}

void dw_ledger_finish_measure(void *state)
{
	const struct measuring *measuring = state;

	for (uint32_t i = 0; i < dw_ledger_site_count(measuring->ledger); i++) {
		struct dw_allocation_site site = dw_ledger_site(measuring->ledger, i);

		dw_profile_add(measuring->profile, site.thread_name, site.stack,
			       G_STRUCT_MEMBER(uint64_t, &site.sum, measuring->figure));
	}
}
