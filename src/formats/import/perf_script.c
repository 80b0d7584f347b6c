/* The text of 'perf script'. Each of its events is a series of samples, with its own measure. */
#include <string.h>

#include "analysis/slots.h"
#include "formats/import/importer.h"
#include "formats/import/perf_lines.h"
#include "symbols/spelling.h"

#define RECORD_PREFIX "PERF_RECORD_"
#define LOST_PREFIX RECORD_PREFIX "LOST lost "

/* Above it lie only perf's own marks, and what a failed unwinding leaves. */
#define KERNEL_START 0xffff000000000000
#define KERNEL_END 0xfffffffffffff000

/* A line of a call chain. */
struct link {
	uint64_t address;
	struct dw_name name;
	struct dw_frame frame; /* as if it had no source line, and no inlined functions */
	bool is_inlined;
};

struct perf_script {
	struct dw_builder *builder;
	struct dw_keyed known; /* struct link, by its text after the address */
	enum {
		UNDECIDED,
		TIMED,
		UNTIMED,
		BARE /* headers have neither time nor event, or are empty */
	} shape;

	/* The sample being read, if `series` is set. */
	struct dw_series *series;
	struct dw_event event;
	GArray *links;
	unsigned link_count;
	bool has_chain, has_gap;
	GArray *names;
};

/* What perf prints: a tab, and an address in 16 columns. */
static bool begins_with_frame(struct dw_cursor text)
{
	if (dw_cursor_left(&text) < 17 || text.at[0] != '\t' || !g_ascii_isxdigit(text.at[16]))
		return false;
	for (unsigned i = 1; i < 16; i++)
		if (text.at[i] != ' ' && !g_ascii_isxdigit(text.at[i]))
			return false;
	return dw_cursor_left(&text) == 17 || g_ascii_isspace(text.at[17]);
}

bool dw_is_perf_sample(const struct dw_line *line)
{
	struct dw_perf_header header;

	return begins_with_frame(line->following) && dw_perf_parse_header(line->text, &header) &&
	       header.has_time;
}

static bool recognise(const struct dw_line *line)
{
	struct dw_perf_header header;

	if (begins_with_frame(line->following) ||
	    begins_with_frame(dw_cursor_over(line->text, line->length)))
		return true;
	return dw_perf_parse_header(line->text, &header) &&
	       (header.has_time || !dw_import_folded.recognise(line));
}

static void *begin(const struct dw_import_options *options, struct dw_builder *builder)
{
	struct perf_script *script = g_new(struct perf_script, 1);

	*script = (struct perf_script){
		.builder = builder,
		.known = DW_KEYED_NEW(struct link),
		.links = DW_SLOTS_NEW(struct link),
		.names = DW_SLOTS_NEW(struct dw_name),
	};
	return script;
}

static void free_script(void *state)
{
	struct perf_script *script = state;

	dw_keyed_clear(&script->known);
	g_array_unref(script->links);
	g_array_unref(script->names);
	g_free(script);
}

static uint32_t module_of(struct dw_builder *builder, const char *file, bool is_kernel_address)
{
	g_autofree char *base = g_path_get_basename(file);
	char *extension = strstr(base, ".ko");

	if (g_str_has_prefix(base, "vmlinu") || g_str_has_prefix(file, "[kernel") ||
	    (is_kernel_address && !*file))
		return dw_builder_module(builder, DW_MODULE_KERNEL, "[kernel]", "");
	if (extension && (!extension[3] || extension[3] == '.')) {
		g_autofree char *name = g_strdup_printf("[%.*s]", (int)(extension - base), base);

		return dw_builder_module(builder, DW_MODULE_KERNEL, name, "");
	}
	return dw_builder_module(builder, is_kernel_address ? DW_MODULE_KERNEL : DW_MODULE_NAMED,
				 file, "");
}

static struct link learn_link(struct dw_builder *builder, char *text, bool is_kernel_address)
{
	struct dw_perf_symbol symbol = dw_perf_parse_symbol(text);
	g_autoptr(GString) name = g_string_new(NULL);

	if (dw_symbol_is_mangled(symbol.name))
		dw_symbol_spell(symbol.name, name);
	else
		g_string_append(name, symbol.name);

