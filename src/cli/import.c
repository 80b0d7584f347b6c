/* dwell import: makes a recording of another tool's profile. */
#include "formats/import/import.h"

#include <string.h>

#include "base/io.h"
#include "base/text.h"
#include "cli/draft_guard.h"
#include "cli/reading.h"
#include "record/output.h"

enum {
	OPTION_SYSROOT = 0x100,
	OPTION_KERNEL_BASE,
};

struct request {
	const char *path, *output_path;
	struct dw_import_options options;
};

/* SerenityOS itself shows it in decimal. */
static struct dw_error *parse_address(const char *text, uint64_t *address)
{
	bool is_hex = !g_ascii_strncasecmp(text, "0x", 2);

	if (g_ascii_string_to_unsigned(text + (is_hex ? 2 : 0), is_hex ? 16 : 10, 1, UINT64_MAX,
				       address, NULL))
		return NULL;
	return dw_error_new("'%s' is not an address: a decimal number, or 0x and hexadecimal",
			    text);
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct request *request = state->input;
	size_t index = 0;

	switch (key) {
	case 'o':
		request->output_path = argument;
		return 0;
	case 'm':
		dw_cli_check_usage(state, NULL,
				   dw_name_lookup("measure", argument, dw_measures, &index));
		request->options.measure = dw_measures[index];
		return 0;
	case OPTION_SYSROOT:
		if (!g_file_test(argument, G_FILE_TEST_IS_DIR))
			dw_cli_check_usage(state, "--sysroot",
					   dw_error_new("%s is not a directory", argument));
		request->options.sysroot = argument;
		return 0;
	case OPTION_KERNEL_BASE:
		dw_cli_check_usage(state, "--kernel-base",
				   parse_address(argument, &request->options.kernel_base));
		return 0;
	case ARGP_KEY_ARG:
		if (request->path)
			argp_error(state, "give one input, not both '%s' and '%s'", request->path,
				   argument);
		request->path = argument;
		return 0;
	case ARGP_KEY_END:
		if (!request->path)
			argp_error(state, "name the file to import, or - for standard input");
		if (!strcmp(request->output_path, "-"))
			argp_error(state, "a recording needs a file; give -o its name");
		if (request->options.kernel_base && !request->options.sysroot)
			argp_error(state, "--kernel-base needs --sysroot");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp command_line = {
	.options =
		(const struct argp_option[]){
			{ "output", 'o', "FILE", 0,
			  "Write to FILE (" DW_DEFAULT_RECORDING
			  "); what is there becomes FILE.old" },
			{ "measure", 'm', "MEASURE", 0,
			  "Folded stacks: what the values are, as in cpu (default: samples)" },
			{ "sysroot", OPTION_SYSROOT, "DIR", 0,
			  "perfcore: take names from the programs and libraries under DIR" },
			{ "kernel-base", OPTION_KERNEL_BASE, "ADDRESS", 0,
			  "perfcore: where the kernel was loaded" },
			{ 0 },
		},
	.parser = parse,
	.args_doc = "INPUT",
	.doc = "Make a recording of INPUT: 'perf script' text, pprof, folded stacks or SerenityOS's "
	       "perfcore, gzipped or not. An INPUT of - is standard input. The other commands read "
	       "these formats too; importing saves converting them each time.\v"
	       "Examples:\n"
	       "  perf script | dwell import -\n"
	       "  dwell import -o heap.dwell heap.pb.gz\n"
	       "  dwell import --measure blocked offcpu.folded\n"
	       "  dwell import --sysroot Build/x86_64/Root Browser_42.profile",
};

static struct dw_error *announce(struct dw_scan *scan, void *path)
{
	g_autofree char *printable = dw_text_printable(path);
	g_autofree char *measures = dw_measures_list(scan);

	fprintf(stderr, "dwell: imported %s into %s; measures: %s\n",
		dw_trace_info(scan->trace)->header.origin, printable, measures);
	return NULL;
}

static struct dw_error *import(const struct request *request)
{
	g_autoptr(dw_output) output = NULL;
	g_autoptr(dw_draft_guard) guard = NULL;
	g_autoptr(dw_filter) filter = dw_filter_new();
	g_autofree char *old_path = g_strconcat(request->output_path, ".old", NULL);

	if (dw_is_same_file(request->path, request->output_path) ||
	    dw_is_same_file(request->path, old_path))
		return dw_error_new("that would replace %s, the input; give -o another name",
				    request->path);
	DW_TRY(dw_output_create(request->output_path, NULL, &output));
	guard = dw_draft_guard_new(output->draft);
	DW_TRY(dw_import(request->path, &request->options, output->fd));
	DW_TRY(dw_output_publish(output));
	return output->is_device ? NULL : dw_cli_read(output->path, filter, announce, output->path);
}

int dw_command_import(int argc, char **argv)
{
	struct request request = { .output_path = DW_DEFAULT_RECORDING };

	dw_cli_parse(&command_line, argc, argv, 0, DW_EXIT_USAGE, &request);
	return dw_cli_report(import(&request));
}
