/*
 * pprof's protocol buffer. Its fields come in any order, with the strings usually last, so one pass
 * takes all but the samples, and a second takes those one at a time.
 */
#include "formats/pprof.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/slots.h"
#include "analysis/stacks/functions.h"
#include "formats/import/importer.h"
#include "formats/pprof.pb-c.h"
#include "trace/chunk.h"

#define SAMPLE_FIELD 2
#define STRING_FIELD 6
#define LAST_FIELD 31
#define MAX_FIELD_HEAD_BYTES 20
/* Of all but the samples. */
#define MAX_TABLE_BYTES (256U << 20)
#define MAX_TABLE_ENTRIES 5000000
/* Once protobuf-c has unpacked them: it makes up to a hundred bytes of an empty field's two. */
#define MAX_UNPACKED_TABLE_BYTES (1 << 30)
#define MAX_UNPACKED_SAMPLE_BYTES (16 << 20)
#define MALLOC_OVERHEAD_BYTES 24
/* Its lines may all refer to one long name. */
#define MAX_LOCATION_NAME_BYTES (16U << 20)

enum wire_type {
	WIRE_NUMBER = 0,
	WIRE_BYTES = 2
};

struct pprof {
	struct dw_input *input;
	struct dw_builder *builder;
	Pprof__Profile *profile;                        /* without samples */
	struct dw_idmap mappings, functions, locations; /* an id gives its index + 1 */
	GArray *frames;             /* by the index of the location; module 0 until it is needed */
	GPtrArray *series;          /* by sample type; NULL for the count of samples */
	int count_index;            /* of that type, or -1 */
	struct dw_frame incomplete; /* the mark with which dwell's own files end a cut stack */
	bool has_bad_string;
};

static void clear_pprof(struct pprof *pprof)
{
	if (pprof->profile)
		pprof__profile__free_unpacked(pprof->profile, NULL);
	dw_idmap_clear(&pprof->mappings);
	dw_idmap_clear(&pprof->functions);
	dw_idmap_clear(&pprof->locations);
	g_array_unref(pprof->frames);
	g_ptr_array_unref(pprof->series);
}

static void *allocate_within(void *allowance, size_t size)
{
	int64_t *left = allowance;

	*left -= (int64_t)size + MALLOC_OVERHEAD_BYTES;
	return *left < 0 ? NULL : malloc(size);
}

static void release(void *allowance, void *block)
{
	free(block);
}

/* NULL if it is damaged, or takes more memory than is left of `allowance`, which is then negative.
 */
static void *unpack(const ProtobufCMessageDescriptor *type, struct dw_cursor bytes,
		    int64_t *allowance)
{
	return protobuf_c_message_unpack(
		type, &(ProtobufCAllocator){ allocate_within, release, allowance },
		dw_cursor_left(&bytes), bytes.at);
}

/* Returns the field's number, or 0 if it cannot be one of a profile. */
static unsigned take_field_head(struct dw_cursor *bytes, uint64_t *body_size)
{
	uint64_t tag = dw_cursor_uleb(bytes);
	uint64_t number = dw_cursor_uleb(bytes);
	unsigned field = tag >> 3 <= LAST_FIELD ? tag >> 3 : 0;

	*body_size = (tag & 7) == WIRE_BYTES ? number : 0;
	if ((tag & 7) == WIRE_BYTES || ((tag & 7) == WIRE_NUMBER && field > STRING_FIELD))
		return field;
	return 0;
}

/* It has no magic number. Text can pass for a field or two, but lacks the small bytes of tags. */
static bool recognise(struct dw_cursor head)
{
	bool is_binary = false;
	unsigned count = 0;

	for (const uint8_t *at = head.at; at < head.end && at < head.at + 256; at++)
		is_binary |= *at < '\t';
	for (uint64_t size = 0; count < 3 && dw_cursor_left(&head); count++) {
		if (!take_field_head(&head, &size))
			return false;
		dw_cursor_take(&head, size);
	}
	return is_binary && (count > 1 || !head.failed);
}

static struct dw_error *damaged(const struct pprof *pprof, const char *how)
{
	return dw_error_new("it begins like pprof, but %s at byte %" PRIu64 "; copy it again", how,
			    dw_input_offset(pprof->input));
}

struct field {
	unsigned number; /* 0 at the end */
	struct dw_cursor whole, body;
};

static struct dw_error *next_field(const struct pprof *pprof, struct field *field)
{
	struct dw_cursor bytes = dw_input_peek(pprof->input, MAX_FIELD_HEAD_BYTES);
	size_t available = dw_cursor_left(&bytes);
	uint64_t size = 0;

	field->number = take_field_head(&bytes, &size);
	if (!available)
		return NULL;
	if (!field->number)
		return damaged(pprof, "is damaged");
	if (size > DW_INPUT_MAX_PIECE_BYTES)
		return damaged(pprof, "has a field above the limit of 64 MiB");

