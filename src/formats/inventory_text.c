#include <stdarg.h>

#include "analysis/stacks/functions.h"
#include "formats/inventory.h"

__attribute__((format(printf, 3, 4))) static void say(struct dw_table *table, const char *topic,
						      const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	DW_TABLE_ADD(table, { .text = topic }, { .text = text });
}

static void describe_header(struct dw_table *table, const struct dw_trace_info *info)
{
	const struct dw_trace_header *header = &info->header;
	g_autoptr(GDateTime) start =
		g_date_time_new_from_unix_local((gint64)(header->start_unix_ns / 1000000000));
	g_autofree char *date = g_date_time_format(start, "%F %T %z");
	g_autoptr(GString) types = g_string_new(NULL);

	for (const struct dw_source_kind *kind = dw_source_kinds; kind->name; kind++) {
		if (!(header->sources & kind->source))
			continue;
		g_string_append_printf(types, "%s%s", types->len ? ", " : "", kind->name);
		if (kind->source == DW_SOURCE_SAMPLE && header->sample_hz)
			g_string_append_printf(types, " at %u Hz", header->sample_hz);
	}
	if (*header->origin)
		say(table, "Imported", "from %s", header->origin);
	if (header->start_unix_ns || info->duration_ns)
		say(table, "Recorded", "%s%s%s", dw_duration_format(info->duration_ns).text,
		    header->start_unix_ns ? " from " : "", header->start_unix_ns ? date : "");
	say(table, "File", "%s, format %u, %s", dw_size_format(info->size_bytes).text,
	    info->format_version, info->finished ? "finished" : "cut off");
	if (!*header->origin)
		say(table, "Machine", "%s%sLinux %s, %u CPUs", header->host,
		    *header->host ? ", " : "", header->kernel_release, header->cpu_count);
	if (*header->scope)
		say(table, "Scope", "%s", header->scope);
	say(table, "Types", "%s", types->str);
	for (unsigned i = 0; i < header->measure_count; i++)
		say(table, i ? "" : "Measures", "%s", header->measures[i].name);
}

static void describe_by_type(struct dw_table *table, const char *topic, const uint64_t *counts,
			     unsigned type_count)
{
	uint64_t total = 0;

	for (unsigned type = 0; type < type_count; type++)
		total += counts[type];
	say(table, topic, "%s", total ? dw_count_format(total).text : "none");
	for (unsigned type = 0; type < type_count; type++)
		if (counts[type])
			say(table, "", "%11s %s", dw_count_format(counts[type]).text,
			    dw_loss_name(type));
}

static void describe_stacks(struct dw_table *table, const struct dw_inventory *inventory)
{
	uint64_t total = inventory->stacks;

	if (!total) {
		say(table, "Stacks", "none");
		return;
	}

	g_autofree char *in_program = g_strdup_printf(
		", %s in the program", dw_share_format(inventory->heap_stacks, total).text);

	say(table, "Stacks", "%s: %s complete, %s finished in the kernel%s",
	    dw_count_format(total).text,
	    dw_share_format(total - inventory->incomplete_stacks, total).text,
	    dw_share_format(inventory->stacks_finished_in_kernel, total).text,
	    inventory->heap_stacks ? in_program : "");
	for (unsigned root = DW_STACK_COMPLETE + 1; root < DW_STACK_ROOT_COUNT; root++)
		if (inventory->stacks_by_root[root])
			say(table, "", "%11s incomplete: %s",
			    dw_count_format(inventory->stacks_by_root[root]).text,
			    dw_stack_root_name(root));
}

struct dw_table *dw_inventory_describe(const struct dw_inventory *inventory,
				       const struct dw_scan *scan)
{
	static const struct dw_column columns[] = {
		{ "topic", "", DW_CELL_TEXT },
		{ "text", "", DW_CELL_TEXT, DW_ROLE_NAME },
	};
	struct dw_table *table = dw_table_new(columns, G_N_ELEMENTS(columns));

	describe_header(table, dw_trace_info(scan->trace));
	describe_by_type(table, "Events", inventory->events_by_type, DW_EVENT_TYPE_COUNT);
	describe_by_type(table, "Lost", scan->losses.lost, G_N_ELEMENTS(scan->losses.lost));
	describe_by_type(table, "Skipped", scan->losses.skipped,
			 G_N_ELEMENTS(scan->losses.skipped));
	if (dw_trace_is_imported(scan->trace))
		say(table, "Stacks", "%s, of which %s are marked as incomplete",
		    dw_count_format(inventory->stacks).text,
		    dw_count_format(inventory->incomplete_stacks).text);
	else
		describe_stacks(table, inventory);
	say(table, "Processes", "%s", dw_count_format(inventory->process_count).text);
	say(table, "Threads", "%s", dw_count_format(inventory->threads->row_count).text);
	return table;
}
