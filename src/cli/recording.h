/* What the commands that record share, apart from their options. */
#pragma once

#include "record/session.h"

/* Otherwise the recording could get descriptor 2, and our messages with it. Call it first. */
void dw_cli_occupy_closed_streams(void);

/* Gives a signalfd for those that mean stop. Call it once the command has been forked. */
struct dw_error *dw_cli_take_over_signals(int *fd);

/* Lets the session's command run, if it has one. If that fails, *status is 126 or 127. */
struct dw_error *dw_cli_release_command(const struct dw_session *session, int *status);

/* Takes one of those signals, and sees that `child`, if not NULL, gets it too. */
void dw_cli_pass_signal_on(int signal_fd, const struct dw_child *child);

/* A recording can end first, but never ends the command. Returns the command's exit status. */
int dw_cli_await_command(int signal_fd, struct dw_child *child, bool says_so);

void dw_cli_print_notes(const struct dw_recorder *recorder);
void dw_cli_warn_of_losses(uint64_t count);

/* "1.50 s, 3,100 events, 0 lost, 20.1 KiB" */
char *dw_cli_describe_volume(struct dw_volume volume);

/* The last line of a command that has written a recording. */
void dw_cli_announce_file(const char *path, struct dw_volume volume);
