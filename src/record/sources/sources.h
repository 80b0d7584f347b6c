/* The event sources of one recording, driven as one. */
#pragma once

#include "record/sources/source.h"

struct dw_sources;

/* Borrows `services`. */
struct dw_error *dw_sources_open(const struct dw_services *services, struct dw_sources **out);
void dw_sources_close(struct dw_sources *sources);

/* Returns false for a record that is for no source. */
bool dw_sources_take(struct dw_sources *sources, const struct dw_record *record,
		     struct dw_moment moment);

/* See struct dw_inlet. Without one, the descriptor is -1 and the rest do nothing. */
int dw_sources_fd(const struct dw_sources *sources);
void dw_sources_begin_drain(struct dw_sources *sources);
bool dw_sources_catch_up(struct dw_sources *sources, const struct dw_record *record);
void dw_sources_end_drain(struct dw_sources *sources, uint64_t now_ns);

/* See struct dw_source_driver. */
void dw_sources_start_thread(struct dw_sources *sources, struct dw_live_thread *thread,
			     const struct dw_task_record *record, struct dw_moment moment);
void dw_sources_follow_exec(struct dw_sources *sources, struct dw_live_thread *thread,
			    const struct dw_task_record *record, struct dw_moment moment);
void dw_sources_end_thread(struct dw_sources *sources, struct dw_live_thread *thread,
			   const struct dw_task_record *record, struct dw_moment moment);
void dw_sources_end_segment(struct dw_sources *sources, uint64_t time_ns);
void dw_sources_restate(struct dw_sources *sources, uint64_t time_ns);
void dw_sources_tick(struct dw_sources *sources, uint64_t time_ns);
void dw_sources_finish(struct dw_sources *sources, uint64_t time_ns);
