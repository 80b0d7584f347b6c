/* A measure turns events into weights on stacks. Each is a definition and a row in dw_measures. */
#pragma once

#include "analysis/scan.h"
#include "analysis/table.h"

struct dw_profile;

struct dw_measure {
	const char *name;
	const char *summary; /* "CPU time" */
	enum dw_cell_type unit;
	unsigned sources;  /* that must have been recorded */
	bool is_timed;     /* each weight has a thread and a time: it uses dw_profile_add_timed() */
	bool has_subjects; /* it heeds the filter's `on` */
	/* Adds the observers that call dw_profile_add(). What it returns is passed to finish(). */
	void *(*watch)(struct dw_scan *scan, struct dw_profile *profile);
	/* Optional: adds what was still open when the pass ended. */
	void (*finish)(void *state);
	const struct dw_file_measure *imported; /* NULL in those of dw_measures */
};

/* NULL-terminated; the first is a recording's default. */
extern const struct dw_measure *const dw_measures[];

/* Those that the file has, its default first. The scan owns the array and the measures. */
const GPtrArray *dw_measures_of(struct dw_scan *scan);

/* Their names, with commas; "none" if there are none. */
char *dw_measures_list(struct dw_scan *scan);

/*
 * What `name` means in this file; NULL is its default. Whether a recording has the events for it is
 * left to dw_profile_collect(). The result lasts as long as the scan.
 */
struct dw_error *dw_measure_find(struct dw_scan *scan, const char *name,
				 const struct dw_measure **out);

enum dw_unit dw_measure_unit(const struct dw_measure *measure);

/* What a SAMPLE event weighs; 0 in a measure that does not come from samples. */
uint64_t dw_measure_weigh_sample(const struct dw_scan *scan, const struct dw_measure *measure,
				 const struct dw_event *event);

extern const struct dw_measure dw_measure_cpu;
extern const struct dw_measure dw_measure_samples;
extern const struct dw_measure dw_measure_blocked;
extern const struct dw_measure dw_measure_runnable;
extern const struct dw_measure dw_measure_wall;
extern const struct dw_measure dw_measure_critical;
extern const struct dw_measure dw_measure_allocs;
extern const struct dw_measure dw_measure_alloc_bytes;
extern const struct dw_measure dw_measure_leaked_bytes;
extern const struct dw_measure dw_measure_peak_bytes;
extern const struct dw_measure dw_measure_syscalls;
extern const struct dw_measure dw_measure_syscall_time;
extern const struct dw_measure dw_measure_file_time;
extern const struct dw_measure dw_measure_faults;
extern const struct dw_measure dw_measure_io_bytes;
extern const struct dw_measure dw_measure_io_time;
extern const struct dw_measure dw_measure_kmalloc_bytes;
extern const struct dw_measure dw_measure_kmalloc_live_bytes;
