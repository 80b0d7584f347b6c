/*
 * A JVM's compiled code keeps a frame pointer only when told to. Otherwise rbp often still points
 * at some older frame, and following it would give a stack that looks whole and is not.
 */
#include "record/runtimes/hotspot_flags.h"
#include "record/runtimes/runtime.h"
#include "record/tasks/images.h"

#define ASK_FOR_MAP "'jcmd PID Compiler.perfmap' (JDK 17 or later) while recording"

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
	struct dw_hotspot_flag flags[] = { { "PreserveFramePointer" },
					   { "DumpPerfMapAtExit" },
					   { "UnlockDiagnosticVMOptions" } };
	const struct dw_hotspot_flag *pointer = &flags[0], *dump = &flags[1], *unlock = &flags[2];
	struct dw_jit *jit = dw_images_jit(images, process);

	if (jvm->is_hotspot && thread)
		dw_hotspot_read_flags(&jvm->hotspot, thread->tid, mapping->image_bias, flags,
				      G_N_ELEMENTS(flags));
	if (!pointer->is_known)
		dw_runtimes_note(images, "Java stacks are cut at their first method, as the JVM's "
					 "flags could not be read");
	else if (!pointer->is_set)
		dw_runtimes_note(images, "for whole Java stacks, run java with "
					 "-XX:+PreserveFramePointer");

	if (dump->is_known && !dump->is_set)
		dw_jit_set_map_flags(jit, unlock->is_set ? "-XX:+DumpPerfMapAtExit"
							 : "-XX:+UnlockDiagnosticVMOptions "
							   "-XX:+DumpPerfMapAtExit");
	return pointer->is_set;
}

static void leaving(struct dw_images *images, const struct dw_live_process *process,
		    const struct dw_mapping *mapping)
{
	if (!process->jit || dw_jit_map(process->jit))
		return;

	const char *flags = dw_jit_map_flags(process->jit);

	/* The flag acts at the exit, so it is no help with a JVM that outlives the recording. */
	if (flags)
		dw_runtimes_note(images,
				 "to name Java methods, run java with %s, or run " ASK_FOR_MAP,
				 flags);
	else
		dw_runtimes_note(images, "to name Java methods, run " ASK_FOR_MAP);
}

const struct dw_runtime dw_runtime_java = {
	recognise,
	.leaving = leaving,
	.keeps_frame_pointers = keeps_frame_pointers,
};
