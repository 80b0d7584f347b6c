#include "preload/python.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "preload/memory.h"

/* At a call, a thread's frames and their code are all in order, and only it changes them. */
#define DW_PYTHON_IS_HERE
#include "python/walk.h"

/* Stands for the caller, in the entry of a code's node. */
#define NO_CALLER UINT32_MAX

struct dw_python_walker {
	struct dw_python_walk walk;
	struct dw_stack_tree *tree;
	struct dw_channel *channel;
	struct dw_python_description description; /* last, with room for its lines */
};

void dw_interpreter_find(struct dw_interpreter *interpreter)
{
	const uint64_t *version = dlsym(RTLD_DEFAULT, "Py_Version");

	if (!version)
		return;

	const struct dw_python_statement *runtime = dlsym(RTLD_DEFAULT, "_PyRuntime");

	interpreter->process.code_type = (uintptr_t)dlsym(RTLD_DEFAULT, "PyCode_Type");
	interpreter->thread_state = dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
	interpreter->is_finalizing =
		dlsym(RTLD_DEFAULT, "Py_IsFinalizing") ?: dlsym(RTLD_DEFAULT, "_Py_IsFinalizing");
	if (runtime && interpreter->thread_state && interpreter->is_finalizing &&
	    dw_python_find_layout(*version, runtime, &interpreter->process.layout))
		interpreter->process.runtime = (uintptr_t)runtime;
}

DW_PYTHON_INLINE bool dw_python_copy(struct dw_python_walk *walk, void *to, __u64 address,
				     __u64 size_bytes)
{
	memcpy(to, (const void *)address, size_bytes);
	return true;
}

static __attribute__((noinline)) bool send_description(struct dw_python_walker *walker)
{
	size_t size_bytes =
		sizeof(walker->description) + walker->walk.code.parts[DW_PYTHON_LINES].size_bytes;
	const uint64_t *words = (const void *)&walker->description;
	uint32_t count = (size_bytes + DW_HEAP_PIECE_BYTES - 1) / DW_HEAP_PIECE_BYTES;

	if (!dw_channel_reserve(walker->channel, count + 1))
		return false;
	dw_python_fill_description(&walker->walk, &walker->description, DW_PYTHON_LINES_BYTES);
	for (; count--; words += 2)
		dw_channel_put(walker->channel,
			       (struct dw_heap_record){ .kind = DW_HEAP_RECORD_PIECE,
							.address = words[0],
							.size_bytes = words[1] });
	dw_channel_put(walker->channel, (struct dw_heap_record){ .kind = DW_HEAP_RECORD_CODE });
	/* The next may need the room of this one. */
	dw_channel_publish(walker->channel);
	return true;
}

static struct dw_idmap_entry *entry_of(const struct dw_python_walker *walker, uint64_t key)
{
	return dw_idmap_probe(&walker->tree->nodes, key, NO_CALLER);
}

DW_PYTHON_INLINE bool dw_python_is_described(struct dw_python_walk *walk)
{
	return entry_of((struct dw_python_walker *)walk, walk->code.key)->id != 0;
}

DW_PYTHON_STEP dw_python_describe(struct dw_python_walk *walk)
{
	struct dw_python_walker *walker = (struct dw_python_walker *)walk;

	if (send_description(walker))
		dw_stack_tree_add(walker->tree, entry_of(walker, walk->code.key), walk->code.key,
				  NO_CALLER);
	return 0;
}

struct dw_python_stack *dw_python_walk_here(struct dw_python_walker **out,
					    const struct dw_interpreter *interpreter,
					    struct dw_stack_tree *tree, struct dw_channel *channel)
{
	/* As Python ends, it frees the states of the threads that are left, running or not. */
	void *thread = interpreter->is_finalizing() ? NULL : interpreter->thread_state();

	if (thread && !*out)
		*out = dw_pages_new(sizeof(**out) + DW_PYTHON_LINES_BYTES + DW_HEAP_PIECE_BYTES);
	if (!thread || !*out)
		return NULL;

	struct dw_python_walker *walker = *out;
	struct dw_python_walk *walk = &walker->walk;

	walker->tree = tree;
	walker->channel = channel;
	dw_python_begin(walk, &interpreter->process, 0, pthread_self());
	if (!dw_python_enter(walk, (uintptr_t)thread) || interpreter->is_finalizing())
		return NULL;
	dw_python_walk_frames(walk);
	for (uint32_t i = 0; i < walk->stack.frame_count; i++)
		walk->frames[i].code = entry_of(walker, walk->frames[i].code)->id;
	return &walk->stack;
}
