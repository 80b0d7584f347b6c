#include "record/heap/heap_gaps.h"

#include <string.h>

#include "base/clock.h"

/* A program younger than this at the end may yet have loaded the library. */
#define LOADING_NS (250 * DW_MILLISECOND_NS)
#define MAX_NOTES 20
/* An endless recording can meet any number of programs. */
#define MAX_SEARCHED 4096

struct awaited {
	uint64_t since_ns;
	char program[];
};

struct dw_heap_gaps {
	struct dw_writer *writer;
	GHashTable *awaited;  /* by process id */
	GHashTable *searched; /* a set of programs */
	GHashTable *notes;    /* a set */
};

struct dw_heap_gaps *dw_heap_gaps_new(struct dw_writer *writer)
{
	struct dw_heap_gaps *gaps = g_new(struct dw_heap_gaps, 1);

	*gaps = (struct dw_heap_gaps){
		.writer = writer,
		.awaited = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.searched = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.notes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
	};
	return gaps;
}

void dw_heap_gaps_free(struct dw_heap_gaps *gaps)
{
	g_hash_table_unref(gaps->awaited);
	g_hash_table_unref(gaps->searched);
	g_hash_table_unref(gaps->notes);
	g_free(gaps);
}

static void note(struct dw_heap_gaps *gaps, const char *program, const char *why)
{
	if (g_hash_table_size(gaps->notes) > MAX_NOTES)
		return;

	char *text = g_strdup_printf("the heap of %s %s", program, why);

	if (!g_hash_table_add(gaps->notes, text))
		return;
	if (g_hash_table_size(gaps->notes) <= MAX_NOTES)
		dw_writer_add_note(gaps->writer, text);
	else
		dw_writer_add_note(gaps->writer, "the heap of yet more programs cannot be seen");
}

static void note_unloaded(struct dw_heap_gaps *gaps, const struct awaited *awaited)
{
	note(gaps, awaited->program,
	     "cannot be seen: it is static or set-id, has no glibc 2.35 or later, or was started "
	     "without dwell's LD_PRELOAD or out of its reach");
}

static void seek_prefixed_allocator(struct dw_heap_gaps *gaps, const struct dw_mapped_file *file)
{
	static const char *const allocators[] = { "je_malloc", "je_mallocx",        "_rjem_malloc",
						  "mi_malloc", "mi_malloc_aligned", "tc_malloc",
						  "rpmalloc" };

	for (size_t i = 0; file->elf && i < G_N_ELEMENTS(allocators); i++) {
		if (dw_elf_mentions(file->elf, ".strtab", allocators[i]) ||
		    dw_elf_mentions(file->elf, ".dynstr", allocators[i])) {
			g_autofree char *why = g_strdup_printf(
				"cannot be seen where it comes from %s, not malloc", allocators[i]);

			note(gaps, file->path, why);
			break;
		}
	}
}

void dw_heap_gaps_exec(struct dw_heap_gaps *gaps, const struct dw_live_process *process,
		       uint64_t time_ns)
{
	/* With -a, nobody expects the heap of the others. */
	if (!process->is_of_command)
		return;

	const GArray *mappings = process->space.mappings;
	struct awaited *awaited = g_malloc(sizeof(*awaited) + strlen(process->executable) + 1);

	awaited->since_ns = time_ns;
	stpcpy(awaited->program, process->executable);
	dw_heap_gaps_exit(gaps, process);
	g_hash_table_insert(gaps->awaited, GUINT_TO_POINTER(process->id), awaited);
	if (g_hash_table_size(gaps->searched) >= MAX_SEARCHED)
		g_hash_table_remove_all(gaps->searched);
	for (guint i = 0; i < mappings->len; i++) {
		const struct dw_mapping *mapping = &g_array_index(mappings, struct dw_mapping, i);

		if (mapping->image && g_str_equal(mapping->path, process->executable) &&
		    g_hash_table_add(gaps->searched, g_strdup(awaited->program)))
			seek_prefixed_allocator(gaps, mapping->file);
	}
}

void dw_heap_gaps_excuse(struct dw_heap_gaps *gaps, const struct dw_live_process *process)
{
	g_hash_table_remove(gaps->awaited, GUINT_TO_POINTER(process->id));
}

void dw_heap_gaps_exit(struct dw_heap_gaps *gaps, const struct dw_live_process *process)
{
	const struct awaited *awaited =
		g_hash_table_lookup(gaps->awaited, GUINT_TO_POINTER(process->id));

	if (awaited)
		note_unloaded(gaps, awaited);
	dw_heap_gaps_excuse(gaps, process);
}

void dw_heap_gaps_bypassed(struct dw_heap_gaps *gaps, const struct dw_live_process *process)
{
	note(gaps, process->executable,
	     "cannot be seen: it has a malloc of its own; link that as a shared library");
}

void dw_heap_gaps_finish(struct dw_heap_gaps *gaps, uint64_t time_ns)
{
	g_autoptr(GList) all = g_hash_table_get_values(gaps->awaited);

	for (const GList *link = all; link; link = link->next) {
		const struct awaited *awaited = link->data;

		if (time_ns - awaited->since_ns > LOADING_NS)
			note_unloaded(gaps, awaited);
	}
	g_hash_table_remove_all(gaps->awaited);
}
