/* Turns an image's call-frame information into compact rules, a page at a time. */
#pragma once

#include "unwind/image.h"
#include "unwind/rule.h"

struct dw_rule dw_compile_row(const struct dw_row *row);

/* `rules` has room for DW_PAGE_BYTES. Returns their number; the first has page_offset 0. */
size_t dw_compile_page(struct dw_image *image, uint64_t page_address, struct dw_rule *rules);
