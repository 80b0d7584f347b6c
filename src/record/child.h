/* The command to record: forked first, so that it inherits none of our set-up, and held back. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

struct dw_user {
	uid_t uid;
	gid_t gid;
	char *name, *home; /* NULL for a uid that has no account */
};

/* `text` is a name or a uid. */
struct dw_error *dw_user_find(const char *text, struct dw_user **out);

/* Who ran sudo, or NULL if we are not root through sudo. */
struct dw_user *dw_user_behind_sudo(void);

/* For good. NULL changes nothing. Returns false with errno set. */
bool dw_user_become(const struct dw_user *user);

void dw_user_free(struct dw_user *user);

typedef struct dw_user dw_user;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_user, dw_user_free)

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
