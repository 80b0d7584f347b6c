#include "analysis/stacks/functions.h"
#include "formats/inventory.h"
#include "formats/render.h"

static void put_header(json_object *object, const struct dw_trace_info *info)
{
	const struct dw_trace_header *header = &info->header;
	json_object *types = json_object_new_array();

	for (const struct dw_source_kind *kind = dw_source_kinds; kind->name; kind++)
		if (header->sources & kind->source)
			json_object_array_add(types, json_object_new_string(kind->name));

	dw_json_put_number(object, "format_version", info->format_version);
	json_object_object_add(object, "finished", json_object_new_boolean(info->finished));
	dw_json_put_number(object, "duration_ns", info->duration_ns);
	dw_json_put_number(object, "size_bytes", info->size_bytes);
	dw_json_put_number(object, "start_monotonic_ns", header->start_monotonic_ns);
	dw_json_put_number(object, "start_unix_ns", header->start_unix_ns);
	json_object_object_add(object, "kernel", dw_json_string(header->kernel_release));
	json_object_object_add(object, "host", dw_json_string(header->host));
	json_object_object_add(object, "scope", dw_json_string(header->scope));
	json_object_object_add(object, "imported_from",
			       *header->origin ? dw_json_string(header->origin) : NULL);
	if (*header->origin) {
		json_object *measures = json_object_new_array();

		for (unsigned i = 0; i < header->measure_count; i++)
			json_object_array_add(measures, dw_json_string(header->measures[i].name));
		json_object_object_add(object, "measures", measures);
	}
	dw_json_put_number(object, "cpu_count", header->cpu_count);
	json_object_object_add(object, "types", types);
	dw_json_put_number(object, "sample_hz", header->sample_hz);
	json_object_object_add(object, "command_pid",
			       header->command_pid ? json_object_new_uint64(header->command_pid)
						   : NULL);
}

/* Each recorded source is there even at 0, so that scripts can tell "none" from "not recorded". */
static void put_losses(json_object *object, const uint64_t *counts, unsigned sources)
{
	for (const struct dw_source_kind *kind = dw_source_kinds; kind->name; kind++)
		if (sources & kind->source)
			dw_json_put_number(object, kind->name, 0);
	for (unsigned type = 0; type <= DW_EVENT_TYPE_COUNT; type++)
		if (counts[type])
			dw_json_put_number(object, dw_loss_name(type), counts[type]);
}

static void put_stacks(json_object *object, const struct dw_inventory *inventory)
{
	dw_json_put_number(object, "total", inventory->stacks);
	dw_json_put_number(object, "incomplete", inventory->incomplete_stacks);
	dw_json_put_number(object, "in_kernel", inventory->stacks_finished_in_kernel);

	json_object *reasons = dw_json_put_object(object, "incomplete_by_reason");

	/* Reasons from a later version share a name. */
	for (unsigned root = DW_STACK_COMPLETE + 1; root < DW_STACK_ROOT_COUNT; root++) {
		const char *name = dw_stack_root_name(root);
		uint64_t before = json_object_get_uint64(json_object_object_get(reasons, name));

		dw_json_put_number(reasons, name, before + inventory->stacks_by_root[root]);
	}
}

void dw_inventory_write_json(const struct dw_inventory *inventory, const struct dw_scan *scan,
			     FILE *stream)
{
	const struct dw_trace_info *info = dw_trace_info(scan->trace);
	g_autoptr(json_object) object = json_object_new_object();

	put_header(object, info);
	dw_json_put_number(object, "event_count", inventory->events);

	json_object *event_counts = dw_json_put_object(object, "events");

	for (unsigned type = 0; type < DW_EVENT_TYPE_COUNT; type++)
		if (dw_scan_has_sources(scan, dw_event_kinds[type].source))
			dw_json_put_number(event_counts, dw_event_kinds[type].name,
					   inventory->events_by_type[type]);
	put_losses(dw_json_put_object(object, "lost"), scan->losses.lost, info->header.sources);
	put_losses(dw_json_put_object(object, "skipped"), scan->losses.skipped,
		   info->header.sources);
	put_stacks(dw_json_put_object(object, "stacks"), inventory);
	dw_json_put_number(object, "process_count", inventory->process_count);
	json_object_object_add(object, "threads", dw_table_to_json(inventory->threads));
	fprintf(stream, "%s\n",
		json_object_to_json_string_ext(object, DW_JSON_FLAGS | JSON_C_TO_STRING_PRETTY |
							       JSON_C_TO_STRING_SPACED));
}
