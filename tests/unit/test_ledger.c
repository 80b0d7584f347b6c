/* The ledger against a naive one, which copies every site at each peak. */
#include "synthetic.h"

#include "analysis/memory/heap.h"

#define PROCESSES 3
#define ALLOCATORS 2
#define ADDRESSES 300
#define SITES 7
#define EVENTS 20000

struct model {
	struct model_block {
		int site; /* plus one; 0 if it is not live */
		uint64_t size_bytes;
	} blocks[PROCESSES][ALLOCATORS][ADDRESSES];
	const struct model_block *latest[PROCESSES];
	struct dw_allocations sums[SITES];
	uint64_t live_bytes[SITES], peak_bytes;
};

static void model_end(struct model *model, struct model_block *block, bool leaks)
{
	if (!block->site)
		return;
	model->live_bytes[block->site - 1] -= block->size_bytes;
	model->sums[block->site - 1].leaked_count -= !leaks;
	model->sums[block->site - 1].leaked_bytes -= leaks ? 0 : block->size_bytes;
	block->site = 0;
}

static void model_allocate(struct model *model, int site, uint64_t size_bytes)
{
	uint64_t live_bytes = 0;

	dw_allocations_add(&model->sums[site],
			   &(struct dw_allocations){ 1, size_bytes, 0, 1, size_bytes });
	model->live_bytes[site] += size_bytes;
	for (int i = 0; i < SITES; i++)
		live_bytes += model->live_bytes[i];
	for (int i = 0; live_bytes > model->peak_bytes && i < SITES; i++)
		model->sums[i].peak_bytes = model->live_bytes[i];
	model->peak_bytes = MAX(model->peak_bytes, live_bytes);
}

static void end_image(struct model *model, int process, bool leaks)
{
	for (int i = 0; i < ALLOCATORS * ADDRESSES; i++)
		model_end(model, &model->blocks[process][i / ADDRESSES][i % ADDRESSES], leaks);
}

static void add_random_event(struct synthetic *s, struct model *model, GRand *random)
{
	int process = g_rand_int_range(random, 0, PROCESSES);
	int allocator = g_rand_int_range(random, 0, ALLOCATORS);
	int index = g_rand_int_range(random, 0, g_rand_boolean(random) ? 2 : ADDRESSES);
	int site = g_rand_int_range(random, 0, SITES), choice = g_rand_int_range(random, 0, 2000);
	struct model_block *block = &model->blocks[process][allocator][index];
	struct dw_heap_fields call = { 16ULL * index, DW_HEAP_REALLOC,
				       dw_writer_string(s->writer, allocator ? "pool" : ""),
				       g_rand_int_range(random, 0, 5000) };
	uint32_t id = process + 1;

	s->now_ns += MS;
	if (choice == 0) {
		ADD_EVENT(s, PROCESS_EXEC, id);
		end_image(model, process, false);
	} else if (choice < 100) {
		ADD_EVENT(s, HEAP_FREE, id, .heap = call);
		call.call = DW_HEAP_FAILED_REALLOC;
		ADD_EVENT(s, HEAP_FREE, id, .heap = call);
	} else if (choice < 1000) {
		ADD_EVENT(s, HEAP_FREE, id, .heap = call);
		if (block->site && model->latest[process] == block)
			model->sums[block->site - 1].short_lived++;
		model_end(model, block, false);
	} else {
		struct dw_frame frame = { s->program, site };

		ADD_EVENT(s, HEAP_ALLOC, id, .heap = call,
			  .stack = dw_writer_push_frame(s->writer, 0, frame, NULL));
		model_end(model, block, false);
		*block = (struct model_block){ site + 1, call.size_bytes };
		model->latest[process] = block;
		model_allocate(model, site, call.size_bytes);
	}
}

static void check_seed(uint32_t seed)
{
	g_autoptr(synthetic) s = synthetic_new();
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	g_autofree struct model *model = g_new0(struct model, 1);
	uint64_t highest_bytes = 0;

	for (int i = 0; i < PROCESSES; i++)
		add_process(s, i + 1, 0, "app");
	for (int i = 0; i < EVENTS; i++)
		add_random_event(s, model, random);
	end_process(s, 1, 0, 0, 0);
	end_image(model, 0, true);

	struct dw_ledger *ledger = dw_heap_watch(new_scan(s));

	assert_ok(dw_scan_run(s->scan));
	assert_int_equal(dw_ledger_site_count(ledger), SITES);
	for (uint32_t i = 0; i < SITES; i++) {
		struct dw_allocation_site site = dw_ledger_site(ledger, i);
		uint32_t frame = dw_trace_stack(s->trace, site.stack).frame;

		assert_memory_equal(&site.sum, &model->sums[dw_trace_frame(s->trace, frame).offset],
				    sizeof(site.sum));
	}
	for (int i = 0; i < DW_LEDGER_STEPS; i++)
		highest_bytes = MAX(highest_bytes, dw_ledger_steps(ledger)[i].live_bytes);
	assert_int_equal(highest_bytes, model->peak_bytes);
}

static void random_histories_match_the_naive_ledger(void **state)
{
	for (uint32_t seed = 0; seed < 10; seed++)
		check_seed(seed);
}

static void a_time_range_counts_its_own_allocations_and_frees(void **state)
{
	g_autoptr(synthetic) s = synthetic_new();

	add_process(s, 1, 0, "app");
	for (uint64_t i = 0; i < 4; i++, s->now_ns += MS) {
		ADD_EVENT(s, HEAP_ALLOC, 1, .heap = { i + 1, .size_bytes = 1 << i });
		ADD_EVENT(s, HEAP_FREE, 1, .heap = { i });
	}
	s->filter->from_ns = MS;
	s->filter->to_ns = 3 * MS;

	struct dw_ledger *ledger = dw_heap_watch(new_scan(s));

	assert_ok(dw_scan_run(s->scan));
	assert_int_equal(dw_ledger_total(ledger).bytes, 2 + 4);
	assert_int_equal(dw_ledger_total(ledger).peak_bytes, 2 + 4);
	assert_int_equal(dw_ledger_total(ledger).leaked_bytes, 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_histories_match_the_naive_ledger),
		cmocka_unit_test(a_time_range_counts_its_own_allocations_and_frees),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
