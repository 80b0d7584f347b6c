#include "base/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/io.h"

#define WRITE (O_WRONLY | O_CLOEXEC)

static bool link_as(const struct dw_draft *draft, const char *name)
{
	return linkat(AT_FDCWD, dw_fd_path(draft->fd).text, draft->destination->folder_fd, name,
		      AT_SYMLINK_FOLLOW) == 0;
}

/* Creates the file too, if there is none yet. mkstemp() takes no folder's descriptor. */
static bool take_temporary_name(struct dw_draft *draft, mode_t mode)
{
	const struct dw_destination *destination = draft->destination;
	bool exists = draft->fd >= 0;

	do {
		g_autofree char *name = g_strdup_printf("%.*s.%06x", NAME_MAX - 7,
							destination->name, g_random_int() >> 8);

		if (!exists)
			draft->fd = openat(destination->folder_fd, name, WRITE | O_CREAT | O_EXCL,
					   mode);
		if (exists ? link_as(draft, name) : draft->fd >= 0)
			draft->temporary_name = g_steal_pointer(&name);
	} while (!draft->temporary_name && errno == EEXIST);
	return draft->temporary_name != NULL;
}

struct dw_draft *dw_draft_new(const struct dw_destination *destination, mode_t mode)
{
	struct dw_draft draft = { destination,
				  openat(destination->folder_fd, ".", WRITE | O_TMPFILE, mode) };

	/* Without /proc it could never be given a name. */
	if (draft.fd >= 0 && access(dw_fd_path(draft.fd).text, F_OK) != 0)
		dw_fd_drop(&draft.fd);
	if (draft.fd < 0 && !take_temporary_name(&draft, mode))
		return NULL;
	return g_memdup2(&draft, sizeof(draft));
}

bool dw_draft_reveal(struct dw_draft *draft)
{
	return draft->temporary_name || take_temporary_name(draft, 0);
}

bool dw_draft_is_written(const struct dw_draft *draft)
{
	int copy = fcntl(draft->fd, F_DUPFD_CLOEXEC, 0);

	return copy < 0 || close(copy) == 0;
}

bool dw_draft_place(struct dw_draft *draft)
{
	const struct dw_destination *destination = draft->destination;

	/* A link cannot replace anything. */
	if (!draft->temporary_name && link_as(draft, destination->name))
		return true;
	if (!dw_draft_reveal(draft) || renameat(destination->folder_fd, draft->temporary_name,
						destination->folder_fd, destination->name) != 0)
		return false;
	g_clear_pointer(&draft->temporary_name, g_free);
	return true;
}

void dw_draft_free(struct dw_draft *draft)
{
	if (!draft)
		return;
	if (draft->temporary_name)
		unlinkat(draft->destination->folder_fd, draft->temporary_name, 0);
	dw_fd_drop(&draft->fd);
	g_free(draft->temporary_name);
	g_free(draft);
}
