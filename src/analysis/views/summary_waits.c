/* The summary's section on waiting. It takes the critical path, on which no idle thread lies. */
#include "analysis/path/why.h"
#include "analysis/slots.h"
#include "analysis/views/summary.h"

#define TOP_WAITS 3
#define MIN_PERCENT 2

struct cost {
	uint64_t ns;
	const struct dw_finding *longest;
};

/* A wait costs the time spent in it, and the time that others took while it lasted. */
static GArray *sum_waits(const GArray *findings)
{
	GArray *costs = DW_SLOTS_NEW(struct cost);

	for (unsigned i = 0; i < findings->len; i++) {
		const struct dw_finding *finding = &g_array_index(findings, struct dw_finding, i);
		const struct dw_wait *wait = finding->wait ? finding->wait : finding->via;

		if (!wait)
			continue;

		struct cost *cost = DW_SLOT(costs, struct cost, wait->group);

		cost->ns += finding->ns;
		if (!cost->longest)
			cost->longest = finding;
	}
	return costs;
}

static char *describe_cost(const struct dw_wait *wait, const struct dw_finding *finding)
{
	g_autofree char *name = dw_wait_phrase(wait);

	if (finding->errand)
		return g_strdup_printf("%s, by %s for %s", name, finding->who, finding->errand);
	if (!finding->wait && finding->leg.state == DW_STATE_RUNNING &&
	    !dw_stack_is_unsampled(finding->leg.stack))
		return g_strdup_printf("%s, while %s ran %s", name, finding->who,
				       finding->function);
	if (finding->wait && finding->function && !g_str_has_suffix(name, finding->function))
		return g_strdup_printf("%s, in %s", name, finding->function);
	return g_steal_pointer(&name);
}

static struct dw_table *build_waits(const struct dw_summary *summary, void *state)
{
	const struct dw_path *path = summary->path;
	static const struct dw_column columns[] = {
		{ "total_ns", "Wait", DW_CELL_NS },
		{ NULL, "%", DW_CELL_SHARE },
		{ "kind", "Kind", DW_CELL_TEXT, DW_ROLE_WORD },
		{ "name", NULL, DW_CELL_TEXT },
		{ NULL, "On the critical path", DW_CELL_TEXT },
	};
	struct dw_table *table = dw_table_new(columns, G_N_ELEMENTS(columns));
	g_autoptr(GArray) findings = dw_findings_merge(path, DW_MERGE_ALIKE);
	g_autoptr(GArray) costs = sum_waits(findings);

	for (unsigned id = 0; id < costs->len; id++) {
		const struct cost *cost = &g_array_index(costs, struct cost, id);
		const struct dw_wait *wait = dw_waits_get(path->waits, id);

		if (!cost->longest || cost->ns < path->total_ns / 100 * MIN_PERCENT)
			continue;

		g_autofree char *text = describe_cost(wait, cost->longest);

		DW_TABLE_ADD(table, { cost->ns }, { cost->ns }, { .text = wait->kind },
			     { .text = wait->name }, { .text = text });
	}
	table->whole = path->total_ns;
	dw_table_sort(table, 0);
	dw_table_truncate(table, TOP_WAITS);
	if (!table->row_count)
		g_clear_pointer(&table, dw_table_free);
	return table;
}

const struct dw_summary_section dw_summary_waits = {
	.name = "waits",
	.sources = DW_SOURCE_CONTEXT_SWITCH,
	.build = build_waits,
};