	struct link link = { .name = { dw_strings_share(&builder->strings, name->str), "" },
			     .is_inlined = symbol.is_inlined };

	link.frame = dw_builder_named_frame(
		builder, module_of(builder, symbol.file, is_kernel_address), &link.name, 1);
	return link;
}

/* `text` is what follows the address. */
static void add_link(struct perf_script *script, uint64_t address, char *text)
{
	bool is_kernel = address >= KERNEL_START && address < KERNEL_END;
	struct dw_idmap_entry key = dw_fingerprint(text, strlen(text), is_kernel);
	struct link *known = DW_KEYED(&script->known, struct link, key.wide, key.narrow);

	if (!known->frame.module)
		*known = learn_link(script->builder, text, is_kernel);
	known->address = address;
	*DW_SLOT(script->links, struct link, script->link_count) = *known;
	script->link_count++;
}

/* An inlined function's line is followed by that of its host, at the same address. */
static struct dw_error *add_frames(struct perf_script *script)
{
	const struct link *links = (const struct link *)script->links->data;
	const struct link *end = links + script->link_count;
	GArray *names = script->names;

	for (const struct link *link = links; link < end; link++) {
		struct dw_frame frame = link->frame;

		if (link->is_inlined || link->name.line || names->len)
			g_array_append_val(names, link->name);
		if (link->is_inlined && link + 1 < end && link[1].address == link->address &&
		    names->len < DW_MAX_INLINE_DEPTH)
			continue;
		if (names->len) {
			frame = dw_builder_named_frame(script->builder, frame.module,
						       (const struct dw_name *)names->data,
						       names->len);
			g_array_set_size(names, 0);
		}
		DW_TRY(dw_builder_add_frame(script->builder, frame));
	}
	return NULL;
}

static struct dw_error *end_sample(void *state)
{
	struct perf_script *script = state;
	struct dw_series *series = g_steal_pointer(&script->series);

	if (!series)
		return NULL;
	DW_TRY(add_frames(script));
	script->link_count = 0;
	script->event.stack = dw_builder_take_stack(script->builder, DW_STACK_COMPLETE);
	return dw_builder_add_sample(script->builder, series, &script->event);
}

static const char *terminate(struct dw_span_of_text text)
{
	if (!text.length)
		return "";
	text.at[text.length] = '\0';
	return text.at;
}

/* With or without modifiers: "cpu-clock:u", "cpu-clock/freq=99/". */
static bool is_event(const char *event, const char *name)
{
	return g_str_has_prefix(event, name) && strchr(":/", event[strlen(name)]);
}

static struct dw_series describe_event(const char *event, bool has_period)
{
	struct dw_series series = { *event ? event : "events", .has_weights = has_period };

	if (has_period && (is_event(event, "cpu-clock") || is_event(event, "task-clock"))) {
		series.measure = "cpu";
		series.unit = DW_UNIT_NS;
	} else if (has_period && is_event(event, "page-faults")) {
		series.measure = "faults";
	}
	return series;
}

/* The lines of --show-lost-events, --show-mmap-events and the like. */
static void take_record(struct dw_builder *builder, const char *text, uint32_t cpu)
{
	struct dw_event event = { .type = DW_EVENT_LOST,
				  .cpu = cpu,
				  .lost = { DW_EVENT_SAMPLE, .since_ns = builder->now_ns } };

	if (g_str_has_prefix(text, LOST_PREFIX) &&
	    dw_take_decimal(text + strlen(LOST_PREFIX), &event.lost.count))
		dw_builder_add_event(builder, &event);
}

static struct dw_error *begin_sample(struct perf_script *script, struct dw_perf_header *header)
{
	struct dw_builder *builder = script->builder;
	const char *rest = header->rest + strspn(header->rest, " ");

	DW_TRY(end_sample(script));
	if (g_str_has_prefix(rest, RECORD_PREFIX) ||
	    g_str_has_prefix(header->event.at, RECORD_PREFIX)) {
		take_record(builder, rest, header->cpu);
		return NULL;
	}
	DW_TRY(dw_builder_advance(builder, header->time_ns));

