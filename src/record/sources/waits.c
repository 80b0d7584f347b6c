#include "record/sources/waits.h"

#include <string.h>

#include "bpf/calls.h"
#include "record/sources/syscall_names.h"

#define MAX_TRACING_FRAMES 8

/* The machinery of sleeping, which says nothing of what the sleep is for. */
static const char *const sleep_prefixes[] = {
	"__schedule",         "schedule",
	"io_schedule",        "wait_for_completion",
	"__wait_for_common",  "wait_for_common",
	"do_wait_for_common", "bit_wait",
	"__wait_on_bit",      "out_of_line_wait_on_bit",
	"folio_wait_bit",     "wait_woken",
	"blk_io_schedule",    NULL,
};

static const struct {
	const char *name;
	const char *const *prefixes; /* the first is of the function that sleeps */
} locks[] = {
	{ "mutex", (const char *const[]){ "__mutex_lock", "mutex_lock", NULL } },
	{ "rwsem", (const char *const[]){ "rwsem_down_", "down_", "__down_", NULL } },
	{ "rwsem",
	  (const char *const[]){ "percpu_rwsem_wait", "__percpu_down", "percpu_down", NULL } },
	{ "semaphore", (const char *const[]){ "__down", "___down", "down", NULL } },
	{ "socket lock", (const char *const[]){ "__lock_sock", "lock_sock", NULL } },
};

static const char *const fault_prefixes[] = { "asm_exc_page_fault", "exc_page_fault",
					      "handle_mm_fault", NULL };

static bool has_any_prefix(const char *text, const char *const *prefixes)
{
	while (*prefixes && !g_str_has_prefix(text, *prefixes))
		prefixes++;
	return *prefixes != NULL;
}

/* The first frame from `index` on whose function has (or lacks) one of the prefixes. */
static uint32_t find_frame(const struct dw_wait_namer *namer, struct dw_kernel_stack frames,
			   uint32_t index, const char *const *prefixes, bool has)
{
	while (index < frames.count &&
	       has_any_prefix(dw_kernel_frames_function(namer->services->kernel, frames, index),
			      prefixes) != has)
		index++;
	return index;
}

struct dw_kernel_stack dw_wait_trim_frames(struct dw_wait_namer *namer,
					   struct dw_kernel_stack frames)
{
	uint32_t first =
		find_frame(namer, frames, 0, (const char *const[]){ "__schedule", NULL }, true);

	if (first < MIN(frames.count, MAX_TRACING_FRAMES)) {
		frames.addresses += first;
		frames.count -= first;
	}
	return frames;
}

static struct dw_wait_fields named(const struct dw_wait_namer *namer, enum dw_wait_kind kind,
				   const char *name)
{
	return (struct dw_wait_fields){ kind, dw_writer_string(namer->services->writer, name) };
}

/* "CALL FILE", with either left out. */
static uint32_t name_of(struct dw_wait_namer *namer, int call, const struct dw_file_name *file)
{
	uint64_t key = file ? file->key : 0;
	uint32_t string = dw_idmap_get(&namer->names, key, (uint32_t)call);

	if (string)
		return string;

	struct dw_syscall_name call_name =
		call == DW_NO_CALL ? (struct dw_syscall_name){ "" } : dw_syscall_name(call);
	g_autofree char *text = g_strconcat(call_name.text, file && *call_name.text ? " " : "",
					    file ? file->text : "", NULL);

	string = dw_writer_string(namer->services->writer, text);
	return string ? dw_idmap_intern(&namer->names, key, (uint32_t)call, string) : 0;
}

uint32_t dw_wait_file_name(struct dw_wait_namer *namer, __u64 key)
{
	return key ? name_of(namer, DW_NO_CALL, dw_file_names_find(namer->services->files, key))
		   : 0;
}

static struct dw_wait_fields describe_futex(struct dw_wait_namer *namer,
					    const struct dw_live_process *process, uint64_t address)
{
	const struct dw_live_thread *joined =
		g_hash_table_lookup(process->joinable, (void *)address);
	const struct dw_python_stack *python = dw_stacks_python(namer->services->stacks);

	if (python->gil)
		return (struct dw_wait_fields){ DW_WAIT_FUTEX,
						dw_writer_string(namer->services->writer, "GIL"),
						python->gil };
	if (python->parked_on)
		address = python->parked_on;
	if (joined)
		return (struct dw_wait_fields){
			DW_WAIT_THREAD, dw_writer_string(namer->services->writer, joined->name),
			joined->id
		};
	return (struct dw_wait_fields){ DW_WAIT_FUTEX, 0, address,
					dw_stacks_take_variable(namer->services->stacks, process,
								address) };
}

/* What only the kernel's frames can tell, whichever call the thread is in. */
static struct dw_wait_fields describe_by_frames(struct dw_wait_namer *namer,
						struct dw_kernel_stack frames, uint32_t sleeper)
{
	const char *function = dw_kernel_frames_function(namer->services->kernel, frames, sleeper);