	size_t head_size = available - dw_cursor_left(&bytes);
	struct dw_cursor all = dw_input_peek(pprof->input, head_size + size);

	field->body = field->whole = dw_cursor_take(&all, head_size + size);
	if (bytes.failed || all.failed)
		return damaged(pprof, "is cut off");
	dw_cursor_take(&field->body, head_size);
	dw_input_skip(pprof->input, head_size + size);
	return NULL;
}

static struct dw_error *gather_tables(struct pprof *pprof, GByteArray *bytes)
{
	for (unsigned count = 0; count <= MAX_TABLE_ENTRIES && bytes->len <= MAX_TABLE_BYTES;) {
		struct field field = { 0 };

		DW_TRY(next_field(pprof, &field));
		if (!field.number)
			return NULL;
		if (field.number == SAMPLE_FIELD)
			continue;
		g_byte_array_append(bytes, field.whole.at, dw_cursor_left(&field.whole));
		count++;
	}
	return dw_error_new("its names and locations exceed the limit of 5 million, or 256 MiB");
}

static void index_tables(struct pprof *pprof)
{
	const Pprof__Profile *profile = pprof->profile;

	for (size_t i = 0; i < profile->n_string_table; i++)
		profile->string_table[i][strnlen(profile->string_table[i], DW_STRING_MAX_BYTES)] =
			'\0';
	for (size_t i = 0; i < profile->n_mapping; i++)
		dw_idmap_intern(&pprof->mappings, profile->mapping[i]->id, 0, i + 1);
	for (size_t i = 0; i < profile->n_function; i++)
		dw_idmap_intern(&pprof->functions, profile->function[i]->id, 0, i + 1);
	for (size_t i = 0; i < profile->n_location; i++)
		dw_idmap_intern(&pprof->locations, profile->location[i]->id, 0, i + 1);
}

static const char *string_at(struct pprof *pprof, int64_t index)
{
	bool exists = (uint64_t)index < pprof->profile->n_string_table;

	pprof->has_bad_string |= !exists;
	return exists ? pprof->profile->string_table[index] : "";
}

struct scale {
	const char *name;
	enum dw_unit unit;
	uint64_t factor;
};

/* Any other unit is counted as it is. */
static struct scale scale_of(const char *name)
{
	static const struct scale scales[] = {
		{ "nanoseconds", DW_UNIT_NS, 1 },        { "ns", DW_UNIT_NS, 1 },
		{ "microseconds", DW_UNIT_NS, 1000 },    { "us", DW_UNIT_NS, 1000 },
		{ "milliseconds", DW_UNIT_NS, 1000000 }, { "ms", DW_UNIT_NS, 1000000 },
		{ "seconds", DW_UNIT_NS, 1000000000 },   { "s", DW_UNIT_NS, 1000000000 },
		{ "bytes", DW_UNIT_BYTES, 1 },           { "kilobytes", DW_UNIT_BYTES, 1 << 10 },
		{ "megabytes", DW_UNIT_BYTES, 1 << 20 },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(scales); i++)
		if (!g_ascii_strcasecmp(name, scales[i].name))
			return scales[i];
	return (struct scale){ name, DW_UNIT_COUNT, 1 };
}

static struct dw_error *add_type(struct pprof *pprof, const Pprof__ValueType *type)
{
	const char *name = string_at(pprof, type->type);
	struct scale scale = scale_of(string_at(pprof, type->unit));
	bool is_count = scale.unit == DW_UNIT_COUNT;
	bool is_repeat = g_hash_table_contains(pprof->builder->series_by_name, name);
	g_autofree char *unique = g_strdup_printf("%s-%u", name, pprof->series->len + 1);
	g_autofree char *in_unit = g_strdup_printf("%s of %s", scale.name, name);
	struct dw_series wanted = { *name && !is_repeat ? name : unique, .unit = scale.unit,
				    .has_weights = true, .scale = scale.factor };
	struct dw_series *series = NULL;

	if (!strcmp(name, "alloc_objects"))
		wanted.measure = "allocs";
	else if (!strcmp(name, "alloc_space"))
		wanted.measure = "alloc-bytes";
	if (is_count && *scale.name && strcmp(scale.name, "count") != 0 &&
	    strcmp(scale.name, name) != 0)
		wanted.summary = in_unit;

	if (is_count && pprof->count_index < 0 && !strcmp(name, "samples"))
		pprof->count_index = (int)pprof->series->len;
	else
		DW_TRY(dw_builder_series(pprof->builder, &wanted, &series));
	g_ptr_array_add(pprof->series, series);
	return NULL;
}

/* As in pprof, the default is the one that the file names, or else the last. */
static struct dw_error *add_types(struct pprof *pprof)
{
	const Pprof__Profile *profile = pprof->profile;
	size_t chosen = profile->n_sample_type - 1;

