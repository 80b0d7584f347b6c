/*
 * A thread that sleeps until a lane is half full, and then empties it into memory. So a lane need
 * not outlast what can hold the recorder up: a slow disk, a snapshot, a large file to learn. It
 * also rushes the reader, whose fair share among hundreds of runnable threads is too small to catch
 * up.
 */
#pragma once

#include "record/capture/queue.h"
#include "record/capture/ring.h"

struct dw_rescuer;

/* The reader calls all of these. Both are borrowed. */
struct dw_error *dw_rescuer_start(struct dw_queue *queue, struct dw_ring *alarm_ring,
				  struct dw_rescuer **out);
void dw_rescuer_stop(struct dw_rescuer *rescuer);

/* After each drain. */
void dw_rescuer_end_rush(struct dw_rescuer *rescuer);
