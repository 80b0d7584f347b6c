#include "record/resources.h"

#include <linux/sched.h>
#include <linux/sched/types.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define READER_NICE (-15)
/* Since Linux 6.12, a thread that asks for short slices preempts others when it wakes. */
#define READER_SLICE_NS 100000

void dw_raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

void dw_favour_this_thread(void)
{
	/* A real-time policy would take a busy CPU from the program while another idles. */
	struct sched_attr attributes = {
		.size = sizeof(attributes),
		.sched_policy = SCHED_NORMAL,
		.sched_flags = SCHED_FLAG_RESET_ON_FORK,
		.sched_nice = READER_NICE,
		.sched_runtime = READER_SLICE_NS,
	};

	if (syscall(SYS_sched_setattr, 0, &attributes, 0) == 0)
		return;
	/* Anyone may ask for short slices. */
	attributes.sched_nice = getpriority(PRIO_PROCESS, 0);
	syscall(SYS_sched_setattr, 0, &attributes, 0);
}

bool dw_rush_thread(pid_t tid, enum dw_rush priority)
{
	struct sched_attr attributes = {
		.size = sizeof(attributes),
		.sched_policy = SCHED_FIFO,
		.sched_flags = SCHED_FLAG_RESET_ON_FORK,
		.sched_priority = priority,
	};
	struct rlimit limit;

	/* Beyond that limit the kernel kills the process, which may be libdwell's user. */
	return getrlimit(RLIMIT_RTTIME, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY &&
	       syscall(SYS_sched_setattr, tid, &attributes, 0) == 0;
}

/* Unlike sched_setattr(), this leaves the nice value as it was. */
void dw_slow_thread(pid_t tid)
{
	syscall(SYS_sched_setscheduler, tid, SCHED_NORMAL | SCHED_RESET_ON_FORK, &(int){ 0 });
}