	for (size_t i = 0; i < profile->n_sample_type; i++) {
		DW_TRY(add_type(pprof, profile->sample_type[i]));
		if (profile->default_sample_type &&
		    !strcmp(string_at(pprof, profile->sample_type[i]->type),
			    string_at(pprof, profile->default_sample_type)))
			chosen = i;
	}
	if (!pprof->builder->series->len)
		DW_TRY(dw_builder_series(pprof->builder, &(struct dw_series){ "samples" },
					 (struct dw_series **)&pprof->series->pdata[0]));
	if (pprof->series->pdata[chosen])
		dw_builder_offer_series(pprof->builder, pprof->series->pdata[chosen]);
	else
		dw_builder_offer_built_in(pprof->builder, "samples");
	return NULL;
}

static bool is_kernel(const char *path)
{
	return *path == '[' && !g_str_has_prefix(path, "[v") && !g_str_has_prefix(path, "[anon") &&
	       !g_strv_contains((const char *[]){ "[jit]", "[unknown]", "[heap]", "[stack]",
						  "[python]", "[uprobes]", NULL },
				path);
}

static struct dw_error *take_names(struct pprof *pprof, const Pprof__Location *location,
				   struct dw_name *names)
{
	size_t name_bytes = 0;

	for (size_t i = 0; i < location->n_line; i++) {
		const Pprof__Line *line = location->line[i];
		uint32_t number = dw_idmap_get(&pprof->functions, line->function_id, 0);
		const Pprof__Function *function =
			number ? pprof->profile->function[number - 1] : &(Pprof__Function){ 0 };

		if (!number && line->function_id)
			return damaged(pprof, "refers to a function that it lacks");
		names[i] =
			(struct dw_name){ string_at(pprof, function->name ?: function->system_name),
					  string_at(pprof, function->filename),
					  CLAMP(line->line, 0, UINT32_MAX) };
		name_bytes += strlen(names[i].function) + strlen(names[i].file);
		if (name_bytes > MAX_LOCATION_NAME_BYTES)
			return damaged(pprof,
				       "has a location with names above the limit of 16 MiB");
	}
	return NULL;
}

static struct dw_error *make_frame(struct pprof *pprof, const Pprof__Location *location,
				   struct dw_frame *frame)
{
	struct dw_builder *builder = pprof->builder;
	uint32_t number = dw_idmap_get(&pprof->mappings, location->mapping_id, 0);
	const Pprof__Mapping *mapping =
		number ? pprof->profile->mapping[number - 1] : &(Pprof__Mapping){ 0 };
	const char *path = string_at(pprof, mapping->filename);
	const char *build_id = string_at(pprof, mapping->build_id);
	g_autofree struct dw_name *names = g_new(struct dw_name, MAX(location->n_line, 1));

	if (location->n_line > DW_MAX_INLINE_DEPTH)
		return damaged(pprof, "has a location with too many inlined functions");
	if (!location->n_line && *path && *path != '[') {
		frame->module = dw_builder_module(builder, DW_MODULE_UNREAD, path, build_id);
		frame->offset = location->address - mapping->memory_start + mapping->file_offset;
		return NULL;
	}
	names[0] = (struct dw_name){ "", "" };
	DW_TRY(take_names(pprof, location, names));

	enum dw_module_kind kind = is_kernel(path) ? DW_MODULE_KERNEL : DW_MODULE_NAMED;

	*frame = dw_builder_named_frame(builder, dw_builder_module(builder, kind, path, build_id),
					names, MAX(location->n_line, 1));
	return NULL;
}

static struct dw_error *take_stack(struct pprof *pprof, const Pprof__Sample *sample,
				   uint32_t *stack)
{
	enum dw_stack_root root = DW_STACK_COMPLETE;

	for (size_t i = 0; i < sample->n_location_id; i++) {
		uint32_t number = dw_idmap_get(&pprof->locations, sample->location_id[i], 0);

		if (!number)
			return damaged(pprof, "refers to a location that it lacks");

		struct dw_frame *frame = DW_SLOT(pprof->frames, struct dw_frame, number - 1);

		if (!frame->module)
			DW_TRY(make_frame(pprof, pprof->profile->location[number - 1], frame));
		if (i + 1 == sample->n_location_id && frame->offset == pprof->incomplete.offset &&
		    frame->module == pprof->incomplete.module)
			root = DW_STACK_CUT_AT_SOURCE;
		else
			DW_TRY(dw_builder_add_frame(pprof->builder, *frame));
	}
	*stack = dw_builder_take_stack(pprof->builder, root);
	return NULL;
}

