/* A recording in progress, from the kernel to the file. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>

#include "record/reels.h"

struct dw_recorder_options {
	unsigned sources;          /* enum dw_source */
	unsigned optional_sources; /* those of them that are left out where they cannot be had */
	uint32_t sample_hz;
	const char *syscalls; /* a list of the only ones to record, or NULL */
	struct dw_keep keep;
	bool keep_args;
	bool verify_stacks; /* unwind every stack both ways, and compare */

	/* What to record: at most one of these three, or else the command. */
	const GArray *pids; /* of running processes (uint32_t) */
	bool all_processes;
	const char *cgroup;

	/* A child that is about to exec, or 0. With `pids`, it is not recorded. */
	char *const *command; /* its arguments */
	uint32_t command_pid;
	struct dw_heap_keeper *heap_keeper; /* borrowed; NULL unless the child's heap is recorded */
};

/* Whether it records threads that are already running. */
static inline bool dw_recorder_attaches(const struct dw_recorder_options *options)
{
	return options->pids || options->all_processes || options->cgroup;
}

/*
 * Adds the types of a list to *sources. Those that must be recorded are also added to *named: 'all'
 * is only all that this user can have.
 */
struct dw_error *dw_recorder_parse_types(const char *list, unsigned *sources, unsigned *named);

/* Fails if it has several. `choices` names the three as the user knows them. */
struct dw_error *dw_recorder_check_target(const struct dw_recorder_options *options,
					  const char *choices);

/* As the header of a recording has it. */
char *dw_recorder_scope(const struct dw_recorder_options *options);

struct dw_recorder;

/* Does all that can fail for want of a permission or a feature. Borrows options->pids. */
struct dw_error *dw_recorder_new(const struct dw_recorder_options *options,
				 struct dw_recorder **out);
void dw_recorder_free(struct dw_recorder *recorder);

typedef struct dw_recorder dw_recorder;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_recorder, dw_recorder_free)

/* Starts the clock and the file. `fd` is borrowed; a flight recorder ignores it. */
struct dw_error *dw_recorder_start(struct dw_recorder *recorder, int fd);

#define DW_RECORDER_MAX_WATCHED 4

/*
 * Records until the recording is `until_ns` long, one of `watched` is ready, or no recorded thread
 * is left of the processes it attached to.
 */
struct dw_error *dw_recorder_run(struct dw_recorder *recorder, uint64_t until_ns,
				 struct pollfd *watched, unsigned watched_count);

/* Completes the file. With `command_has_ended`, it first waits to see that end for itself. */
struct dw_error *dw_recorder_finish(struct dw_recorder *recorder, bool command_has_ended);

/*
 * All that is kept from `since_ns` until now, or until the recording was finished. It begins
 * earlier unless `since_ns` is the end of another excerpt, and later if that much is not kept.
 */
struct dw_error *dw_recorder_excerpt(struct dw_recorder *recorder, uint64_t since_ns,
				     struct dw_excerpt **out);

struct dw_progress {
	uint64_t duration_ns, events, lost;
	uint64_t kept_ns, size_bytes; /* of what a flight recorder still has, or else of all */
	uint64_t sources;             /* that could be had */
	uint64_t threads;             /* live ones */
	uint64_t stacks_compared, stacks_different;
};

struct dw_progress dw_recorder_progress(const struct dw_recorder *recorder);

static inline struct dw_volume dw_progress_volume(struct dw_progress progress)
{
	return (struct dw_volume){ progress.duration_ns, progress.events, progress.lost,
				   progress.size_bytes };
}

/* Strings: what the user should know of this recording. Readers of the file get them too. */
const GPtrArray *dw_recorder_notes(const struct dw_recorder *recorder);
