#include "analysis/coverage.h"
#include "analysis/histogram.h"
#include "analysis/slots.h"
#include "analysis/views/slowest_lapses.h"
#include "analysis/views/view.h"

#define ORIGIN_COUNT (DW_IO_FROM_OUTSIDE + 1)

/* The requests to a device: all of them, or those of one requester. */
struct row {
	uint32_t device;
	enum dw_io_origin origin;
	uint32_t pid, tid, name;

	struct dw_histogram latencies, queue_times, device_times;
	struct dw_coverage busy;
	GArray *marked_busy; /* of struct dw_window, or NULL: what has yet to join `busy` */
	uint64_t queue_ns, device_ns;
	uint64_t counts[DW_IO_OTHER + 1], bytes[DW_IO_OTHER + 1]; /* by operation */
	uint64_t origin_counts[ORIGIN_COUNT];
	uint64_t error_count, merge_count, split_count, unfinished_count;
};

struct tally {
	const struct dw_scan *scan;
	bool by_thread;
	struct dw_keyed rows, requesters;
};

static enum dw_io_origin origin_of(const struct dw_io_fields *io)
{
	return io->origin < ORIGIN_COUNT ? io->origin : DW_IO_FROM_UNKNOWN;
}

static struct row *row_of(struct tally *tally, const struct dw_lapse *lapse)
{
	const struct dw_io_fields *io = &lapse->event->io;
	const struct dw_thread *thread = lapse->thread;
	uint32_t pid = thread->index ? thread->process->pid : io->origin_pid;
	uint32_t name = thread->index ? thread->name : io->origin_name;
	uint32_t requester = 0;

	if (tally->by_thread)
		requester = dw_keyed_index(&tally->requesters,
					   dw_pair(pid, thread->index ? 0 : name), thread->index);

	struct row *row = DW_KEYED(&tally->rows, struct row, dw_pair(lapse->name, requester),
				   tally->by_thread ? origin_of(io) : 0);

	row->device = lapse->name;
	row->origin = origin_of(io);
	row->pid = pid;
	row->tid = thread->tid;
	row->name = name;
	return row;
}

static void add_busy_time(struct row *row, const struct dw_scan *scan, uint32_t thread,
			  uint64_t from_ns, uint64_t to_ns)
{
	from_ns = MAX(from_ns, scan->filter->from_ns);
	to_ns = MIN(to_ns, scan->filter->to_ns);
	if (!scan->marked) {
		dw_coverage_add(&row->busy, from_ns, to_ns);
		return;
	}

	struct dw_windows windows = dw_marked_windows(scan->marked, thread, from_ns, to_ns);

	if (!row->marked_busy)
		row->marked_busy = DW_SLOTS_NEW(struct dw_window);
	for (unsigned i = 0; i < windows.count; i++) {
		struct dw_window part = { MAX(from_ns, windows.items[i].from_ns),
					  MIN(to_ns, windows.items[i].to_ns) };

		g_array_append_val(row->marked_busy, part);
	}
}

static int compare_ends(const void *one, const void *other)
{
	return DW_COMPARE(((const struct dw_window *)one)->to_ns,
			  ((const struct dw_window *)other)->to_ns);
}

/* Each thread has spans of its own, so the parts of requests do not end in the requests' order. */
static void settle_busy_time(struct row *row)
{
	if (!row->marked_busy)
		return;
	g_array_sort(row->marked_busy, compare_ends);
	for (unsigned i = 0; i < row->marked_busy->len; i++) {
		struct dw_window part = g_array_index(row->marked_busy, struct dw_window, i);

		dw_coverage_add(&row->busy, part.from_ns, part.to_ns);
	}
}

static void see_request(void *state, const struct dw_lapse *lapse)
{
	struct tally *tally = state;
	const struct dw_event *event = lapse->event;
	const struct dw_io_fields *io = &event->io;
	struct row *row = row_of(tally, lapse);
	uint64_t issued_ns = dw_began_ns(event, io->device_ns);
	uint64_t device_ns =
		dw_scan_overlap_ns(tally->scan, lapse->thread, issued_ns, event->time_ns);

	row->device_ns += device_ns;
	row->queue_ns += lapse->ns - device_ns;
	add_busy_time(row, tally->scan, lapse->thread->id, issued_ns, event->time_ns);
	if (!lapse->counts)
		return;
	if (io->is_unfinished) {
		row->unfinished_count++;
	} else {
		dw_histogram_add(&row->latencies, lapse->whole_ns);
		dw_histogram_add(&row->queue_times, io->queue_ns);
		dw_histogram_add(&row->device_times, io->device_ns);
	}
	row->counts[MIN(io->operation, DW_IO_OTHER)]++;
	row->bytes[MIN(io->operation, DW_IO_OTHER)] += io->size_bytes;
	row->origin_counts[origin_of(io)]++;
	row->error_count += io->error != 0;
	row->merge_count += io->merges;
	row->split_count += io->is_split != 0;
}

