/* Random mappings, against a table with an entry for every page. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "record/tasks/address_space.h"

#define PAGES 40

struct page {
	bool is_mapped;
	struct dw_mapped_file *file;
	uint64_t file_bias;
	uint32_t replaced_at;
};

static bool map_pages(struct page *pages, const struct dw_mapping *mapping, uint32_t revision)
{
	bool replaces = false;

	for (uint64_t i = mapping->start / DW_PAGE_BYTES; i < mapping->end / DW_PAGE_BYTES; i++) {
		struct page *page = &pages[i];
		bool differs = page->is_mapped && (page->file != mapping->file ||
						   page->file_bias != mapping->file_bias);

		*page = (struct page){ true, mapping->file, mapping->file_bias,
				       differs ? revision : page->replaced_at };
		replaces |= differs;
	}
	return replaces;
}

static void compare(const struct dw_address_space *space, const struct page *pages)
{
	for (uint64_t address = 0; address < PAGES * DW_PAGE_BYTES; address += DW_PAGE_BYTES / 2) {
		const struct dw_mapping *found = dw_address_space_find(space, address);
		const struct page *page = &pages[address / DW_PAGE_BYTES];

		assert_int_equal(found != NULL, page->is_mapped);
		if (!found)
			continue;
		assert_ptr_equal(found->file, page->file);
		assert_int_equal(found->file_bias, page->file_bias);
		/* A stale rule must never pass for a fresh one. */
		assert_true(found->revision >= page->replaced_at &&
			    space->revision >= found->revision);
	}
}

static void later_mappings_supersede(void **state)
{
	struct dw_mapped_file files[2];

	for (uint32_t seed = 0; seed < 200; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		struct page pages[PAGES] = { 0 };
		struct dw_address_space space;

		dw_address_space_init(&space, 1, NULL);
		for (uint32_t revision = 1; revision < 30; revision++) {
			int first = g_rand_int_range(random, 0, PAGES),
			    which = g_rand_int_range(random, 0, 3);
			struct dw_mapping mapping = {
				.start = first * DW_PAGE_BYTES,
				.end = g_rand_int_range(random, first + 1,
							MIN(first + 8, PAGES) + 1) *
				       DW_PAGE_BYTES,
				.file = which < 2 ? &files[which] : NULL,
				.file_bias =
					which < 2 ? g_rand_int_range(random, 0, 2) * DW_PAGE_BYTES
						  : 0,
			};
			enum dw_mapping_change change =
				dw_address_space_map(&space, mapping, revision);

			assert_int_equal(change == DW_MAPPING_REPLACED_CODE,
					 map_pages(pages, &mapping, revision));
			compare(&space, pages);
		}
		dw_address_space_clear(&space);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(later_mappings_supersede) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
