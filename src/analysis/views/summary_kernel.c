/* The summary's section on what the kernel was asked for: a line for each type that was recorded.
 */
#include "analysis/lapse.h"
#include "analysis/slots.h"
#include "analysis/views/summary.h"

/* The events of one syscall, path, mapping, device or slab cache. */
struct sum {
	uint32_t name;
	uint64_t count, ns, bytes;
};

static const struct line {
	enum dw_event_type type;
	const char *view;
	bool has_ns, has_bytes;
} lines[] = {
	{ DW_EVENT_SYSCALL, "syscalls", .has_ns = true },
	{ DW_EVENT_FILESYSTEM, "files", .has_ns = true, .has_bytes = true },
	{ DW_EVENT_PAGE_FAULT, "faults", .has_ns = true },
	{ DW_EVENT_IO, "io", .has_ns = true, .has_bytes = true },
	{ DW_EVENT_KMALLOC, "kmalloc", .has_bytes = true },
};

static void add_sum(struct sum *sum, struct sum more)
{
	*sum = (struct sum){ more.name, sum->count + more.count, sum->ns + more.ns,
			     sum->bytes + more.bytes };
}

static void see_lapse(void *sums, const struct dw_lapse *lapse)
{
	add_sum(DW_KEYED(sums, struct sum, lapse->name, 0),
		(struct sum){ lapse->name, lapse->counts, lapse->ns, lapse->bytes });
}

static void see_allocation(void *sums, const struct dw_sighting *sighting)
{
	const struct dw_kmalloc_fields *call = &sighting->event->kmalloc;

	if (sighting->selected)
		add_sum(DW_KEYED(sums, struct sum, call->cache, 0),
			(struct sum){ call->cache, 1, 0, call->size_bytes });
}

static void *watch(struct dw_scan *scan)
{
	struct dw_keyed **sums = g_new0(struct dw_keyed *, G_N_ELEMENTS(lines));

	dw_scan_observe(scan, (struct dw_observer){ .state = sums, .free_state = g_free });
	for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
		enum dw_event_type type = lines[i].type;

		if (!dw_scan_has_sources(scan, dw_event_kinds[type].source))
			continue;
		sums[i] = dw_keyed_new(sizeof(struct sum));
		if (lines[i].has_ns)
			dw_lapses_watch(scan, type, see_lapse, sums[i], dw_keyed_free);
		else
			dw_scan_observe(scan,
					(struct dw_observer){ DW_EVENT_BIT(type), see_allocation,
							      sums[i], dw_keyed_free });
	}
	return sums;
}

static uint64_t weight_of(const struct dw_scan *scan, const struct line *line,
			  const struct sum *sum)
{
	if (dw_scan_lacks_bpf(scan))
		return sum->count;
	return line->has_ns ? sum->ns : sum->bytes;
}

static void add_line(struct dw_table *table, const struct dw_scan *scan, const struct line *line,
		     const struct dw_keyed *sums)
{
	const struct sum *top = DW_KEYED_AT(sums, struct sum, 0);
	struct sum all = { 0 };

	for (unsigned i = 0; i < sums->slots->len; i++) {
		const struct sum *sum = DW_KEYED_AT(sums, struct sum, i);

		add_sum(&all, *sum);
		if (weight_of(scan, line, sum) > weight_of(scan, line, top))
			top = sum;
	}

	const char *name = dw_scan_task_name(scan, top->name);
	g_autofree char *text = g_strdup_printf(
		"%s %s",
		dw_share_format(weight_of(scan, line, top), weight_of(scan, line, &all)).text,
		name);

	DW_TABLE_ADD(table, { line->has_ns ? dw_scan_if_bpf(scan, all.ns) : DW_CELL_UNKNOWN },
		     { all.count }, { line->has_bytes ? all.bytes : DW_CELL_UNKNOWN },
		     { .text = line->view }, { .text = name }, { .text = text });
}

static struct dw_table *build(const struct dw_summary *summary, void *state)
{
	static const struct dw_column columns[] = {
		{ "total_ns", "Time", DW_CELL_NS },
		{ "count", "Count", DW_CELL_COUNT },
		{ "bytes", "Bytes", DW_CELL_BYTES },
		{ "view", "Report", DW_CELL_TEXT, DW_ROLE_WORD },
		{ "largest", NULL, DW_CELL_TEXT },
		{ NULL, "Largest part", DW_CELL_TEXT, DW_ROLE_NAME },
	};
	struct dw_table *table = dw_table_new(columns, G_N_ELEMENTS(columns));
	struct dw_keyed *const *sums = state;

	for (size_t i = 0; i < G_N_ELEMENTS(lines); i++)
		if (sums[i] && sums[i]->slots->len)
			add_line(table, summary->scan, &lines[i], sums[i]);
	if (!table->row_count)
		g_clear_pointer(&table, dw_table_free);
	return table;
}

const struct dw_summary_section dw_summary_kernel = {
	.name = "kernel",
	.watch = watch,
	.build = build,
};
