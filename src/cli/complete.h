/*
 * Answers the shells' completions, from the tables that parse the command line. They run
 * "dwell --complete-words WORD...", the last being the word at the cursor, and read lines of:
 *
 *   TEXT<tab>DESCRIPTION   a choice for that word or, in --option=value, for the value
 *   :files, :directories, :users, :pids   the shell's own choices of that kind
 *   :command N             from the Nth word on, this is another program's command line
 *
 * Choices are not filtered: each shell matches in its own way.
 */
#pragma once

#include <argp.h>

#define DW_COMPLETE_WORDS "--complete-words"

/* Offers a table whose rows start with name and summary. */
void dw_complete_choices(const void *table);

/* `words` are those after the subcommand's name: at least one, and then NULL. */
void dw_complete_command(const struct argp *argp, char **words);
