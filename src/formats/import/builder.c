#include "formats/import/builder.h"

#include <stdarg.h>
#include <string.h>

#include "analysis/measures/measure.h"
#include "base/text.h"
#include "base/units.h"

#define RECENT_STACKS (1U << 16)
#define MAX_SERIES 4096
#define MAX_QUANTITY_BYTES 1024

struct dw_error *dw_builder_open(int fd, const char *origin, struct dw_builder **out)
{
	struct dw_trace_header header = { .origin = origin };
	struct dw_writer *writer = NULL;

	DW_TRY(dw_writer_open(fd, &header, &writer));

	struct dw_builder *builder = g_new(struct dw_builder, 1);

	*builder = (struct dw_builder){
		.writer = writer,
		.header = header,
		.cast = dw_cast_new(writer, &builder->now_ns),
		.frames = g_malloc_n(DW_STACK_MAX_DEPTH, sizeof(*builder->frames)),
		.recent_stacks = g_new0(struct dw_idmap_entry, RECENT_STACKS),
		.key = g_string_new(NULL),
		.series_by_name = g_hash_table_new(g_str_hash, g_str_equal),
		.series = g_ptr_array_new_with_free_func(g_free),
		.measures = g_array_new(FALSE, FALSE, sizeof(struct dw_file_measure)),
	};
	dw_strings_init(&builder->strings);
	*out = builder;
	return NULL;
}

void dw_builder_free(struct dw_builder *builder)
{
	dw_cast_free(builder->cast);
	dw_writer_free(builder->writer);
	g_free(builder->frames);
	g_free(builder->recent_stacks);
	dw_strings_clear(&builder->strings);
	dw_idmap_clear(&builder->modules);
	dw_idmap_clear(&builder->named_frames);
	g_string_free(builder->key, TRUE);
	g_hash_table_unref(builder->series_by_name);
	g_ptr_array_unref(builder->series);
	g_array_unref(builder->measures);
	g_free(builder);
}

static struct dw_error *begin_segment_if_due(struct dw_builder *builder)
{
	uint64_t events = dw_writer_event_count(builder->writer);

	/* Few formats tell when threads end, so checkpoints could outgrow all else. */
	if (!dw_writer_segment_is_full(builder->writer) ||
	    events - builder->checkpoint_events < 4 * dw_cast_size(builder->cast))
		return NULL;
	builder->checkpoint_events = events;
	dw_writer_begin_segment(builder->writer);
	memset(builder->recent_stacks, 0, RECENT_STACKS * sizeof(*builder->recent_stacks));
	dw_cast_restate(builder->cast);
	return dw_writer_flush(builder->writer, builder->now_ns);
}

struct dw_error *dw_builder_advance(struct dw_builder *builder, uint64_t clock_ns)
{
	if (clock_ns > INT64_MAX)
		return dw_error_new("its time is out of range");
	if (!builder->has_begun)
		builder->header.start_monotonic_ns = clock_ns;
	builder->has_begun = true;

	uint64_t reached_ns = builder->header.start_monotonic_ns + builder->now_ns;

	builder->late_events += clock_ns < reached_ns;
	if (clock_ns > reached_ns) {
		dw_cast_settle(builder->cast);
		builder->now_ns += clock_ns - reached_ns;
	}
	return begin_segment_if_due(builder);
}

uint32_t dw_builder_module(struct dw_builder *builder, enum dw_module_kind kind, const char *path,
			   const char *build_id)
{
	uint64_t key = (uint64_t)dw_strings_intern(&builder->strings, path) << 32 |
		       dw_strings_intern(&builder->strings, build_id);
	uint32_t id = dw_idmap_get(&builder->modules, key, kind);

	if (id)
		return id;
	id = dw_writer_add_module(builder->writer, &(struct dw_module){ 0, kind, path, build_id });
	return dw_idmap_intern(&builder->modules, key, kind, id);
}

