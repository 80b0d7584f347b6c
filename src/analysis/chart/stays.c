#include "analysis/chart/stays.h"

#include "analysis/path/path.h"
#include "analysis/slots.h"

#define BLOCK_ROWS 1024
#define MEMORY_BYTES (16U << 20)

enum column {
	TRACK,
	FROM,
	LENGTH,
	COLUMN_COUNT
};

struct block {
	struct dw_spilled rows;
	uint64_t earliest_ns, latest_ns;
};

struct dw_stays {
	const struct dw_chart *chart;
	struct dw_spill *spill;
	GArray *blocks;

	/* The block in the making. */
	unsigned row_count;
	uint64_t rows[BLOCK_ROWS][COLUMN_COUNT];
};

void dw_stays_free(struct dw_stays *stays)
{
	dw_spill_free(stays->spill);
	g_array_unref(stays->blocks);
	g_free(stays);
}

typedef struct dw_stays dw_stays;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_stays, dw_stays_free)

static void end_block(struct dw_stays *stays)
{
	struct block block = { dw_pack_into(stays->spill, stays->rows[0], stays->row_count,
					    COLUMN_COUNT),
			       UINT64_MAX };

	for (unsigned i = 0; i < stays->row_count; i++) {
		const uint64_t *row = stays->rows[i];

		block.earliest_ns = MIN(block.earliest_ns, row[FROM]);
		block.latest_ns = MAX(block.latest_ns, row[FROM] + row[LENGTH]);
	}
	g_array_append_val(stays->blocks, block);
	stays->row_count = 0;
}

static void keep_span(void *state, struct dw_span span)
{
	struct dw_stays *stays = state;
	uint32_t track = dw_chart_thread_track(stays->chart, span.thread->id);
	uint64_t *later = stays->row_count ? stays->rows[stays->row_count - 1] : NULL;

	if (later && later[TRACK] == track && later[FROM] == span.to_ns) {
		later[FROM] = span.from_ns;
		later[LENGTH] += span.to_ns - span.from_ns;
		return;
	}
	if (stays->row_count == BLOCK_ROWS)
		end_block(stays);

	uint64_t *row = stays->rows[stays->row_count++];

	row[TRACK] = track;
	row[FROM] = span.from_ns;
	row[LENGTH] = span.to_ns - span.from_ns;
}

struct dw_error *dw_stays_find(struct dw_scan *scan, const struct dw_chart *chart,
			       struct dw_stays **out)
{
	DW_TRY(dw_scan_require_sources(scan, DW_SOURCE_CONTEXT_SWITCH, "why"));

	g_autoptr(dw_stays) stays = g_new0(struct dw_stays, 1);
	struct dw_path *path = dw_path_watch(scan);

	stays->chart = chart;
	stays->spill = dw_spill_new(MEMORY_BYTES);
	stays->blocks = DW_SLOTS_NEW(struct block);
	DW_TRY(dw_scan_run(scan));
	path->detail = DW_PATH_SUMS;
	path->see_stay = keep_span;
	path->stay_state = stays;
	dw_path_walk_subject(path, &(struct dw_span){ 0 });
	DW_TRY(dw_scan_check(scan));
	end_block(stays);
	*out = g_steal_pointer(&stays);
	return NULL;
}

size_t dw_stays_memory_bytes(const struct dw_stays *stays)
{
	return sizeof(*stays) + dw_spill_memory_bytes(stays->spill);
}

/* All that start in one column. */
struct crowd {
	struct dw_stay all;
	uint64_t longest_ns;
};

static void add_to_column(struct crowd *columns, const struct dw_viewport *viewport,
			  struct dw_stay stay)
{
	struct dw_extent extent = dw_viewport_extent(viewport, stay.from_ns, stay.to_ns);

	if (extent.left == extent.right)
		return;

	struct crowd *crowd = &columns[extent.left >> DW_RASTER_BITS];

	crowd->all.from_ns =
		crowd->longest_ns ? MIN(crowd->all.from_ns, stay.from_ns) : stay.from_ns;
	crowd->all.to_ns = MAX(crowd->all.to_ns, stay.to_ns);
	if (stay.to_ns - stay.from_ns >= crowd->longest_ns) {
		crowd->longest_ns = stay.to_ns - stay.from_ns;
		crowd->all.track = stay.track;
	}
}

GArray *dw_stays_reduce(const struct dw_stays *stays, const struct dw_viewport *viewport)
{
	g_autofree struct crowd *columns = g_new0(struct crowd, viewport->width);
	g_autofree void *buffer = NULL;
	GArray *reduced = DW_SLOTS_NEW(struct dw_stay);

	for (unsigned i = 0; i < stays->blocks->len; i++) {
		const struct block *block = &g_array_index(stays->blocks, struct block, i);

		if (block->latest_ns < viewport->range.from_ns ||
		    block->earliest_ns >= viewport->range.to_ns)
			continue;

		const struct dw_packed *rows = dw_spill_get(stays->spill, block->rows, &buffer);

		for (unsigned row = 0; row < rows->row_count; row++) {
			uint64_t from_ns = dw_packed_get(rows, row, FROM);

			add_to_column(
				columns, viewport,
				(struct dw_stay){ dw_packed_get(rows, row, TRACK), from_ns,
						  from_ns + dw_packed_get(rows, row, LENGTH) });
		}
	}
	for (unsigned i = 0; i < viewport->width; i++)
		if (columns[i].longest_ns)
			g_array_append_val(reduced, columns[i].all);
	return reduced;
}
