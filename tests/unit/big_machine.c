/*
 * Usage: big_machine FILE CPUS COUNT. Plays the kernel of a busy machine to the real recorder:
 * COUNT context switches with their wake-ups, and a sample for every eight, among 16 threads for
 * each CPU and 10,000 stacks of 19 frames. No cache holds a record when the recorder comes to it.
 * Prints the samples, and the CPU seconds of the draining thread and of the others.
 */
#include <emmintrin.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "record/capture/perf_events.h"
#include "record/intake.h"

#define THREADS_PER_CPU 16
#define THREADS_PER_PROCESS 8
#define STACKS 10000
#define USER_FRAMES 19
#define KERNEL_FRAMES 8
#define LANE_BYTES (512 << 10)
#define SWITCHES_PER_DRAIN 200 /* on each CPU: a quarter of its lane */
#define SWITCHES_PER_SAMPLE 8
#define FIRST_FAKE_PID 5000000 /* above any real one */

struct machine {
	struct dw_capture capture;
	struct dw_lanes lanes;
	struct dw_queue *queue;
	GRand *random;
	uint64_t time_ns, kernel_text, samples;
	uint32_t *switch_counts; /* by thread */
	uint32_t *turns;         /* by CPU */
};

static void check(struct dw_error *error)
{
	if (error)
		g_error("%s", error->message);
}

static void begin_drain(struct dw_capture *base, const struct dw_capture_sink *sink,
			uint64_t now_ns)
{
	dw_queue_begin_drain(((struct machine *)base)->queue, now_ns);
}

static void end_drain(struct dw_capture *base, const struct dw_capture_sink *sink)
{
	dw_queue_end_drain(((struct machine *)base)->queue, sink->visit, sink->context);
}

static struct dw_error *snapshot(struct dw_capture *base, bool needs_states)
{
	return NULL;
}

static void poll_losses(struct dw_capture *base, struct dw_losses *losses)
{
}

static const struct dw_capture_driver driver = {
	.snapshot = snapshot,
	.begin_drain = begin_drain,
	.end_drain = end_drain,
	.poll_losses = poll_losses,
};

/* Thread 1 is this process, and all others descend from it; so they have its mappings. */
static void start_threads(struct machine *machine, uint32_t count)
{
	for (uint32_t id = 1; id <= count; id++) {
		uint32_t leader = id - (id - 1) % THREADS_PER_PROCESS;
		struct dw_task_record record = {
			{ ++machine->time_ns, id, sizeof(record), DW_RECORD_THREAD_START },
			"worker",
			.space = leader,
			.pid = leader == 1 ? (uint32_t)getpid() : FIRST_FAKE_PID + leader,
			.tid = id == 1 ? (uint32_t)getpid() : FIRST_FAKE_PID + id,
			.creator = id == 1 ? DW_OUTSIDER : 1,
		};

		dw_queue_add(machine->queue, &record.head);
	}
}

/* Returns its size. Stacks branch in four at each of their seven innermost frames. */
static size_t make_stack(struct machine *machine, struct dw_raw_stack *stack,
			 uint32_t kernel_stacks)
{
	uint32_t choice = g_rand_int_range(machine->random, 0, STACKS);
	__u64 *frame = (__u64 *)(stack + 1);

	*stack = (struct dw_raw_stack){ .user_count = USER_FRAMES,
					.kernel_count = kernel_stacks ? KERNEL_FRAMES : 0 };
	for (uint64_t i = 0; i < USER_FRAMES; i++)
		*frame++ = (uintptr_t)g_hash_table_new + 64 * i + (choice >> 2 * MIN(i, 15)) % 4;
	for (uint64_t i = 0; i < stack->kernel_count; i++)
		*frame++ = machine->kernel_text + 65536 * (i + 1) + choice % kernel_stacks;
	return (uint8_t *)frame - (uint8_t *)stack;
}

static void send_record(struct machine *machine, uint32_t cpu, const struct dw_record *head)
{
	/* All waits are in a futex, and long enough to get the kernel's frames. */
	static const uint32_t kernel_stacks[] = { [DW_RECORD_SAMPLE] = 64, [DW_RECORD_WAKING] = 1 };
	struct dw_lane *lane = dw_lane_of(&machine->lanes, cpu, DW_CONTEXT_IRQS_OFF);
	struct dw_record *record =
		memcpy(&lane->bytes[lane->head % LANE_BYTES], head, head->size_bytes);

	if (head->kind <= DW_RECORD_WAKING)
		record->size_bytes += make_stack(machine, (void *)record + head->size_bytes,
						 kernel_stacks[head->kind]);
	lane->head += record->size_bytes;
}

