/* Python's frames, in a process that has the interpreter from its start. */
#pragma once

#include "preload/tree.h"
#include "python/frames.h"

struct dw_interpreter {
	struct dw_python_process process; /* with no runtime unless we can read its frames */
	void *(*thread_state)(void);
	int (*is_finalizing)(void);
};

/* Once. It may leave a message for dlerror(). */
void dw_interpreter_find(struct dw_interpreter *interpreter);

/* What one walk may add to a tree, beside its frames. */
#define DW_CODE_NODES DW_PYTHON_FRAMES

struct dw_python_walker;

/*
 * Walks the calling thread, and makes a node of each code that `tree` lacks. Each frame's code is
 * then that node. *out is NULL at first, and the result is borrowed from it; NULL if there is
 * none.
 */
struct dw_python_stack *dw_python_walk_here(struct dw_python_walker **out,
					    const struct dw_interpreter *interpreter,
					    struct dw_stack_tree *tree, struct dw_channel *channel);
