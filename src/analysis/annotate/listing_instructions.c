/* The machine-code half of an annotation. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "analysis/annotate/listing.h"
#include "symbols/binary.h"
#include "symbols/disassembler.h"
#include "unwind/image.h"

/* Of one function; the largest that compilers make are a fraction of this. */
#define MAX_CODE_BYTES (4 << 20)

struct lister {
	struct dw_listing *listing;
	struct dw_table *table;
	struct dw_debug_search *search;
	struct dw_disassembler *disassembler;
	const struct dw_frame_cost *next, *end; /* those yet to be listed, by address */
	GArray *names;
	GString *text;

	/* Of the present module; NULL if its code cannot be shown. */
	struct dw_binary *binary;
	struct dw_image *image;
};

/* A real function that holds some of the code: the one asked for, or one it was inlined into. */
struct piece {
	const struct dw_frame_cost *end;
	uint64_t start;
	bool is_inlined, is_named;
	const char *name;
	char *heading;
};

static int compare_frames(const void *a, const void *b)
{
	struct dw_frame first = ((const struct dw_frame_cost *)a)->frame;
	struct dw_frame second = ((const struct dw_frame_cost *)b)->frame;

	return DW_COMPARE(first.module, second.module) ?: DW_COMPARE(first.offset, second.offset);
}

/* In other kinds, such as an interpreter's, offsets are no addresses. */
static bool is_machine_code(const struct dw_module *module)
{
	return module->kind == DW_MODULE_ELF || module->kind == DW_MODULE_UNREAD ||
	       module->kind == DW_MODULE_KERNEL || module->kind == DW_MODULE_JIT;
}

static struct dw_location recorded_at(const struct lister *lister, struct dw_frame frame)
{
	const struct dw_location *location = dw_trace_location(lister->listing->trace, frame);

	return location ? *location : (struct dw_location){ frame, frame.offset };
}

/* Its names last until the next call. */
static struct dw_location locate(struct lister *lister, uint64_t address, uint64_t function_start)
{
	struct dw_location location = { { .offset = address }, function_start };

	dw_binary_locate(lister->binary, &location, g_array_set_size(lister->names, 0));
	location.names = (const struct dw_name *)lister->names->data;
	return location;
}

static struct dw_name outermost(const struct dw_location *location)
{
	return location->name_count ? location->names[location->name_count - 1]
				    : (struct dw_name){ "", "" };
}

static void add_row(struct lister *lister, const struct piece *piece, uint64_t address,
		    const struct dw_location *location, struct dw_code_cost cost, const char *text)
{
	struct dw_name name = location->name_count ? location->names[0] : outermost(location);
	bool is_inlined = location->name_count > 1;
	g_autofree char *hexadecimal = g_strdup_printf("%" PRIx64, address);
	g_autofree char *file = g_path_get_basename(name.file);
	g_autofree char *source =
		g_strdup_printf("%s:%u%s%s", file, name.line, is_inlined ? " " : "",
				is_inlined ? name.function : "");

	DW_TABLE_ADD(lister->table, DW_LISTING_CELLS(piece->heading, cost), { .text = piece->name },
		     { address }, { .text = hexadecimal }, { .text = text },
		     { .text = *name.function ? name.function : piece->name },
		     { .text = name.file }, { name.line ? name.line : DW_CELL_UNKNOWN },
		     { .text = name.line ? source : NULL });
}

static void name_target(struct lister *lister, const struct piece *piece, uint64_t target)
{
	struct dw_location location = locate(lister, target, target);

	if (location.function_start != piece->start && *outermost(&location).function)
		g_string_append_printf(lister->text, " <%s>", outermost(&location).function);
}

/* Lines that cost nothing show where the function's source begins and ends. */
static bool claim_location(struct dw_listing *listing, const struct dw_location *location)
{
	bool is_ours = false;

	for (const struct dw_name *name = location->names;
	     name < location->names + location->name_count; name++) {
		if (strcmp(name->function, listing->result->function) != 0)
			continue;
		is_ours = true;
		for (unsigned i = 0; i < listing->passages.slots->len; i++) {
			struct dw_passage *passage =
				DW_KEYED_AT(&listing->passages, struct dw_passage, i);

			if (passage->function == listing->function &&
			    !strcmp(passage->file, name->file))
				dw_passage_reach(passage, name->line);
		}
	}
	return is_ours;
}

static void disassemble_piece(struct lister *lister, const struct piece *piece)
{
	struct dw_region region = dw_image_region(lister->image, piece->start);
	bool has_end = region.kind == DW_REGION_FUNCTION;

	/* With neither a symbol nor unwind data, it is not known where instructions start. */
	if (!piece->is_named && !(has_end && region.fde.start == piece->start))
		return;

	size_t size = has_end ? MIN(region.end - piece->start, MAX_CODE_BYTES) : MAX_CODE_BYTES;
	g_autofree uint8_t *code = g_malloc(size);

	size = dw_image_read_code(lister->image, piece->start, code, size);
	for (size_t at = 0; at < size;) {
		uint64_t address = piece->start + at;
		struct dw_instruction instruction = dw_disassemble(
			lister->disassembler, code + at, size - at, address, lister->text);
		struct dw_code_cost cost = { 0 };

		if (instruction.target)
			name_target(lister, piece, instruction.target);

		struct dw_location location =
			locate(lister, address, has_end ? piece->start : address);

		if (location.function_start != piece->start && lister->next == piece->end)
			return;

		bool is_ours = claim_location(lister->listing, &location) || !piece->is_inlined;

		at += instruction.size_bytes;
		/* A call is recorded at its start when it is sampled, and else at its end. */
		for (; lister->next < piece->end && lister->next->frame.offset < piece->start + at;
		     lister->next++) {
			cost.self += lister->next->cost.self;
			cost.inclusive.total += lister->next->cost.inclusive.total;
			location = recorded_at(lister, lister->next->frame);
		}
		/* Under recursion, one stack can hold both. */
		cost.inclusive.total = MIN(cost.inclusive.total, lister->listing->result->total);
		if (is_ours || cost.inclusive.total)
			add_row(lister, piece, address, &location, cost, lister->text->str);
	}
}