static void append_count(GString *text, uint64_t count, const char *what)
{
	if (count)
		g_string_append_printf(text, "; %s %s", dw_count_format(count).text, what);
}

static char *describe_row(const struct row *row, bool by_thread)
{
	GString *text = g_string_new(NULL);

	g_string_printf(text, "%s queued, %s in the device", dw_duration_format(row->queue_ns).text,
			dw_duration_format(row->device_ns).text);
	append_count(text, row->error_count, "failed");
	append_count(text, row->unfinished_count, "not seen to end");
	if (!by_thread) {
		append_count(text, row->origin_counts[DW_IO_FROM_WRITEBACK], "write-back");
		append_count(text, row->origin_counts[DW_IO_FROM_OUTSIDE], "from outside");
	}
	return g_string_free(text, FALSE);
}

/* "dd 1234", "[write-back] kworker/u4:1" */
static char *describe_requester(const struct dw_scan *scan, const struct row *row)
{
	static const char *const marks[ORIGIN_COUNT] = {
		[DW_IO_FROM_UNKNOWN] = "[unknown]",
		[DW_IO_FROM_THREAD] = "",
		[DW_IO_FROM_WRITEBACK] = "[write-back]",
		[DW_IO_FROM_OUTSIDE] = "[outside]",
	};
	GString *text = g_string_new(marks[row->origin]);

	g_string_append_printf(text, " %s", dw_trace_string(scan->trace, row->name));
	if (row->tid || row->pid)
		g_string_append_printf(text, " %u", row->tid ? row->tid : row->pid);
	return g_strstrip(g_string_free(text, FALSE));
}

static struct dw_table *new_table(bool by_thread)
{
	const struct dw_column columns[] = {
		{ "busy_ns", "Busy", DW_CELL_NS },
		{ NULL, by_thread ? NULL : "%", DW_CELL_SHARE },
		{ "requests", "Requests", DW_CELL_COUNT },
		{ "read_bytes", "Read", DW_CELL_BYTES },
		{ "write_bytes", "Written", DW_CELL_BYTES },
		{ "median_ns", by_thread ? NULL : "Median", DW_CELL_NS },
		{ "p99_ns", "p99", DW_CELL_NS },
		{ "max_ns", by_thread ? NULL : "Max", DW_CELL_NS },
		{ "queue_ns", NULL, DW_CELL_NS },
		{ "queue_median_ns", NULL, DW_CELL_NS },
		{ "queue_p99_ns", NULL, DW_CELL_NS },
		{ "device_ns", NULL, DW_CELL_NS },
		{ "device_median_ns", NULL, DW_CELL_NS },
		{ "device_p99_ns", NULL, DW_CELL_NS },
		{ "reads", NULL, DW_CELL_COUNT },
		{ "writes", NULL, DW_CELL_COUNT },
		{ "flushes", NULL, DW_CELL_COUNT },
		{ "discards", NULL, DW_CELL_COUNT },
		{ "errors", NULL, DW_CELL_COUNT },
		{ "merges", NULL, DW_CELL_COUNT },
		{ "splits", NULL, DW_CELL_COUNT },
		{ "unfinished", NULL, DW_CELL_COUNT },
		{ by_thread ? NULL : "writeback_requests", NULL, DW_CELL_COUNT },
		{ by_thread ? NULL : "outside_requests", NULL, DW_CELL_COUNT },
		{ "device", "Device", DW_CELL_TEXT, DW_ROLE_WORD },
		{ by_thread ? "origin" : NULL, NULL, DW_CELL_TEXT },
		{ by_thread ? "pid" : NULL, NULL, DW_CELL_ID },
		{ by_thread ? "tid" : NULL, NULL, DW_CELL_ID },
		{ by_thread ? "name" : NULL, NULL, DW_CELL_TEXT },
		{ NULL, by_thread ? "Thread" : NULL, DW_CELL_TEXT, DW_ROLE_NAME },
		{ NULL, NULL, DW_CELL_TEXT, DW_ROLE_DETAIL },
	};

