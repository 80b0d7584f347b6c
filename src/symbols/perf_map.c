#include "symbols/perf_map.h"

#include <glib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/idmap.h"
#include "base/io.h"
#include "base/text.h"

/* Anyone can write such a file, so it gets a bounded share of our memory. */
#define MAX_TOTAL_BYTES (256 << 20)
#define MAX_SYMBOLS (4 << 20)
#define MAX_LINE_BYTES 65536
/* And of our time: each frame's look-up passes the symbols near it. */
#define MAX_NEIGHBOURS 4096

/*
 * Symbols arrive between look-ups and overlap freely, so they are hashed by address rather than
 * sorted. Each goes in the finest of several grids whose cells are as large as it is, and so
 * touches two cells at most.
 */
#define GRID_COUNT 7

struct symbol {
	uint64_t start, size;
	uint64_t since_ns;
	const char *name;
};

struct link {
	uint32_t symbol;
	uint32_t next; /* 0 at the end */
};

/* The bytes just before some position in the file. */
struct tail {
	char bytes[256];
};

struct dw_perf_map {
	GArray *symbols; /* in the file's order */
	GStringChunk *names;
	struct dw_idmap cells; /* (cell, grid) to the first of its links */
	GArray *links;
	unsigned used_grids; /* as bits */
	off_t position;
	struct tail tail;
	struct timespec modified;
	uint64_t total_bytes;
	uint64_t full_since_ns; /* from then on, code may be replaced unseen */
	bool in_long_line;
};

static unsigned cell_bits(unsigned grid)
{
	return 10 + 4 * grid;
}

struct dw_perf_map *dw_perf_map_new(void)
{
	struct dw_perf_map *map = g_new0(struct dw_perf_map, 1);

	map->symbols = g_array_new(false, false, sizeof(struct symbol));
	map->full_since_ns = UINT64_MAX;
	map->names = g_string_chunk_new(16384);
	map->links = g_array_set_size(g_array_new(false, true, sizeof(struct link)), 1);
	return map;
}

void dw_perf_map_free(struct dw_perf_map *map)
{
	if (!map)
		return;
	g_array_unref(map->symbols);
	g_string_chunk_free(map->names);
	dw_idmap_clear(&map->cells);
	g_array_unref(map->links);
	g_free(map);
}

static void link_to_cell(struct dw_perf_map *map, uint64_t cell, unsigned grid, uint32_t symbol)
{
	uint32_t added = map->links->len;
	uint32_t first = dw_idmap_intern(&map->cells, cell, grid, added);
	struct link link = { symbol, 0 };

	if (first != added) {
		struct link *head = &g_array_index(map->links, struct link, first);

		link.next = head->next;
		head->next = added;
	}
	g_array_append_val(map->links, link);
}

static void add_symbol(struct dw_perf_map *map, const struct symbol *symbol)
{
	unsigned grid = 0;

	while (symbol->size >> cell_bits(grid))
		grid++;

	uint64_t first = symbol->start >> cell_bits(grid);
	uint64_t last = (symbol->start + symbol->size - 1) >> cell_bits(grid);

	for (uint64_t cell = first; cell <= last; cell++)
		link_to_cell(map, cell, grid, map->symbols->len);
	map->used_grids |= 1U << grid;
	g_array_append_vals(map->symbols, symbol, 1);
}

/* A hexadecimal number, with or without 0x, and the blanks after it. */
static bool parse_field(char **text, uint64_t *value)
{
	if (!g_ascii_isxdigit(**text))
		return false;
	*value = g_ascii_strtoull(*text, text, 16);

	size_t blanks = strspn(*text, " \t");

	*text += blanks;
	return blanks > 0;
}

/* "START SIZE name" */
static void add_line(struct dw_perf_map *map, char *line, uint64_t since_ns)
{
	struct symbol symbol = { .since_ns = since_ns };

	line += dw_text_mark_bytes(line);
	g_strstrip(line);
	if (!parse_field(&line, &symbol.start) || !parse_field(&line, &symbol.size))
		return;
	if (!symbol.size || symbol.size > UINT32_MAX || symbol.size > ~symbol.start ||
	    map->symbols->len == MAX_SYMBOLS)
		return;
	symbol.name = g_string_chunk_insert(map->names, line);
	add_symbol(map, &symbol);
}