	char *frame = dw_perf_find_frame(header->rest);
	uint64_t address = 0;
	char *symbol = frame ? dw_perf_parse_address(frame, &address) : NULL;

	if (symbol)
		add_link(script, address, symbol);

	struct dw_series wanted = describe_event(terminate(header->event), header->has_period);

	script->has_chain = script->has_gap = false;
	script->event = (struct dw_event){
		.thread = dw_cast_thread(builder->cast, header->pid, header->tid,
					 terminate(header->comm)),
		.cpu = header->cpu,
		.sample = { .weight = header->has_period ? header->period : 1, .samples = 1 },
	};
	return dw_builder_series(builder, &wanted, &script->series);
}

static struct dw_error *take_frame(struct perf_script *script, uint64_t address, char *text,
				   const char **flaw)
{
	if (!script->series && script->shape != TIMED && script->shape != UNTIMED) {
		script->shape = BARE;
		script->builder->header.is_untimed = true;
		DW_TRY(begin_sample(
			script,
			&(struct dw_perf_header){ .event.at = "", .cpu = DW_NO_CPU, .rest = "" }));
	}
	if (!script->series) {
		*flaw = "is a frame of no sample";
		return NULL;
	}
	if (!script->has_chain)
		script->link_count = 0;
	script->has_chain = true;
	script->has_gap = false;
	add_link(script, address, text);
	return dw_check_depth(script->link_count);
}

static bool take_source_line(struct perf_script *script, char *text)
{
	struct dw_perf_source_line source;

	if (!script->link_count || !dw_perf_parse_source_line(text, &source))
		return false;

	struct link *link = &g_array_index(script->links, struct link, script->link_count - 1);

	link->name.file = dw_strings_share(&script->builder->strings, source.file);
	link->name.line = source.line;
	link->is_inlined |= source.is_inlined;
	return true;
}

/* What -F +srccode, +insn and --show-round-events print between samples. */
static bool is_aside(const char *text)
{
	return (text[0] == '|' && g_ascii_isdigit(text[1])) || g_str_has_prefix(text, " insn:") ||
	       g_str_has_prefix(text, " ilen:") || g_str_has_prefix(text, RECORD_PREFIX);
}

/* The first header says what the others must have. */
static bool is_header(struct perf_script *script, const struct dw_line *line,
		      struct dw_perf_header *header)
{
	bool is_sure = dw_perf_parse_header(line->text, header);

	if (script->shape == UNDECIDED) {
		script->shape = header->has_time ? TIMED : is_sure ? UNTIMED : BARE;
		script->builder->header.is_untimed = !header->has_time;
	}
	if (script->shape == BARE)
		return !script->series;
	return script->shape == TIMED ? header->has_time : is_sure;
}

static struct dw_error *take(void *state, const struct dw_line *line, const char **flaw)
{
	struct perf_script *script = state;
	struct dw_perf_header header;
	uint64_t address = 0;
	char *text = line->text;

	if (!*text || (*text != '\t' && is_aside(text))) {
		script->has_gap = true;
		return script->shape == BARE ? end_sample(script) : NULL;
	}

	char *symbol = g_ascii_isspace(*text) ? dw_perf_parse_address(text, &address) : NULL;

	if (!(symbol && *text == '\t') && is_header(script, line, &header))
		return begin_sample(script, &header);
	if (symbol)
		return take_frame(script, address, symbol, flaw);
	if (take_source_line(script, text))
		return NULL;
	*flaw = "is neither a sample's first line nor a frame";
	/* It may have been the first line, and then its frames are not the last sample's. */
	return script->has_gap || !script->has_chain ? end_sample(script) : NULL;
}

static struct dw_error *end(void *state)
{
	struct perf_script *script = state;
	struct dw_builder *builder = script->builder;

	DW_TRY(end_sample(script));
	for (unsigned i = 0; i < builder->series->len; i++) {
		dw_builder_offer_series(builder, builder->series->pdata[i]);
		if (builder->series->len > 1)
			dw_builder_offer_counts(builder, builder->series->pdata[i]);
	}
	return NULL;
}

const struct dw_text_importer dw_import_perf_script = {
	.name = "perf script",
	.recognise = recognise,
	.begin = begin,
	.take = take,
	.end = end,
	.free = free_script,
};
