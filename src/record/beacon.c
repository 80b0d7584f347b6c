#include "record/beacon.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/eventfd.h>

#include "base/cleanup.h"
#include "include/dwell/marker.h"
#include "trace/event.h"

static struct dw_error *lock_bytes(int fd, off_t first, off_t last)
{
	struct flock lock = { F_RDLCK, SEEK_SET, first, last + 1 - first };

	/* Anyone can hold a write lock there, but programs take that for a recorder's too. */
	if (fd < 0 || (fcntl(fd, F_OFD_SETLK, &lock) != 0 && errno != EAGAIN))
		return dw_error_os(errno, "cannot switch markers on");
	return NULL;
}

struct dw_error *dw_beacon_light(unsigned sources, int *fd)
{
	dw_autofd int beacon = eventfd(0, EFD_CLOEXEC);

	DW_TRY(lock_bytes(beacon, DWELL_MARKERS_BYTE_,
			  sources & DW_SOURCE_HEAP ? DWELL_HEAP_BYTE_ : DWELL_MARKERS_BYTE_));
	*fd = g_steal_fd(&beacon);
	return NULL;
}

struct dw_error *dw_beacon_ask_for_mappings(int fd)
{
	off_t uid = getuid();

	/* That way costs far more, so other users' programs are spared it. Root can record theirs.
	 */
	DW_TRY(lock_bytes(fd, DWELL_USER_BYTE_(uid), DWELL_USER_BYTE_(uid ?: UINT32_MAX)));
	return lock_bytes(fd, DWELL_MAPPINGS_BYTE_, DWELL_MAPPINGS_BYTE_);
}
