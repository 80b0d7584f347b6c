#include "base/pclntab.h"

#include <string.h>

#include "base/cursor.h"

/* The largest programs have 100 MiB; a sparse file can claim any size. */
#define MAX_TABLE_BYTES (256 << 20)
/* In one table of one function, which a look-up may have to go through. */
#define MAX_RUNS (1 << 17)

/* What differs between versions. */
static const struct format {
	uint32_t magic;
	unsigned function_data_word; /* in the module */
	unsigned start_line_bytes;   /* in a function */
	unsigned call_bytes, callee_offset;
} formats[] = {
	{ 0xfffffff0, 38, 0, 20, 12 }, /* 1.18 and 1.19 */
	{ 0xfffffff1, 40, 4, 16, 4 },
};

/* In the order of the module's slices. */
enum part {
	NAMES,
	UNIT_FILES,
	FILES,
	RUNS,
	FUNCTIONS, /* an index by address, then the records */
	PART_COUNT
};

/* The runtime's moduledata, as words: the header's address, then slices of three words each. */
#define MODULE_WORDS 41
#define SLICE_WORD(part) (1 + 3 * (part))
#define INDEX_LENGTH_WORD (SLICE_WORD(PART_COUNT) + 1)
#define TEXT_WORD 22

#define FLAG_TOP_FRAME 1
#define FLAG_SP_WRITE 2
#define INLINED_CALL_TABLE 2
#define INLINED_CALLS_DATA 3

/* How far a table has been decoded. */
struct decoding {
	uint64_t function;
	struct dw_cursor rest;
	uint32_t count, value;
	uint64_t start, end; /* of the last run */
};

struct dw_pclntab {
	const struct dw_elf *file;
	const struct format *format;
	uint64_t text, function_data;
	uint64_t function_count;
	/* At the start of FUNCTIONS, and checked to fit. It has one more entry, for the end. */
	const struct index_entry {
		uint32_t start, record;
	} * index;
	struct dw_cursor parts[PART_COUNT]; /* each owns its bytes, which a NUL follows */
	struct decoding
		decodings[DW_GO_TABLE_COUNT]; /* so that going through a function is linear */
};

bool dw_elf_is_go(const struct dw_elf *file)
{
	return dw_elf_has_section(file, ".go.buildinfo");
}

/* Finding the tables */

/* NULL unless the file has all of it. */
static void *read_bytes(const struct dw_elf *file, uint64_t address, uint64_t size)
{
	if (size > MIN(MAX_TABLE_BYTES, file->max_loaded_bytes))
		return NULL;

	g_autofree uint8_t *bytes = g_malloc(size + 1);

	bytes[size] = 0;
	return dw_elf_read(file, address, bytes, size) ? g_steal_pointer(&bytes) : NULL;
}

/* Some linkers leave the pointers of a position-independent program blank. */
static void relocate(const struct dw_elf *file, const GElf_Shdr *place, uint64_t *words)
{
	const Elf_Data *data = dw_elf_named_data(file, ".rela.dyn");
	struct dw_cursor list = dw_cursor_over(data ? data->d_buf : NULL, data ? data->d_size : 0);

	while (dw_cursor_left(&list) >= sizeof(Elf64_Rela)) {
		uint64_t word = (dw_cursor_unsigned(&list, 8) - place->sh_addr) / 8;
		uint64_t kind = dw_cursor_unsigned(&list, 8), value = dw_cursor_unsigned(&list, 8);

		if (kind == R_X86_64_RELATIVE && word < place->sh_size / 8)
			words[word] = value;
	}
}

/* The header has no section of its own in every program, so the module is known by its shape. */
static const struct format *format_of_module(const struct dw_elf *file, const uint64_t *module)
{
	uint32_t header[2];

	if (module[SLICE_WORD(NAMES)] - module[0] - 1 >= 256)
		return NULL;
	for (int part = 0; part < PART_COUNT; part++) {
		const uint64_t *slice = &module[SLICE_WORD(part)];

		if (slice[0] <= module[0] || !slice[1] || slice[1] != slice[2])
			return NULL;
	}
	/* Two bytes of padding, the shortest instruction's size, and a pointer's. */
	if (!dw_elf_read(file, module[0], header, sizeof(header)) || header[1] != 0x08010000)
		return NULL;
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
		if (header[0] == formats[i].magic)
			return &formats[i];
	}
	return NULL;
}

