#include "analysis/views/view.h"

const struct dw_view *const dw_views[] = {
	&dw_view_summary,        //
	&dw_view_functions,      //
	&dw_view_tree,           //
	&dw_view_callers,        //
	&dw_view_processes,      //
	&dw_view_threads,        //
	&dw_view_cpus,           //
	&dw_view_waits,          //
	&dw_view_stalls,         //
	&dw_view_syscalls,       //
	&dw_view_files,          //
	&dw_view_files_tree,     //
	&dw_view_faults,         //
	&dw_view_fault_mappings, //
	&dw_view_io,             //
	&dw_view_io_threads,     //
	&dw_view_kmalloc,        //
	&dw_view_heap,           //
	&dw_view_heap_timeline,  //
	&dw_view_markers,        //
	NULL,
};
