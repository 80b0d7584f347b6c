/* Threads of our own. */
#pragma once

#include <glib.h>
#include <signal.h>

/* It blocks every signal, so that none meant for a signalfd or for the program is lost to it. */
static inline GThread *dw_thread_start(const char *name, GThreadFunc run, void *context)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	GThread *thread = g_thread_new(name, run, context);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return thread;
}
