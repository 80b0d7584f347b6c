#include "record/stacks/kernel_frames.h"

#include <xxhash.h>

#include "base/idmap.h"

struct dw_kernel_frames {
	struct dw_kernel_symbols *symbols; /* NULL if they are hidden */
	struct dw_error *error;

	GHashTable *modules; /* the address of a module's name -> its id */
	uint32_t unnamed_module;
	struct dw_idmap seen; /* a hash of frames, and the stack below them -> the whole stack */
};

struct dw_kernel_frames *dw_kernel_frames_new(struct dw_symbol_oracle oracle)
{
	struct dw_kernel_frames *kernel = g_new0(struct dw_kernel_frames, 1);

	kernel->modules = g_hash_table_new(NULL, NULL);
	if (oracle.program_fd >= 0)
		kernel->error = dw_kernel_symbols_open(oracle, &kernel->symbols);
	return kernel;
}

void dw_kernel_frames_free(struct dw_kernel_frames *kernel)
{
	g_clear_pointer(&kernel->symbols, dw_kernel_symbols_free);
	dw_error_free(kernel->error);
	g_hash_table_unref(kernel->modules);
	dw_idmap_clear(&kernel->seen);
	g_free(kernel);
}

void dw_kernel_frames_forget(struct dw_kernel_frames *kernel)
{
	dw_idmap_clear(&kernel->seen);
}

static uint32_t add_module(struct dw_writer *writer, const char *name)
{
	return dw_writer_add_module(writer, &(struct dw_module){ 0, DW_MODULE_KERNEL, name });
}

static bool find_symbol(struct dw_kernel_frames *kernel, struct dw_kernel_stack frames,
			uint32_t index, struct dw_kernel_symbol *symbol)
{
	uint64_t address = frames.addresses[index] - (index > 0 || !frames.is_exact);

	if (!kernel->symbols)
		return false;
	*symbol = dw_kernel_symbols_find(kernel->symbols, address);
	return symbol->function != NULL;
}

const char *dw_kernel_frames_function(struct dw_kernel_frames *kernel,
				      struct dw_kernel_stack frames, uint32_t index)
{
	struct dw_kernel_symbol symbol;

	return index < frames.count && find_symbol(kernel, frames, index, &symbol) ? symbol.function
										   : "";
}

static uint32_t push_placeholder(struct dw_kernel_frames *kernel, struct dw_writer *writer,
				 uint32_t stack)
{
	if (!kernel->unnamed_module && kernel->error)
		dw_writer_add_note(writer, kernel->error->message);
	if (!kernel->unnamed_module)
		kernel->unnamed_module = add_module(writer, "[kernel]");
	return dw_writer_push_frame(writer, stack, (struct dw_frame){ kernel->unnamed_module },
				    NULL);
}

static uint32_t push_symbol(struct dw_kernel_frames *kernel, struct dw_writer *writer,
			    uint32_t stack, const struct dw_kernel_symbol *symbol)
{
	struct dw_frame frame = {
		GPOINTER_TO_UINT(g_hash_table_lookup(kernel->modules, symbol->module)),
		symbol->offset,
	};
	bool is_new;

	if (!frame.module) {
		frame.module = add_module(writer, symbol->module);
		g_hash_table_insert(kernel->modules, (char *)symbol->module,
				    GUINT_TO_POINTER(frame.module));
	}
	stack = dw_writer_push_frame(writer, stack, frame, &is_new);
	if (is_new) {
		struct dw_name name = { symbol->function, "" };

		dw_writer_add_location(
			writer, &(struct dw_location){ frame, symbol->function_start, 1, &name });
	}
	return stack;
}

static uint32_t push_frames(struct dw_kernel_frames *kernel, struct dw_writer *writer,
			    uint32_t stack, struct dw_kernel_stack frames)
{
	bool was_named = true;

	for (uint32_t i = frames.count; i-- > 0;) {
		struct dw_kernel_symbol symbol;
		bool is_named = find_symbol(kernel, frames, i, &symbol);

		/* One placeholder stands for a run of frames that cannot be told apart. */
		if (is_named)
			stack = push_symbol(kernel, writer, stack, &symbol);
		else if (was_named)
			stack = push_placeholder(kernel, writer, stack);
		was_named = is_named;
	}
	return stack;
}

uint32_t dw_kernel_frames_push(struct dw_kernel_frames *kernel, struct dw_writer *writer,
			       uint32_t stack, struct dw_kernel_stack frames)
{
	if (!frames.count)
		return stack;

	uint64_t hash = XXH3_64bits_withSeed(frames.addresses, frames.count * sizeof(__u64),
					     frames.is_exact);
	uint32_t known = dw_idmap_get(&kernel->seen, hash, stack);

	return known
		       ?: dw_idmap_intern(&kernel->seen, hash, stack,
					  push_frames(kernel, writer, stack, frames));
}
