/* Finds the subcommand and runs it. */
#include <string.h>

#include "base/text.h"
#include "cli/cli.h"
#include "cli/complete.h"
#include "record/privileges.h"

struct command {
	const char *name;
	const char *summary;
	int (*run)(int argc, char **argv);
};

#define COMMAND(name, summary) \
	&(const struct command) \
	{ \
#name, summary, dw_command_##name \
	}

static const struct command *const commands[] = {
	COMMAND(record, "record a command, running processes, a cgroup or the whole machine"),
	COMMAND(top, "show the hottest functions, threads and waits, live"),
	COMMAND(report, "show where the time went"),
	COMMAND(why, "show the threads and waits that the elapsed time went to"),
	COMMAND(view, "show a timeline, flame graphs and tables in a browser"),
	COMMAND(annotate, "show a function's cost by source line and by instruction"),
	COMMAND(diff, "show what changed between two profiles"),
	COMMAND(info, "show what a recording holds, and what was lost"),
	COMMAND(events, "print every event, as JSON Lines"),
	COMMAND(sql, "query a recording with SQL"),
	COMMAND(export, "write a flame graph, or a file for pprof, Perfetto and others"),
	COMMAND(import, "make a recording of perf script text, pprof, folded stacks or perfcore"),
	COMMAND(symbolize, "add names from debug files or debuginfod"),
	COMMAND(start, "record in the background, or keep a flight recorder running"),
	COMMAND(status, "show what is recording in the background"),
	COMMAND(dump, "write what the background recording holds so far"),
	COMMAND(stop, "end the background recording, and write its file"),
	COMMAND(discard, "end the background recording, and drop what it holds"),
	COMMAND(mark, "put a marker into the recording, from a script"),
	COMMAND(doctor, "show what you can record here, and how to get the rest"),
	COMMAND(agent, "record without end, and push profiles to Pyroscope"),
	NULL,
};

static void print_help(FILE *stream)
{
	fputs("Usage: dwell COMMAND [OPTION...]\n"
	      "Record a program, and see where its time went.\n\nCommands:\n",
	      stream);
	for (const struct command *const *command = commands; *command; command++)
		fprintf(stream, "  %-11s%s\n", (*command)->name, (*command)->summary);
	fputs("\nExamples:\n"
	      "  sudo dwell record -- python3 script.py\n"
	      "  dwell report\n"
	      "  dwell export --format svg -o flame.svg\n\n"
	      "'dwell COMMAND --help' gives a command's options; 'dwell --version' the version.\n",
	      stream);
}

static int run_command(int argc, char **argv)
{
	size_t index = 0;

	if (dw_cli_report(dw_name_lookup("command", argv[0], commands, &index)))
		return DW_EXIT_USAGE;

	g_autofree char *title = g_strconcat("dwell ", commands[index]->name, NULL);

	argv[0] = title;
	return commands[index]->run(argc, argv);
}

/* `argv` starts with DW_COMPLETE_WORDS, which goes behind the subcommand's name for it to see. */
static int complete(int argc, char **argv)
{
	if (argc == 2 || (argc == 3 && !strcmp(argv[1], "help"))) {
		dw_complete_choices(commands);
		return 0;
	}
	argv[0] = argv[1];
	argv[1] = DW_COMPLETE_WORDS;
	return run_command(argc, argv);
}

int main(int argc, char **argv)
{
	if (dw_cli_report(dw_check_not_set_id()))
		return DW_EXIT_FAILURE;
	if (argc < 2) {
		print_help(stderr);
		return DW_EXIT_USAGE;
	}
	if (!strcmp(argv[1], DW_COMPLETE_WORDS) && argc > 2)
		return complete(argc - 1, argv + 1);
	if (!strcmp(argv[1], "help") && argc > 2)
		return run_command(2, (char *[]){ argv[2], "--help", NULL });

	if (g_strv_contains((const char *[]){ "help", "--help", "-h", "-?", NULL }, argv[1]))
		print_help(stdout);
	else if (g_strv_contains((const char *[]){ "version", "--version", "-V", NULL }, argv[1]))
		puts("dwell " DW_VERSION);
	else
		return run_command(argc - 1, argv + 1);
	return 0;
}
