/* What the recorder asks of the system for itself. Each may be refused, and we carry on. */
#pragma once

#include <sys/types.h>

/* Every program and library stays open until the end, and every CPU has its perf events. */
void dw_raise_descriptor_limit(void);

/* The reader must empty the buffers however busy the recorded programs keep the CPUs. */
void dw_favour_this_thread(void);

/* Puts a thread ahead of all ordinary ones, until it calls dw_favour_this_thread(). */
void dw_rush_thread(pid_t tid);
