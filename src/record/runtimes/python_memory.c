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

/* How far a search has come. */
struct place {
	__u64 next_thread, next_interpreter;
};

/* Under this thread pointer, each process that has been counted has a place at the end. */
#define NO_THREAD UINT64_MAX

void dw_python_census_clear(struct dw_python_census *census)
{
	dw_idmap_clear(&census->numbers);
	g_clear_pointer(&census->places, g_array_unref);
}

static void add_place(struct dw_python_census *census, const struct dw_live_process *process,
		      __u64 thread_pointer, struct place place)
{
	uint32_t number;

	if (dw_idmap_add(&census->numbers, thread_pointer, process->id, &number))
		g_array_append_val(census->places, place);
}

static void count_threads(struct dw_python_census *census, struct dw_python_walk *walk,
			  const struct dw_live_process *process)
{
	add_place(census, process, NO_THREAD, (struct place){ 0 });
	dw_python_begin(walk, &process->space.python, 0, NO_THREAD);
	dw_python_begin_search(walk);
	for (int i = 0; i < MAX_SEARCH_STEPS && !dw_python_search(walk); i++) {
		__u64 id_address = walk->next_thread + walk->process.layout.thread_id;

		if (walk->next_thread)
			add_place(census, process, dw_python_pointer(walk, id_address),
				  (struct place){ walk->next_thread, walk->next_interpreter });
	}
}

/* Where a search would first meet a state of the thread. */
static struct place find_place(struct dw_python_census *census, struct dw_python_walk *walk,
			       const struct dw_live_thread *thread, __u64 thread_pointer)
{
	if (census->snapshot != thread->snapshot)
		dw_python_census_clear(census);
	if (!census->places)
		census->places = g_array_new(FALSE, FALSE, sizeof(struct place));
	census->snapshot = thread->snapshot;
	if (!dw_idmap_get(&census->numbers, NO_THREAD, thread->process->id))
		count_threads(census, walk, thread->process);

	uint32_t number = dw_idmap_get(&census->numbers, thread_pointer, thread->process->id);

	return number ? g_array_index(census->places, struct place, number - 1)
		      : (struct place){ 0 };
}

struct dw_python_stack *dw_python_read_sleeper(struct dw_python_codes *codes,
					       struct dw_python_census *census,
					       const struct dw_live_thread *thread,
					       const struct dw_state_record *state)
{
	if (!thread->process->space.python.runtime)
		return NULL;

	g_autofree struct reader *reader = g_new0(struct reader, 1);
	struct dw_python_walk *walk = &reader->walk;

	reader->tid = thread->tid;
	reader->codes = codes;

	struct place place = find_place(census, walk, thread, state->user.thread_pointer);

	dw_python_begin(walk, &thread->process->space.python, 0, state->user.thread_pointer);
	dw_python_begin_search(walk);
	walk->next_thread = place.next_thread;
	walk->next_interpreter = place.next_interpreter;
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
