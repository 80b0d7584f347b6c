#include "record/runtimes/python_codes.h"

#include <string.h>

#include "python/line_table.h"
#include "record/runtimes/python_memory.h"

/* Code that goes unused while this much other code is met is forgotten. */
#define GENERATION_BYTES (16 << 20)

/* A frame's offset is a number for its code, then its line. */
#define LINE_BITS 20

#define UNKNOWN_FILE "[python]"

struct dw_python_codes {
	struct dw_writer *writer;
	struct dw_python_programs *programs;
	/* Sets of codes. Records in the lanes may still use the keys of the generation before. */
	GHashTable *current, *previous;
	size_t current_bytes;
	GHashTable *sources; /* by path */
	struct source *unknown_source;
	uint64_t last_number;
};

/* A file of Python, for as long as any known code is from it. */
struct source {
	char *path;
	uint32_t module, code_count;
};

struct dw_known_code {
	uint64_t key;
	struct dw_python_codes *table;
	size_t size_bytes;

	/* The first frame turns the description into the rest, as that may take its process. */
	struct dw_python_description *description;
	struct source *source;
	uint64_t start;
	char *name;
	GArray *lines;
};

/* Sources */

static struct source *hold_source(struct dw_python_codes *codes, const char *path)
{
	struct source *source = g_hash_table_lookup(codes->sources, path);

	if (!source) {
		struct dw_module module = { 0, DW_MODULE_SCRIPT, path };

		source = g_new(struct source, 1);
		*source = (struct source){ g_strdup(path),
					   dw_writer_add_module(codes->writer, &module) };
		g_hash_table_insert(codes->sources, source->path, source);
	}
	source->code_count++;
	return source;
}

static void release_source(struct dw_python_codes *codes, struct source *source)
{
	if (!source || --source->code_count)
		return;
	dw_writer_release_module(codes->writer, source->module);
	g_hash_table_remove(codes->sources, source->path);
}

/* The table */

static void clear_code(void *pointer)
{
	struct dw_known_code *code = pointer;

	release_source(code->table, code->source);
	g_free(code->description);
	g_free(code->name);
	g_clear_pointer(&code->lines, g_array_unref);
}

struct dw_known_code *dw_known_code_ref(struct dw_known_code *code)
{
	return g_rc_box_acquire(code);
}

void dw_known_code_unref(struct dw_known_code *code)
{
	g_rc_box_release_full(code, clear_code);
}

static GHashTable *new_generation(void)
{
	return g_hash_table_new_full(g_int64_hash, g_int64_equal,
				     (GDestroyNotify)dw_known_code_unref, NULL);
}

struct dw_python_codes *dw_python_codes_new(struct dw_writer *writer,
					    struct dw_python_programs *programs)
{
	struct dw_python_codes *codes = g_new(struct dw_python_codes, 1);

	*codes = (struct dw_python_codes){
		.writer = writer,
		.programs = programs,
		.current = new_generation(),
		.previous = new_generation(),
		.sources = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
	};
	return codes;
}

void dw_python_codes_free(struct dw_python_codes *codes)
{
	g_hash_table_unref(codes->current);
	g_hash_table_unref(codes->previous);
	g_hash_table_unref(codes->sources);
	g_free(codes);
}

static struct dw_known_code *keep(struct dw_python_codes *codes, struct dw_known_code *code)
{
	if (codes->current_bytes > GENERATION_BYTES) {
		g_hash_table_unref(codes->previous);
		codes->previous = codes->current;
		codes->current = new_generation();
		codes->current_bytes = 0;
		if (codes->programs)
			dw_python_programs_forget(codes->programs);
	}
	codes->current_bytes += code->size_bytes;
	g_hash_table_add(codes->current, code);
	return code;
}

static struct dw_known_code *look_up(struct dw_python_codes *codes, uint64_t key)
{
	void *code = g_hash_table_lookup(codes->current, &key);

	if (code || !g_hash_table_steal_extended(codes->previous, &key, &code, NULL))
		return code;
	return keep(codes, code);
}

static bool is_sound(const struct dw_python_description *description, size_t size_bytes)
{
	const struct dw_python_part *parts = description->code.parts;

	return size_bytes >= sizeof(*description) &&
	       parts[DW_PYTHON_NAME].size_bytes <= DW_PYTHON_TEXT_BYTES &&
	       parts[DW_PYTHON_FILE].size_bytes <= DW_PYTHON_TEXT_BYTES &&
	       parts[DW_PYTHON_LINES].size_bytes <= size_bytes - sizeof(*description);
}

