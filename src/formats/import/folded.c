/*
 * "outermost;...;innermost VALUE". Nothing tells a thread's name from a function's, so the first
 * name is a frame like the others.
 */
#include <string.h>

#include "formats/import/importer.h"

#define KERNEL_SUFFIX "_[k]"

struct folded {
	struct dw_builder *builder;
	struct dw_series kind;
	uint32_t user, kernel; /* modules */
	uint64_t lines, lines_of_two_values;
};

/* Where the last word of text[0..end) begins; `text` if there is only one. */
static char *last_word(char *text, char *end)
{
	while (end > text && !g_ascii_isspace(end[-1]))
		end--;
	return end;
}

static bool is_numeral(const char *word)
{
	return g_ascii_isdigit(word[*word == '-']) && !word[strspn(word, "0123456789.,+-eE")];
}

static bool recognise(const struct dw_line *line)
{
	const char *value = last_word(line->text, line->text + line->length);

	return value > line->text && is_numeral(value);
}

static void *begin(const struct dw_import_options *options, struct dw_builder *builder)
{
	const struct dw_measure *measure = options->measure;
	struct folded *folded = g_new(struct folded, 1);

	*folded = (struct folded){
		.builder = builder,
		.kind = { "samples" },
		.user = dw_builder_module(builder, DW_MODULE_NAMED, "", ""),
		.kernel = dw_builder_module(builder, DW_MODULE_KERNEL, "[kernel]", ""),
	};
	if (measure && measure != &dw_measure_samples)
		folded->kind = (struct dw_series){ measure->name, .unit = dw_measure_unit(measure),
						   .has_weights = true };
	builder->header.is_untimed = true;
	return folded;
}

static struct dw_error *add_frame(struct folded *folded, char *name, char *end)
{
	const size_t suffix_length = strlen(KERNEL_SUFFIX);
	bool is_kernel = (size_t)(end - name) > suffix_length &&
			 !memcmp(end - suffix_length, KERNEL_SUFFIX, suffix_length);

	*(is_kernel ? end - suffix_length : end) = '\0';
	return dw_builder_add_frame(
		folded->builder,
		dw_builder_named_frame(folded->builder, is_kernel ? folded->kernel : folded->user,
				       &(struct dw_name){ name, "" }, 1));
}

static struct dw_error *add_frames(struct folded *folded, char *text, char *end)
{
	while (end > text) {
		char *separator = memrchr(text, ';', end - text);
		char *name = separator ? separator + 1 : text;

		while (name < end && g_ascii_isspace(*name))
			name++;
		while (end > name && g_ascii_isspace(end[-1]))
			end--;
		/* Some tools end the stack with a separator; elsewhere, a frame has no name. */
		if (end > name || folded->builder->depth)
			DW_TRY(add_frame(folded, name, end));
		end = separator ? separator : text;
	}
	return NULL;
}

/* Leaving out a line whose value is merely spelled another way would give wrong totals. */
static struct dw_error *parse_value(const char *word, uint64_t *value)
{
	const char *end = dw_take_decimal(word, value);

	/* "1.000" may be a thousand. */
	if (end && *end == '.' && strlen(end) != strlen(".000"))
		end += 1 + strspn(end + 1, "0");
	if (end && !*end)
		return NULL;
	return dw_error_new(
		"the value %.40s is not a whole number from 0 up; write values in digits "
		"alone, in a smaller unit if need be",
		word);
}

static struct dw_error *take(void *state, const struct dw_line *line, const char **flaw)
{
	struct folded *folded = state;
	struct dw_builder *builder = folded->builder;
	char *word = last_word(line->text, line->text + line->length);
	struct dw_event event = { .cpu = DW_NO_CPU };
	struct dw_series *series = NULL;

	if (word == line->text || !is_numeral(word)) {
		if (line->length && !g_str_has_prefix(line->text, "//"))
			*flaw = "is not a stack, a space and a value";
		return NULL;
	}
	DW_TRY(parse_value(word, &event.sample.weight));
	event.sample.samples = folded->kind.has_weights ? 1 : event.sample.weight;
	word[-1] = '\0';

	const char *word_before = last_word(line->text, word - 1);

	folded->lines++;
	folded->lines_of_two_values += word_before > line->text && is_numeral(word_before);
	DW_TRY(dw_builder_advance(builder, 0));
	DW_TRY(dw_builder_series(builder, &folded->kind, &series));
	DW_TRY(add_frames(folded, line->text, word - 1));
	event.thread = dw_cast_thread(builder->cast, 0, 0, NULL);
	event.stack = dw_builder_take_stack(builder, DW_STACK_COMPLETE);
	return dw_builder_add_sample(builder, series, &event);
}

static struct dw_error *end(void *state)
{
	const struct folded *folded = state;

	if (folded->lines_of_two_values == folded->lines)
		dw_builder_note(
			folded->builder,
			"every line ends in two numbers, as for a differential flame graph; "
			"the first was taken as part of a name");
	return NULL;
}

const struct dw_text_importer dw_import_folded = {
	.name = "folded",
	.recognise = recognise,
	.begin = begin,
	.take = take,
	.end = end,
	.free = g_free,
};