static bool read_parts(struct dw_pclntab *tables, const uint64_t *module)
{
	for (int part = 0; part < PART_COUNT; part++) {
		const uint64_t *slice = &module[SLICE_WORD(part)];
		uint64_t size = slice[1] * (part == UNIT_FILES ? 4 : 1);
		const void *bytes = read_bytes(tables->file, slice[0], size);

		if (!bytes)
			return false;
		tables->parts[part] = dw_cursor_over(bytes, size);
	}
	tables->text = module[TEXT_WORD];
	tables->function_data = module[tables->format->function_data_word];
	tables->index = (const struct index_entry *)tables->parts[FUNCTIONS].at;
	tables->function_count = module[INDEX_LENGTH_WORD] - 1;
	return tables->function_count <
	       dw_cursor_left(&tables->parts[FUNCTIONS]) / sizeof(*tables->index);
}

static bool read_module(struct dw_pclntab *tables)
{
	const struct dw_elf *file = tables->file;
	struct dw_section section;

	if (!dw_elf_find_section(file, ".go.module", &section) &&
	    !dw_elf_find_section(file, ".noptrdata", &section))
		return false;

	g_autofree uint64_t *words =
		read_bytes(file, section.header.sh_addr, section.header.sh_size);

	if (!words)
		return false;
	relocate(file, &section.header, words);
	for (uint64_t i = 0; i + MODULE_WORDS <= section.header.sh_size / 8; i++) {
		tables->format = format_of_module(file, &words[i]);
		if (tables->format)
			return read_parts(tables, &words[i]);
	}
	return false;
}

struct dw_pclntab *dw_pclntab_load(const struct dw_elf *file)
{
	if (!dw_elf_is_go(file))
		return NULL;

	struct dw_pclntab *tables = g_new0(struct dw_pclntab, 1);

	tables->file = file;
	if (!read_module(tables) || !dw_elf_is_unchanged(file))
		g_clear_pointer(&tables, dw_pclntab_free);
	return tables;
}

void dw_pclntab_free(struct dw_pclntab *tables)
{
	for (int part = 0; tables && part < PART_COUNT; part++)
		g_free((void *)tables->parts[part].at);
	g_free(tables);
}

/* Looking up */

static struct dw_cursor part_from(const struct dw_pclntab *tables, enum part part, uint64_t offset)
{
	struct dw_cursor cursor = tables->parts[part];

	dw_cursor_take(&cursor, offset);
	return cursor;
}

/* "" unless a string starts there. */
static const char *string_at(const struct dw_pclntab *tables, enum part part, uint64_t offset)
{
	const struct dw_cursor *strings = &tables->parts[part];

	if (offset >= dw_cursor_left(strings) || (offset && strings->at[offset - 1]))
		return "";
	return (const char *)strings->at + offset;
}

static uint64_t start_of(const struct dw_pclntab *tables, uint64_t function)
{
	return tables->text + tables->index[function].start;
}

void dw_pclntab_span(const struct dw_pclntab *tables, uint64_t *start, uint64_t *end)
{
	*start = start_of(tables, 0);
	*end = start_of(tables, tables->function_count);
}

/* One of a list of offsets; the cursor moves past them all. */
static uint32_t pick(struct dw_cursor *record, uint64_t count, size_t index, uint32_t absent)
{
	struct dw_cursor list = dw_cursor_take(record, 4 * count);

	dw_cursor_take(&list, 4 * index);

	uint32_t offset = (uint32_t)dw_cursor_unsigned(&list, 4);

	return list.failed ? absent : offset;
}

static bool read_function(const struct dw_pclntab *tables, struct dw_cursor record,
			  struct dw_go_function *function)
{
	uint64_t start = tables->text + dw_cursor_unsigned(&record, 4);

