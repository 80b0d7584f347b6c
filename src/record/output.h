/* The file that a recording goes to. An earlier one there is left alone until the new one is live.
 */
#pragma once

#include "record/child.h"

struct dw_output {
	int fd;
	char *path;
	char *temporary_path; /* NULL once it is in place, and for a device */
	bool is_device;
};

/* Creates it beside `path`, with mode 0600. `owner` may be NULL. */
struct dw_error *dw_output_create(const char *path, const struct dw_user *owner,
				  struct dw_output **out);

/* Moves it to its path, and what was there to PATH.old. */
struct dw_error *dw_output_publish(struct dw_output *output);

/* Removes it if it was never published. */
void dw_output_free(struct dw_output *output);

typedef struct dw_output dw_output;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_output, dw_output_free)