static void list_piece(struct lister *lister, const struct dw_module *module)
{
	struct dw_location first = recorded_at(lister, lister->next->frame);
	bool is_inlined = lister->next->is_inlined;
	const char *name =
		is_inlined ? outermost(&first).function : lister->listing->result->function;
	g_autofree char *heading =
		g_strdup_printf("%s: %s%s at %" PRIx64, module->path,
				is_inlined ? "inlined into " : "", name, first.function_start);
	struct piece piece = { lister->next, first.function_start,
			       is_inlined,   *outermost(&first).function,
			       name,         heading };

	while (piece.end < lister->end && piece.end->frame.module == module->id &&
	       recorded_at(lister, piece.end->frame).function_start == piece.start)
		piece.end++;
	if (lister->binary)
		disassemble_piece(lister, &piece);
	for (; lister->next < piece.end; lister->next++) {
		struct dw_location location = recorded_at(lister, lister->next->frame);

		add_row(lister, &piece, location.frame.offset, &location, lister->next->cost, NULL);
	}
}

static struct dw_error *refuse(struct lister *lister, const struct dw_module *module,
			       const struct dw_elf *file)
{
	struct dw_error *error =
		*module->build_id
			? dw_error_new("%s has changed since it was recorded: its build id is %s, "
				       "not %s",
				       module->path, *file->build_id ? file->build_id : "absent",
				       module->build_id)
			: dw_error_new(
				  "%s has been touched since it was recorded, and has no build "
				  "id to tell whether its code is the same",
				  module->path);

	if (!lister->listing->result->refusal)
		lister->listing->result->refusal = g_strdup(error->message);
	return error;
}

static struct dw_error *load_module(struct lister *lister, const struct dw_module *module)
{
	if (module->kind != DW_MODULE_ELF || !g_path_is_absolute(module->path))
		return dw_error_new("the code of %s is in no file that can be checked",
				    module->path);

	/* A copy with the right build id may be among the debug files. */
	g_autoptr(dw_elf) file =
		dw_debug_search_module(lister->search, module->path, module->build_id)
			?: dw_elf_open(module->path);

	if (!file && eaccess(module->path, R_OK) != 0)
		return dw_error_os(errno, "cannot read %s", module->path);
	if (!file)
		return dw_error_new("%s is not an ELF file", module->path);
	if (strcmp(file->build_id, module->build_id) != 0 ||
	    (!*file->build_id && dw_listing_precedes(lister->listing, file->status.st_ctim)))
		return refuse(lister, module, file);
	if (file->header.e_machine != EM_X86_64)
		return dw_error_new("%s is not x86-64 code", module->path);
	if (!lister->disassembler)
		DW_TRY(dw_disassembler_open(lister->listing->options->intel_syntax,
					    &lister->disassembler));
	lister->listing->built = file->status.st_mtim;
	lister->image = dw_image_new(file);
	lister->binary = dw_binary_new(g_steal_pointer(&file), module->path, module->build_id,
				       lister->search);
	return NULL;
}

static void list_module(struct lister *lister, const struct dw_module *module)
{
	g_autoptr(dw_error) error = load_module(lister, module);

	if (error)
		g_ptr_array_add(lister->listing->result->notes,
				g_strconcat("no disassembly: ", error->message, NULL));
	while (lister->next < lister->end && lister->next->frame.module == module->id)
		list_piece(lister, module);
	g_clear_pointer(&lister->image, dw_image_free);
	g_clear_pointer(&lister->binary, dw_binary_free);
}

struct dw_table *dw_list_instructions(struct dw_listing *listing)
{
	const struct dw_column columns[] = {
		DW_LISTING_COLUMNS(listing->options->measure->unit),
		{ "symbol", NULL, DW_CELL_TEXT },
		{ "offset", NULL, DW_CELL_ID },
		{ NULL, "Offset", DW_CELL_TEXT, DW_ROLE_WORD },
		{ "text", "Instruction", DW_CELL_TEXT, DW_ROLE_LABEL },
		{ "function", NULL, DW_CELL_TEXT },
		{ "file", NULL, DW_CELL_TEXT },
		{ "line", NULL, DW_CELL_ID },
		{ NULL, "Source", DW_CELL_TEXT },
	};
	g_autoptr(GArray) costs = g_array_copy(listing->frames.slots);
	g_autoptr(GArray) names = DW_SLOTS_NEW(struct dw_name);
	g_autoptr(GString) text = g_string_new(NULL);
	g_autoptr(dw_debug_search) search = dw_debug_search_new(NULL, NULL);
	g_autoptr(dw_table) table = dw_table_new(columns, G_N_ELEMENTS(columns));
	struct lister lister = {
		.listing = listing,
		.table = table,
		.search = search,
		.next = &g_array_index(costs, struct dw_frame_cost, 0),
		.end = &g_array_index(costs, struct dw_frame_cost, costs->len),
		.names = names,
		.text = text,
	};

	g_array_sort(costs, compare_frames);
	while (lister.next < lister.end) {
		const struct dw_module *module =
			dw_trace_module(listing->trace, lister.next->frame.module);

		if (is_machine_code(module))
			list_module(&lister, module);
		else
			lister.next++;
	}
	g_clear_pointer(&lister.disassembler, dw_disassembler_close);
	return table->row_count ? g_steal_pointer(&table) : NULL;
}
