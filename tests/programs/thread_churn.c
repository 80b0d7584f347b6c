/* Usage: thread_churn SCENARIO. Threads that come and go in ways that perf events tell poorly. */
#include <sched.h>
#include <signal.h>
#include <unistd.h>

#include "scenario.h"

FRAME static void *spin_briefly(void *unused)
{
	SPIN(20);
	return NULL;
}

static void *spawn_forever(void *unused)
{
	for (;;)
		pthread_join(start_thread("brief", spin_briefly, NULL), NULL);
	return NULL;
}

static void spawn(void)
{
	announce("ready");
	spawn_forever(NULL);
}

static void *do_nothing(void *unused)
{
	return NULL;
}

static void flicker(void)
{
	for (;; nap(1))
		pthread_join(start_thread("instant", do_nothing, NULL), NULL);
}

static void *replace_process(void *unused)
{
	execl("/proc/self/exe", "thread_churn", "spin", NULL);
	err(1, "exec");
}

static void exec_from_thread(void)
{
	pthread_join(start_thread("usurper", replace_process, NULL), NULL);
}

FRAME static void after_exec(void)
{
	SPIN(100);
}

/* Overfills the buffers while the recorder, its parent, is stopped. */
FRAME static void flood(void)
{
	cpu_set_t here;

	/* Each CPU has buffers of its own, and two might have room. */
	CPU_ZERO(&here);
	CPU_SET(sched_getcpu(), &here);
	sched_setaffinity(0, sizeof(here), &here);
	kill(getppid(), SIGSTOP);
	SPIN(300);
	for (int i = 0; i < 30000; i++)
		usleep(1);
	kill(getppid(), SIGCONT);
	nap(500);
	nap(300);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "spawn", spawn },     { "flicker", flicker }, { "exec", exec_from_thread },
		{ "spin", after_exec }, { "flood", flood },     { 0 },
	};

	return run_scenario(scenarios, argv[1]);
}
