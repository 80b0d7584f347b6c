/* `dwell status` */
#include "base/text.h"
#include "cli/control.h"
#include "cli/recording.h"
#include "formats/render.h"

enum {
	OPTION_JSON = 0x100
};

struct request {
	struct dw_control_request control;
	bool as_json;
};

static const char *const phase_names[DW_PHASE_COUNT] = {
	"recording", "unsaved", "stopped", "ended", "discarded", "killed",
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct request *request = state->input;

	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = &request->control;
	else if (key == OPTION_JSON)
		request->as_json = true;
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static const struct argp command_line = {
	.options =
		(const struct argp_option[]){ { "json", OPTION_JSON, NULL, 0, "One JSON object" },
					      { 0 } },
	.parser = parse,
	.children = dw_control_children,
	.doc = "Show what is recording in the background, or what became of the last recording. "
	       "Exits with 0 if it is still recording, and 1 otherwise.",
};

static void print_json(const struct dw_standing *standing)
{
	static const struct dw_column columns[] = {
		{ "state", NULL, DW_CELL_TEXT },        { "pid", NULL, DW_CELL_ID },
		{ "owner_uid", NULL, DW_CELL_ID },      { "target", NULL, DW_CELL_TEXT },
		{ "types", NULL, DW_CELL_TEXT },        { "duration_ns", NULL, DW_CELL_NS },
		{ "events", NULL, DW_CELL_COUNT },      { "lost", NULL, DW_CELL_COUNT },
		{ "threads", NULL, DW_CELL_COUNT },     { "kept_ns", NULL, DW_CELL_NS },
		{ "size_bytes", NULL, DW_CELL_BYTES },  { "path", NULL, DW_CELL_TEXT },
		{ "partial_path", NULL, DW_CELL_TEXT }, { "error", NULL, DW_CELL_TEXT },
	};
	const struct dw_progress *progress = &standing->progress;
	g_autoptr(dw_table) table = dw_table_new(columns, G_N_ELEMENTS(columns));
	g_autofree char *types = dw_sources_format(progress->sources);

	DW_TABLE_ADD(table, { .text = phase_names[standing->phase] }, { standing->pid },
		     { standing->owner_uid }, { .text = standing->target }, { .text = types },
		     { progress->duration_ns }, { progress->events }, { progress->lost },
		     { progress->threads }, { progress->kept_ns }, { progress->size_bytes },
		     { .text = standing->path },
		     { .text = *standing->partial ? standing->partial : NULL },
		     { .text = *standing->error ? standing->error : NULL });

	g_autoptr(json_object) rows = dw_table_to_json(table);

	puts(json_object_to_json_string_ext(json_object_array_get_idx(rows, 0), DW_JSON_FLAGS));
}

G_GNUC_PRINTF(2, 3) static void say(const char *topic, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	g_autofree char *shown = dw_text_printable(text);

	printf("%-10s %s\n", topic, shown);
}

static void print_text(const struct dw_standing *standing)
{
	const struct dw_progress *progress = &standing->progress;
	g_autofree char *types = dw_sources_format(progress->sources);
	g_autofree char *keep = dw_cli_describe_keep(standing->keep);

	if (standing->phase == DW_PHASE_UNSAVED)
		say("Unsaved", "%s", standing->error);
	say(standing->phase == DW_PHASE_RECORDING ? "Recording" : "Recorded", "%s, for %s",
	    standing->target, dw_duration_format(progress->duration_ns).text);
	say("Types", "%s", types);
	say("Events", "%s, %s lost, of %s live threads", dw_count_format(progress->events).text,
	    dw_count_format(progress->lost).text, dw_count_format(progress->threads).text);
	if (dw_keep_is_bounded(standing->keep))
		say("Keeps", "%s", keep);
	say("Holds", "%s in %s", dw_duration_format(progress->kept_ns).text,
	    dw_size_format(progress->size_bytes).text);
	say("File", "%s, at the end", standing->path);
	say("Recorder", "pid %u, for uid %u", standing->pid, standing->owner_uid);
}

int dw_command_status(int argc, char **argv)
{
	struct request request = { 0 };
	g_auto(dw_answer) answer = { 0 };
	const struct dw_standing *standing = &answer.standing;

	dw_cli_parse(&command_line, argc, argv, 0, DW_EXIT_USAGE, &request);

	struct dw_error *error = dw_background_order(request.control.name, request.control.user,
						     (struct dw_order){ DW_ORDER_STATUS }, &answer);

	dw_control_request_clear(&request.control);
	if (error)
		return dw_cli_report(error);
	if (request.as_json) {
		print_json(standing);
	} else if (standing->phase <= DW_PHASE_UNSAVED) {
		print_text(standing);
	} else {
		g_autofree char *fate = dw_cli_describe_fate(standing);

		say("Idle", "%s", fate);
	}
	return standing->phase == DW_PHASE_RECORDING ? 0 : DW_EXIT_FAILURE;
}
