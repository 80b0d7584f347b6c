/* Feeds lines to the importer that the first telling one calls for, and accounts for bad ones. */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "formats/import/importer.h"

#define NAMED_LINES 10
#define EXCERPT_BYTES 256
#define EXCERPT_WIDTH 40
/* Titles and perf's own warnings come before the profile. */
#define MAX_PREAMBLE_LINES 100

static const struct dw_text_importer *const importers[] = {
	&dw_import_perf_script,
	&dw_import_folded,
	NULL,
};

struct reader {
	struct dw_input *input;
	struct dw_builder *builder;
	const struct dw_text_importer *importer;
	void *state;
	uint64_t good_lines, bad_lines;
	char *first_flaw;
};

static void clear_reader(struct reader *reader)
{
	if (reader->importer)
		reader->importer->free(reader->state);
	g_free(reader->first_flaw);
}

/* From Ruby's "#<Class:A>", or from a thread named "#1". */
static bool is_stack_with_hash(const struct dw_line *line)
{
	return (line->text[1] == '<' || g_ascii_isdigit(line->text[1])) &&
	       strchr(line->text, ';') && dw_import_folded.recognise(line);
}

/* Build labels and network paths begin with "//" too, and a thread's name may be "#1". */
static bool is_comment(const struct dw_line *line)
{
	const char *text = line->text;

	return ((*text == '#' && !is_stack_with_hash(line)) ||
		(text[0] == '/' && text[1] == '/' && (!text[2] || text[2] == ' '))) &&
	       !dw_is_perf_sample(line);
}

static void leave_out(struct reader *reader, const struct dw_line *line, const char *flaw)
{
	if (++reader->bad_lines > NAMED_LINES)
		return;

	g_autofree char *start = g_strndup(line->text, EXCERPT_BYTES);
	g_autofree char *printable = dw_text_printable(g_strchug(start));
	g_autofree char *excerpt = dw_text_cut(printable, EXCERPT_WIDTH, DW_CUT_END);
	g_autofree char *text = g_strdup_printf("line %" PRIu64 " ('%s') %s",
						reader->input->line_number, excerpt, flaw);

	dw_builder_note(reader->builder, "%s, and was left out", text);
	if (!reader->first_flaw)
		reader->first_flaw = g_steal_pointer(&text);
}

static void choose_importer(struct reader *reader, const struct dw_line *line,
			    const struct dw_import_options *options)
{
	for (const struct dw_text_importer *const *importer = importers; *importer; importer++) {
		if (!(*importer)->recognise(line))
			continue;
		reader->importer = *importer;
		reader->builder->header.origin = reader->importer->name;
		reader->state = reader->importer->begin(options, reader->builder);
		return;
	}
}

static struct dw_error *take_line(struct reader *reader, const struct dw_line *line,
				  const struct dw_import_options *options)
{
	bool is_text = strlen(line->text) == line->length;
	const char *flaw = is_text ? NULL : "holds a NUL byte";

	if (is_text && !reader->importer && line->length) {
		choose_importer(reader, line, options);
		flaw = reader->importer ? NULL
					: "is neither a stack with a value nor perf's sample";
	}
	if (is_text && reader->importer)
		DW_TRY(reader->importer->take(reader->state, line, &flaw));
	if (flaw)
		leave_out(reader, line, flaw);
	else
		reader->good_lines += line->length > 0;
	return NULL;
}

static struct dw_error *judge(const struct reader *reader)
{
	const char *formats = "not a dwell recording, nor perfcore, folded stacks, pprof or "
			      "'perf script' text";

	if (!reader->importer && !reader->bad_lines)
		return dw_error_new("it is empty%s: %s",
				    reader->input->line_number ? " but for comments" : "", formats);
	if (!reader->importer)
		return dw_error_new("it is %s: %s", formats, reader->first_flaw);
	if (reader->bad_lines > reader->good_lines)
		return dw_error_new("it begins like %s, but most lines are not; %s",
				    reader->importer->name, reader->first_flaw);
	if (reader->bad_lines > NAMED_LINES)
		dw_builder_note(reader->builder, "in all, %s bad lines were left out",
				dw_count_format(reader->bad_lines).text);
	return NULL;
}

struct dw_error *dw_import_text(struct dw_input *input, const struct dw_import_options *options,
				struct dw_builder *builder)
{
	__attribute__((cleanup(clear_reader))) struct reader reader = { input, builder };
	struct dw_error *error = NULL;
	struct dw_line line;

	while (!error && (reader.importer || reader.bad_lines <= MAX_PREAMBLE_LINES) &&
	       dw_input_line(input, &line))
		if (!is_comment(&line))
			error = take_line(&reader, &line, options);
	if (!error && reader.importer)
		error = reader.importer->end(reader.state);
	return error ? dw_error_wrap(error, "line %" PRIu64, input->line_number) : judge(&reader);
}
