#include "analysis/stacks/functions.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/slots.h"
#include "base/idmap.h"

#define SUGGESTION_COUNT 5

struct span {
	uint32_t first, count;
};

struct dw_functions {
	const struct dw_trace *trace;
	GPtrArray *functions;
	GHashTable *text_ids; /* owns the names and paths */
	/* Both give a function's id plus one. */
	struct dw_idmap by_name_and_module, by_name;
	GArray *frame_spans; /* into frame_functions */
	GArray *frame_functions;
	size_t text_bytes;
};

struct dw_functions *dw_functions_new(const struct dw_trace *trace)
{
	struct dw_functions *functions = g_new(struct dw_functions, 1);

	*functions = (struct dw_functions){
		.trace = trace,
		.functions = g_ptr_array_new_with_free_func(g_free),
		.text_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.frame_spans = DW_SLOTS_NEW(struct span),
		.frame_functions = DW_SLOTS_NEW(uint32_t),
	};
	dw_functions_intern(functions, DW_FUNCTION_MARK, "all", "");
	return functions;
}

void dw_functions_free(struct dw_functions *functions)
{
	g_ptr_array_unref(functions->functions);
	g_hash_table_unref(functions->text_ids);
	dw_idmap_clear(&functions->by_name_and_module);
	dw_idmap_clear(&functions->by_name);
	g_array_unref(functions->frame_spans);
	g_array_unref(functions->frame_functions);
	g_free(functions);
}

uint32_t dw_functions_count(const struct dw_functions *functions)
{
	return functions->functions->len;
}

size_t dw_functions_size_bytes(const struct dw_functions *functions)
{
	size_t entries = functions->by_name.capacity + functions->by_name_and_module.capacity;

	return functions->text_bytes + entries * sizeof(struct dw_idmap_entry) +
	       functions->functions->len * sizeof(struct dw_function) +
	       functions->frame_spans->len * sizeof(struct span) +
	       functions->frame_functions->len * sizeof(uint32_t);
}

const struct dw_function *dw_functions_get(const struct dw_functions *functions, uint32_t id)
{
	return functions->functions->pdata[id];
}

/* Returns the text's id, and points *text at the copy that is kept. */
static uint32_t intern_text(struct dw_functions *functions, const char **text)
{
	void *kept = NULL;
	void *id = NULL;

	if (!g_hash_table_lookup_extended(functions->text_ids, *text, &kept, &id)) {
		kept = g_strdup(*text);
		functions->text_bytes += strlen(kept) + 1;
		id = GUINT_TO_POINTER(g_hash_table_size(functions->text_ids));
		g_hash_table_insert(functions->text_ids, kept, id);
	}
	*text = kept;
	return GPOINTER_TO_UINT(id);
}

static const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

uint32_t dw_functions_intern(struct dw_functions *functions, enum dw_function_kind kind,
			     const char *name, const char *module_path)
{
	uint64_t name_key = (uint64_t)kind << 32 | intern_text(functions, &name);
	uint32_t module_key = intern_text(functions, &module_path);
	uint32_t next = functions->functions->len + 1;
	uint32_t id = dw_idmap_intern(&functions->by_name_and_module, name_key, module_key, next);

	if (id == next) {
		struct dw_function function = {
			.name = name,
			.module = base_name(module_path),
			.kind = kind,
			.namesake = dw_idmap_intern(&functions->by_name, name_key, 0, next) - 1,
		};

		g_ptr_array_add(functions->functions, g_memdup2(&function, sizeof(function)));
	}
	return id - 1;
}

uint32_t dw_functions_stand_in(struct dw_functions *functions, uint32_t stack)
{
	if (stack == DW_STACK_COMPLETE)
		return dw_functions_intern(functions, DW_FUNCTION_USER, "[unknown]", "");
	return dw_functions_intern(
		functions, DW_FUNCTION_MARK,
		dw_stack_is_unsampled(stack) ? DW_UNSAMPLED_NAME : DW_INCOMPLETE_NAME, "");
}

/* Only in a file does an offset identify code. Elsewhere, all that is known is the module. */
static char *name_by_place(const struct dw_module *module, uint64_t offset)
{
	if (module->kind == DW_MODULE_ELF || module->kind == DW_MODULE_UNREAD)
		return g_strdup_printf("%s+0x%" PRIx64, base_name(module->path), offset);
	if (module->kind == DW_MODULE_UNKNOWN || !*module->path)
		return g_strdup("[unknown]");
	if (module->kind == DW_MODULE_NAMED && *module->path != '[')
		return g_strdup_printf("[%s]", base_name(module->path));
	return g_strdup(module->path);
}

