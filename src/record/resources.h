/* What the recorder asks of the system for itself. Either may be refused, and we carry on. */
#pragma once

/* Every program and library stays open until the end, and every CPU has its perf events. */
void dw_raise_descriptor_limit(void);

/* The reader must empty the buffers however busy the recorded programs keep the CPUs. */
void dw_favour_this_thread(void);
