#include "record/beacon.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/eventfd.h>

#include "base/cleanup.h"
#include "include/dwell/marker.h"
#include "trace/event.h"

struct dw_error *dw_beacon_light(unsigned sources, int *fd)
{
	dw_autofd int beacon = eventfd(0, EFD_CLOEXEC);
	off_t last = sources & DW_SOURCE_HEAP ? DWELL_HEAP_BYTE_ : DWELL_MARKERS_BYTE_;
	struct flock lock = { F_RDLCK, SEEK_SET, DWELL_MARKERS_BYTE_,
			      last + 1 - DWELL_MARKERS_BYTE_ };

	/* Anyone can hold a write lock there, but programs take that for a recorder's too. */
	if (beacon < 0 || (fcntl(beacon, F_OFD_SETLK, &lock) != 0 && errno != EAGAIN))
		return dw_error_os(errno, "cannot switch markers on");
	*fd = g_steal_fd(&beacon);
	return NULL;
}
