/* Capture without BPF: records across a ring's end, and the accounts of CPU time. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "record/perf/perf_capture.h"

#define RING_BYTES ((size_t)1 << 16)
#define PERIOD_NS 1000
#define THREADS 5

static void records_are_whole_wherever_they_lie(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(5);
	g_autofree uint8_t *memory = g_malloc0(DW_PAGE_BYTES + RING_BYTES);
	g_autofree struct dw_perf_spare *spare = g_new(struct dw_perf_spare, 2);
	struct dw_perf_ring ring = { -1, (void *)memory, RING_BYTES };
	uint64_t *words = spare[1].words, position = 0;

	for (int round = 0; round < 200; round++) {
		size_t count = (size_t)g_rand_int_range(random, 1, UINT16_MAX / 8 + 1);
		struct perf_event_header header = { PERF_RECORD_SAMPLE, 0, (uint16_t)(count * 8) };

		memcpy(words, &header, sizeof(header));
		for (size_t i = 1; i < count; i++)
			words[i] = g_rand_int(random);
		for (size_t i = 0; i < count; i++)
			*(uint64_t *)dw_perf_ring_word(&ring, position + 8 * i) = words[i];
		assert_memory_equal(dw_perf_ring_record(&ring, position, spare), words, count * 8);
		position += count * 8;
	}
}

static void count_sample(void *count, const struct dw_record *record, uint32_t cpu)
{
	*(uint64_t *)count += record->kind == DW_RECORD_SAMPLE;
}

static void switch_thread(struct dw_perf_capture *capture, struct dw_perf_thread *thread,
			  uint16_t flags, uint64_t time_ns)
{
	struct perf_event_header header = { PERF_RECORD_SWITCH, flags };

	dw_perf_take_switch(capture, thread, &(struct dw_perf_item){ &header, .time_ns = time_ns });
}

/* Threads share a CPU, each with a timer whose ticks the kernel drops at random. */
static void samples_stand_for_all_cpu_time(void **state)
{
	for (guint32 seed = 0; seed < 50; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		g_autoptr(GPtrArray) on_cpu = g_ptr_array_new();
		uint64_t samples = 0, now_ns = 1, ran_ns[THREADS] = { 0 }, total_ns = 0;
		struct dw_capture_sink sink = { count_sample, &samples };
		struct dw_perf_capture capture = { .sink = &sink, PERIOD_NS, .on_cpu = on_cpu };
		struct dw_perf_thread threads[THREADS] = { 0 };
		const uint64_t no_stack[2] = { 0, PERF_SAMPLE_REGS_ABI_NONE };
		struct perf_event_header header = { PERF_RECORD_SAMPLE };
		struct dw_perf_item tick = { &header, no_stack, .kind = DW_TAP_TIMER };

		g_ptr_array_add(on_cpu, NULL);
		for (uint32_t turn = 0; turn < 10 * seed; turn++) {
			int i = g_rand_int_range(random, 0, THREADS);

			switch_thread(&capture, &threads[i], 0, now_ns);
			for (int left_ns = g_rand_int_range(random, 1, 4 * PERIOD_NS); left_ns--;) {
				tick.time_ns = ++now_ns;
				if (++ran_ns[i] % PERIOD_NS == 0 && g_rand_boolean(random))
					dw_perf_take_sample(&capture, &threads[i], &tick);
			}
			switch_thread(&capture, &threads[i], PERF_RECORD_MISC_SWITCH_OUT, now_ns);
			now_ns += (uint64_t)g_rand_int_range(random, 0, PERIOD_NS);
		}
		for (int i = 0; i < THREADS; i++) {
			dw_perf_count_last_time(&capture, &threads[i], now_ns);
			assert_int_equal(threads[i].cpu_ns, ran_ns[i]);
			total_ns += ran_ns[i];
		}
		assert_int_equal(samples, total_ns / PERIOD_NS);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(records_are_whole_wherever_they_lie),
		cmocka_unit_test(samples_stand_for_all_cpu_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
