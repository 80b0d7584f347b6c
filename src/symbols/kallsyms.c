#include "symbols/kallsyms.h"

#include <string.h>

#include "symbols/ranges.h"
#include "symbols/spelling.h"

/* The file gives no sizes, so a function runs to the next symbol, within reason. */
#define MAX_FUNCTION_BYTES (1 << 20)
#define MAX_LAST_FUNCTION_BYTES 8192

struct module {
	const char *name;
	uint64_t start;
};

struct symbol {
	const char *name; /* NULL where code ends */
	uint32_t module;
	enum dw_binding binding;
};

struct dw_kallsyms {
	char *text; /* the file, cut into strings in place */
	GArray *modules;
	GArray *symbols;
	struct dw_ranges ranges; /* to symbols */
};

static struct symbol *symbol_of(const struct dw_kallsyms *kallsyms, const struct dw_range *range)
{
	return &g_array_index(kallsyms->symbols, struct symbol, range->value);
}

static struct module *module_at(const struct dw_kallsyms *kallsyms, uint32_t index)
{
	return &g_array_index(kallsyms->modules, struct module, index);
}

/* A module's lines come together, so the search almost always ends at the latest. */
static uint32_t intern_module(struct dw_kallsyms *kallsyms, const char *name)
{
	struct module module = { name, UINT64_MAX };

	for (uint32_t i = kallsyms->modules->len; i-- > 0;) {
		if (strcmp(module_at(kallsyms, i)->name, name) == 0)
			return i;
	}
	g_array_append_val(kallsyms->modules, module);
	return kallsyms->modules->len - 1;
}

static bool is_function(char type, const char *name)
{
	if (type != 't' && type != 'T' && type != 'w' && type != 'W')
		return false;
	return name[0] != '_' || name[1] != 'e' ||
	       (strcmp(name, "_etext") != 0 && strcmp(name, "_einittext") != 0);
}

static enum dw_binding binding_of(char type)
{
	if (type == 't')
		return DW_BINDING_LOCAL;
	return type == 'T' ? DW_BINDING_GLOBAL : DW_BINDING_WEAK;
}

/* "ffffffffc0201000 t name\t[module]" */
static void add_line(struct dw_kallsyms *kallsyms, char *line)
{
	uint64_t address = 0;

	for (; g_ascii_isxdigit(*line); line++)
		address = address << 4 | (uint64_t)((*line & 0xf) + (*line > '9' ? 9 : 0));
	if (!address || line[0] != ' ' || !line[1] || line[2] != ' ')
		return;

	char *name = line + 3;
	size_t length = strcspn(name, "\t\r");
	struct symbol symbol = { .binding = binding_of(line[1]) };

	if (name[length] == '\t')
		symbol.module = intern_module(kallsyms, g_strchomp(name + length + 1));
	name[dw_symbol_stem_length(name, length)] = '\0';
	if (is_function(line[1], name)) {
		struct module *module = module_at(kallsyms, symbol.module);

		symbol.name = name;
		module->start = MIN(module->start, address);
	}
	dw_ranges_add(&kallsyms->ranges, address, address + MIN(MAX_FUNCTION_BYTES, ~address),
		      kallsyms->symbols->len);
	g_array_append_val(kallsyms->symbols, symbol);
}

/* What follows a module's last function may be code that was loaded since, or has no symbols. */
static void bound_last_functions(struct dw_kallsyms *kallsyms)
{
	struct dw_ranges *ranges = &kallsyms->ranges;
	const struct dw_range *next = NULL;

	for (size_t i = ranges->count; i-- > 0;) {
		struct dw_range *range = &ranges->items[i];

		if (i + 1 < ranges->count && range[1].start > range->start)
			next = range + 1;
		if (next && next->start <= range->end &&
		    symbol_of(kallsyms, next)->module == symbol_of(kallsyms, range)->module)
			continue;
		range->end = range->start + MIN(MAX_LAST_FUNCTION_BYTES, ~range->start);
	}
}

struct dw_error *dw_kallsyms_load(const char *path, struct dw_kallsyms **out)
{
	g_autoptr(GError) error = NULL;
	char *text;

	if (!g_file_get_contents(path, &text, NULL, &error))
		return dw_error_new(
			"cannot read the kernel's symbols: %s; check that /proc is mounted and that the kernel has CONFIG_KALLSYMS",
			error->message);

	struct dw_kallsyms *kallsyms = g_new0(struct dw_kallsyms, 1);

	kallsyms->text = text;
	kallsyms->modules = g_array_new(false, false, sizeof(struct module));
	kallsyms->symbols = g_array_new(false, false, sizeof(struct symbol));
	intern_module(kallsyms, "[kernel]");
	for (char *line = text, *end; (end = strchr(line, '\n')); line = end + 1) {
		*end = '\0';
		add_line(kallsyms, line);
	}
	if (!kallsyms->ranges.count) {
		dw_kallsyms_free(kallsyms);
		return dw_error_new(
			"%s hides the kernel's addresses; record as root, with the sysctl kernel.kptr_restrict at 0 or 1",
			path);
	}
	dw_ranges_sort(&kallsyms->ranges);
	bound_last_functions(kallsyms);
	dw_ranges_clip(&kallsyms->ranges);
	*out = kallsyms;
	return NULL;
}

void dw_kallsyms_free(struct dw_kallsyms *kallsyms)
{
	if (!kallsyms)
		return;
	dw_ranges_clear(&kallsyms->ranges);
	g_array_unref(kallsyms->symbols);
	g_array_unref(kallsyms->modules);
	g_free(kallsyms->text);
	g_free(kallsyms);
}

bool dw_kallsyms_find(const struct dw_kallsyms *kallsyms, uint64_t address,
		      struct dw_kernel_symbol *out)
{
	struct dw_alias best = { 0 };

	DW_RANGES_EACH (range, &kallsyms->ranges, address) {
		const struct symbol *symbol = symbol_of(kallsyms, range);
		const struct module *module = module_at(kallsyms, symbol->module);
		struct dw_alias alias = { symbol->name, symbol->binding };

		if (!alias.name || (best.name && !dw_alias_is_better(alias, best)))
			continue;
		best = alias;
		*out = (struct dw_kernel_symbol){
			.module = module->name,
			.function = symbol->name,
			.offset = address - module->start,
			.function_start = range->start - module->start,
		};
	}
	return best.name != NULL;
}
