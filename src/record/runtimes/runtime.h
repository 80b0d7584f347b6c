/* A language runtime that needs more than native unwinding. Each is a row in runtimes.c. */
#pragma once

#include "record/tasks/live.h"

struct dw_images;

/* Only recognise() is required. The others are called for files that it has recognised. */
struct dw_runtime {
	/*
	 * Sees each ELF file once, whatever the target, so it must say no cheaply. What it returns
	 * becomes file->runtime_facts, and is released with g_free(); NULL if the file is not its.
	 */
	void *(*recognise)(const struct dw_mapped_file *file);

	/* A process has mapped such code, or had when we first saw it. A fork does not count. */
	void (*mapped)(struct dw_images *images, const struct dw_live_thread *thread,
		       const struct dw_mapping *mapping);

	/*
	 * Our last sight of such code in a process: at its exec or exit, or the recording's end.
	 * The process's perf map, if any, has just been read.
	 */
	void (*leaving)(struct dw_images *images, const struct dw_live_process *process,
			const struct dw_mapping *mapping);

	/* Whether the code that it generates does, if that is in doubt. Asked at the first such
	 * frame. */
	bool (*keeps_frame_pointers)(struct dw_images *images, struct dw_live_process *process,
				     const struct dw_mapping *mapping);

	bool is_interpreter; /* readers leave its frames out, where they have the script's */
};

extern const struct dw_runtime dw_runtime_go, dw_runtime_java, dw_runtime_node, dw_runtime_python;

/* Sets file->runtime and file->runtime_facts, if a runtime knows the file. */
void dw_runtimes_recognise(struct dw_mapped_file *file);

/*
 * Tells the summary which frames cannot be had, and what to do about it. The same words are said
 * only once, so they should name no pid.
 */
G_GNUC_PRINTF(2, 3)
void dw_runtimes_note(struct dw_images *images, const char *format, ...);
