/* The source `kmalloc`. Blocks are numbered, so that the recording holds no kernel address. */
#include "base/idmap.h"
#include "record/sources/source.h"

struct kmalloc {
	const struct dw_services *services;
	struct dw_idmap blocks; /* by address */
	GArray *is_live;        /* a bool for each block */
};

static void open_kmalloc(void *state)
{
	((struct kmalloc *)state)->is_live = g_array_new(FALSE, TRUE, sizeof(bool));
}

static void close_kmalloc(void *state)
{
	struct kmalloc *kmalloc = state;

	dw_idmap_clear(&kmalloc->blocks);
	g_array_unref(kmalloc->is_live);
}

static void take_allocation(struct kmalloc *kmalloc, const struct dw_live_thread *thread,
			    const struct dw_kmalloc_record *record, struct dw_moment moment)
{
	const struct dw_services *services = kmalloc->services;
	uint32_t block = dw_idmap_intern(&kmalloc->blocks, record->address, 0,
					 (uint32_t)kmalloc->blocks.count + 1);
	struct dw_event event = dw_stack_event(services, thread, DW_EVENT_KMALLOC, moment,
					       &record->head, sizeof(*record));

	if (block >= kmalloc->is_live->len)
		g_array_set_size(kmalloc->is_live, block + 1);
	g_array_index(kmalloc->is_live, bool, block) = true;

	event.stack = dw_kernel_frames_push(services->kernel, services->writer, event.stack,
					    dw_kernel_stack_of((const void *)(record + 1), false));
	event.kmalloc = (struct dw_kmalloc_fields){
		block,
		record->size_bytes,
		dw_writer_string(services->writer, *record->cache ? record->cache : "kmalloc"),
	};
	dw_writer_add_event(services->writer, &event);
}

static void take_free(struct kmalloc *kmalloc, const struct dw_kfree_record *record,
		      struct dw_moment moment)
{
	uint32_t block = dw_idmap_get(&kmalloc->blocks, record->address, 0);
	struct dw_event event = { moment.time_ns,      DW_EVENT_KFREE, 0,
				  record->head.thread, moment.cpu,     .kmalloc.block = block };

	/* The kernel's filter lets some of others' frees through. */
	if (!block || !g_array_index(kmalloc->is_live, bool, block))
		return;
	g_array_index(kmalloc->is_live, bool, block) = false;
	dw_writer_add_event(kmalloc->services->writer, &event);
}

static void take(void *state, struct dw_live_thread *thread, const struct dw_record *record,
		 struct dw_moment moment)
{
	if (record->kind == DW_RECORD_KMALLOC)
		take_allocation(state, thread, (const void *)record, moment);
	else
		take_free(state, (const void *)record, moment);
}

const struct dw_source_driver dw_kmalloc_driver = {
	DW_SOURCE_KMALLOC,      DW_KIND(KMALLOC) | DW_KIND(KFREE),
	sizeof(struct kmalloc), open_kmalloc,
	close_kmalloc,          take,
};