/* No labels are standard; these are dwell's, and those of the converters from perf. */
static uint32_t take_thread(struct pprof *pprof, const Pprof__Sample *sample)
{
	static const char *const name_keys[] = {
		DW_PPROF_THREAD_LABEL, "thread_name", "thread name", "thread_comm", "comm", NULL
	};
	const char *name = "";
	uint32_t pid = 0, tid = 0;

	for (size_t i = 0; i < sample->n_label; i++) {
		const Pprof__Label *label = sample->label[i];
		const char *key = string_at(pprof, label->key);

		if (!strcmp(key, "pid"))
			pid = label->num;
		else if (!strcmp(key, "tid"))
			tid = label->num;
		else if (g_strv_contains(name_keys, key))
			name = string_at(pprof, label->str);
	}
	return dw_cast_namesake(pprof->builder->cast, pid ?: tid, tid, name);
}

/* An event for each sample type that has a value; the first carries the count of samples. */
static struct dw_error *take_sample(struct pprof *pprof, const Pprof__Sample *sample)
{
	struct dw_builder *builder = pprof->builder;
	struct dw_event event = { .cpu = DW_NO_CPU };

	if (sample->n_value != pprof->series->len)
		return damaged(pprof, "has a sample with the wrong number of values");
	DW_TRY(dw_builder_advance(builder, 0));
	DW_TRY(take_stack(pprof, sample, &event.stack));
	event.thread = take_thread(pprof, sample);
	event.sample.samples = pprof->count_index < 0 ? 1 : sample->value[pprof->count_index];
	for (size_t i = 0; i < sample->n_value; i++)
		if (sample->value[i] < 0)
			return dw_error_new("it has negative values, as a difference of profiles "
					    "does; give the two to 'dwell diff'");
	for (size_t i = 0; i < sample->n_value; i++) {
		if (!pprof->series->pdata[i] || !sample->value[i])
			continue;
		event.sample.weight = sample->value[i];
		DW_TRY(dw_builder_add_sample(builder, pprof->series->pdata[i], &event));
		event.sample.samples = 0;
	}
	event.sample.weight = 0;
	return event.sample.samples
		       ? dw_builder_add_sample(builder, builder->series->pdata[0], &event)
		       : NULL;
}

static struct dw_error *read_samples(struct pprof *pprof)
{
	for (struct field field = { 0 };;) {
		DW_TRY(next_field(pprof, &field));
		if (!field.number)
			return NULL;
		if (field.number != SAMPLE_FIELD)
			continue;

		int64_t allowance = MAX_UNPACKED_SAMPLE_BYTES;
		Pprof__Sample *sample = unpack(&pprof__sample__descriptor, field.body, &allowance);

		if (allowance < 0)
			return damaged(pprof, "has a sample above the limit of 16 MiB");
		if (!sample)
			return damaged(pprof, "has a damaged sample");

		struct dw_error *error = take_sample(pprof, sample);

		pprof__sample__free_unpacked(sample, NULL);
		DW_TRY(error);
	}
}

static struct dw_error *read_pprof(struct dw_input *input, const struct dw_import_options *options,
				   struct dw_builder *builder)
{
	g_autoptr(GByteArray) tables = g_byte_array_new();
	__attribute__((cleanup(clear_pprof))) struct pprof pprof = {
		input, builder, .frames = DW_SLOTS_NEW(struct dw_frame),
		.series = g_ptr_array_new(), .count_index = -1
	};

	pprof.incomplete =
		dw_builder_named_frame(builder, dw_builder_module(builder, DW_MODULE_NAMED, "", ""),
				       &(struct dw_name){ DW_INCOMPLETE_NAME, "" }, 1);
	DW_TRY(dw_input_allow_rewind(input));
	DW_TRY(gather_tables(&pprof, tables));

	int64_t allowance = MAX_UNPACKED_TABLE_BYTES;

	pprof.profile = unpack(&pprof__profile__descriptor,
			       dw_cursor_over(tables->data, tables->len), &allowance);
	if (allowance < 0)
		return dw_error_new(
			"its names and locations take more memory than the limit of 1 GiB");
	if (!pprof.profile || !pprof.profile->n_string_table || !pprof.profile->n_sample_type)
		return dw_error_new(
			"it begins like pprof, but its strings or sample types are cut off "
			"or damaged; copy it again");
	index_tables(&pprof);
	DW_TRY(add_types(&pprof));
	dw_input_rewind(input);
	DW_TRY(read_samples(&pprof));
	if (pprof.has_bad_string)
		return dw_error_new(
			"it refers to strings that it lacks, as if cut off; copy it again");
	builder->header.is_untimed = true;
	builder->header.start_unix_ns = MAX(pprof.profile->time_nanos, 0);
	builder->now_ns = MAX(pprof.profile->duration_nanos, 0);
	return NULL;
}

const struct dw_importer dw_import_pprof = { "pprof", recognise, read_pprof };
