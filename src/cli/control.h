/* What the commands that control a background recording share. */
#pragma once

#include "background/client.h"
#include "cli/cli.h"

/* --name. The input is a const char **, which it gives a default. */
extern const struct argp dw_name_argp;

struct dw_control_request {
	const char *name;
	struct dw_user *user;
};

void dw_control_request_clear(struct dw_control_request *request);

typedef struct dw_control_request dw_control_request;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(dw_control_request, dw_control_request_clear)

/* --name and --user. The input is a struct dw_control_request, which is zero at first. */
extern const struct argp_child dw_control_children[];

/* For a command with no other options: parses them, and gives the order. */
struct dw_error *dw_cli_give_order(const char *help, int argc, char **argv, enum dw_order_kind kind,
				   struct dw_answer *answer);

/* What became of a recording that has gone, and where it is now. */
char *dw_cli_describe_fate(const struct dw_standing *standing);

/* "the last 30.0 s, in at most 128 MiB" */
char *dw_cli_describe_keep(struct dw_keep keep);