	return dw_table_new(columns, G_N_ELEMENTS(columns));
}

static void add_row(struct dw_table *table, const struct dw_scan *scan, const struct row *row,
		    bool by_thread)
{
	g_autofree char *requester = describe_requester(scan, row);
	g_autofree char *detail = describe_row(row, by_thread);

	DW_TABLE_ADD(table, { row->busy.ns }, { row->busy.ns },
		     { row->latencies.count + row->unfinished_count }, { row->bytes[DW_IO_READ] },
		     { row->bytes[DW_IO_WRITE] }, { dw_histogram_percentile(&row->latencies, 50) },
		     { dw_histogram_percentile(&row->latencies, 99) },
		     { dw_histogram_percentile(&row->latencies, 100) }, { row->queue_ns },
		     { dw_histogram_percentile(&row->queue_times, 50) },
		     { dw_histogram_percentile(&row->queue_times, 99) }, { row->device_ns },
		     { dw_histogram_percentile(&row->device_times, 50) },
		     { dw_histogram_percentile(&row->device_times, 99) },
		     { row->counts[DW_IO_READ] }, { row->counts[DW_IO_WRITE] },
		     { row->counts[DW_IO_FLUSH] }, { row->counts[DW_IO_DISCARD] },
		     { row->error_count }, { row->merge_count }, { row->split_count },
		     { row->unfinished_count }, { row->origin_counts[DW_IO_FROM_WRITEBACK] },
		     { row->origin_counts[DW_IO_FROM_OUTSIDE] },
		     { .text = dw_scan_task_name(scan, row->device) },
		     { .text = DW_VALUE_NAME(DW_EVENT_IO, io.origin, row->origin) },
		     { row->pid ? row->pid : DW_CELL_UNKNOWN },
		     { row->tid ? row->tid : DW_CELL_UNKNOWN },
		     { .text = dw_scan_task_name(scan, row->name) }, { .text = requester },
		     { .text = detail });
}

static void free_tally(void *state)
{
	struct tally *tally = state;

	for (unsigned i = 0; i < tally->rows.slots->len; i++) {
		struct row *row = DW_KEYED_AT(&tally->rows, struct row, i);

		dw_histogram_clear(&row->latencies);
		dw_histogram_clear(&row->queue_times);
		dw_histogram_clear(&row->device_times);
		dw_coverage_clear(&row->busy);
		g_clear_pointer(&row->marked_busy, g_array_unref);
	}
	dw_keyed_clear(&tally->rows);
	dw_keyed_clear(&tally->requesters);
	g_free(tally);
}

static struct dw_error *build(struct dw_scan *scan, bool by_thread, struct dw_table **out)
{
	struct tally *tally = g_new(struct tally, 1);

	*tally = (struct tally){ scan, by_thread, DW_KEYED_NEW(struct row), DW_KEYED_NEW(char) };
	DW_TRY(dw_lapses_read(scan, DW_EVENT_IO, "io", see_request, tally, free_tally));

	struct dw_table *table = *out = new_table(by_thread);

	for (unsigned i = 0; i < tally->rows.slots->len; i++) {
		struct row *row = DW_KEYED_AT(&tally->rows, struct row, i);

		settle_busy_time(row);
		add_row(table, scan, row, by_thread);
	}
	dw_table_sort(table, 0);
	table->whole = dw_scan_elapsed_ns(scan);
	return NULL;
}

static struct dw_error *build_by_device(struct dw_scan *scan, const struct dw_view_options *options,
					struct dw_table **out)
{
	if (options->slowest)
		return dw_slowest_lapses(scan, DW_EVENT_IO, "io", options->slowest, out);
	return build(scan, false, out);
}

static struct dw_error *build_by_thread(struct dw_scan *scan, const struct dw_view_options *options,
					struct dw_table **out)
{
	return build(scan, true, out);
}

const struct dw_view dw_view_io = {
	.name = "io",
	.summary = "block requests, their latency and the busy time, by device",
	.takes = DW_VIEW_SLOWEST,
	.build = build_by_device,
};

const struct dw_view dw_view_io_threads = {
	.name = "io-threads",
	.summary = "the same for each thread, with write-back apart",
	.text_rows = 15,
	.build = build_by_thread,
};
