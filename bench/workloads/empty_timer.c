/* Usage: empty_timer HZ COMMAND... Runs the command under perf's timer, which records nothing. */
#include <err.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;

	struct perf_event_attr timer = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(timer),
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = 1000000000 / strtol(argv[1], NULL, 10),
	};

	if (syscall(SYS_perf_event_open, &timer, 0, -1, -1, 0) < 0)
		err(1, "perf_event_open");
	execvp(argv[2], argv + 2);
	err(1, "%s", argv[2]);
}
