/*
 * libdwell: makes recordings and reads them. Build with `pkg-config --cflags --libs dwell`.
 *
 * A function that can fail returns an error, which the caller frees, or NULL for success. Nothing
 *is printed. Running out of memory aborts. An object is for one thread at a time.
 *
 * Option structs begin with their own size, so that they can grow. Zero means the default:
 *
 *	struct dwell_query query = { sizeof(query), .measure = "blocked" };
 */
#ifndef DWELL_DWELL_H
#define DWELL_DWELL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Of the library that is loaded, such as "0.1.0". */
const char *dwell_version(void);

/* Errors */

struct dwell_error;

/* What failed, and what to try. */
const char *dwell_error_message(const struct dwell_error *error);
/* The errno behind it, or 0. */
int dwell_error_errno(const struct dwell_error *error);
void dwell_error_free(struct dwell_error *error);

/* Recording */

struct dwell_record_options {
	size_t size;
	const char *path;      /* "profile.dwell" */
	const char *types;     /* all of them, as for --only; "sample,context_switch" */
	unsigned frequency_hz; /* 1000 */

	/* At most one of these three. With none: this process, and all that it starts from now on.
	 */
	const char *pids;   /* such as "4242,4250" */
	const char *cgroup; /* whatever is in or below it, but for this process */
	bool all;           /* every process but this one */

	bool args; /* store whole command lines */

	/* Either makes it a flight recorder, which keeps only its latest part, in memory. */
	uint64_t keep_ns, keep_bytes;
};

struct dwell_recording;

/* Returns once it is recording, on a thread that it leaves out. `options` may be NULL. */
struct dwell_error *dwell_record_start(const struct dwell_record_options *options,
				       struct dwell_recording **out);

/* Writes what it holds so far to `path`, as a whole recording, and goes on. */
struct dwell_error *dwell_record_dump(struct dwell_recording *recording, const char *path);

/* Both end and free it, even if they fail. Only the first writes the file. */
struct dwell_error *dwell_record_stop(struct dwell_recording *recording);
void dwell_record_discard(struct dwell_recording *recording);

/* Reading */

struct dwell_file;
struct dwell_table;

/* A recording, or any profile that `dwell import` takes. */
struct dwell_error *dwell_file_open(const char *path, struct dwell_file **out);
void dwell_file_close(struct dwell_file *file);

uint64_t dwell_file_duration_ns(const struct dwell_file *file);

/*
 * Whatever makes the last result less than whole: lost events, damage, the recorder's notes. The
 * array ends with NULL, and lasts until the file is read again.
 */
const char *const *dwell_file_warnings(const struct dwell_file *file);

/* Each is as the command line's option of that name. NULL is a query that selects everything. */
struct dwell_query {
	size_t size;
	const char *pid, *tid, *cpu, *comm, *marker;
	uint64_t from_ns, to_ns;
	const char *measure, *function; /* for the views that take them */
	bool invert;
};

enum dwell_value_type {
	DWELL_VALUE_NONE, /* it is not known, or there is no such field */
	DWELL_VALUE_NUMBER,
	DWELL_VALUE_SIGNED,
	DWELL_VALUE_BOOL, /* in `number` */
	DWELL_VALUE_TEXT, /* any bytes that a profiled program chose: not always UTF-8 */
	DWELL_VALUE_TABLE
};

/* What it points to lasts as long as the event or table that it came from. */
struct dwell_value {
	enum dwell_value_type type;
	uint64_t number;
	int64_t signed_number;
	const char *text;
	const struct dwell_table *table;
};

/* Events, with the names that `dwell events` shows */

struct dwell_event {
	const char *type;
	uint64_t time_ns;  /* from the start of the recording */
	uint32_t pid, tid; /* 0 for an event of no thread */
	int cpu;           /* or -1 */
	const char *comm;
	bool incomplete; /* its stack stops short of the thread's first frame */
};

struct dwell_frame {
	const char *function, *module;
	const char *file; /* "" if it is not known */
	uint32_t line;    /* or 0 */
	uint64_t offset;
	bool inlined, kernel;
};

/* Returns false to stop. The event and its frames last for the call. */
typedef bool dwell_event_visitor(void *context, const struct dwell_event *event);

/* In time order. Memory does not grow with the number of events. */
struct dwell_error *dwell_read_events(struct dwell_file *file, const struct dwell_query *query,
				      dwell_event_visitor *visit, void *context);

/* One of the type's own fields, such as "duration_ns". Those that are stacks have no value. */
struct dwell_value dwell_event_field(const struct dwell_event *event, const char *name);

/* Innermost first; NULL past the last. */
const struct dwell_frame *dwell_event_frame(const struct dwell_event *event, size_t index);

/* Tables, with the rows and keys that --json shows */

/* `view` is one of `dwell report`, or "why". The table does not need the file to stay open. */
struct dwell_error *dwell_read_table(struct dwell_file *file, const char *view,
				     const struct dwell_query *query, struct dwell_table **table);
void dwell_table_free(struct dwell_table *table);

size_t dwell_table_rows(const struct dwell_table *table);

/* NULL past the last. */
const char *dwell_table_key(const struct dwell_table *table, size_t index);

struct dwell_value dwell_table_value(const struct dwell_table *table, size_t row, const char *key);

#ifdef __cplusplus
}
#endif

#endif
