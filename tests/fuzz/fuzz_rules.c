/* The input is a program. Its rules are compiled, and stacks unwound and named from its code. */
#include "fuzz.h"
#include "symbols/go_names.h"
#include "unwind/compile.h"
#include "unwind/walk.h"

#define PAGES 2
#define STARTS 200
#define STACK_ADDRESS 0x7000000

static bool find_code(void *image, uint64_t address, struct dw_code *code)
{
	*code = (struct dw_code){ image, address };
	return dw_addresses_have(dw_image_code_span(image), address);
}

/* The program's own bytes stand for its stack too, so the fuzzer decides what is there. */
static bool read_word(void *image, __u64 address, __u64 *word)
{
	if (address - STACK_ADDRESS < DW_PAGE_BYTES)
		address += dw_image_code_span(image).start - STACK_ADDRESS;
	return dw_image_read_code(image, address, (uint8_t *)word, sizeof(*word)) == sizeof(*word);
}

static void unwind_from(struct dw_image *image, uint64_t address)
{
	uint64_t frames[4];
	struct dw_walk walk = {
		.registers.known = (1U << DW_REGISTER_COUNT) - 1,
		.in_syscall = address % 3 == 0,
		.thread_pointer = STACK_ADDRESS + 16,
		.find_code = find_code,
		.read = read_word,
		.context = image,
		.frames = frames,
		.max_frames = G_N_ELEMENTS(frames),
	};

	for (int i = 0; i < DW_REGISTER_COUNT; i++)
		walk.registers.values[i] = STACK_ADDRESS + 8 * i;
	walk.registers.values[DW_PC] = address;
	dw_walk_stack(&walk);
}

static void name(struct dw_pclntab *tables, uint64_t address)
{
	g_autoptr(GArray) names = g_array_new(FALSE, FALSE, sizeof(struct dw_name));

	dw_go_names_find(tables, &(struct dw_location){ .frame.offset = address }, names);
	for (unsigned i = 0; i < names->len; i++) {
		const struct dw_name *found = &g_array_index(names, struct dw_name, i);

		REQUIRE(strlen(found->function) + strlen(found->file) < INT_MAX);
	}
}

/* The kernel searches them by halves. */
static void compile(struct dw_image *image, uint64_t page)
{
	struct dw_rule rules[DW_PAGE_BYTES];
	size_t count = dw_compile_page(image, page, rules);

	REQUIRE(count && !rules[0].page_offset);
	for (size_t i = 1; i < count; i++)
		REQUIRE(rules[i - 1].page_offset < rules[i].page_offset);
}

void fuzz_one(struct dw_cursor input)
{
	g_autoptr(dw_elf) file = dw_elf_adopt(fuzz_file(input), "input");

	if (!file)
		return;

	struct dw_image *image = dw_image_new(file);
	struct dw_pclntab *go_tables = dw_image_go_tables(image);
	uint64_t start = dw_image_code_span(image).start, entry = dw_image_entry(image);

	for (unsigned page = 0; page < PAGES; page++)
		compile(image, start - start % DW_PAGE_BYTES + page * DW_PAGE_BYTES);
	for (unsigned i = 0; i < STARTS; i++) {
		unwind_from(image, entry + i);
		if (go_tables)
			name(go_tables, entry + i);
	}
	dw_image_free(image);
}
