/*
 * Lists the syscalls of a recording that took over 10 ms, each with its stack.
 *
 *	cc slow_syscalls.c $(pkg-config --cflags --libs dwell) -o slow_syscalls
 *	sudo dwell record -t syscall -- sleep 0.1
 *	./slow_syscalls profile.dwell
 */
#include <ctype.h>
#include <dwell/dwell.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SLOW_NS 10000000

/* The profiled program chose it, and must not get to control our terminal. */
static void print_name(const char *name)
{
	for (; *name; name++)
		putchar(isprint((unsigned char)*name) ? *name : '?');
	putchar('\n');
}

static bool print_if_slow(void *context, const struct dwell_event *event)
{
	uint64_t duration_ns = dwell_event_field(event, "duration_ns").number;
	const struct dwell_frame *frame;

	if (strcmp(event->type, "syscall") != 0 || duration_ns < SLOW_NS)
		return true;
	printf("%" PRIu64 " ms in thread %" PRIu32 ": ", duration_ns / 1000000, event->tid);
	print_name(dwell_event_field(event, "name").text);
	for (size_t i = 0; (frame = dwell_event_frame(event, i)); i++) {
		fputs("    ", stdout);
		print_name(frame->function);
	}
	return true;
}

int main(int argc, char **argv)
{
	struct dwell_file *file = NULL;
	struct dwell_error *error = dwell_file_open(argc > 1 ? argv[1] : "profile.dwell", &file);

	if (!error)
		error = dwell_read_events(file, NULL, print_if_slow, NULL);
	if (error)
		fprintf(stderr, "slow_syscalls: %s\n", dwell_error_message(error));
	else
		for (const char *const *warning = dwell_file_warnings(file); *warning; warning++)
			fprintf(stderr, "slow_syscalls: warning: %s\n", *warning);

	int status = error ? EXIT_FAILURE : EXIT_SUCCESS;

	dwell_error_free(error);
	dwell_file_close(file);
	return status;
}