	for (size_t i = 0; i < G_N_ELEMENTS(locks); i++) {
		if (!g_str_has_prefix(function, locks[i].prefixes[0]))
			continue;

		uint32_t taker = find_frame(namer, frames, sleeper, locks[i].prefixes, false);
		g_autofree char *name = g_strconcat(
			locks[i].name, " in ",
			dw_kernel_frames_function(namer->services->kernel, frames, taker), NULL);

		return named(namer, DW_WAIT_KERNEL_LOCK, name);
	}
	if (find_frame(namer, frames, sleeper, fault_prefixes, true) < frames.count)
		return named(namer, DW_WAIT_PAGE_FAULT, "page fault");
	return (struct dw_wait_fields){ DW_WAIT_NONE };
}

static struct dw_wait_fields describe_by_call(struct dw_wait_namer *namer,
					      const struct dw_live_process *process,
					      const struct dw_raw_wait *wait,
					      const struct dw_file_name *file)
{
	static const enum dw_wait_kind by_file_type[] = {
		[DW_FILE_STORED] = DW_WAIT_FILE,
		[DW_FILE_PIPE] = DW_WAIT_PIPE,
		[DW_FILE_SOCKET] = DW_WAIT_SOCKET,
		[DW_FILE_OTHER] = DW_WAIT_FILE,
	};
	enum dw_wait_kind kind = file ? by_file_type[file->type] : DW_WAIT_NONE;

	switch (dw_call_class(wait->call)) {
	case DW_CALL_FUTEX:
		return describe_futex(namer, process, wait->object);
	case DW_CALL_CHILD:
		return named(namer, DW_WAIT_CHILD, "any child");
	case DW_CALL_POLL:
	case DW_CALL_EPOLL:
		kind = DW_WAIT_POLL;
		break;
	case DW_CALL_SLEEP:
		kind = DW_WAIT_SLEEP;
		break;
	case DW_CALL_SIGNAL:
		kind = DW_WAIT_SIGNAL;
		break;
	default:
		break;
	}
	return (struct dw_wait_fields){ kind, kind ? name_of(namer, wait->call, file) : 0 };
}

/* The parent of a vfork sleeps in the very function that made the child. */
static bool is_vfork(const struct dw_raw_wait *wait, const char *function)
{
	return wait->call == __NR_vfork || g_str_equal(function, "kernel_clone") ||
	       g_str_has_prefix(function, "wait_for_vfork_done");
}

struct dw_wait_fields dw_wait_describe(struct dw_wait_namer *namer,
				       const struct dw_live_process *process,
				       const struct dw_raw_wait *wait,
				       struct dw_kernel_stack frames)
{
	if (wait->task_state & (DW_TASK_STOPPED | DW_TASK_TRACED))
		return named(namer, DW_WAIT_STOPPED,
			     wait->task_state & DW_TASK_TRACED ? "traced" : "stopped");

	if (wait->call == DW_UNSEEN_CALL)
		return (struct dw_wait_fields){ DW_WAIT_NONE };

	bool has_file = wait->object && dw_call_class(wait->call) != DW_CALL_FUTEX;
	const struct dw_file_name *file =
		has_file ? dw_file_names_find(namer->services->files, wait->object) : NULL;
	uint32_t sleeper = find_frame(namer, frames, 0, sleep_prefixes, false);
	const char *function = dw_kernel_frames_function(namer->services->kernel, frames, sleeper);
	struct dw_wait_fields described = { DW_WAIT_NONE };

	/* A cgroup's freezer parks threads in signal delivery. */
	if ((wait->task_state & DW_TASK_FROZEN) || g_str_equal(function, "get_signal") ||
	    g_str_has_prefix(function, "do_freezer_trap"))
		return named(namer, DW_WAIT_STOPPED, "frozen");
	/* The load average draws the same line. */
	if (process->is_kernel && !wait->in_iowait &&
	    (wait->task_state & (DW_TASK_UNINTERRUPTIBLE | DW_TASK_NOLOAD)) !=
		    DW_TASK_UNINTERRUPTIBLE)
		return named(namer, DW_WAIT_IDLE, function);
	/* A call on a stored file is one wait, wherever in the kernel it sleeps. */
	if (frames.count && !(file && file->type == DW_FILE_STORED))
		described = describe_by_frames(namer, frames, sleeper);
	if (!described.kind)
		described = describe_by_call(namer, process, wait, file);
	if (described.kind)
		return described;
	if (is_vfork(wait, function))
		return named(namer, DW_WAIT_CHILD, "any child");

	described = named(namer, wait->in_iowait ? DW_WAIT_DISK : DW_WAIT_KERNEL, function);
	if (!described.name)
		described.name = name_of(namer, wait->call, NULL);
	return described;
}
