#include "record/reels.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/units.h"

/* More would keep closer to the limit, but each begins with a checkpoint. */
#define REELS 8
#define LEAST_BYTES (UINT64_C(256) << 10)
#define SHORTEST_REEL_NS (250 * DW_MILLISECOND_NS)
/* Where the checkpoint alone fills a reel. */
#define SHORTEST_FULL_REEL_NS (50 * DW_MILLISECOND_NS)

struct reel {
	int fd;
	uint64_t from_ns;
};

struct dw_reels {
	struct dw_keep keep;
	GArray *reels; /* oldest first */
};

struct dw_error *dw_keep_check_size(uint64_t size_bytes)
{
	if (size_bytes >= LEAST_BYTES)
		return NULL;
	return dw_error_new("%s is too little to keep; give %s or more",
			    dw_size_format(size_bytes).text, dw_size_format(LEAST_BYTES).text);
}

static struct reel *reel_at(const struct dw_reels *reels, guint index)
{
	return &g_array_index(reels->reels, struct reel, index);
}

static void close_reel(void *reel)
{
	dw_fd_drop(&((struct reel *)reel)->fd);
}

struct dw_reels *dw_reels_new(struct dw_keep keep)
{
	struct dw_reels *reels = g_new(struct dw_reels, 1);

	*reels = (struct dw_reels){ keep, g_array_new(FALSE, FALSE, sizeof(struct reel)) };
	reels->keep.size_bytes = dw_keep_size_bytes(keep);
	g_array_set_clear_func(reels->reels, close_reel);
	return reels;
}

void dw_reels_free(struct dw_reels *reels)
{
	if (reels)
		g_array_unref(reels->reels);
	g_free(reels);
}

struct dw_error *dw_reel_create(int *fd)
{
	*fd = memfd_create("dwell-reel", MFD_CLOEXEC);
	return *fd < 0 ? dw_error_os(errno, "cannot keep the recording in memory") : NULL;
}

uint64_t dw_reels_size_bytes(const struct dw_reels *reels)
{
	uint64_t total = 0;
	struct stat status;

	for (guint i = 0; i < reels->reels->len; i++)
		total += fstat(reel_at(reels, i)->fd, &status) == 0 ? (uint64_t)status.st_size : 0;
	return total;
}

static bool can_spare_oldest(const struct dw_reels *reels, uint64_t now_ns)
{
	const struct dw_keep *keep = &reels->keep;

	/* The newest is still empty, and needs its room. */
	return reels->reels->len > 2 &&
	       ((keep->duration_ns && now_ns - reel_at(reels, 1)->from_ns >= keep->duration_ns) ||
		dw_reels_size_bytes(reels) > keep->size_bytes - keep->size_bytes / REELS);
}

void dw_reels_add(struct dw_reels *reels, int fd, uint64_t from_ns)
{
	struct reel reel = { fd, from_ns };

	g_array_append_val(reels->reels, reel);
	while (can_spare_oldest(reels, from_ns))
		g_array_remove_index(reels->reels, 0);
}

uint64_t dw_reels_due_ns(const struct dw_reels *reels, uint64_t size_bytes)
{
	const struct dw_keep *keep = &reels->keep;
	uint64_t from_ns = reel_at(reels, reels->reels->len - 1)->from_ns;

	if (size_bytes >= keep->size_bytes / REELS)
		return from_ns + SHORTEST_FULL_REEL_NS;
	if (!keep->duration_ns || keep->is_cut_often)
		return UINT64_MAX;
	return from_ns + MAX(keep->duration_ns / REELS, SHORTEST_REEL_NS);
}

uint64_t dw_reels_from_ns(const struct dw_reels *reels)
{
	return reel_at(reels, 0)->from_ns;
}

struct dw_error *dw_reels_lend(const struct dw_reels *reels, uint64_t since_ns,
			       struct dw_excerpt *excerpt)
{
	guint first = 0;

	while (first + 1 < reels->reels->len && reel_at(reels, first + 1)->from_ns <= since_ns &&
	       reel_at(reels, first + 1)->from_ns < excerpt->times.to_ns)
		first++;
	excerpt->times.from_ns = reel_at(reels, first)->from_ns;
	for (guint i = first; i < reels->reels->len; i++)
		DW_TRY(dw_excerpt_add_file(excerpt, reel_at(reels, i)->fd));
	return NULL;
}
