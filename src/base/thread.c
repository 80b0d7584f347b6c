#include "base/thread.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static _Atomic pid_t slots[DW_THREAD_SLOTS];

struct start {
	GThreadFunc run;
	void *context;
};

static _Atomic pid_t *take_slot(void)
{
	for (unsigned i = 0; i < DW_THREAD_SLOTS; i++) {
		pid_t free_slot = 0;

		if (atomic_compare_exchange_strong(&slots[i], &free_slot, gettid()))
			return &slots[i];
	}
	return NULL;
}

static void *run_in_slot(void *context)
{
	_Atomic pid_t *slot = take_slot();
	g_autofree struct start *start = context;
	void *result = start->run(start->context);

	if (slot)
		*slot = 0;
	return result;
}

pid_t dw_thread_in_slot(unsigned slot)
{
	return slots[slot];
}

GThread *dw_thread_try_start(const char *name, GThreadFunc run, void *context)
{
	struct start *start = g_memdup2(&(struct start){ run, context }, sizeof(*start));
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	GThread *thread = g_thread_try_new(name, run_in_slot, start, NULL);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!thread)
		g_free(start);
	return thread;
}

struct dw_error *dw_thread_start(const char *name, GThreadFunc run, void *context, GThread **out)
{
	if ((*out = dw_thread_try_start(name, run, context)))
		return NULL;
	return dw_error_new("cannot start a thread; raise 'ulimit -u', or the cgroup's pids.max");
}
