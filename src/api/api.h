/* What the files behind <dwell/dwell.h> share. Its errors and tables are ours under another name.
 */
#pragma once

#include "analysis/scan.h"
#include "include/dwell/dwell.h"

static inline struct dwell_error *dw_api_error(struct dw_error *error)
{
	return (struct dwell_error *)error;
}

/* Copies a caller's option struct, which may be NULL, older or newer, into a zeroed one of ours. */
struct dw_error *dw_api_take_options(void *ours, size_t our_size, const void *theirs);

struct dwell_file {
	struct dw_trace *trace;
	GPtrArray *warnings;
};

/* It must run the scan. */
typedef struct dw_error *dw_api_reader(struct dw_scan *scan, const struct dwell_query *query,
				       void *context);

/* Gives `read` a scan with the query's filters, and gathers the warnings. */
struct dw_error *dw_api_read(struct dwell_file *file, const struct dwell_query *given,
			     dw_api_reader *read, void *context);