struct dw_frame dw_builder_named_frame(struct dw_builder *builder, uint32_t module,
				       const struct dw_name *names, uint32_t name_count)
{
	GString *bytes = g_string_truncate(builder->key, 0);
	uint32_t id = 0;

	for (const struct dw_name *name = names; name < names + name_count; name++) {
		g_string_append_c(g_string_append(bytes, name->function), '\0');
		if (name_count > 1 || *name->file || name->line) {
			g_string_append_c(g_string_append(bytes, name->file), '\0');
			g_string_append_len(bytes, (const char *)&name->line, sizeof(name->line));
		}
	}

	struct dw_idmap_entry key = dw_fingerprint(bytes->str, bytes->len, module);
	bool is_new = dw_idmap_add(&builder->named_frames, key.wide, key.narrow, &id);
	struct dw_frame frame = { module, id };

	if (is_new)
		dw_writer_add_location(builder->writer,
				       &(struct dw_location){ frame, id, name_count, names });
	return frame;
}

struct dw_error *dw_check_depth(size_t depth)
{
	if (depth <= DW_STACK_MAX_DEPTH)
		return NULL;
	return dw_error_new("a stack is deeper than the limit of %s frames",
			    dw_count_format(DW_STACK_MAX_DEPTH).text);
}

struct dw_error *dw_builder_add_frame(struct dw_builder *builder, struct dw_frame frame)
{
	DW_TRY(dw_check_depth(builder->depth + 1));
	builder->frames[builder->depth][0] = frame.module;
	builder->frames[builder->depth++][1] = frame.offset;
	return NULL;
}

/* Stacks repeat, and the writer's tree costs a cache miss for each frame. */
uint32_t dw_builder_take_stack(struct dw_builder *builder, enum dw_stack_root root)
{
	struct dw_idmap_entry key =
		dw_fingerprint(builder->frames, builder->depth * sizeof(*builder->frames), root);
	struct dw_idmap_entry *recent = &builder->recent_stacks[key.wide % RECENT_STACKS];

	if (recent->wide != key.wide || recent->narrow != key.narrow) {
		key.id = root;
		for (uint32_t i = builder->depth; i-- > 0;)
			key.id = dw_writer_push_frame(
				builder->writer, key.id,
				(struct dw_frame){ builder->frames[i][0], builder->frames[i][1] },
				NULL);
		*recent = key;
	}
	builder->depth = 0;
	return recent->id;
}

void dw_builder_add_event(struct dw_builder *builder, struct dw_event *event)
{
	const struct dw_event_kind *kind = &dw_event_kinds[event->type];

	event->time_ns = builder->now_ns;
	if (kind->has_stack)
		builder->header.sources |= kind->source;
	dw_writer_add_event(builder->writer, event);
}

static const char *share_printable(struct dw_builder *builder, const char *bytes)
{
	g_autofree char *printable = dw_text_printable(bytes);

	return dw_strings_share(&builder->strings, printable);
}

static bool is_measure_taken(const struct dw_builder *builder, const char *name)
{
	for (unsigned i = 0; i < builder->series->len; i++)
		if (!strcmp(((struct dw_series *)builder->series->pdata[i])->measure, name))
			return true;
	return false;
}

static const char *summary_of(const struct dw_series *series)
{
	for (const struct dw_measure *const *known = dw_measures; *known; known++)
		if (!strcmp((*known)->name, series->measure) &&
		    dw_measure_unit(*known) == series->unit)
			return (*known)->summary;
	return series->measure;
}

struct dw_error *dw_builder_series(struct dw_builder *builder, const struct dw_series *wanted,
				   struct dw_series **out)
{
	*out = g_hash_table_lookup(builder->series_by_name, wanted->quantity);
	if (*out)
		return NULL;
	if (builder->series->len == MAX_SERIES || strlen(wanted->quantity) > MAX_QUANTITY_BYTES)
		return dw_error_new("the limit is %d kinds of sample, with names of %d bytes",
				    MAX_SERIES, MAX_QUANTITY_BYTES);

	struct dw_series *series = g_memdup2(wanted, sizeof(*series));
	bool keeps_name = !wanted->measure || is_measure_taken(builder, wanted->measure);

