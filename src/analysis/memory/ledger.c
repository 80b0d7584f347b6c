#include "analysis/memory/ledger.h"

#include "analysis/memory/blocks.h"
#include "analysis/slots.h"
#include "base/idmap.h"

struct site {
	struct dw_allocation_site figures;
	uint64_t live_bytes;
	uint64_t peak_number; /* of the peak that figures.sum.peak_bytes is for */
};

/* What a thread did last. */
struct history {
	uint64_t allocated;
	uint32_t allocated_in; /* a space, plus one */
	struct dw_block freed;
	bool freed_was_short_lived;
};

struct dw_ledger {
	const struct dw_scan *scan;
	GArray *spaces;    /* struct dw_blocks */
	GArray *sites;     /* by id less one */
	GArray *histories; /* by thread index */
	struct dw_idmap site_ids;

	uint64_t live_bytes, peak_bytes, peak_ns;
	uint64_t peak_number; /* counts the times that a new peak was reached */

	struct dw_ledger_step steps[DW_LEDGER_STEPS];
	unsigned step;
};

static void free_ledger(void *state)
{
	struct dw_ledger *ledger = state;

	g_array_unref(ledger->spaces);
	g_array_unref(ledger->sites);
	g_array_unref(ledger->histories);
	dw_idmap_clear(&ledger->site_ids);
	g_free(ledger);
}

struct dw_ledger *dw_ledger_new(struct dw_scan *scan)
{
	struct dw_ledger *ledger = g_new(struct dw_ledger, 1);
	uint64_t end_ns = dw_scan_end_ns(scan), start_ns = MIN(scan->filter->from_ns, end_ns);

	*ledger = (struct dw_ledger){
		.scan = scan,
		.spaces = DW_SLOTS_NEW(struct dw_blocks),
		.sites = DW_SLOTS_NEW(struct site),
		.histories = DW_SLOTS_NEW(struct history),
	};
	g_array_set_clear_func(ledger->spaces, (GDestroyNotify)dw_blocks_clear);
	for (unsigned i = 0; i < DW_LEDGER_STEPS; i++)
		ledger->steps[i].start_ns = start_ns + (end_ns - start_ns) / DW_LEDGER_STEPS * i;
	dw_scan_observe(scan, (struct dw_observer){ .state = ledger, .free_state = free_ledger });
	return ledger;
}

static void step_to(struct dw_ledger *ledger, uint64_t time_ns)
{
	while (ledger->step + 1 < DW_LEDGER_STEPS &&
	       time_ns >= ledger->steps[ledger->step + 1].start_ns)
		ledger->steps[++ledger->step].live_bytes = ledger->live_bytes;
}

/* False for an event after the time range, which changes nothing. */
static bool reach(struct dw_ledger *ledger, const struct dw_sighting *sighting)
{
	step_to(ledger, sighting->event->time_ns);
	return sighting->event->time_ns < ledger->scan->filter->to_ns;
}

/*
 * Copying every site at each new peak would take quadratic time. A site that has not changed since
 * the peak still has its figure, so it is noted only when it is about to.
 */
static struct site *site_for_change(struct dw_ledger *ledger, uint32_t id)
{
	struct site *site = &g_array_index(ledger->sites, struct site, id - 1);

	if (site->peak_number != ledger->peak_number) {
		site->peak_number = ledger->peak_number;
		site->figures.sum.peak_bytes = site->live_bytes;
	}
	return site;
}

static struct dw_allocations *add_block(struct dw_ledger *ledger, uint32_t space,
					struct dw_block block, uint64_t time_ns)
{
	struct site *site = site_for_change(ledger, block.site);
	struct dw_ledger_step *step = &ledger->steps[ledger->step];

	dw_blocks_add(DW_SLOT(ledger->spaces, struct dw_blocks, space), block);
	site->figures.sum.leaked_count++;
	site->figures.sum.leaked_bytes += block.size_bytes;
	site->live_bytes += block.size_bytes;
	ledger->live_bytes += block.size_bytes;
	step->live_bytes = MAX(step->live_bytes, ledger->live_bytes);
	if (ledger->live_bytes > ledger->peak_bytes) {
		ledger->peak_bytes = ledger->live_bytes;
		ledger->peak_ns = time_ns;
		ledger->peak_number++;
	}
	return &site->figures.sum;
}

static void end_block(struct dw_ledger *ledger, struct dw_block block, bool leaks)
{
	struct site *site = site_for_change(ledger, block.site);

	site->live_bytes -= block.size_bytes;
	ledger->live_bytes -= block.size_bytes;
	if (!leaks) {
		site->figures.sum.leaked_count--;
		site->figures.sum.leaked_bytes -= block.size_bytes;
	}
}