/* Returns how many bytes are done with. */
static size_t add_lines(struct dw_perf_map *map, char *text, size_t size, uint64_t since_ns)
{
	size_t done = 0;

	for (char *end; (end = memchr(text + done, '\n', size - done));) {
		*end = '\0';
		if (!map->in_long_line)
			add_line(map, text + done, since_ns);
		map->in_long_line = false;
		done = (size_t)(end + 1 - text);
	}
	if (done || size < MAX_LINE_BYTES)
		return done;
	map->in_long_line = true;
	return size;
}

static struct tail read_tail(int fd, off_t position)
{
	struct tail tail = { 0 };
	size_t size = MIN((size_t)position, sizeof(tail.bytes));

	dw_read_all_at(fd, tail.bytes, size, (uint64_t)position - size);
	return tail;
}

bool dw_perf_map_update(struct dw_perf_map *map, int fd, uint64_t since_ns)
{
	const unsigned count_before = map->symbols->len;
	struct stat status;

	if (fstat(fd, &status) != 0 ||
	    (status.st_size == map->position &&
	     memcmp(&status.st_mtim, &map->modified, sizeof(map->modified)) == 0))
		return false;
	map->modified = status.st_mtim;

	struct tail tail = read_tail(fd, map->position);

	/* A JVM writes the file afresh each time that it is asked to. */
	if (memcmp(&tail, &map->tail, sizeof(tail)) != 0) {
		map->position = 0;
		map->in_long_line = false;
	}

	g_autofree char *text = g_malloc(MAX_LINE_BYTES);

	while (map->position < status.st_size && map->total_bytes < MAX_TOTAL_BYTES) {
		ssize_t size = pread(fd, text, MAX_LINE_BYTES, map->position);
		size_t done = size > 0 ? add_lines(map, text, (size_t)size, since_ns) : 0;

		if (!done)
			break;
		map->position += (off_t)done;
		map->total_bytes += done;
	}
	if (map->total_bytes >= MAX_TOTAL_BYTES || map->symbols->len == MAX_SYMBOLS)
		map->full_since_ns = MIN(map->full_since_ns, since_ns);
	map->tail = read_tail(fd, map->position);
	return map->symbols->len > count_before;
}

static const struct symbol *symbol_at(const struct dw_perf_map *map, uint32_t index)
{
	return &g_array_index(map->symbols, struct symbol, index);
}

/* What is known of the symbols that cover an address, among those before a given one. */
struct covering {
	uint32_t count;
	const struct symbol *first;
	const struct symbol *latest_held;
};

static struct covering survey(const struct dw_perf_map *map, uint64_t address, uint64_t time_ns,
			      const struct symbol *before)
{
	struct covering found = { 0 };
	unsigned passed = 0;

	for (unsigned grid = 0; grid < GRID_COUNT; grid++) {
		if (!(map->used_grids & 1U << grid))
			continue;
		for (uint32_t i = dw_idmap_get(&map->cells, address >> cell_bits(grid), grid); i;) {
			const struct link *link = &g_array_index(map->links, struct link, i);
			const struct symbol *symbol = symbol_at(map, link->symbol);

			if (++passed > MAX_NEIGHBOURS)
				return (struct covering){ 0 };
			i = link->next;
			if (address - symbol->start >= symbol->size || (before && symbol >= before))
				continue;
			found.count++;
			if (!found.first || symbol < found.first)
				found.first = symbol;
			if (symbol->since_ns <= time_ns &&
			    (!found.latest_held || symbol > found.latest_held))
				found.latest_held = symbol;
		}
	}
	return found;
}

bool dw_perf_map_find(const struct dw_perf_map *map, uint64_t address, uint64_t time_ns,
		      struct dw_jit_symbol *out)
{
	struct covering all = survey(map, address, time_ns, NULL);
	const struct symbol *symbol = all.latest_held ? all.latest_held : all.first;

	if (!symbol || time_ns > map->full_since_ns)
		return false;
	*out = (struct dw_jit_symbol){
		.name = symbol->name,
		.start = symbol->start,
		.generation = symbol == all.first ? 0 : survey(map, address, time_ns, symbol).count,
	};
	return true;
}

bool dw_perf_map_has(const struct dw_perf_map *map,
		     bool (*test)(const void *context, const struct dw_jit_symbol *symbol),
		     const void *context)
{
	for (uint32_t i = 0; i < map->symbols->len; i++) {
		const struct symbol *symbol = symbol_at(map, i);

		if (test(context, &(struct dw_jit_symbol){ symbol->name, symbol->start }))
			return true;
	}
	return false;
}
