/*
 * Node always keeps frame pointers, but names its code only when asked to. Its flags have several
 * sources and spellings, so the perf map is what tells which it has.
 */
#include <string.h>

#include "record/runtimes/runtime.h"
#include "record/tasks/images.h"

#define INTERPRETER_FLAG "--interpreted-frames-native-stack"

static void *recognise(const struct dw_mapped_file *file)
{
	Elf64_Sym symbol;

	return dw_elf_find_export(file->elf, "node_module_register", &symbol) ? g_new0(char, 1)
									      : NULL;
}

/* So that its map is looked for even if it never runs generated code. */
static void mapped(struct dw_images *images, const struct dw_live_thread *thread,
		   const struct dw_mapping *mapping)
{
	dw_images_jit(images, thread->process);
}

/* Without the flag, such an entry is for bytecode, which is data. */
static bool is_interpreter_copy(const void *space, const struct dw_jit_symbol *symbol)
{
	return (strstr(symbol->name, ":~") || g_str_has_prefix(symbol->name, "Interpreted")) &&
	       dw_address_space_find(space, symbol->start);
}

static void leaving(struct dw_images *images, const struct dw_live_process *process,
		    const struct dw_mapping *mapping)
{
	/* Not in a fork on its way to an exec, nor if no stack passed through Node. */
	if (!process->jit || !mapping->is_taught)
		return;

	const struct dw_perf_map *map = dw_jit_map(process->jit);

	if (!map)
		dw_runtimes_note(images, "to name JavaScript functions, run node with "
					 "--perf-basic-prof " INTERPRETER_FLAG);
	else if (!dw_perf_map_has(map, is_interpreter_copy, &process->space))
		dw_runtimes_note(images, "to name interpreted JavaScript functions too, run node "
					 "with " INTERPRETER_FLAG);
}

const struct dw_runtime dw_runtime_node = { recognise, mapped, leaving };
