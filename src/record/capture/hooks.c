#include "record/capture/hooks.h"

#include "trace/event.h"

#define ALWAYS 0
#define SWITCHES DW_SOURCE_CONTEXT_SWITCH
#define CALLS (DW_SOURCE_SYSCALL | DW_SOURCE_FILESYSTEM)
/* A syscall has its time off the CPU. */
#define RUNS (DW_SOURCE_CONTEXT_SWITCH | DW_SOURCE_SYSCALL)
/* These must not blame a thread for what an interrupt does. */
#define INTERRUPTS (DW_SOURCE_CONTEXT_SWITCH | DW_SOURCE_KMALLOC | DW_SOURCE_IO)

/* clang-format off */
const struct dw_hook dw_hooks[] = {
	{ "on_task_freed", ALWAYS, DW_RECORD_DETAIL },
	{ "on_new_task", ALWAYS, DW_RECORD_THREAD_START },
	{ "on_rename", ALWAYS, DW_RECORD_RENAME },
	{ "on_exec", ALWAYS, DW_RECORD_EXEC },
	{ "on_move", ALWAYS, DW_RECORD_MOVE },
	{ "on_new_cgroup", ALWAYS, DW_RECORD_DETAIL },
	{ "on_switch", RUNS, DW_RECORD_SWITCH_OUT },
	{ "on_last_switch", ALWAYS, DW_RECORD_SWITCH_OUT, .unless = RUNS },
	{ "take_snapshot", ALWAYS, DW_RECORD_SNAPSHOT },
	{ "on_marker", ALWAYS, DW_RECORD_MARKER, DW_CONTEXT_MARKER, 2 },
	{ "name_address", ALWAYS, DW_RECORD_DETAIL },

	{ "on_timer", DW_SOURCE_SAMPLE, DW_RECORD_SAMPLE, DW_CONTEXT_IRQS_OFF, 1 },

	{ "on_waking", SWITCHES, DW_RECORD_WAKING, DW_CONTEXT_IRQS_OFF, 4 },
	{ "on_wakeup", SWITCHES, DW_RECORD_WAKEUP },
	{ "on_migration", SWITCHES, DW_RECORD_MIGRATION },
	{ "take_state_snapshot", SWITCHES | DW_SOURCE_SYSCALL, DW_RECORD_STATE_SNAPSHOT },

	{ "on_call_entry", CALLS, DW_RECORD_CALL },
	{ "on_call_exit", CALLS, DW_RECORD_CALL, DW_CONTEXT_CALL_EXIT, 16 },

	{ "on_fault_entry", DW_SOURCE_PAGE_FAULT, DW_RECORD_DETAIL, .tracepoints = {
		"page_fault_user", "page_fault_kernel" } },
	{ "on_fault_handled", DW_SOURCE_PAGE_FAULT, DW_RECORD_FAULT, DW_CONTEXT_FAULT, 8 },

	{ "on_bio_queue", DW_SOURCE_IO, DW_RECORD_IO_QUEUE, DW_CONTEXT_IO, 2 },
	{ "on_bio_split", DW_SOURCE_IO, DW_RECORD_IO_SPLIT },
	{ "on_request_issue", DW_SOURCE_IO, DW_RECORD_IO_ISSUE },
	{ "on_request_requeue", DW_SOURCE_IO, DW_RECORD_IO_COMPLETE },
	{ "on_request_complete", DW_SOURCE_IO, DW_RECORD_IO_COMPLETE },

	{ "on_kmalloc", DW_SOURCE_KMALLOC, DW_RECORD_KMALLOC, DW_CONTEXT_KMALLOC, 8 },
	{ "on_cache_alloc", DW_SOURCE_KMALLOC, DW_RECORD_KMALLOC, DW_CONTEXT_CACHE_ALLOC, 8 },
	{ "on_kfree", DW_SOURCE_KMALLOC, DW_RECORD_KFREE, DW_CONTEXT_KFREE, 2, { "kfree", "kmem_cache_free" } },

	/* Exits first, so that no entry goes without one. */
	{ "on_interrupt_exit", INTERRUPTS, DW_RECORD_DETAIL, .tracepoints = {
		"irq_handler_exit", "hrtimer_expire_exit", "irq_work_exit", "call_function_single_exit" } },
	{ "on_softirq_exit", INTERRUPTS, DW_RECORD_DETAIL, .tracepoints = { "softirq_exit" } },
	{ "on_interrupt_entry", INTERRUPTS, DW_RECORD_DETAIL, .tracepoints = {
		"irq_work_entry", "call_function_single_entry" } },
	{ "on_timer_entry", INTERRUPTS, DW_RECORD_DETAIL, .tracepoints = { "hrtimer_expire_entry" } },
	{ "on_device_entry", INTERRUPTS, DW_RECORD_DETAIL, .tracepoints = { "irq_handler_entry" } },
	{ "on_softirq_entry", INTERRUPTS, DW_RECORD_DETAIL, .tracepoints = { "softirq_entry" } },
	{ "on_softirq_raise", INTERRUPTS, DW_RECORD_DETAIL, .tracepoints = { "softirq_raise" } },

	{ 0 },
};
/* clang-format on */

bool dw_hook_is_needed(const struct dw_hook *hook, unsigned sources)
{
	return (!hook->sources || (hook->sources & sources)) && !(hook->unless & sources);
}
