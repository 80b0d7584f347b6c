#include "unwind/compile.h"

#include <dwarf.h>
#include <glib.h>
#include <string.h>

#define PLT_ENTRY_BYTES 16

struct page {
	uint64_t start;
	uint64_t next; /* the first address without a rule */
	uint64_t limit;
	struct dw_rule *rules;
	size_t count;
};

/* Gives `rule` to all that has none yet, up to `end`. */
static void extend(struct page *page, uint64_t end, struct dw_rule rule)
{
	const struct dw_rule *last = &page->rules[page->count ? page->count - 1 : 0];

	end = MIN(end, page->limit);
	if (end <= page->next)
		return;
	rule.page_offset = page->next - page->start;
	if (!page->count || last->kind != rule.kind || last->cfa_offset != rule.cfa_offset ||
	    last->fp_offset != rule.fp_offset)
		page->rules[page->count++] = rule;
	page->next = end;
}

/* Whether the expression is "sp + offset", loaded from if `suffix` is DW_OP_deref. */
static bool is_stack_slot(const struct dw_recipe *recipe, enum dw_recipe_kind kind, int64_t offset,
			  uint8_t suffix)
{
	struct dw_cursor code = dw_cursor_over(recipe->expression, recipe->expression_size);

	return recipe->kind == kind && dw_cursor_byte(&code) == DW_OP_breg0 + DW_SP &&
	       dw_cursor_sleb(&code) == offset && (!suffix || dw_cursor_byte(&code) == suffix) &&
	       !dw_cursor_left(&code);
}

static bool is_kernel_signal_frame(const struct dw_row *row)
{
	return is_stack_slot(&row->cfa, DW_RECIPE_EXPRESSION, DW_SIGNAL_SP_OFFSET, DW_OP_deref) &&
	       is_stack_slot(&row->registers[DW_FP], DW_RECIPE_AT_EXPRESSION, DW_SIGNAL_FP_OFFSET,
			     0) &&
	       is_stack_slot(&row->registers[DW_PC], DW_RECIPE_AT_EXPRESSION, DW_SIGNAL_PC_OFFSET,
			     0);
}

static enum dw_rule_kind kind_for_base(enum dw_register base)
{
	if (base == DW_SP)
		return DW_RULE_FROM_SP;
	if (base == DW_FP)
		return DW_RULE_FROM_FP;
	return base == DW_PROBE_REGISTER ? DW_RULE_PROBING : DW_RULE_RICH;
}

/* `cfa` may stand in for the row's own. */
static struct dw_rule compact(const struct dw_row *row, struct dw_recipe cfa)
{
	const struct dw_recipe *pc = &row->registers[DW_PC], *fp = &row->registers[DW_FP];
	bool fp_is_kept = fp->kind == DW_RECIPE_UNSTATED || fp->kind == DW_RECIPE_SAME;
	bool fp_is_saved =
		fp->kind == DW_RECIPE_AT_OFFSET && fp->offset && fp->offset == (int16_t)fp->offset;
	enum dw_rule_kind kind = kind_for_base(cfa.source);

	if (pc->kind == DW_RECIPE_UNDEFINED)
		return (struct dw_rule){ .kind = DW_RULE_OUTERMOST };
	if (row->is_signal_frame)
		return (struct dw_rule){ .kind = is_kernel_signal_frame(row) ? DW_RULE_SIGNAL
									     : DW_RULE_RICH };
	if (cfa.kind != DW_RECIPE_REGISTER || kind == DW_RULE_RICH ||
	    cfa.offset != (int32_t)cfa.offset || pc->kind != DW_RECIPE_AT_OFFSET ||
	    pc->offset != -8 || row->registers[DW_SP].kind != DW_RECIPE_UNSTATED ||
	    !(fp_is_kept || fp_is_saved))
		return (struct dw_rule){ .kind = DW_RULE_RICH };
	return (struct dw_rule){
		.kind = kind,
		.cfa_offset = (int32_t)cfa.offset,
		.fp_offset = (int16_t)(fp_is_saved ? fp->offset : 0),
	};
}

struct dw_rule dw_compile_row(const struct dw_row *row)
{
	return compact(row, row->cfa);
}

/* GNU ld describes a whole PLT as "sp + 8, and 8 more from byte N of an entry". Gives N, or 0. */
static unsigned plt_push_end(const struct dw_recipe *cfa)
{
	static const uint8_t head[] = { DW_OP_breg7, 8, DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and };
	static const uint8_t tail[] = { DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus };

	if (cfa->kind != DW_RECIPE_EXPRESSION ||
	    cfa->expression_size != sizeof(head) + 1 + sizeof(tail) ||
	    memcmp(cfa->expression, head, sizeof(head)) != 0 ||
	    memcmp(cfa->expression + sizeof(head) + 1, tail, sizeof(tail)) != 0)
		return 0;

	unsigned byte = cfa->expression[sizeof(head)] - (unsigned)DW_OP_lit0;

	return byte < PLT_ENTRY_BYTES ? byte : 0;
}

static bool add_row(void *context, uint64_t start, uint64_t end, const struct dw_row *row)
{
	struct page *page = context;
	unsigned push_end = plt_push_end(&row->cfa);

	while (page->next < MIN(end, page->limit)) {
		struct dw_recipe cfa = row->cfa;
		uint64_t until = end;

		if (push_end) {
			uint64_t entry = page->next - page->next % PLT_ENTRY_BYTES;
			bool pushed = page->next - entry >= push_end;

			cfa = dw_plain_row(DW_SP, pushed ? 16 : 8).cfa;
			until = MIN(end, entry + (pushed ? PLT_ENTRY_BYTES : push_end));
		}
		extend(page, until, compact(row, cfa));
	}
	return page->next < page->limit;
}

size_t dw_compile_page(struct dw_image *image, uint64_t page_address, struct dw_rule *rules)
{
	const struct dw_rule by_region[] = {
		[DW_REGION_FUNCTION] = { .kind = DW_RULE_NONE }, /* past a bad instruction */
		[DW_REGION_STUBS] = { .kind = DW_RULE_RICH },
		[DW_REGION_OPAQUE] = { .kind = DW_RULE_NONE },
	};
	struct page page = { .start = page_address, .next = page_address, .rules = rules };
	/* A file can claim the very last page. */
	const uint64_t page_end = page_address + DW_PAGE_BYTES ?: UINT64_MAX;

	while (page.next < page_end) {
		struct dw_region region = dw_image_region(image, page.next);

		page.limit = MIN(region.end, page_end);
		if (region.kind == DW_REGION_FUNCTION)
			dw_fde_visit_rows(&region.fde, add_row, &page);
		extend(&page, region.end,
		       region.kind == DW_REGION_RULE ? region.rule : by_region[region.kind]);
	}
	return page.count;
}
