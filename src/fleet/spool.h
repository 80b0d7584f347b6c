/* Requests that wait to be sent: a file for each, in a folder of bounded size. Not thread-safe. */
#pragma once

#include "base/error.h"

struct dw_parcel {
	uint64_t number; /* its file's name */
	uint64_t size_bytes;
	GBytes *unwritten; /* the request, if the disk would not take it */

	/* For the taker's own use. */
	unsigned strikes;
	uint64_t sent_at_failure;
};

struct dw_spool;

/* Makes the folder if need be, locks it, and takes in what an earlier run left there. */
struct dw_error *dw_spool_open(const char *path, uint64_t limit_bytes, struct dw_spool **out);

/* Leaves the files. */
void dw_spool_close(struct dw_spool *spool);

/* Drops the oldest to make room. After an error, the request waits in memory. */
struct dw_error *dw_spool_add(struct dw_spool *spool, GBytes *request);

/* The oldest that has not been tried, or else the one tried longest ago; NULL if none waits. */
struct dw_parcel *dw_spool_take(struct dw_spool *spool);

/* For a parcel that was taken; safe beside other calls. NULL if its file is gone or damaged. */
GBytes *dw_spool_read(const struct dw_spool *spool, const struct dw_parcel *parcel);

/* Each parcel that was taken goes to one of these two. */
void dw_spool_put_back(struct dw_spool *spool, struct dw_parcel *parcel);
void dw_spool_remove(struct dw_spool *spool, struct dw_parcel *parcel);

struct dw_spool_counts {
	uint64_t held; /* those that are taken included */
	uint64_t overflowed;
};

struct dw_spool_counts dw_spool_counts(const struct dw_spool *spool);
