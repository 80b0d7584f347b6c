/* Runs a session in the background, and takes orders from its owner and from root. */
#pragma once

#include "record/session.h"

struct dw_background;

/* Takes the name, unless a recorder has it. `owner` is NULL for ourselves. */
struct dw_error *dw_background_open(const char *name, const struct dw_user *owner,
				    struct dw_background **out);
void dw_background_close(struct dw_background *background);

typedef struct dw_background dw_background;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_background, dw_background_close)

/*
 * Runs a session that has started until it is stopped, discarded or over. Nobody is there to be
 * told of a failure, so that goes into the standing. A signal on `signal_fd` means stop.
 */
void dw_background_serve(struct dw_background *background, struct dw_session *session,
			 int signal_fd);
