#include "symbols/go_names.h"

/* Damaged tables can lead in a circle. */
#define MAX_INLINED_CALLS 64

static int32_t value_at(struct dw_pclntab *tables, const struct dw_go_function *function,
			enum dw_go_table table, uint64_t address)
{
	struct dw_go_run run;

	return dw_pclntab_run(tables, function, table, address, &run) ? run.value : -1;
}

static struct dw_name name_at(struct dw_pclntab *tables, const struct dw_go_function *function,
			      uint64_t address, const char *name)
{
	int32_t file = value_at(tables, function, DW_GO_FILE, address);
	int32_t line = value_at(tables, function, DW_GO_LINE, address);

	return (struct dw_name){ name, dw_pclntab_file(tables, function, file),
				 (uint32_t)MAX(line, 0) };
}

bool dw_go_names_find(struct dw_pclntab *tables, struct dw_location *location, GArray *names)
{
	uint64_t address = location->frame.offset;
	struct dw_go_function function;
	struct dw_go_call call;

	/* Go's linker also lists the C functions that it links, with no tables. */
	if (!dw_pclntab_find(tables, address, &function) || !function.tables[DW_GO_LINE])
		return false;

	int32_t inlined = value_at(tables, &function, DW_GO_INLINED_CALL, address);
	struct dw_name name;

	for (int depth = 0;
	     depth < MAX_INLINED_CALLS && dw_pclntab_call(tables, &function, inlined, &call);
	     depth++) {
		name = name_at(tables, &function, address, call.callee);
		g_array_append_val(names, name);
		address = call.address;
		inlined = value_at(tables, &function, DW_GO_INLINED_CALL, address);
	}
	/* The line of a call that could not be read is not this function's. */
	name = inlined < 0 ? name_at(tables, &function, address, function.name)
			   : (struct dw_name){ function.name, "" };
	g_array_append_val(names, name);
	location->function_start = function.start;
	return true;
}
