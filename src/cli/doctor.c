/* `dwell doctor` */
#include "record/doctor.h"

#include "base/text.h"
#include "cli/cli.h"
#include "formats/render.h"

static const char *const ability_names[] = { "no", "partly", "yes" };

static error_t parse(int key, char *argument, struct argp_state *state)
{
	if (key != 'j')
		return ARGP_ERR_UNKNOWN;
	*(bool *)state->input = true;
	return 0;
}

static const struct argp_option command_options[] = {
	{ "json", 'j', NULL, 0, "Print a JSON array" },
	{ 0 },
};

static const struct argp command_line = {
	.options = command_options,
	.parser = parse,
	.doc = "Show what you can record on this machine, and the command that fixes each gap. "
	       "Changes nothing. Exits with 1 if you can record nothing at all.",
};

static void print_json(const GArray *checkups)
{
	static const struct dw_column columns[] = {
		{ "name", NULL, DW_CELL_TEXT },
		{ "works", NULL, DW_CELL_TEXT },
		{ "detail", NULL, DW_CELL_TEXT },
		{ "fix", NULL, DW_CELL_TEXT },
	};
	g_autoptr(dw_table) table = dw_table_new(columns, G_N_ELEMENTS(columns));

	for (guint i = 0; i < checkups->len; i++) {
		const struct dw_checkup *checkup = &g_array_index(checkups, struct dw_checkup, i);

		DW_TABLE_ADD(table, { .text = checkup->name },
			     { .text = ability_names[checkup->ability] },
			     { .text = checkup->detail }, { .text = checkup->fix });
	}
	dw_table_write_json(table, stdout);
}

/* Most gaps share a fix, and a command must not be cut as a table's cells are. */
static void print_text(const GArray *checkups)
{
	g_autoptr(GPtrArray) fixes = g_ptr_array_new();

	for (guint i = 0; i < checkups->len; i++) {
		const struct dw_checkup *checkup = &g_array_index(checkups, struct dw_checkup, i);
		guint index = fixes->len;

		printf("%-16s%-8s%s", checkup->name, ability_names[checkup->ability],
		       checkup->detail);
		if (checkup->fix &&
		    !g_ptr_array_find_with_equal_func(fixes, checkup->fix, g_str_equal, &index))
			g_ptr_array_add(fixes, checkup->fix);
		if (checkup->fix)
			printf(" [%u]", index + 1);
		putchar('\n');
	}
	if (fixes->len)
		puts("\nTo fix these, run:");
	for (guint i = 0; i < fixes->len; i++) {
		g_autofree char *command = dw_text_printable(fixes->pdata[i]);

		printf("[%u] %s\n", i + 1, command);
	}
}

int dw_command_doctor(int argc, char **argv)
{
	g_autoptr(GArray) checkups = NULL;
	bool as_json = false;

	dw_cli_parse(&command_line, argc, argv, 0, DW_EXIT_USAGE, &as_json);
	if (dw_cli_report(dw_doctor_examine(&checkups)))
		return DW_EXIT_FAILURE;
	(as_json ? print_json : print_text)(checkups);
	return g_array_index(checkups, struct dw_checkup, 0).ability == DW_UNABLE ? DW_EXIT_FAILURE
										  : 0;
}
