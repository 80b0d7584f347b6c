/* Usage: count_faults COMMAND... Prints the kernel's counts of its minor and major faults. */
#include <err.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct rusage usage;
	int status;
	pid_t child = fork();

	if (child == 0) {
		execvp(argv[1], argv + 1);
		err(1, "%s", argv[1]);
	}
	if (wait4(child, &status, 0, &usage) < 0 || status)
		errx(1, "the command failed");
	printf("%ld %ld\n", usage.ru_minflt, usage.ru_majflt);
	return 0;
}
