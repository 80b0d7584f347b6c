#include "cli/complete.h"

#include <string.h>

#include "analysis/measures/measure.h"
#include "analysis/views/view.h"
#include "cli/top_screen.h"
#include "formats/export.h"

static void offer(const char *prefix, const char *text, const char *description)
{
	printf("%s%s\t%s\n", prefix, text, description);
}

void dw_complete_choices(const void *table)
{
	for (const char *const *const *row = table; *row; row++)
		offer("", (*row)[0], (*row)[1]);
}

/* Values */

static void offer_types(const char *list)
{
	const char *comma = strrchr(list, ',');
	g_autofree char *earlier = g_strndup(list, comma ? comma + 1 - list : 0);

	for (const struct dw_source_kind *kind = dw_source_kinds; kind->name; kind++)
		offer(earlier, kind->name, kind->summary);
	offer(earlier, "all", "every type");
}

/* What the placeholders of --help stand for. */
static const struct {
	const char *placeholder, *of_shell;
	const void *choices;
} meanings[] = {
	{ "FILE", "files" },
	{ "INPUT", "files" },
	{ "OUT", "files" },
	{ "BEFORE", "files" },
	{ "AFTER", "files" },
	{ "DIR", "directories" },
	{ "PATH", "directories" },
	{ "USER", "users" },
	{ "PIDS", "pids" },
	{ "FORMAT", .choices = dw_export_formats },
	{ "MEASURE", .choices = dw_measures },
	{ "VIEW", .choices = dw_views },
};

static void offer_placeholder(const char *placeholder)
{
	for (size_t i = 0; i < G_N_ELEMENTS(meanings); i++) {
		if (strcmp(meanings[i].placeholder, placeholder) != 0)
			continue;
		if (meanings[i].choices)
			dw_complete_choices(meanings[i].choices);
		else
			printf(":%s\n", meanings[i].of_shell);
	}
}

static void offer_value(const struct argp_option *option, const char *typed)
{
	if (!strcmp(option->name, "view")) {
		for (const struct dw_top_page *const *page = dw_top_pages; *page; page++)
			offer("", (*page)->name, "");
	} else if (!strcmp(option->arg, "TYPES")) {
		offer_types(typed);
	} else if (strchr(option->arg, '|')) {
		g_auto(GStrv) choices = g_strsplit(option->arg, "|", -1);

		for (char **choice = choices; *choice; choice++)
			offer("", *choice, "");
	} else {
		offer_placeholder(option->arg);
	}
}

/* An argument in brackets may be left out, so the next one is offered with it. */
static void offer_argument(const char *usage, unsigned position)
{
	/* Options, with their values, and other forms of the command. */
	g_autoptr(GRegex) others = g_regex_new("--\\S+ \\S+ ?|\\n.*", 0, 0, NULL);
	g_autofree char *arguments = g_regex_replace_literal(others, usage, -1, 0, "", 0, NULL);
	g_auto(GStrv) words = g_strsplit(arguments, " ", -1);

	for (unsigned i = position; i < g_strv_length(words); i++) {
		bool is_optional = *words[i] == '[';

		offer_placeholder(g_strstrip(g_strdelimit(words[i], "[]", ' ')));
		if (!is_optional)
			break;
	}
}

/* Options */

static void collect_options(const struct argp *argp, GPtrArray *options)
{
	for (const struct argp_option *row = argp->options; row && (row->name || row->doc); row++)
		if (row->name && !(row->flags & OPTION_HIDDEN))
			g_ptr_array_add(options, (void *)row);
	for (const struct argp_child *child = argp->children; child && child->argp; child++)
		collect_options(child->argp, options);
}

static void offer_options(const GPtrArray *options)
{
	for (guint i = 0; i < options->len; i++) {
		const struct argp_option *option = options->pdata[i];

		offer("--", option->name, option->doc);
	}
	offer("--", "help", "Show the options, with examples");
}

/* The option that takes a value and is the whole of `word`: as -o, --output, or last in -ao. */
static const struct argp_option *find_taker(const GPtrArray *options, const char *word)
{
	for (guint i = 0; i < options->len; i++) {
		const struct argp_option *option = options->pdata[i];

		if (word[1] == '-' ? !strcmp(word + 2, option->name) : word[1] == option->key) {
			if (option->arg)
				return word[1] == '-' || !word[2] ? option : NULL;
			if (word[1] != '-' && word[2]) {
				g_autofree char *rest = g_strconcat("-", word + 2, NULL);

				return find_taker(options, rest);
			}
		}
	}
	return NULL;
}

static void offer_option_or_its_value(const GPtrArray *options, const char *word)
{
	g_auto(GStrv) halves = g_strsplit(word, "=", 2);
	const struct argp_option *taker = find_taker(options, halves[0]);

	if (!halves[1])
		offer_options(options);
	else if (taker)
		offer_value(taker, halves[1]);
}

void dw_complete_command(const struct argp *argp, char **words)
{
	g_autoptr(GPtrArray) options = g_ptr_array_new();
	const char *usage = argp->args_doc ?: "";
	const struct argp_option *taker = NULL;
	bool takes_options = true;
	unsigned position = 0;

	collect_options(argp, options);
	for (char **word = words; *word; word++) {
		bool is_last = !word[1];

		if (taker) {
			if (is_last)
				offer_value(taker, *word);
			taker = NULL;
		} else if (takes_options && **word == '-') {
			if (is_last)
				offer_option_or_its_value(options, *word);
			takes_options = strcmp(*word, "--") != 0;
			taker = find_taker(options, *word);
		} else if (strstr(usage, "COMMAND")) {
			/* The subcommand's name is the first word. */
			printf(":command %td\n", word - words + 2);
			return;
		} else if (is_last) {
			offer_argument(usage, position);
		} else {
			position++;
		}
	}
}
