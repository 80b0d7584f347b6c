/*
 * A request holds one profile. The server takes or refuses each profile of a request on its own,
 * but answers once, so that trying a larger request again would count some twice.
 */
#include "fleet/series.h"

#include <string.h>

#include "analysis/slots.h"
#include "analysis/threads/states.h"
#include "base/clock.h"
#include "base/text.h"
#include "fleet/push.pb-c.h"
#include "formats/pprof.h"
#include "formats/protobuf.h"
#include "trace/tables.h"

/* Pyroscope's defaults. It allows 4 MiB, but its rate limit never lets more than 2 MiB through. */
#define MAX_SAMPLES 16000
#define MAX_PLAIN_BYTES (1 << 20)
#define MAX_LABELS 30
#define MAX_LABEL_BYTES 1024

/* __name__, service_name, host, process and cgroup. */
#define OWN_LABELS 5

enum kind {
	ON_CPU,
	OFF_CPU
};

/* As Pyroscope calls them. */
static const struct {
	const char *name;
	struct dw_pprof_type type;
} kinds[] = {
	[ON_CPU] = { "process_cpu", { "cpu", "nanoseconds" } },
	[OFF_CPU] = { "off_cpu", { "off_cpu", "nanoseconds" } },
};

struct series {
	enum kind kind;
	const char *program, *cgroup;
	struct dw_keyed sums; /* by stack */
};

struct encoder {
	struct dw_scan *scan;
	GHashTable *labels;
	dw_request_visitor *visit;
	void *state;
	struct dw_places *places;
	struct dw_strings programs;
	GArray *programs_by_label; /* ids in `programs`, plus one */
	struct dw_keyed series;
};

