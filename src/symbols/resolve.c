#include "symbols/resolve.h"

#include "base/user.h"
#include "symbols/binary.h"
#include "symbols/debuginfod.h"

struct resolver {
	struct dw_trace *trace;
	const struct dw_resolve_options *options;
	struct dw_debuginfod *servers;
	struct dw_debug_search *search;
	struct dw_resolve_result result;
};

static bool has_name(const struct dw_location *location)
{
	return location && location->name_count &&
	       location->names[location->name_count - 1].function[0];
}

static bool has_line(const struct dw_location *location)
{
	for (uint32_t i = 0; location && i < location->name_count; i++) {
		if (location->names[i].line)
			return true;
	}
	return false;
}

/* Returns whether the frame now has a name. */
static bool resolve_frame(struct resolver *resolver, struct dw_binary *binary,
			  struct dw_frame frame)
{
	const struct dw_location *old = dw_trace_location(resolver->trace, frame);
	struct dw_location found = { frame, old ? old->function_start : frame.offset };
	g_autoptr(GArray) names = g_array_new(false, false, sizeof(struct dw_name));

	dw_binary_locate(binary, &found, names);
	found.names = (const struct dw_name *)names->data;
	if (!found.name_count || (has_line(old) && !has_line(&found)))
		return has_name(old);
	if (has_name(old) && !has_name(&found))
		g_array_index(names, struct dw_name, names->len - 1).function =
			old->names[old->name_count - 1].function;

	bool gains_name = has_name(&found) && !has_name(old);
	bool gains_line = has_line(&found) && !has_line(old);
	bool is_named = has_name(&found);

	resolver->result.gained_names += gains_name;
	resolver->result.gained_lines += gains_line;
	if (gains_name || gains_line)
		dw_trace_set_location(resolver->trace, &found);
	return is_named;
}

static char *explain_lack(const struct resolver *resolver, const struct dw_module *module)
{
	int failure = resolver->servers ? dw_debuginfod_take_failure(resolver->servers) : 0;

	if (!module->build_id[0])
		return g_strdup("it has no build id to match a file by");
	if (failure)
		return g_strdup_printf("debuginfod failed: %s", g_strerror(failure));
	return g_strdup_printf("nothing found for build id %s names them", module->build_id);
}

static void resolve_module(struct resolver *resolver, const struct dw_module *module,
			   const GArray *frames)
{
	struct dw_binary *binary = NULL;
	uint32_t unnamed = 0;

	if (module->build_id[0])
		binary = dw_binary_new(
			dw_debug_search_module(resolver->search, module->path, module->build_id),
			module->path, module->build_id, resolver->search);
	for (unsigned i = 0; i < frames->len; i++) {
		struct dw_frame frame = g_array_index(frames, struct dw_frame, i);

		unnamed += binary ? !resolve_frame(resolver, binary, frame)
				  : !has_name(dw_trace_location(resolver->trace, frame));
	}
	dw_binary_free(binary);
	resolver->result.unnamed += unnamed;

	g_autofree char *reason = explain_lack(resolver, module);

	if (unnamed && resolver->options->on_lacking)
		resolver->options->on_lacking(resolver->options->context, module, unnamed, reason);
}

/* From module ids to the frames that are worth looking up. */
static GHashTable *group_frames(struct resolver *resolver)
{
	GHashTable *groups = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);

	for (uint32_t id = 1; id < dw_trace_frame_count(resolver->trace); id++) {
		struct dw_frame frame = dw_trace_frame(resolver->trace, id);
		const struct dw_location *known = dw_trace_location(resolver->trace, frame);

		if (dw_trace_module(resolver->trace, frame.module)->kind != DW_MODULE_ELF)
			continue;
		resolver->result.frames++;
		if (known &&
		    (!resolver->options->improve || (has_name(known) && has_line(known)))) {
			resolver->result.unnamed += !has_name(known);
			continue;
		}

		GArray *frames = g_hash_table_lookup(groups, GUINT_TO_POINTER(frame.module));

		if (!frames) {
			frames = g_array_new(false, false, sizeof(frame));
			g_hash_table_insert(groups, GUINT_TO_POINTER(frame.module), frames);
		}
		g_array_append_val(frames, frame);
	}
	return groups;
}

static void resolve_group(void *module, void *frames, void *context)
{
	struct resolver *resolver = context;

	resolve_module(resolver, dw_trace_module(resolver->trace, GPOINTER_TO_UINT(module)),
		       frames);
}

static bool skip_event(void *context, const struct dw_event *event)
{
	return true;
}

struct dw_error *dw_resolve_names(struct dw_trace *trace, const struct dw_resolve_options *options,
				  struct dw_resolve_result *result)
{
	static const struct dw_resolve_options defaults = { 0 };
	g_autoptr(dw_debuginfod) servers = NULL;

	options = options ? options : &defaults;
	DW_TRY(dw_trace_read(trace, 0, UINT64_MAX, skip_event, NULL));
	if (options->debuginfod)
		DW_TRY(dw_debuginfod_open(&servers));

	g_autoptr(dw_debug_search) search = dw_debug_search_new(options->debug_dirs, servers);
	struct resolver resolver = { trace, options, servers, search };
	g_autoptr(GHashTable) groups = group_frames(&resolver);

	if (dw_user_is_stranger(dw_trace_info(trace)->owner_uid))
		dw_debug_search_act_for(search, dw_trace_info(trace)->owner_uid);
	g_hash_table_foreach(groups, resolve_group, &resolver);
	if (result)
		*result = resolver.result;
	return NULL;
}
