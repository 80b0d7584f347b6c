/* How long each CPU was idle, which tells that from running what we do not record. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "record/sources/source.h"

/* In a line of /proc/stat, after "cpuN". */
enum {
	IDLE_COLUMN = 3,
	IOWAIT_COLUMN = 4
};

struct cpu_idle {
	const struct dw_services *services;
	GArray *ticks; /* uint64_t, by CPU; 0 for one that was offline */
	uint64_t since_ns;
};

static GArray *read_idle_ticks(void)
{
	GArray *ticks = g_array_new(FALSE, TRUE, sizeof(uint64_t));
	g_autofree char *text = NULL;

	if (!g_file_get_contents("/proc/stat", &text, NULL, NULL))
		return ticks;
	for (char *at = text; (at = strstr(at, "\ncpu"));) {
		guint cpu = (guint)strtoul(at + strlen("\ncpu"), &at, 10);
		uint64_t sum = 1; /* so that it is not 0 */

		for (int column = 0; column <= IOWAIT_COLUMN; column++) {
			uint64_t value = strtoull(at, &at, 10);

			sum += column >= IDLE_COLUMN ? value : 0;
		}
		g_array_set_size(ticks, cpu + 1);
		g_array_index(ticks, uint64_t, cpu) = sum;
	}
	return ticks;
}

static void open_idle(void *state)
{
	((struct cpu_idle *)state)->ticks = read_idle_ticks();
}

static void close_idle(void *state)
{
	g_array_unref(((struct cpu_idle *)state)->ticks);
}

static void write_idle(void *state, uint64_t time_ns)
{
	struct cpu_idle *idle = state;
	g_autoptr(GArray) before = idle->ticks;
	uint64_t tick_ns = DW_SECOND_NS / (uint64_t)sysconf(_SC_CLK_TCK);

	idle->ticks = read_idle_ticks();
	for (guint cpu = 0; cpu < MIN(before->len, idle->ticks->len); cpu++) {
		uint64_t old = g_array_index(before, uint64_t, cpu);
		uint64_t new = g_array_index(idle->ticks, uint64_t, cpu);
		struct dw_event event = {
			.time_ns = time_ns,
			.type = DW_EVENT_CPU_IDLE,
			.cpu = cpu,
			.cpu_idle = { (MAX(new, old) - old) * tick_ns, idle->since_ns },
		};

		if (old && new)
			dw_writer_add_event(idle->services->writer, &event);
	}
	idle->since_ns = time_ns;
}

const struct dw_source_driver dw_cpu_idle_driver = {
	DW_SOURCE_CONTEXT_SWITCH, 0, sizeof(struct cpu_idle), open_idle, close_idle,
	.tick = write_idle,
};
