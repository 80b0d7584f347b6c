/* What the importers share. Each is a file, and a row in import.c or in text.c. */
#pragma once

#include "formats/import/builder.h"
#include "formats/import/import.h"
#include "formats/import/input.h"

struct dw_importer {
	const char *name;
	bool (*recognise)(struct dw_cursor head);
	struct dw_error *(*read)(struct dw_input *input, const struct dw_import_options *options,
				 struct dw_builder *builder);
};

extern const struct dw_importer dw_import_perfcore;
extern const struct dw_importer dw_import_pprof;

/* Formats of lines. None sees a comment. */
struct dw_text_importer {
	const char *name;
	bool (*recognise)(const struct dw_line *line);
	void *(*begin)(const struct dw_import_options *options, struct dw_builder *builder);
	/* A line that is no part of the format sets *flaw, and is left out. Errors end the import.
	 */
	struct dw_error *(*take)(void *state, const struct dw_line *line, const char **flaw);
	struct dw_error *(*end)(void *state);
	GDestroyNotify free;
};

extern const struct dw_text_importer dw_import_folded;
extern const struct dw_text_importer dw_import_perf_script;

/* Beyond doubt: it has a time, and a frame follows. */
bool dw_is_perf_sample(const struct dw_line *line);

/* Sets the origin in the builder's header once it knows the format. */
struct dw_error *dw_import_text(struct dw_input *input, const struct dw_import_options *options,
				struct dw_builder *builder);

/* The decimal number at the start of `text`. Returns its end, or NULL if there is none that fits.
 */
static inline const char *dw_take_decimal(const char *text, uint64_t *number)
{
	const char *at = text;

	for (*number = 0; g_ascii_isdigit(*at); at++)
		if (!g_uint64_checked_mul(number, *number, 10) ||
		    !g_uint64_checked_add(number, *number, *at - '0'))
			return NULL;
	return at > text ? at : NULL;
}
