/*
 * Follows each thread from state to state, and writes the events of trace/sched_fields.h. Where a
 * record does not fit what came before, some were lost, and the time between is written as unknown.
 */
#pragma once

#include "record/file_names.h"
#include "record/stacks.h"

struct dw_switches;

/* Borrows all it is given. */
struct dw_switches *dw_switches_new(struct dw_stacks_parts parts, struct dw_stacks *stacks,
				    struct dw_file_names *files);
void dw_switches_free(struct dw_switches *switches);

/* See struct dw_roster_observer. */
void dw_switches_start_thread(struct dw_switches *switches, struct dw_live_thread *thread,
			      const struct dw_task_record *record, struct dw_moment moment);
void dw_switches_end_thread(struct dw_switches *switches, struct dw_live_thread *thread,
			    const struct dw_task_record *record, struct dw_moment moment);

/* Takes a switch, a wake-up or a migration. */
void dw_switches_take(struct dw_switches *switches, struct dw_live_thread *thread,
		      const struct dw_record *record, struct dw_moment moment);

/* A snapshot races with the hooks, so it overrules what they said only `after_loss`. */
void dw_switches_take_snapshot(struct dw_switches *switches, struct dw_live_thread *thread,
			       const struct dw_state_record *record, struct dw_moment moment,
			       bool after_loss);

/* Declares every thread's state unknown since its last change. */
void dw_switches_void_all(struct dw_switches *switches, uint64_t time_ns);

/* Our part of the checkpoint, right after a segment has begun. */
void dw_switches_restate(struct dw_switches *switches, uint64_t time_ns);

/* Gives the last word on the waits that go on. */
void dw_switches_finish(struct dw_switches *switches, uint64_t time_ns);
