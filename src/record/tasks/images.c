#include "record/tasks/images.h"

#include "base/text.h"
#include "record/runtimes/runtime.h"
#include "record/tasks/label.h"
#include "record/tasks/procfs.h"

void dw_images_init(struct dw_images *images, struct dw_writer *writer, struct dw_teacher *teacher,
		    struct dw_python_programs *python_programs, bool keep_args)
{
	*images =
		(struct dw_images){ writer, teacher, keep_args, dw_mapped_files_new(),
				    g_ptr_array_new_with_free_func((GDestroyNotify)dw_jit_finish) };
	images->python_programs = python_programs;
	images->python_codes = dw_python_codes_new(writer, python_programs);
}

void dw_images_clear(struct dw_images *images)
{
	g_ptr_array_unref(images->jits);
	dw_mapped_files_free(images->files);
	dw_python_codes_free(images->python_codes);
}

static void replace_text(char **text, char *with)
{
	g_free(*text);
	*text = with;
}

void dw_images_begin(struct dw_live_process *process, const struct dw_live_process *original,
		     const struct dw_task_record *record)
{
	process->label = g_strdup(original ? original->label : record->name);
	process->executable = g_strdup(original ? original->executable : "");
	process->args = g_strdup(original ? original->args : "");
	process->stack_start = record->stack_start;
	dw_address_space_init(&process->space, record->space, original ? &original->space : NULL);
}

static const struct dw_runtime *runtime_of(const struct dw_mapping *mapping)
{
	return mapping->image ? mapping->file->runtime : NULL;
}

static void leave_runtimes(struct dw_images *images, const struct dw_live_process *process)
{
	const GArray *mappings = process->space.mappings;

	for (guint i = 0; i < mappings->len; i++) {
		const struct dw_mapping *mapping = &g_array_index(mappings, struct dw_mapping, i);
		const struct dw_runtime *runtime = runtime_of(mapping);

		if (!runtime || !runtime->leaving)
			continue;
		if (process->jit)
			dw_jit_poll(process->jit);
		runtime->leaving(images, process, mapping);
	}
}

static void drop_code(struct dw_images *images, struct dw_live_process *process)
{
	leave_runtimes(images, process);
	if (process->jit)
		g_ptr_array_remove_fast(images->jits, g_steal_pointer(&process->jit));
	dw_teacher_forget(images->teacher, &process->space);
	dw_address_space_clear(&process->space);
}

void dw_images_end(struct dw_images *images, struct dw_live_process *process)
{
	drop_code(images, process);
	g_free(process->label);
	g_free(process->executable);
	g_free(process->args);
}

bool dw_images_follow_space(struct dw_images *images, struct dw_live_process *process,
			    const struct dw_task_record *record)
{
	/* Ids only grow, and a thread that the exec killed still has the old one. */
	if (record->space >= process->space.id)
		process->stack_start = record->stack_start;
	if (record->space <= process->space.id)
		return false;
	drop_code(images, process);
	dw_address_space_init(&process->space, record->space, NULL);
	replace_text(&process->executable, g_strdup(""));
	return true;
}

/* Takes `args`. */
static void label_process(const struct dw_images *images, const struct dw_live_thread *thread,
			  GStrv args)
{
	struct dw_live_process *process = thread->process;

	replace_text(&process->label, dw_process_label(thread->name, process->executable,
						       (const char *const *)args));
	if (images->keep_args)
		replace_text(&process->args, dw_command_line((const char *const *)args));
	g_strfreev(args);
}

void dw_images_describe(const struct dw_images *images, const struct dw_live_thread *thread,
			const struct dw_task_record *record)
{
	label_process(images, thread,
		      dw_split_args((const char *)(record + 1), record->args_bytes));
	if (images->keep_args && record->args_are_cut)
		replace_text(&thread->process->args,
			     g_strconcat(thread->process->args, "...", NULL));
}

/* /proc shows the present, and the process may have run another program since the record in hand.
 */
static bool has_later_image(const struct dw_live_process *process, uint32_t tid)
{
	struct dw_proc_stat stat;

	return process->stack_start && dw_proc_stat(tid, &stat) &&
	       stat.stack_start != process->stack_start && dw_proc_may_inspect(tid);
}

void dw_images_read_description(const struct dw_images *images, const struct dw_live_thread *thread)
{
	uint32_t tid = dw_proc_living_thread(thread->process->identity.pid);
	g_autofree char *executable = dw_proc_executable(tid);
	g_auto(GStrv) args = dw_proc_args(tid);
	bool is_stale = has_later_image(thread->process, tid);

	replace_text(&thread->process->executable, g_strdup(is_stale ? "" : executable));
	label_process(images, thread, is_stale ? g_new0(char *, 1) : g_steal_pointer(&args));
}

