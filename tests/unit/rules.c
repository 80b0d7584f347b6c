/* Prints the compact rules of a file: address, kind, CFA offset and frame pointer offset. */
#include <inttypes.h>
#include <stdio.h>

#include "unwind/compile.h"

int main(int argc, char **argv)
{
	static const char *const kinds[] = { "rich",      "rsp",  "rbp", "signal",
					     "outermost", "none", "r11", "v8" };
	static struct dw_rule rules[DW_PAGE_BYTES];
	g_autoptr(dw_elf) file = argc == 2 ? dw_elf_open(argv[1]) : NULL;

	if (!file)
		return 1;

	struct dw_image *image = dw_image_new(file);
	struct dw_addresses code = dw_image_code_span(image);
	uint64_t first = code.start - code.start % DW_PAGE_BYTES;

	/* A damaged header can claim any size. */
	for (uint64_t page = first;
	     page < code.end && page - first < (uint64_t)file->status.st_size;
	     page += DW_PAGE_BYTES) {
		size_t count = dw_compile_page(image, page, rules);

		for (const struct dw_rule *rule = rules; rule < rules + count; rule++)
			printf("%" PRIx64 " %s %d %d\n", page + rule->page_offset,
			       kinds[rule->kind], rule->cfa_offset, rule->fp_offset);
	}
	dw_image_free(image);
	return 0;
}
