/*
 * Where a path for output leads. Other users may control parts of it, and change them at any time,
 * so it is followed once, a step at a time, and all else is done by way of the folder it ends in.
 */
#pragma once

#include <sys/stat.h>

#include "base/error.h"

struct dw_destination {
	int folder_fd; /* O_PATH */
	char *name;
	int existing_fd;    /* O_PATH; -1 if nothing has that name */
	struct stat status; /* of that, or zeroes */
	bool is_descriptor; /* as /dev/stdout is */
};

/* Refuses a path on which another user's link leads out of that user's folders. */
struct dw_error *dw_destination_find(const char *path, bool follows_last_link,
				     struct dw_destination **out);

/* Opens what is there, such as a device, to append to it. Returns -1 with errno set. */
int dw_destination_open(const struct dw_destination *destination);

void dw_destination_free(struct dw_destination *destination);

typedef struct dw_destination dw_destination;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_destination, dw_destination_free)
