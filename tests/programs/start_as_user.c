/*
 * Usage: FUNCTION UID [SHELL]. As that user, has the function start a shell that prints its
 * LD_PRELOAD.
 */
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SCRIPT "echo \"[$LD_PRELOAD] $1\""
#define WORDS "sh", "-c", SCRIPT, "sh", "word", NULL
#define IS(name) (strcmp(argv[1], name) == 0)

int main(int argc, char **argv)
{
	char *words[] = { WORDS };
	const char *shell = argc > 3 ? argv[3] : "/bin/sh";
	pid_t child;

	if (argc < 3 || setuid(strtoul(argv[2], NULL, 10)) != 0)
		return 1;
	if (IS("execl"))
		return execl(shell, WORDS);
	if (IS("execle"))
		return execle(shell, WORDS, environ);
	if (IS("execlp"))
		return execlp("sh", WORDS);
	if (IS("execv"))
		return execv(shell, words);
	if (IS("execve"))
		return execve(shell, words, environ);
	if (IS("execvp"))
		return execvp("sh", words);
	if (IS("execvpe"))
		return execvpe("sh", words, environ);
	if (IS("fexecve"))
		return fexecve(open(shell, O_RDONLY), words, environ);
	if (IS("posix_spawn"))
		return posix_spawn(&child, shell, NULL, NULL, words, environ) || wait(NULL) < 0;
	if (IS("posix_spawnp"))
		return posix_spawnp(&child, "sh", NULL, NULL, words, environ) || wait(NULL) < 0;
	/* NOLINTBEGIN(cert-env33-c) */
	if (IS("system"))
		return system("set word; " SCRIPT);
	return IS("popen") ? pclose(popen("set word; " SCRIPT, "w")) : 1;
	/* NOLINTEND(cert-env33-c) */
}
