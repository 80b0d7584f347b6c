/* Records written at random into lanes that wrap must each come out once, in time order. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

#include "record/capture/queue.h"
#include "trace/event.h"

#define CPUS 3

static const enum dw_context contexts[] = { DW_CONTEXT_IRQS_OFF, DW_CONTEXT_FAULT };

struct reading {
	uint64_t next_ns; /* each record has a time of its own, with none left out */
};

static void check_record(void *context, const struct dw_record *record, uint32_t cpu)
{
	const uint8_t *last_byte = (const uint8_t *)record + record->size_bytes - 1;
	struct reading *reading = context;

	assert_int_equal(record->time_ns, reading->next_ns++);
	assert_int_equal(record->thread, cpu);
	assert_int_equal(*last_byte, (uint8_t)record->time_ns);
}

/* As the kernel does it, but a record that finds its lane full is added instead. */
static void send_record(GRand *random, struct dw_lanes lanes, struct dw_queue *queue,
			uint64_t time_ns)
{
	uint32_t cpu = g_rand_int_range(random, 0, CPUS);
	enum dw_context context = contexts[g_rand_boolean(random)];
	struct dw_lane *lane = dw_lane_of(&lanes, cpu, context);
	uint32_t lane_bytes = lanes.layout.places[context].size_bytes;
	uint16_t size = 8 * g_rand_int_range(random, 3, 60);
	bool fits = lane->head - lane->tail + size <= lane_bytes && g_rand_int_range(random, 0, 8);
	uint64_t spare[60];
	struct dw_record *record =
		fits ? (void *)&lane->bytes[lane->head % lane_bytes] : (void *)spare;

	memset(record, (uint8_t)time_ns, size);
	*record = (struct dw_record){ time_ns, fits ? cpu : DW_NO_CPU, size };
	if (fits)
		lane->head += size;
	else
		dw_queue_add(queue, record);
}

static void merges_in_time_order(void **state)
{
	struct dw_lane_layout layout = { 0 };

	dw_lane_layout_add(&layout, contexts[0], 2048);
	dw_lane_layout_add(&layout, contexts[1], 4096);
	for (uint32_t seed = 0; seed < 20; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		g_autofree uint8_t *memory = g_malloc0((size_t)CPUS * layout.cpu_bytes);
		struct dw_lanes lanes = { memory, CPUS, layout };
		struct dw_queue *queue = dw_queue_new(lanes);
		struct reading reading = { 1 };
		uint64_t time_ns = 0, horizon_ns = 0;

		for (int round = 0; round < 100; round++) {
			for (int count = g_rand_int_range(random, 0, 150); count > 0; count--)
				send_record(random, lanes, queue, ++time_ns);
			horizon_ns += g_rand_int_range(random, 0, (int)(time_ns - horizon_ns) + 1);
			dw_queue_begin_drain(queue, horizon_ns);
			if (g_rand_boolean(random))
				dw_queue_rescue(queue);
			dw_queue_end_drain(queue, check_record, &reading);
			assert_int_equal(reading.next_ns, horizon_ns + 1);
		}
		dw_queue_free(queue);
	}
}

struct race {
	struct dw_lanes lanes;
	struct dw_queue *queue;
	uint64_t sent_ns;
};

#define RACE_RECORDS 200000
#define RACE_LANE_BYTES 4096

/* It never waits for the reader, so that only rescues make room. */
static void *send_and_rescue(void *context)
{
	struct race *race = context;

	for (uint64_t time_ns = 1; time_ns <= RACE_RECORDS; time_ns++) {
		uint32_t cpu = time_ns * time_ns % 127 % race->lanes.cpu_count;
		struct dw_lane *lane = dw_lane_of(&race->lanes, cpu, contexts[0]);
		struct dw_record *record = (void *)&lane->bytes[lane->head % RACE_LANE_BYTES];
		uint16_t size = 24 + 8 * (time_ns % 9);

		if (lane->head - __atomic_load_n(&lane->tail, __ATOMIC_ACQUIRE) >
		    RACE_LANE_BYTES / 2)
			dw_queue_rescue(race->queue);
		memset(record, (uint8_t)time_ns, size);
		*record = (struct dw_record){ time_ns, cpu, size };
		__atomic_store_n(&lane->head, lane->head + size, __ATOMIC_RELEASE);
		__atomic_store_n(&race->sent_ns, time_ns, __ATOMIC_RELEASE);
	}
	return NULL;
}

static void rescues_while_it_drains(void **state)
{
	struct race race = { .lanes.cpu_count = 100 };
	struct reading reading = { 1 };

	dw_lane_layout_add(&race.lanes.layout, contexts[0], RACE_LANE_BYTES);
	race.lanes.memory = g_malloc0_n(race.lanes.cpu_count, race.lanes.layout.cpu_bytes);
	race.queue = dw_queue_new(race.lanes);

	GThread *kernel = g_thread_new("kernel", send_and_rescue, &race);

	while (reading.next_ns <= RACE_RECORDS) {
		dw_queue_begin_drain(race.queue, __atomic_load_n(&race.sent_ns, __ATOMIC_ACQUIRE));
		dw_queue_end_drain(race.queue, check_record, &reading);
	}
	g_thread_join(kernel);
	dw_queue_free(race.queue);
	g_free(race.lanes.memory);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(merges_in_time_order),
		cmocka_unit_test(rescues_while_it_drains),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
