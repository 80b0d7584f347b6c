#include "fuzz.h"

#include <signal.h>
#include <sys/mman.h>

#include "base/io.h"
#include "serve/answers.h"

#define MAX_SEEDS 128

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* What libFuzzer learns the coverage from. */
extern uint8_t counters_start[] __asm__("__start___sancov_cntrs");
extern uint8_t counters_end[] __asm__("__stop___sancov_cntrs");

static void stop_in_order(int number)
{
	raise(SIGUSR1);
}

__attribute__((weak)) void fuzz_prepare(void)
{
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
	/* libFuzzer's own limit is on the wall clock, which says little on a busy machine. */
	signal(SIGXCPU, stop_in_order);
	fuzz_prepare();
	return 0;
}

/*
 * Coverage varies with addresses and threads. Without it, libFuzzer's -seed fixes every input. It
 * only mutates those that covered something new, so the seeds are made to seem so.
 */
static void hide_coverage(void)
{
	static unsigned count;

	memset(counters_start, 0, counters_end - counters_start);
	if (count < MAX_SEEDS)
		counters_start[count++] = 1;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	fuzz_one(dw_cursor_over(bytes, size));
	if (g_getenv("FUZZ_UNGUIDED"))
		hide_coverage();
	return 0;
}

int fuzz_file(struct dw_cursor contents)
{
	int fd = memfd_create("input", 0);

	REQUIRE(dw_write_all(fd, contents.at, dw_cursor_left(&contents)));
	return fd;
}

void fuzz_ask(struct dw_viewing *viewing, const char *request)
{
	g_auto(GStrv) parts = g_strsplit_set(request, "?&", -1);
	g_autoptr(dw_query) query = dw_query_new(viewing, -1);
	g_autoptr(json_object) answer = json_object_new_object();

	if (!parts[0])
		return;
	for (char **part = parts + 1; *part; part++) {
		char *value = strchr(*part, '=');

		if (value)
			*value++ = '\0';
		dw_query_add(query, *part, value);
	}

	g_autoptr(dw_error) error = dw_answer(parts[0], query, answer);

	REQUIRE(error || g_utf8_validate(json_object_to_json_string(answer), -1, NULL));
}

struct dw_cursor fuzz_take_until(struct dw_cursor *input, const char *separator)
{
	const uint8_t *found =
		memmem(input->at, dw_cursor_left(input), separator, strlen(separator));
	struct dw_cursor part = { input->at, found ?: input->end };

	input->at = found ? found + strlen(separator) : input->end;
	return part;
}