void dw_images_map(struct dw_images *images, struct dw_task_log log,
		   const struct dw_live_thread *thread, const struct dw_mmap_record *record)
{
	struct dw_live_process *process = thread->process;
	struct dw_mapping mapping = {
		.start = record->start,
		.end = record->start + record->size_bytes,
		.file_bias = record->start - record->file_offset,
		.file = dw_mapped_files_find(images->files, thread->tid, &process->lineage, record),
		.path = dw_mapped_files_path(images->files, record),
	};
	uint64_t address;

	if (mapping.file && mapping.file->image &&
	    dw_image_address_of(mapping.file->image, record->file_offset, record->size_bytes,
				&address)) {
		mapping.image = mapping.file->image;
		mapping.image_bias = record->start - address;
	}
	/* An exec maps the program first. */
	if (mapping.file && !*process->executable && *mapping.path == '/')
		replace_text(&process->executable, g_strdup(mapping.path));

	enum dw_mapping_change change =
		dw_address_space_map(&process->space, mapping, ++images->teacher->last_revision);

	if (change == DW_MAPPING_REPLACED_CODE && process->space.python.runtime)
		dw_teacher_publish(images->teacher, &process->space);
	else if (change == DW_MAPPING_REPLACED_CODE)
		dw_teacher_forget(images->teacher, &process->space);
	if (change == DW_MAPPING_KNOWN)
		return;
	dw_log_mapping(log, thread, &mapping);

	const struct dw_runtime *runtime = runtime_of(&mapping);

	if (runtime && runtime->mapped)
		runtime->mapped(images, thread, &mapping);
	if (runtime && runtime->keeps_frame_pointers)
		process->space.frame_pointers = DW_FRAME_POINTERS_IN_DOUBT;
}

struct maps_reading {
	struct dw_images *images;
	struct dw_task_log log;
	const struct dw_live_thread *thread;
};

static void map_listed(void *context, struct dw_mmap_record *record)
{
	const struct maps_reading *reading = context;

	dw_images_map(reading->images, reading->log, reading->thread, record);
}

/* Not through `thread`, which may have ended since its record. */
void dw_images_read_mappings(struct dw_images *images, struct dw_task_log log,
			     const struct dw_live_thread *thread)
{
	uint32_t tid = dw_proc_living_thread(thread->process->identity.pid);

	if (!has_later_image(thread->process, tid))
		dw_proc_visit_mappings(tid, false, map_listed,
				       &(struct maps_reading){ images, log, thread });
}

struct dw_jit *dw_images_jit(struct dw_images *images, struct dw_live_process *process)
{
	if (!process->jit) {
		process->jit = dw_jit_new(images->writer, process->identity);
		g_ptr_array_add(images->jits, process->jit);
	}
	return process->jit;
}

bool dw_images_keep_frame_pointers(struct dw_images *images, struct dw_live_process *process)
{
	struct dw_address_space *space = &process->space;

	if (space->frame_pointers != DW_FRAME_POINTERS_IN_DOUBT)
		return space->frame_pointers == DW_FRAME_POINTERS_KEPT;
	space->frame_pointers = DW_FRAME_POINTERS_KEPT;
	for (guint i = 0; i < space->mappings->len; i++) {
		const struct dw_mapping *mapping =
			&g_array_index(space->mappings, struct dw_mapping, i);
		const struct dw_runtime *runtime = runtime_of(mapping);

		if (runtime && runtime->keeps_frame_pointers &&
		    !runtime->keeps_frame_pointers(images, process, mapping))
			space->frame_pointers = DW_FRAME_POINTERS_LACKING;
	}
	return space->frame_pointers == DW_FRAME_POINTERS_KEPT;
}

void dw_images_poll_jits(struct dw_images *images)
{
	for (guint i = 0; i < images->jits->len; i++)
		dw_jit_poll(images->jits->pdata[i]);
}

struct sweep {
	struct dw_images *images;
	struct dw_namer *namer;
};

static void release_file(void *context, const struct dw_mapped_file *file)
{
	const struct sweep *sweep = context;

	dw_teacher_release(sweep->images->teacher, file);
	dw_namer_drop_module(sweep->namer, file->module);
	dw_writer_release_module(sweep->images->writer, file->module);
	dw_writer_release_module(sweep->images->writer, file->unread_module);
}

void dw_images_sweep(struct dw_images *images, const GList *threads, struct dw_namer *namer)
{
	for (const GList *link = threads; link; link = link->next) {
		const struct dw_live_thread *thread = link->data;
		const GArray *mappings = thread->process->space.mappings;

		for (guint i = 0; !thread->link.prev && i < mappings->len; i++) {
			const struct dw_mapping *mapping =
				&g_array_index(mappings, struct dw_mapping, i);

			dw_mapped_files_keep(images->files, mapping->file, mapping->path);
		}
	}
	dw_mapped_files_sweep(images->files, release_file, &(struct sweep){ images, namer });
}
