/* What the recorder asks of the system for itself. Each may be refused, and we carry on. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Every program and library stays open until the end, and every CPU has its perf events. */
void dw_raise_descriptor_limit(void);

/* The reader must empty the buffers however busy the recorded programs keep the CPUs. */
void dw_favour_this_thread(void);

/* The lowest real-time priorities. */
enum dw_rush {
	DW_RUSH_WORKER = 1,
	DW_RUSH_RESCUER,
};

/* Puts a thread ahead of all ordinary ones, until dw_slow_thread() or dw_favour_this_thread(). */
bool dw_rush_thread(pid_t tid, enum dw_rush priority);
void dw_slow_thread(pid_t tid);
