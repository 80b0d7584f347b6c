/* The source `page_fault`. */
#include "preload/arena.h"
#include "record/sources/source.h"

static const char *const place_names[] = {
	[DW_FAULT_SOMEWHERE] = "",       [DW_FAULT_IN_FILE] = "",
	[DW_FAULT_IN_ANON] = "[anon]",   [DW_FAULT_IN_HEAP] = "[heap]",
	[DW_FAULT_IN_STACK] = "[stack]", [DW_FAULT_IN_VDSO] = "[vdso]",
};

static void take_fault(void *state, struct dw_live_thread *thread, const struct dw_record *head,
		       struct dw_moment moment)
{
	const struct dw_services *services = ((struct dw_source_state *)state)->services;
	const struct dw_fault_record *record = (const void *)head;
	const struct dw_file_name *file =
		record->file ? dw_file_names_find(services->files, record->file) : NULL;
	struct dw_event event = dw_stack_event(services, thread, DW_EVENT_PAGE_FAULT, moment, head,
					       sizeof(*record));

	/* The heap library's rings are ours. */
	if (file && g_str_equal(file->text, "/memfd:" DW_LIBRARY_NAME "-events"))
		return;
	event.page_fault = (struct dw_fault_fields){
		.address = record->address,
		.is_write = (record->flags & DW_FAULT_WRITE) != 0,
		.is_major = (record->flags & DW_FAULT_MAJOR) != 0,
		.in_kernel = (record->flags & DW_FAULT_IN_KERNEL) != 0,
		.duration_ns = record->start_ns ? head->time_ns - record->start_ns : 0,
		.mapping = dw_writer_string(services->writer,
					    file ? file->text : place_names[record->place]),
		.mapping_start = record->mapping_start,
	};
	dw_writer_add_event(services->writer, &event);
}

const struct dw_source_driver dw_fault_driver = {
	DW_SOURCE_PAGE_FAULT,
	DW_KIND(FAULT),
	sizeof(struct dw_source_state),
	.take = take_fault,
};