struct dw_error *dw_series_add_label(GHashTable *labels, const char *assignment)
{
	size_t length = strspn(assignment, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_");

	if (!length || assignment[length] != '=' || !assignment[length + 1] ||
	    g_ascii_isdigit(*assignment) || g_str_has_prefix(assignment, "__"))
		return dw_error_new("'%s' is no label; give NAME=VALUE, such as region=eu_west",
				    assignment);
	g_hash_table_insert(labels, g_strndup(assignment, length),
			    g_strdup(assignment + length + 1));
	if (g_hash_table_size(labels) > MAX_LABELS - OWN_LABELS)
		return dw_error_new("Pyroscope has room for only %u", MAX_LABELS - OWN_LABELS);
	return NULL;
}

/* Without the file of "cc1 big.c" or the CPU of "kworker/0:1", each of which would be a series. */
static uint32_t program_of(struct encoder *encoder, const struct dw_process *process)
{
	uint32_t *id = DW_SLOT(encoder->programs_by_label, uint32_t, process->image.label);

	if (!*id) {
		const char *label = dw_scan_task_name(encoder->scan, process->image.label);
		g_autofree char *program = g_strndup(label, 1 + strcspn(label + 1, " /"));

		*id = dw_strings_intern(&encoder->programs, program) + 1;
	}
	return *id - 1;
}

static void add(struct encoder *encoder, enum kind kind, const struct dw_process *process,
		uint32_t stack, uint64_t ns)
{
	uint32_t program = program_of(encoder, process);
	struct series *series =
		DW_KEYED(&encoder->series, struct series, dw_pair(program, process->cgroup), kind);

	if (!series->program)
		*series = (struct series){ kind, dw_strings_get(&encoder->programs, program),
					   dw_trace_string(encoder->scan->trace, process->cgroup),
					   DW_KEYED_NEW(struct dw_sum) };

	struct dw_sum *sum = DW_KEYED(&series->sums, struct dw_sum, stack, 0);

	sum->stack = stack;
	sum->amounts[0] += ns;
}

static void see_sample(void *encoder, const struct dw_sighting *sighting)
{
	if (sighting->selected)
		add(encoder, ON_CPU, sighting->thread->process, sighting->event->stack,
		    sighting->event->sample.period_ns);
}

static void see_interval(void *encoder, const struct dw_interval *interval)
{
	bool is_held_up =
		interval->state == DW_STATE_RUNNABLE ||
		(interval->state == DW_STATE_BLOCKED && interval->wait.kind != DW_WAIT_IDLE);

	if (is_held_up && interval->selected && dw_interval_ns(interval))
		add(encoder, OFF_CPU, interval->thread->process, interval->stack,
		    dw_interval_ns(interval));
}

/* The innermost systemd service, other than a user's manager; failing that, the program. */
static char *service_of(const struct series *series)
{
	const char *end = g_strrstr(series->cgroup, ".service");
	const char *slash = end ? memrchr(series->cgroup, '/', end - series->cgroup) : NULL;

	if (!slash || slash + 1 == end || g_str_has_prefix(slash, "/user@"))
		return g_strdup(series->program);
	return g_strndup(slash + 1, end - slash - 1);
}

static void set_label(void *name, void *bytes, void *labels)
{
	char *value = dw_text_printable(bytes);

	if (strlen(value) > MAX_LABEL_BYTES)
		*g_utf8_prev_char(value + MAX_LABEL_BYTES + 1) = '\0';
	g_hash_table_insert(labels, name, value);
}

static void give_request(const struct encoder *encoder, const struct series *series, GBytes *pprof)
{
	g_autoptr(GHashTable) values = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
	g_autofree char *service = service_of(series);

	set_label("__name__", (char *)kinds[series->kind].name, values);
	set_label("service_name", service, values);
	set_label("host", (char *)dw_trace_info(encoder->scan->trace)->header.host, values);
	set_label("process", (char *)series->program, values);
	set_label("cgroup", (char *)series->cgroup, values);
	g_hash_table_foreach(encoder->labels, set_label, values);

	Push__Label labels[MAX_LABELS], *pointers[MAX_LABELS];
	Push__Sample sample = { DW_MESSAGE(push__sample),
				.raw_profile = { g_bytes_get_size(pprof),
						 (uint8_t *)g_bytes_get_data(pprof, NULL) } };
	Push__Series message = { DW_MESSAGE(push__series), .labels = pointers,
				 DW_ONLY(samples, sample) };
	GHashTableIter iterator;
	void *name, *value;

	for (g_hash_table_iter_init(&iterator, values);
	     g_hash_table_iter_next(&iterator, &name, &value); message.n_labels++) {
		labels[message.n_labels] = (Push__Label){ DW_MESSAGE(push__label), name, value };
		pointers[message.n_labels] = &labels[message.n_labels];
	}

	GString *bytes = g_string_new(NULL);

	dw_protobuf_append(
		bytes,
		&(Push__Request){ DW_MESSAGE(push__request), DW_ONLY(series, message) }.base);

	g_autoptr(GBytes) request = g_string_free_to_bytes(bytes);

	encoder->visit(encoder->state, request);
}

/*
 * One that is too large goes in parts. They lie a millisecond apart, as the server takes profiles
 * of one series and time for copies of each other.
 */
static void give_series(const struct encoder *encoder, const struct series *series)
{
	uint32_t hz = dw_trace_info(encoder->scan->trace)->header.sample_hz;
	size_t left = series->sums.slots->len, most = MAX_SAMPLES, plain_size = 0;
	struct dw_pprof_contents contents = {
		.types = { kinds[series->kind].type },
		.type_count = 1,
		.period = series->kind == ON_CPU ? dw_sample_period_ns(hz) : 1,
		.rows = DW_KEYED_AT(&series->sums, struct dw_sum, 0),
	};

	while (left) {
		contents.row_count = MIN(left, most);

		g_autoptr(GBytes) pprof =
			dw_pprof_encode(encoder->scan, encoder->places, &contents, &plain_size);

		if (plain_size > MAX_PLAIN_BYTES && contents.row_count > 1) {
			most = contents.row_count / 2;
			continue;
		}
		give_request(encoder, series, pprof);
		contents.rows += contents.row_count;
		contents.delay_ns += DW_MILLISECOND_NS;
		left -= contents.row_count;
	}
}

struct dw_error *dw_series_encode(struct dw_scan *scan, GHashTable *labels,
				  dw_request_visitor *visit, void *state)
{
	g_autoptr(dw_places) places = dw_places_new(scan->trace);
	g_autoptr(GArray) programs_by_label = DW_SLOTS_NEW(uint32_t);
	struct encoder encoder = { scan,
				   labels,
				   visit,
				   state,
				   places,
				   .programs_by_label = programs_by_label,
				   .series = DW_KEYED_NEW(struct series) };

	dw_strings_init(&encoder.programs);
	dw_scan_observe(
		scan, (struct dw_observer){ DW_EVENT_BIT(DW_EVENT_SAMPLE), see_sample, &encoder });
	if (dw_scan_has_sources(scan, DW_SOURCE_CONTEXT_SWITCH))
		dw_intervals_watch(scan, see_interval, &encoder);

	struct dw_error *error = dw_scan_run(scan);

	for (unsigned i = 0; i < encoder.series.slots->len; i++) {
		struct series *series = DW_KEYED_AT(&encoder.series, struct series, i);

		give_series(&encoder, series);
		dw_keyed_clear(&series->sums);
	}
	dw_keyed_clear(&encoder.series);
	dw_strings_clear(&encoder.programs);
	return error;
}
