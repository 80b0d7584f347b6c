/* Threads of our own. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "base/error.h"

/* It blocks every signal, so that none meant for a signalfd or for the program is lost to it. */
DW_MUST_CHECK struct dw_error *dw_thread_start(const char *name, GThreadFunc run, void *context,
					       GThread **out);

/* The same, for work that the caller can do itself: NULL if there can be no more threads. */
GThread *dw_thread_try_start(const char *name, GThreadFunc run, void *context);

#define DW_THREAD_SLOTS 32

/* Each running thread has a slot, while there are any left. 0 for a free one. It takes no lock. */
pid_t dw_thread_in_slot(unsigned slot);
