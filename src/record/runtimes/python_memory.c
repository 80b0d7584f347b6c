#include "record/runtimes/python_memory.h"

#include "bpf/calls.h"
#include "python/walk.h"
#include "record/tasks/procfs.h"

#define MAX_SEARCH_STEPS (1 << 20)

struct reader {
	struct dw_python_walk walk;
	const struct dw_mapping *interpreter; /* if set, its file is read, and not the thread */
	uint32_t tid;
	struct dw_python_codes *codes;
};

DW_PYTHON_INLINE bool dw_python_copy(struct dw_python_walk *walk, void *to, __u64 address,
				     __u64 size_bytes)
{
	const struct reader *reader = (const struct reader *)walk;
	const struct dw_mapping *interpreter = reader->interpreter;

	if (interpreter)
		return dw_elf_read(interpreter->file->elf, address - interpreter->image_bias, to,
				   size_bytes);
	return dw_proc_peek(reader->tid, address, to, size_bytes) == size_bytes;
}

DW_PYTHON_INLINE bool dw_python_is_described(struct dw_python_walk *walk)
{
	return dw_python_codes_find(((struct reader *)walk)->codes, walk->code.key);
}

DW_PYTHON_STEP dw_python_describe(struct dw_python_walk *walk)
{
	struct dw_python_codes *codes = ((struct reader *)walk)->codes;
	size_t lines_bytes = walk->code.parts[DW_PYTHON_LINES].size_bytes;
	size_t size_bytes = sizeof(struct dw_python_description) + lines_bytes;
	g_autofree struct dw_python_description *description = g_malloc0(size_bytes);

	dw_python_fill_description(walk, description, lines_bytes);
	dw_python_codes_add(codes, description, size_bytes);
	return 0;
}

struct dw_python_stack *dw_python_read_sleeper(struct dw_python_codes *codes,
					       const struct dw_live_thread *thread,
					       const struct dw_state_record *state)
{
	if (!thread->process->space.python.runtime)
		return NULL;

	g_autofree struct reader *reader = g_new0(struct reader, 1);
	struct dw_python_walk *walk = &reader->walk;

	reader->tid = thread->tid;
	reader->codes = codes;
	dw_python_begin(walk, &thread->process->space.python, 0, state->user.thread_pointer);
	dw_python_begin_search(walk);
	for (int i = 0; i < MAX_SEARCH_STEPS && !dw_python_search(walk); i++)
		continue;
	if (walk->frame)
		dw_python_walk_frames(walk);
	if (dw_call_class(state->left.wait.call) == DW_CALL_FUTEX)
		dw_python_note_futex(walk, state->left.wait.object);
	return g_memdup2(&walk->stack,
			 sizeof(walk->stack) + walk->stack.frame_count * sizeof(*walk->frames));
}

uint8_t *dw_python_read_constant(const struct dw_live_process *process, struct dw_python_part *part,
				 bool is_text)
{
	g_autofree struct reader *reader = g_new0(struct reader, 1);
	struct dw_python_walk *walk = &reader->walk;

	walk->process = process->space.python;
	reader->interpreter = dw_address_space_find_data(&process->space, part->object);
	if (!reader->interpreter || !dw_python_read_part(walk, part, is_text))
		return NULL;

	uint8_t *data = g_malloc(part->size_bytes + 1);

	dw_python_copy_part(walk, part, data, part->size_bytes);
	return data;
}
