/* Usage: use_library SCENARIO [ARG...]. Drives libdwell, and prints what a test compares. */
#include <dirent.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "../../include/dwell/dwell.h"
#include "../../include/dwell/marker.h"
#include "spin.h"

static void check(struct dwell_error *error)
{
	if (!error)
		return;
	fprintf(stderr, "%s\n", dwell_error_message(error));
	dwell_error_free(error);
	_exit(1);
}

static void print_table(const struct dwell_table *table);

/* As JSON, for names without quotes. NOLINTNEXTLINE(misc-no-recursion) */
static void print_value(struct dwell_value value)
{
	if (value.type == DWELL_VALUE_NUMBER)
		printf("%" PRIu64, value.number);
	else if (value.type == DWELL_VALUE_SIGNED)
		printf("%" PRId64, value.signed_number);
	else if (value.type == DWELL_VALUE_BOOL)
		printf(value.number ? "true" : "false");
	else if (value.type == DWELL_VALUE_TEXT)
		printf("\"%s\"", value.text);
	else if (value.type == DWELL_VALUE_TABLE)
		print_table(value.table);
	else
		printf("null");
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void print_table(const struct dwell_table *table)
{
	const char *key;

	printf("[");
	for (size_t row = 0; row < dwell_table_rows(table); row++) {
		for (size_t i = 0; (key = dwell_table_key(table, i)); i++) {
			printf("%s\"%s\":", i ? "," : row ? ",{" : "{", key);
			print_value(dwell_table_value(table, row, key));
		}
		printf("}");
	}
	printf("]");
}

static bool print_event(void *fields, const struct dwell_event *event)
{
	const struct dwell_frame *frame;

	printf("[\"%s\",%" PRIu64 ",%" PRIu32 ",[", event->type, event->time_ns, event->tid);
	for (size_t i = 0; (frame = dwell_event_frame(event, i)); i++)
		printf("%s[\"%s\",%" PRIu32 "]", i ? "," : "", frame->function, frame->line);
	printf("]");
	for (char **field = fields; *field; field++) {
		printf(",");
		print_value(dwell_event_field(event, *field));
	}
	puts("]");
	return true;
}

/* FILE events FIELD..., or FILE VIEW [MEASURE [FUNCTION]]. COMM in the environment filters. */
static void read_file(char **words)
{
	struct dwell_query query = { sizeof(query), .comm = getenv("COMM") };
	struct dwell_file *file = NULL;
	struct dwell_table *table = NULL;

	check(dwell_file_open(words[0], &file));
	if (!strcmp(words[1], "events")) {
		check(dwell_read_events(file, &query, print_event, words + 2));
	} else {
		query.measure = words[2];
		query.function = words[2] ? words[3] : NULL;
		check(dwell_read_table(file, words[1], &query, &table));
	}
	for (const char *const *warning = dwell_file_warnings(file); *warning; warning++)
		fprintf(stderr, "%s\n", *warning);
	dwell_file_close(file);
	if (table)
		print_table(table);
	dwell_table_free(table);
}

static int count_entries(const char *path)
{
	DIR *folder = opendir(path);
	int count = 0;

	while (readdir(folder))
		count++;
	closedir(folder);
	return count;
}

static void print_process_state(void)
{
	struct rlimit limit;
	sigset_t blocked;

	/* A thread that has been joined is listed for a moment longer. */
	usleep(100000);
	getrlimit(RLIMIT_NOFILE, &limit);
	sigprocmask(SIG_BLOCK, NULL, &blocked);
	printf("%d descriptors of %lu, %d threads, nice %d, blocked %d\n",
	       count_entries("/proc/self/fd"), limit.rlim_cur, count_entries("/proc/self/task"),
	       getpriority(PRIO_PROCESS, 0), !sigisemptyset(&blocked));
}

FRAME static void unrecorded(void)
{
	SPIN(50);
}

FRAME static void before_dump(void)
{
	SPIN(200);
}

FRAME static void after_dump(void)
{
	dwell_begin("after", 0);
	SPIN(200);
	dwell_end("after", 0);
}

static void record_self(void)
{
	struct dwell_record_options dropped = { sizeof(dropped), .path = "dropped.dwell" };
	struct dwell_recording *recording = NULL;

	print_process_state();
	check(dwell_record_start(&dropped, &recording));
	unrecorded();
	dwell_record_discard(recording);

	check(dwell_record_start(NULL, &recording));
	before_dump();
	check(dwell_record_dump(recording, "dump.dwell"));
	after_dump();
	check(dwell_record_stop(recording));
	unrecorded();
	print_process_state();
}

/* PIDS TYPES: records until standard input ends. */
static void record_others(char **words)
{
	struct dwell_record_options options = { sizeof(options), .pids = words[0],
						.types = words[1], .keep_ns = 60000000000 };
	struct dwell_recording *recording = NULL;

	check(dwell_record_start(&options, &recording));
	announce("recording");
	getchar();
	check(dwell_record_dump(recording, "dump.dwell"));
	check(dwell_record_stop(recording));
}

static void *sleep_forever(void *unused)
{
	pause();
	return NULL;
}

/* THREADS DUMPS: a flight recorder of all types, in a server with that many idle threads. */
static void serve(char **words)
{
	struct dwell_record_options options = { sizeof(options), .types = "all",
						.keep_ns = 3600000000000 };
	struct dwell_recording *recording = NULL;
	pthread_t thread;

	for (long i = 0; i < number(words[0]); i++)
		pthread_create(&thread, NULL, sleep_forever, NULL);
	check(dwell_record_start(&options, &recording));
	before_dump();
	for (long i = 0; i < number(words[1]); i++) {
		check(dwell_record_dump(recording, "dump.dwell"));
		printf("%d\n", count_entries("/proc/self/fd"));
	}
	check(dwell_record_stop(recording));
}

/* SIZE VALUE: passes options as a program built for another version would. */
static void use_other_size(char **words)
{
	struct {
		struct dwell_query known;
		long later;
	} query = { { .size = sizeof(query.known) + number(words[0]) }, number(words[1]) };
	struct dwell_file *file = NULL;
	struct dwell_table *table = NULL;

	check(dwell_file_open("profile.dwell", &file));
	check(dwell_read_table(file, "functions", &query.known, &table));
	dwell_table_free(table);
	dwell_file_close(file);
}

int main(int argc, char **argv)
{
	if (!strcmp(argv[1], "read"))
		read_file(argv + 2);
	else if (!strcmp(argv[1], "self"))
		record_self();
	else if (!strcmp(argv[1], "others"))
		record_others(argv + 2);
	else if (!strcmp(argv[1], "serve"))
		serve(argv + 2);
	else
		use_other_size(argv + 2);
	return 0;
}
