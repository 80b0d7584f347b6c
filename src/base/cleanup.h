/* Scope-bound ownership, on top of GLib's g_autofree, g_autoptr and g_steal_pointer. */
#pragma once

#include <glib.h>
#include <unistd.h>

static inline void dw_fd_drop(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

/* A descriptor that is closed at the end of its scope, unless g_steal_fd() takes it. */
#define dw_autofd __attribute__((cleanup(dw_fd_drop)))
