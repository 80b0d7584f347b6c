/* Spins in a signal handler that interrupted a loop. With an argument, on an alternate stack. */
#include "spin.h"

#include <signal.h>
#include <sys/time.h>

static volatile sig_atomic_t looping, handled;

FRAME static void busy_handler(int signal)
{
	if (!looping || handled)
		return;
	SPIN(200);
	handled = 1;
}

FRAME static void interrupted(void)
{
	looping = 1;
	while (!handled)
		;
}

int main(int argc, char **argv)
{
	static char other_stack[64 * 1024];
	sigaltstack(&(stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) }, NULL);

	struct sigaction action = { .sa_handler = busy_handler,
				    .sa_flags = argc > 1 ? SA_ONSTACK : 0 };
	sigaction(SIGVTALRM, &action, NULL);
	struct timeval period = { .tv_usec = 20000 };
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){ period, period }, NULL);
	interrupted();
	return 0;
}