struct dw_known_code *dw_python_codes_add(struct dw_python_codes *codes, const void *bytes,
					  size_t size_bytes)
{
	const struct dw_python_description *description = bytes;

	if (!is_sound(description, size_bytes))
		return NULL;

	struct dw_known_code *code = look_up(codes, description->code.key);

	if (code)
		return code;
	size_bytes = sizeof(*description) + description->code.parts[DW_PYTHON_LINES].size_bytes;
	code = g_rc_box_new(struct dw_known_code);
	*code = (struct dw_known_code){ description->code.key, codes, size_bytes,
					g_memdup2(description, size_bytes) };
	return keep(codes, code);
}

static void add_sent(void *codes, const void *description, size_t size_bytes)
{
	dw_python_codes_add(codes, description, size_bytes);
}

struct dw_known_code *dw_python_codes_find(struct dw_python_codes *codes, uint64_t key)
{
	struct dw_known_code *code = look_up(codes, key);

	if (code || !codes->programs)
		return code;
	dw_python_programs_drain(codes->programs, add_sent, codes);
	return look_up(codes, key);
}

/* Frames */

/* A part's data, or none. What the kernel found absent may be in the interpreter's file. */
static GBytes *data_of(const struct dw_live_process *process, struct dw_python_code *code,
		       enum dw_python_part_index index, const uint8_t *sent)
{
	struct dw_python_part *part = &code->parts[index];
	g_autofree uint8_t *constant = NULL;

	if (!part->width) {
		part->object += process->space.python.runtime - code->runtime;
		sent = constant = dw_python_read_constant(process, part, index != DW_PYTHON_LINES);
	}
	return g_bytes_new(sent, sent && part->width ? part->size_bytes : 0);
}

static char *text_of(const struct dw_live_process *process, struct dw_python_code *code,
		     enum dw_python_part_index index, const uint8_t *sent)
{
	g_autoptr(GBytes) data = data_of(process, code, index, sent);
	size_t size_bytes, width = CLAMP(code->parts[index].width, 1, sizeof(gunichar));
	const uint8_t *bytes = g_bytes_get_data(data, &size_bytes);
	GString *text = g_string_new(NULL);

	for (size_t at = 0; at + width <= size_bytes; at += width) {
		gunichar character = 0;

		memcpy(&character, bytes + at, width);
		/* So Python keeps the bytes of a path that are not UTF-8. */
		if (character >= 0xdc80 && character <= 0xdcff)
			g_string_append_c(text, (char)character);
		else
			g_string_append_unichar(text, character);
	}
	return g_string_free(text, FALSE);
}

static void read_description(struct dw_known_code *code, const struct dw_live_process *process)
{
	g_autofree struct dw_python_description *sent = g_steal_pointer(&code->description);
	g_autofree char *path = text_of(process, &sent->code, DW_PYTHON_FILE, sent->file);
	g_autoptr(GBytes) table = data_of(process, &sent->code, DW_PYTHON_LINES, sent->lines);

	code->source = hold_source(code->table, *path ? path : UNKNOWN_FILE);
	code->start = ++code->table->last_number << LINE_BITS;
	code->name = text_of(process, &sent->code, DW_PYTHON_NAME, sent->name);
	code->lines = dw_python_lines_decode(g_bytes_get_data(table, NULL) ?: "",
					     g_bytes_get_size(table), sent->code.first_line);
}

static uint32_t push_unknown(struct dw_python_codes *codes, uint32_t caller)
{
	if (!codes->unknown_source)
		codes->unknown_source = hold_source(codes, UNKNOWN_FILE);
	return dw_writer_push_frame(codes->writer, caller,
				    (struct dw_frame){ codes->unknown_source->module }, NULL);
}

uint32_t dw_python_codes_push(struct dw_python_codes *codes, const struct dw_live_process *process,
			      uint32_t caller, struct dw_known_code *code, uint32_t instruction)
{
	if (code && code->description)
		read_description(code, process);
	if (!code || !*code->name)
		return push_unknown(codes, caller);

	uint32_t line = dw_python_lines_find(code->lines, instruction);
	struct dw_name name = { code->name, code->source->path, line >> LINE_BITS ? 0 : line };
	struct dw_frame frame = { code->source->module, code->start | name.line };
	bool is_new;
	uint32_t stack = dw_writer_push_frame(codes->writer, caller, frame, &is_new);

	if (is_new)
		dw_writer_add_location(codes->writer,
				       &(struct dw_location){ frame, code->start, 1, &name });
	return stack;
}
