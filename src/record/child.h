/* The command to record: forked first, so that it inherits none of our set-up, and held back. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/user.h"

struct dw_child {
	const char *program;
	pid_t pid;
	int pidfd; /* readable once it has ended */
	int socket;
	bool is_reaped;
};

/* Call it while the process has one thread. `user` and `preload` may be NULL. Borrows argv[0]. */
struct dw_error *dw_child_fork(char *const *argv, const struct dw_user *user, const char *preload,
			       struct dw_child **out);

/* Lets it exec. If that fails, *status is what a shell would exit with: 126 or 127. */
struct dw_error *dw_child_release(struct dw_child *child, int *status);

/* Its exit status, or 128 plus the signal that killed it. */
int dw_child_wait(struct dw_child *child);

/* A command that was never released ends without having run. */
void dw_child_free(struct dw_child *child);

typedef struct dw_child dw_child;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_child, dw_child_free)