static void switch_threads(struct machine *machine, uint32_t cpu, uint64_t time_ns)
{
	uint32_t turn = machine->turns[cpu]++;
	uint32_t leaving = 1 + cpu * THREADS_PER_CPU + turn % THREADS_PER_CPU;
	uint32_t arriving = 1 + cpu * THREADS_PER_CPU + (turn + 1) % THREADS_PER_CPU;
	struct dw_sched_counts counts = { machine->switch_counts[arriving] };
	struct dw_waking_record waking = {
		{ { time_ns, arriving, sizeof(waking), DW_RECORD_WAKING }, counts },
		DW_WOKEN_BY_THREAD,
		leaving,
	};
	struct dw_run_record wakeup = {
		{ time_ns + 1000, arriving, sizeof(wakeup), DW_RECORD_WAKEUP }, counts
	};
	struct dw_switch_record out = {
		{ { time_ns + 3000, leaving, sizeof(out), DW_RECORD_SWITCH_OUT },
		  { ++machine->switch_counts[leaving] } },
		{ 64ULL * leaving, DW_TASK_INTERRUPTIBLE, SYS_futex },
	};
	struct dw_run_record in = { { time_ns + 3000, arriving, sizeof(in), DW_RECORD_SWITCH_IN },
				    counts };
	struct dw_record sample = { time_ns, leaving, sizeof(sample), DW_RECORD_SAMPLE };

	if (turn % SWITCHES_PER_SAMPLE == 0) {
		send_record(machine, cpu, &sample);
		machine->samples++;
	}
	send_record(machine, cpu, &waking.run.head);
	send_record(machine, cpu, &wakeup.head);
	send_record(machine, cpu, &out.run.head);
	send_record(machine, cpu, &in.head);
}

/* In each period, each CPU switches once, at a time of its own. */
static void fill_lanes(struct machine *machine, uint64_t count)
{
	const uint32_t cpu_count = machine->lanes.cpu_count, period_ns = 128000;

	for (uint64_t i = 0; i < count; i++) {
		machine->time_ns += i % cpu_count ? 0 : period_ns;
		switch_threads(machine, i % cpu_count,
			       machine->time_ns +
				       g_rand_int_range(machine->random, 0, period_ns - 3000));
	}
	for (uint32_t cpu = 0; cpu < cpu_count; cpu++) {
		const struct dw_lane *lane = dw_lane_of(&machine->lanes, cpu, DW_CONTEXT_IRQS_OFF);

		for (uint64_t at = lane->tail; at < lane->head; at += 64)
			_mm_clflush(&lane->bytes[at % LANE_BYTES]);
	}
	machine->time_ns += period_ns;
}

static uint64_t find_kernel_text(void)
{
	FILE *list = fopen("/proc/kallsyms", "re");
	char line[1024] = "";

	while (list && !strstr(line, " T ") && fgets(line, sizeof(line), list))
		continue;
	if (list)
		fclose(list);
	return strtoull(line, NULL, 16);
}

/* It records nothing, but names kernel addresses. */
static struct dw_capture *open_real_capture(void)
{
	static const struct dw_call_plan no_plans[DW_CALL_PLANS];
	g_autoptr(GArray) cpus = NULL;
	struct dw_capture *capture;

	check(dw_online_cpus(&cpus));
	check(dw_bpf_capture_open(&(struct dw_capture_options){ .sample_hz = 1,
								.call_plans = no_plans,
								.cpus = cpus },
				  &capture));
	return capture;
}

static void play(struct machine *machine, struct dw_intake *intake, uint64_t count)
{
	uint64_t batch = (uint64_t)SWITCHES_PER_DRAIN * machine->lanes.cpu_count;
	uint64_t others_ns = 0, draining_ns = 0;

	start_threads(machine, THREADS_PER_CPU * machine->lanes.cpu_count);
	others_ns -= dw_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - dw_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	for (uint64_t done = 0; done < count; done += batch) {
		fill_lanes(machine, MIN(batch, count - done));
		draining_ns -= dw_clock_ns(CLOCK_THREAD_CPUTIME_ID);
		dw_intake_drain(intake);
		draining_ns += dw_clock_ns(CLOCK_THREAD_CPUTIME_ID);
		/* Our clock is far behind the real one. */
		intake->time_ns = machine->time_ns;
	}
	others_ns += dw_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - dw_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	printf("%lu %f %f\n", machine->samples, (double)draining_ns / 1e9, (double)others_ns / 1e9);
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;

	uint32_t cpu_count = strtoul(argv[2], NULL, 10);
	struct dw_capture *real = open_real_capture();
	struct machine machine = {
		.capture = *real,
		.lanes.cpu_count = cpu_count,
		.random = g_rand_new_with_seed(1),
		.time_ns = 1,
		.kernel_text = find_kernel_text(),
		.switch_counts = g_new0(uint32_t, 1 + (size_t)THREADS_PER_CPU * cpu_count),
		.turns = g_new0(uint32_t, cpu_count),
	};
	struct dw_trace_header header = {
		.start_monotonic_ns = machine.time_ns,
		.sources = DW_SOURCE_SAMPLE | DW_SOURCE_CONTEXT_SWITCH,
		.sample_hz = 1000,
		.cpu_count = cpu_count,
	};
	struct dw_intake *intake;

	machine.capture.driver = &driver;
	dw_lane_layout_add(&machine.lanes.layout, DW_CONTEXT_IRQS_OFF, LANE_BYTES);
	machine.lanes.memory = g_malloc0_n(cpu_count, machine.lanes.layout.cpu_bytes);
	machine.queue = dw_queue_new(machine.lanes);
	check(dw_intake_open((struct dw_intake_inputs){ &machine.capture }, &header,
			     creat(argv[1], 0600), &intake));
	play(&machine, intake, strtoull(argv[3], NULL, 10));
	check(dw_intake_finish(intake));

	dw_intake_close(intake);
	dw_queue_free(machine.queue);
	g_free(machine.lanes.memory);
	g_free(machine.switch_counts);
	g_free(machine.turns);
	g_rand_free(machine.random);
	dw_capture_close(real);
	return 0;
}
