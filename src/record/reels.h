/* A flight recorder's memory: a run of files, of which the oldest are dropped. */
#pragma once

#include "trace/excerpt.h"

/* How much of the past to keep. All zero is no flight recorder. */
struct dw_keep {
	uint64_t duration_ns; /* at least this much, if it fits; 0 for whatever fits */
	uint64_t size_bytes;  /* at most this much; 0 for DW_KEEP_DEFAULT_BYTES */
	bool is_cut_often;    /* by the caller, so that only size need end a reel */
};

#define DW_KEEP_DEFAULT_BYTES (UINT64_C(128) << 20)

static inline bool dw_keep_is_bounded(struct dw_keep keep)
{
	return keep.duration_ns || keep.size_bytes;
}

static inline uint64_t dw_keep_size_bytes(struct dw_keep keep)
{
	return keep.size_bytes ?: DW_KEEP_DEFAULT_BYTES;
}

/* Fails for a size that is too little to be of use. */
struct dw_error *dw_keep_check_size(uint64_t size_bytes);

struct dw_reels;

struct dw_reels *dw_reels_new(struct dw_keep keep);
void dw_reels_free(struct dw_reels *reels);

/* A file for dw_reels_add(). */
struct dw_error *dw_reel_create(int *fd);

/* Takes `fd` as the reel that is being written, and drops what is no longer needed. */
void dw_reels_add(struct dw_reels *reels, int fd, uint64_t from_ns);

/* When the last reel, which has grown to `size_bytes`, should end. */
uint64_t dw_reels_due_ns(const struct dw_reels *reels, uint64_t size_bytes);

uint64_t dw_reels_from_ns(const struct dw_reels *reels);
uint64_t dw_reels_size_bytes(const struct dw_reels *reels);

/* Gives `excerpt` the reels that hold all from `since_ns` on, or all there are, and its start. */
struct dw_error *dw_reels_lend(const struct dw_reels *reels, uint64_t since_ns,
			       struct dw_excerpt *excerpt);
