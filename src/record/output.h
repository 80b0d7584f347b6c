/* The file that a recording goes to. An earlier one there is left alone until the new one is live.
 */
#pragma once

#include "base/draft.h"
#include "base/user.h"
#include "trace/excerpt.h"

struct dw_output {
	int fd;
	char *path;
	struct dw_destination *destination;
	struct dw_draft *draft; /* owns `fd`; NULL for a device */
	bool is_device, is_published;
	struct dw_volume volume; /* once it is complete */
};

/* For a file that is written later, from whatever the working directory is then. */
char *dw_output_absolute_path(const char *path);

/* Creates it beside `path`, with mode 0600. `owner` may be NULL. */
struct dw_error *dw_output_create(const char *path, const struct dw_user *owner,
				  struct dw_output **out);

/* The same, with the excerpt in it. *out is NULL at first. */
struct dw_error *dw_output_write_excerpt(const char *path, const struct dw_user *owner,
					 const struct dw_excerpt *excerpt, struct dw_output **out);

/* Has it outlast a kill before it is published, under a temporary name. */
struct dw_error *dw_output_reveal(struct dw_output *output);

/* The path with that name, or NULL if it has none. */
char *dw_output_temporary_path(const struct dw_output *output);

/*
 * Moves it to its path, and what was there to PATH.old. Doing that again only checks that all has
 * been written.
 */
struct dw_error *dw_output_publish(struct dw_output *output);

/* Removes it if it was never published. */
void dw_output_free(struct dw_output *output);

typedef struct dw_output dw_output;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_output, dw_output_free)
