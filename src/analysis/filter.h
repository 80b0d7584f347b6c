/* The part of a recording that a reading command looks at. An empty list allows everything. */
#pragma once

#include "analysis/tasks.h"

#define DW_TO_THE_END UINT64_MAX

struct dw_filter {
	GArray *pids, *tids, *cpus; /* of uint32_t */
	GPtrArray *thread_names;
	uint64_t from_ns, to_ns; /* to_ns is just outside, so adjacent ranges share no event */
	const char *marker;      /* borrowed, or NULL; only a scan can apply it */
	/* Borrowed, or NULL: the one wait, syscall, path, mapping, device or marker that counts. */
	const char *on;
	bool is_native; /* an interpreter's own frames are shown among its script's */
};

/* Allows everything. */
struct dw_filter *dw_filter_new(void);
struct dw_filter *dw_filter_copy(const struct dw_filter *filter);
void dw_filter_free(struct dw_filter *filter);

typedef struct dw_filter dw_filter;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_filter, dw_filter_free)

/* Takes a list with commas. As a name can hold commas too, the whole text is also a name. */
void dw_filter_add_thread_names(struct dw_filter *filter, const char *list);

bool dw_filter_limits_time(const struct dw_filter *filter);
bool dw_filter_limits_threads(const struct dw_filter *filter);
bool dw_filter_limits_anything(const struct dw_filter *filter);

bool dw_filter_allows_thread(const struct dw_filter *filter, const struct dw_thread *thread,
			     const char *name);
bool dw_filter_allows_cpu(const struct dw_filter *filter, uint32_t cpu);

/* How much of an interval lies within the time range. */
uint64_t dw_filter_overlap_ns(const struct dw_filter *filter, uint64_t from_ns, uint64_t to_ns);