static struct span resolve_frame(struct dw_functions *functions, struct dw_frame frame)
{
	const struct dw_module *module = dw_trace_module(functions->trace, frame.module);
	const struct dw_location *location = dw_trace_location(functions->trace, frame);
	uint32_t name_count = location ? location->name_count : 0;
	struct span span = { functions->frame_functions->len, MAX(name_count, 1) };
	enum dw_function_kind kind =
		module->kind == DW_MODULE_KERNEL ? DW_FUNCTION_KERNEL : DW_FUNCTION_USER;

	for (uint32_t i = 0; i < span.count; i++) {
		const char *name = i < name_count ? location->names[i].function : "";
		g_autofree char *place = NULL;

		if (!*name)
			name = place = name_by_place(module, location ? location->function_start
								      : frame.offset);

		uint32_t id = dw_functions_intern(functions, kind, name, module->path);
		struct dw_function *function = functions->functions->pdata[id];

		function->is_script = module->kind == DW_MODULE_SCRIPT;
		g_array_append_val(functions->frame_functions, id);
	}
	return span;
}

const uint32_t *dw_functions_at(struct dw_functions *functions, uint32_t frame, uint32_t *count)
{
	struct span *span = DW_SLOT(functions->frame_spans, struct span, frame);

	if (!span->count)
		*span = resolve_frame(functions, dw_trace_frame(functions->trace, frame));
	*count = span->count;
	return &g_array_index(functions->frame_functions, uint32_t, span->first);
}

static bool is_exactly(const char *name, const char *wanted)
{
	return !strcmp(name, wanted);
}

/* "parse" also means "json::parse(char const*)" and "parse<int>". */
static bool is_named(const char *name, const char *wanted)
{
	for (const char *at = name; *at && (at = strstr(at, wanted)); at++)
		if ((at == name || strchr(": .", at[-1])) && strchr("(<", at[strlen(wanted)]) &&
		    (size_t)(at - name) < strcspn(name, "("))
			return true;
	return false;
}

static bool contains(const char *name, const char *wanted)
{
	return strcasestr(name, wanted);
}

/* The ids of the matching functions, one for each distinct name. */
static GArray *find_names(const struct dw_functions *functions, const char *wanted)
{
	static bool (*const matchers[])(const char *, const char *) = { is_exactly, is_named,
									contains };
	GArray *found = g_array_new(FALSE, FALSE, sizeof(uint32_t));

	for (size_t i = 0; i < G_N_ELEMENTS(matchers) && !found->len; i++) {
		for (uint32_t id = 1; id < dw_functions_count(functions); id++) {
			const struct dw_function *function = dw_functions_get(functions, id);

			if (function->namesake != id || !matchers[i](function->name, wanted))
				continue;
			g_array_append_val(found, id);
			if (matchers[i] == is_exactly)
				break;
		}
	}
	return found;
}

struct dw_error *dw_functions_resolve(const struct dw_functions *functions, const char **name)
{
	g_autoptr(GArray) found = find_names(functions, *name);
	g_autoptr(GString) list = g_string_new(NULL);

	if (!found->len)
		return dw_error_new("no stack has a function like '%s'; "
				    "'dwell report functions' lists them",
				    *name);
	if (found->len == 1) {
		*name = dw_functions_get(functions, g_array_index(found, uint32_t, 0))->name;
		return NULL;
	}
	for (unsigned i = 0; i < MIN(found->len, SUGGESTION_COUNT); i++)
		g_string_append_printf(
			list, "\n  %s",
			dw_functions_get(functions, g_array_index(found, uint32_t, i))->name);
	return dw_error_new("'%s' matches %u functions; give one in full, such as:%s", *name,
			    found->len, list->str);
}

const char *dw_stack_root_name(enum dw_stack_root root)
{
	static const char *const names[DW_STACK_ROOT_COUNT] = {
		[DW_STACK_COMPLETE] = "complete", [DW_STACK_TOO_DEEP] = "too_deep",
		[DW_STACK_NO_RULE] = "no_rule",   [DW_STACK_UNREADABLE] = "unreadable",
		[DW_STACK_STALE] = "stale",       [DW_STACK_NOT_TAKEN] = "not_taken",
	};

	return names[root] ? names[root] : "other";
}
