/* Forks, prints the child's pid and exits. The child then spins. */
#include "spin.h"

#include <unistd.h>

FRAME static void child_spinner(void)
{
	SPIN(200);
}

int main(void)
{
	pid_t parent = getpid();
	pid_t child = fork();
	if (child) {
		printf("%d\n", child);
		return child < 0;
	}
	while (getppid() == parent)
		usleep(1000);
	child_spinner();
	return 0;
}
