#include "base/spill.h"

#include <errno.h>
#include <sys/resource.h>

#include "base/cleanup.h"
#include "base/io.h"

struct dw_spill {
	GPtrArray *kept;
	size_t kept_bytes, memory_bytes;
	int fd;
	uint64_t file_bytes, max_file_bytes;
};

struct dw_spill *dw_spill_new(size_t memory_bytes)
{
	struct dw_spill *spill = g_new(struct dw_spill, 1);
	struct rlimit limit = { 0 };

	/* To write beyond it would be the end of the process. */
	getrlimit(RLIMIT_FSIZE, &limit);
	*spill = (struct dw_spill){ g_ptr_array_new_with_free_func(g_free),
				    .memory_bytes = memory_bytes, .fd = -1,
				    .max_file_bytes = limit.rlim_cur };
	return spill;
}

void dw_spill_free(struct dw_spill *spill)
{
	g_ptr_array_unref(spill->kept);
	dw_fd_drop(&spill->fd);
	g_free(spill);
}

static bool write_out(struct dw_spill *spill, const void *bytes, size_t size)
{
	if (spill->file_bytes + size > spill->max_file_bytes)
		return false;
	if (spill->fd < 0)
		spill->fd = dw_open_temporary();
	if (spill->fd >= 0 && dw_write_all(spill->fd, bytes, size))
		return true;
	spill->max_file_bytes = 0;
	return false;
}

struct dw_spilled dw_spill_put(struct dw_spill *spill, void *bytes, size_t size)
{
	if (spill->kept_bytes + size > spill->memory_bytes && write_out(spill, bytes, size)) {
		g_free(bytes);
		spill->file_bytes += size;
		return (struct dw_spilled){ NULL, spill->file_bytes - size, size };
	}
	g_ptr_array_add(spill->kept, bytes);
	spill->kept_bytes += size;
	return (struct dw_spilled){ bytes, 0, size };
}

const void *dw_spill_get(const struct dw_spill *spill, struct dw_spilled block, void **buffer)
{
	if (block.kept)
		return block.kept;
	*buffer = g_realloc(*buffer, block.size);
	/* It stands in for memory, and like that, it cannot fail and let us go on. */
	if (!dw_read_all_at(spill->fd, *buffer, block.size, block.offset))
		g_error("cannot read back a file in %s: %s", g_get_tmp_dir(), g_strerror(errno));
	return *buffer;
}

size_t dw_spill_memory_bytes(const struct dw_spill *spill)
{
	return spill->kept_bytes;
}
