/* Follows what each process runs: its program, its label and its executable mappings. */
#pragma once

#include "record/runtimes/python_codes.h"
#include "record/stacks/teacher.h"
#include "record/tasks/task_events.h"
#include "symbols/namer.h"

struct dw_images {
	struct dw_writer *writer;
	struct dw_teacher *teacher;
	bool keep_args;
	struct dw_mapped_files *files;
	GPtrArray *jits;
	unsigned runtime_notes; /* how many have been written */

	struct dw_python_programs *python_programs; /* NULL without BPF */
	struct dw_python_codes *python_codes;
};

/* Borrows the pointers. */
void dw_images_init(struct dw_images *images, struct dw_writer *writer, struct dw_teacher *teacher,
		    struct dw_python_programs *python_programs, bool keep_args);
void dw_images_clear(struct dw_images *images);

/* A new process has the image of `original`, which it was forked from, or else only its name. */
void dw_images_begin(struct dw_live_process *process, const struct dw_live_process *original,
		     const struct dw_task_record *record);
void dw_images_end(struct dw_images *images, struct dw_live_process *process);

/* Returns whether the record shows that an exec has dropped the old image. */
bool dw_images_follow_space(struct dw_images *images, struct dw_live_process *process,
			    const struct dw_task_record *record);

/* Labels the thread's process from its EXEC record. */
void dw_images_describe(const struct dw_images *images, const struct dw_live_thread *thread,
			const struct dw_task_record *record);

/* `thread` is any of the process's. */
void dw_images_map(struct dw_images *images, struct dw_task_log log,
		   const struct dw_live_thread *thread, const struct dw_mmap_record *record);

/* These do the same from /proc, where we missed the records. */
void dw_images_read_description(const struct dw_images *images,
				const struct dw_live_thread *thread);
void dw_images_read_mappings(struct dw_images *images, struct dw_task_log log,
			     const struct dw_live_thread *thread);

/* The names of the process's generated code. */
struct dw_jit *dw_images_jit(struct dw_images *images, struct dw_live_process *process);
void dw_images_poll_jits(struct dw_images *images);

/* Whether a stack can be followed through that code. */
bool dw_images_keep_frame_pointers(struct dw_images *images, struct dw_live_process *process);

/* Lets go of the files that none of `threads` maps, and that nothing has since the last sweep. */
void dw_images_sweep(struct dw_images *images, const GList *threads, struct dw_namer *namer);