static struct dw_block free_address(struct dw_ledger *ledger, uint32_t space, uint64_t address)
{
	struct dw_block block =
		dw_blocks_take(DW_SLOT(ledger->spaces, struct dw_blocks, space), address);

	if (block.site)
		end_block(ledger, block, false);
	return block;
}

static struct history *history_of(struct dw_ledger *ledger, const struct dw_sighting *sighting)
{
	return DW_SLOT(ledger->histories, struct history, sighting->thread->index);
}

void dw_ledger_allocate(struct dw_ledger *ledger, const struct dw_sighting *sighting,
			uint32_t space, uint64_t address, uint64_t size_bytes)
{
	if (!reach(ledger, sighting))
		return;
	free_address(ledger, space, address);
	*history_of(ledger, sighting) = (struct history){ address, space + 1 };
	if (!sighting->selected)
		return;

	uint32_t name = sighting->thread->name, stack = sighting->event->stack;
	uint32_t next_id = ledger->sites->len + 1;
	struct dw_block block = { address, size_bytes,
				  dw_idmap_intern(&ledger->site_ids, stack, name, next_id) };

	if (block.site == next_id)
		DW_SLOT(ledger->sites, struct site, next_id - 1)->figures =
			(struct dw_allocation_site){ name, stack };

	struct dw_allocations *sum = add_block(ledger, space, block, sighting->event->time_ns);

	sum->count++;
	sum->bytes += size_bytes;
	ledger->steps[ledger->step].count++;
	ledger->steps[ledger->step].bytes += size_bytes;
}

void dw_ledger_free(struct dw_ledger *ledger, const struct dw_sighting *sighting, uint32_t space,
		    uint64_t address)
{
	if (!reach(ledger, sighting))
		return;

	struct history *history = history_of(ledger, sighting);
	bool is_latest = history->allocated == address && history->allocated_in == space + 1;

	history->freed = free_address(ledger, space, address);
	history->freed_was_short_lived = history->freed.site && is_latest;
	if (is_latest)
		history->allocated_in = 0;
	if (history->freed_was_short_lived)
		site_for_change(ledger, history->freed.site)->figures.sum.short_lived++;
}

void dw_ledger_unfree(struct dw_ledger *ledger, const struct dw_sighting *sighting, uint32_t space)
{
	struct history *history = history_of(ledger, sighting);

	if (!reach(ledger, sighting) || !history->freed.site)
		return;
	free_address(ledger, space, history->freed.address);
	add_block(ledger, space, history->freed, sighting->event->time_ns)->short_lived -=
		history->freed_was_short_lived;
	if (history->freed_was_short_lived)
		history->allocated_in = space + 1;
	history->freed.site = 0;
}

void dw_ledger_end_space(struct dw_ledger *ledger, const struct dw_sighting *sighting,
			 uint32_t space, enum dw_space_end end)
{
	struct dw_blocks *blocks = DW_SLOT(ledger->spaces, struct dw_blocks, space);

	if (!reach(ledger, sighting))
		return;
	for (size_t i = 0; i < blocks->slot_count; i++) {
		if (blocks->slots[i].site)
			end_block(ledger, blocks->slots[i], end == DW_BLOCKS_LEAK);
	}
	dw_blocks_clear(blocks);
}

uint64_t dw_ledger_live_bytes(const struct dw_ledger *ledger)
{
	return ledger->live_bytes;
}

uint32_t dw_ledger_site_count(const struct dw_ledger *ledger)
{
	return ledger->sites->len;
}

struct dw_allocation_site dw_ledger_site(const struct dw_ledger *ledger, uint32_t index)
{
	struct site site = g_array_index(ledger->sites, struct site, index);

	if (site.peak_number != ledger->peak_number)
		site.figures.sum.peak_bytes = site.live_bytes;
	return site.figures;
}

struct dw_allocations dw_ledger_total(const struct dw_ledger *ledger)
{
	struct dw_allocations total = { 0 };

	for (uint32_t i = 0; i < dw_ledger_site_count(ledger); i++) {
		struct dw_allocation_site site = dw_ledger_site(ledger, i);

		dw_allocations_add(&total, &site.sum);
	}
	return total;
}

uint64_t dw_ledger_peak_ns(const struct dw_ledger *ledger)
{
	return ledger->peak_ns;
}

const struct dw_ledger_step *dw_ledger_steps(struct dw_ledger *ledger)
{
	step_to(ledger, UINT64_MAX);
	return ledger->steps;
}

void dw_allocations_add(struct dw_allocations *sum, const struct dw_allocations *more)
{
	sum->count += more->count;
	sum->bytes += more->bytes;
	sum->short_lived += more->short_lived;
	sum->leaked_count += more->leaked_count;
	sum->leaked_bytes += more->leaked_bytes;
	sum->peak_bytes += more->peak_bytes;
}