	function->name = string_at(tables, NAMES, dw_cursor_unsigned(&record, 4));
	dw_cursor_take(&record, 8); /* its arguments' size, and where a recovered panic resumes */
	for (int table = DW_GO_FRAME_BYTES; table <= DW_GO_LINE; table++)
		function->tables[table] = (uint32_t)dw_cursor_unsigned(&record, 4);

	uint64_t table_count = dw_cursor_unsigned(&record, 4);

	function->first_file = (uint32_t)dw_cursor_unsigned(&record, 4);
	dw_cursor_take(&record, tables->format->start_line_bytes + 1);

	uint64_t flags = dw_cursor_unsigned(&record, 2), data_count = dw_cursor_byte(&record);

	function->is_outermost = flags & FLAG_TOP_FRAME;
	function->writes_sp = flags & FLAG_SP_WRITE;
	function->tables[DW_GO_INLINED_CALL] = pick(&record, table_count, INLINED_CALL_TABLE, 0);

	uint32_t calls = pick(&record, data_count, INLINED_CALLS_DATA, UINT32_MAX);

	function->inlined_calls = calls == UINT32_MAX ? 0 : tables->function_data + calls;
	return !record.failed && start == function->start;
}

bool dw_pclntab_find(const struct dw_pclntab *tables, uint64_t address, struct dw_go_function *out)
{
	uint64_t low = 0, high = tables->function_count;

	while (high - low > 1) {
		uint64_t middle = low + (high - low) / 2;

		if (start_of(tables, middle) <= address)
			low = middle;
		else
			high = middle;
	}
	out->start = start_of(tables, low);
	out->end = start_of(tables, high);

	uint32_t record = tables->index[low].record;

	return out->start <= address && address < out->end &&
	       read_function(tables, part_from(tables, FUNCTIONS, record), out);
}

/* Pairs of changes, to the value (in zigzag form) and to the address; a later 0 ends them. */
bool dw_pclntab_run(struct dw_pclntab *tables, const struct dw_go_function *function,
		    enum dw_go_table table, uint64_t address, struct dw_go_run *out)
{
	struct decoding *at = &tables->decodings[table];

	if (!function->tables[table])
		return false;
	if (!at->count || at->function != function->start || address < at->start)
		*at = (struct decoding){ function->start,
					 part_from(tables, RUNS, function->tables[table]),
					 .value = UINT32_MAX, .end = function->start };
	while (address >= at->end) {
		uint32_t change = (uint32_t)dw_cursor_uleb(&at->rest);
		uint32_t size = (uint32_t)dw_cursor_uleb(&at->rest);

		if (at->rest.failed || (at->count && !change) || at->count == MAX_RUNS)
			return dw_cursor_fail(&at->rest);
		at->count++;
		at->value += (change >> 1) ^ -(change & 1);
		at->start = at->end;
		at->end += size;
	}
	*out = (struct dw_go_run){ (int32_t)at->value, MIN(at->end, function->end) };
	return true;
}

const char *dw_pclntab_file(const struct dw_pclntab *tables, const struct dw_go_function *function,
			    int32_t file)
{
	struct dw_cursor entry = part_from(tables, UNIT_FILES,
					   4 * ((uint64_t)function->first_file + (uint32_t)file));
	uint64_t offset = dw_cursor_unsigned(&entry, 4);

	return entry.failed ? "" : string_at(tables, FILES, offset);
}

bool dw_pclntab_call(const struct dw_pclntab *tables, const struct dw_go_function *function,
		     int32_t call, struct dw_go_call *out)
{
	const struct format *format = tables->format;
	uint32_t fields[2];

	if (call < 0 || !function->inlined_calls ||
	    !dw_elf_read(tables->file,
			 function->inlined_calls + (uint64_t)call * format->call_bytes +
				 format->callee_offset,
			 fields, sizeof(fields)) ||
	    !dw_elf_is_unchanged(tables->file))
		return false;
	*out = (struct dw_go_call){ string_at(tables, NAMES, fields[0]),
				    function->start + fields[1] };
	return *out->callee && out->address < function->end;
}
