/* Sums intervals of time into the columns of a viewport, at one cost whatever their length. */
#pragma once

#include "trace/reader.h"

#define DW_RASTER_BITS 24
/* What a column holds if one interval covers it. */
#define DW_RASTER_FULL (INT64_C(1) << DW_RASTER_BITS)

/* `width` equal columns, from range.from_ns until just before range.to_ns. */
struct dw_viewport {
	struct dw_time_range range;
	unsigned width;
	double units_per_ns;
};

static inline struct dw_viewport dw_viewport_make(struct dw_time_range range, unsigned width)
{
	return (struct dw_viewport){ range, width,
				     (double)(width * DW_RASTER_FULL) /
					     (double)(range.to_ns - range.from_ns) };
}

/* In units of DW_RASTER_FULL to the column, clipped to the viewport. */
struct dw_extent {
	int64_t left, right;
};

static inline int64_t dw_viewport_place(const struct dw_viewport *viewport, uint64_t time_ns)
{
	if (time_ns >= viewport->range.to_ns)
		return viewport->width * DW_RASTER_FULL;

	int64_t offset_ns = (int64_t)(time_ns - MIN(time_ns, viewport->range.from_ns));

	return MIN((int64_t)((double)offset_ns * viewport->units_per_ns),
		   viewport->width * DW_RASTER_FULL - 1);
}

/* It is empty only outside the viewport: an instant takes one unit. */
static inline struct dw_extent dw_viewport_extent(const struct dw_viewport *viewport,
						  uint64_t from_ns, uint64_t to_ns)
{
	int64_t left = dw_viewport_place(viewport, from_ns);
	bool starts_within = from_ns >= viewport->range.from_ns && from_ns < viewport->range.to_ns;

	return (struct dw_extent){ left,
				   MAX(dw_viewport_place(viewport, to_ns), left + starts_within) };
}

/* Wide enough to carry a label. */
static inline bool dw_viewport_fits_label(const struct dw_viewport *viewport, uint64_t ns)
{
	return (double)(int64_t)ns * viewport->units_per_ns >= 12 * DW_RASTER_FULL;
}

/* A raster is `width` + 1 of these, at first zeroes. */
struct dw_raster_cell {
	int64_t sum;
	int64_t opened; /* intervals that begin in this column, less those that end in it */
};

static inline void dw_raster_add(struct dw_raster_cell *cells, struct dw_extent extent)
{
	struct dw_raster_cell *first = &cells[extent.left >> DW_RASTER_BITS];
	struct dw_raster_cell *last = &cells[extent.right >> DW_RASTER_BITS];

	first->sum -= extent.left & (DW_RASTER_FULL - 1);
	first->opened++;
	last->sum += extent.right & (DW_RASTER_FULL - 1);
	last->opened--;
}

/* Call it once, after the last interval: each cell's `sum` is then all that lies in its column. */
static inline void dw_raster_settle(struct dw_raster_cell *cells, unsigned width)
{
	int64_t open = 0;

	for (unsigned i = 0; i < width; i++) {
		open += cells[i].opened;
		cells[i].sum += open * DW_RASTER_FULL;
	}
}

/* A share of `whole`, from 0 to 255; anything above nothing is at least 1. */
static inline uint8_t dw_raster_shade(double part, double whole)
{
	return part > 0 ? (uint8_t)CLAMP(255 * part / whole + 0.5, 1, 255) : 0;
}
