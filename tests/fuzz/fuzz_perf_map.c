/*
 * A perf map as it changes: at each form feed it is read and then grows, and at a vertical tab it
 * is written afresh. Every symbol must then be found, or one that covers it.
 */
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "fuzz.h"
#include "symbols/perf_map.h"

static bool is_missing(const void *map, const struct dw_jit_symbol *symbol)
{
	for (uint64_t time_ns = 0; time_ns < 4; time_ns += 3) {
		struct dw_jit_symbol found;

		if (!dw_perf_map_find(map, symbol->start, time_ns, &found) ||
		    found.start > symbol->start || strchr(found.name, '\n'))
			return true;
		dw_perf_map_find(map, symbol->start - 1, time_ns, &found);
	}
	return false;
}

void fuzz_one(struct dw_cursor input)
{
	struct dw_perf_map *map = dw_perf_map_new();
	uint64_t time_ns = 0;

	while (dw_cursor_left(&input)) {
		struct dw_cursor version = fuzz_take_until(&input, "\v");
		dw_autofd int fd = fuzz_file((struct dw_cursor){ 0 });

		while (dw_cursor_left(&version)) {
			struct dw_cursor part = fuzz_take_until(&version, "\f");

			dw_write_all(fd, part.at, dw_cursor_left(&part));
			/* The real clock would make the run hard to repeat. */
			futimens(fd, (struct timespec[]){ { 0 }, { (time_t)time_ns } });
			dw_perf_map_update(map, fd, time_ns++);
		}
	}
	REQUIRE(!dw_perf_map_has(map, is_missing, map));
	dw_perf_map_free(map);
}
