/*
 * A JVM's compiled code keeps a frame pointer only when told to. Otherwise rbp often still points
 * at some older frame, and following it would give a stack that looks whole and is not.
 */
#include "record/runtimes/hotspot_code.h"
#include "record/runtimes/runtime.h"
#include "record/tasks/images.h"

struct jvm {
	bool is_hotspot;
	struct dw_hotspot hotspot;
};

static void *recognise(const struct dw_mapped_file *file)
{
	Elf64_Sym symbol;

	if (!dw_elf_find_export(file->elf, "JNI_CreateJavaVM", &symbol))
		return NULL;

	struct jvm *jvm = g_new0(struct jvm, 1);

	jvm->is_hotspot = dw_hotspot_find(file->elf, &jvm->hotspot);
	return jvm;
}

/* It has read its flags by the time that it generates code. */
static bool keeps_frame_pointers(struct dw_images *images, struct dw_live_process *process,
				 const struct dw_mapping *mapping)
{
	const struct jvm *jvm = mapping->file->runtime_facts;
	const struct dw_live_thread *thread = g_queue_peek_head(&process->threads);
	enum dw_hotspot_flag pointer = DW_FLAG_UNKNOWN;
	struct dw_jit *jit = dw_images_jit(images, process);

	if (jvm->is_hotspot && thread) {
		g_autoptr(GHashTable) layout =
			dw_hotspot_read_layout(&jvm->hotspot, thread->tid, mapping->image_bias);

		pointer = dw_hotspot_read_flag(layout, thread->tid, "PreserveFramePointer");
		if (!dw_jit_reads_code(jit))
			dw_jit_adopt_code(jit, dw_hotspot_code_new(layout, process->identity.pid));
	}
	if (pointer == DW_FLAG_UNKNOWN)
		dw_runtimes_note(images, "Java stacks are cut at their first method, as the JVM's "
					 "flags could not be read");
	else if (pointer == DW_FLAG_OFF)
		dw_runtimes_note(images, "for whole Java stacks, run java with "
					 "-XX:+PreserveFramePointer");
	return pointer == DW_FLAG_ON;
}

static void leaving(struct dw_images *images, const struct dw_live_process *process,
		    const struct dw_mapping *mapping)
{
	if (process->jit && !dw_jit_reads_code(process->jit) && !dw_jit_map(process->jit))
		dw_runtimes_note(images,
				 "the JVM's code could not be read; to name Java methods, run "
				 "'jcmd PID Compiler.perfmap' while recording");
}

const struct dw_runtime dw_runtime_java = {
	recognise,
	.leaving = leaving,
	.keeps_frame_pointers = keeps_frame_pointers,
};