	series->quantity = dw_strings_share(&builder->strings, wanted->quantity);
	series->measure = share_printable(builder, keeps_name ? wanted->quantity : wanted->measure);
	series->summary =
		wanted->summary ? share_printable(builder, wanted->summary) : summary_of(series);
	series->is_cpu_time = series->unit == DW_UNIT_NS && !strcmp(series->measure, "cpu");
	g_ptr_array_add(builder->series, series);
	g_hash_table_insert(builder->series_by_name, (char *)series->quantity, series);
	*out = series;
	return NULL;
}

static bool add_within_range(uint64_t *total, uint64_t amount)
{
	return g_uint64_checked_add(total, *total, amount) && *total <= INT64_MAX;
}

struct dw_error *dw_builder_add_sample(struct dw_builder *builder, struct dw_series *series,
				       struct dw_event *event)
{
	if (!g_uint64_checked_mul(&event->sample.weight, event->sample.weight,
				  series->scale ?: 1) ||
	    !add_within_range(&series->total_weight, event->sample.weight) ||
	    !add_within_range(&series->total_samples, event->sample.samples))
		return dw_error_new("the values add up to more than 63 bits hold");
	event->type = DW_EVENT_SAMPLE;
	event->sample.quantity = dw_writer_string(builder->writer, series->quantity);
	event->sample.period_ns = series->is_cpu_time ? event->sample.weight : 0;
	dw_builder_add_event(builder, event);
	return NULL;
}

static void offer(struct dw_builder *builder, struct dw_file_measure measure)
{
	measure.name = dw_strings_share(&builder->strings, measure.name);
	measure.summary = dw_strings_share(&builder->strings, measure.summary);
	for (unsigned i = 0; i < builder->measures->len; i++)
		if (g_array_index(builder->measures, struct dw_file_measure, i).name ==
		    measure.name)
			return;
	g_array_append_val(builder->measures, measure);
}

void dw_builder_offer_built_in(struct dw_builder *builder, const char *name)
{
	offer(builder, (struct dw_file_measure){ name, "", "", DW_WEIGH_BUILT_IN });
}

void dw_builder_offer_counts(struct dw_builder *builder, const struct dw_series *series)
{
	g_autofree char *name =
		g_strconcat(series->measure, series->has_weights ? "-samples" : "", NULL);
	g_autofree char *summary = g_strconcat(series->measure, " samples", NULL);

	offer(builder,
	      (struct dw_file_measure){ name, summary, series->quantity, DW_WEIGH_SAMPLES });
}

void dw_builder_offer_series(struct dw_builder *builder, const struct dw_series *series)
{
	if (!series->has_weights && builder->series->len == 1)
		dw_builder_offer_built_in(builder, "samples");
	if (!series->has_weights)
		dw_builder_offer_counts(builder, series);
	else
		offer(builder, (struct dw_file_measure){
				       series->measure, series->summary, series->quantity,
				       series->is_cpu_time ? DW_WEIGH_BUILT_IN : DW_WEIGH_WEIGHTS,
				       series->unit });
}

void dw_builder_note(struct dw_builder *builder, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	dw_writer_add_note(builder->writer, text);
}

struct dw_error *dw_builder_finish(struct dw_builder *builder)
{
	for (unsigned i = 0; i < builder->series->len; i++)
		dw_builder_offer_series(builder, builder->series->pdata[i]);
	if (builder->series->len) {
		builder->header.sources |= DW_SOURCE_SAMPLE;
		dw_builder_offer_built_in(builder, "samples");
	}
	if (builder->late_events)
		dw_builder_note(builder,
				"%s of the imported events came out of order, and have the time of "
				"the latest before them",
				dw_count_format(builder->late_events).text);
	dw_cast_finish(builder->cast);
	builder->header.measures = (const struct dw_file_measure *)builder->measures->data;
	builder->header.measure_count = builder->measures->len;
	dw_writer_replace_header(builder->writer, &builder->header);
	return dw_writer_finish(builder->writer, builder->now_ns);
}
