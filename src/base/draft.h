/*
 * A file that is to take a destination's name. Until then it has none, where the file system allows
 * that, so that not even a kill leaves it behind. Failures set errno.
 */
#pragma once

#include "base/destination.h"

struct dw_draft {
	const struct dw_destination *destination;
	int fd;
	char *temporary_name; /* in the destination's folder, or NULL */
};

/* Borrows `destination`. The umask applies to `mode`. NULL if it fails. */
struct dw_draft *dw_draft_new(const struct dw_destination *destination, mode_t mode);

/* Gives it a temporary name, NAME.XXXXXX, unless it has one. */
bool dw_draft_reveal(struct dw_draft *draft);

/* Whether all has been written. A network file system may tell only now. */
bool dw_draft_is_written(const struct dw_draft *draft);

/* Puts it in the place of whatever has the destination's name. It stays open. */
bool dw_draft_place(struct dw_draft *draft);

/* Removes it, unless it has been placed. */
void dw_draft_free(struct dw_draft *draft);

typedef struct dw_draft dw_draft;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_draft, dw_draft_free)
