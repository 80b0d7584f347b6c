/* The users on whose behalf root acts. */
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

/* Whether it is someone other than we, the system, and whoever ran sudo. */
bool dw_user_is_stranger(uid_t uid);

/* The user to whom a file belongs, if we are root and that is a stranger; or else NULL. */
struct dw_user *dw_user_behind_file(uid_t owner);

struct dw_user *dw_user_of(uid_t uid);

/* For good. NULL changes nothing. Returns false with errno set. */
bool dw_user_become(const struct dw_user *user);

/*
 * Calls `work` with no more rights than `user` has, and waits for it. Other threads keep theirs.
 * A NULL user changes nothing.
 */
struct dw_error *dw_user_run_as(const struct dw_user *user, void (*work)(void *context),
				void *context);

void dw_user_free(struct dw_user *user);

typedef struct dw_user dw_user;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_user, dw_user_free)
