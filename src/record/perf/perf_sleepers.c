/*
 * The kernel takes no stack for a plain user at a switch, but shows the call and the stack pointer
 * of a blocked thread to whoever may trace it. What we see is sent once the records up to that
 * moment have shown that the thread did not run meanwhile.
 */
#include "record/perf/perf_capture.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "bpf/calls.h"
#include "record/tasks/procfs.h"

#define STACK_BYTES (64 << 10)
/* A shorter wait is likely to end before we are done. */
#define MIN_SLEEP_NS DW_MILLISECOND_NS
/* Which bounds our work, however many threads take naps. */
#define LOOKS_PER_DRAIN 16

struct look {
	uint32_t thread, tid;
	uint64_t began_ns, ended_ns;
	struct dw_raw_wait wait; /* its state is 0 unless it is blocked */
	struct dw_copy_start user;
	uint32_t unknown_registers;
	enum dw_file_type file_type;
	char file[PATH_MAX];
	size_t stack_bytes;
	uint8_t stack[];
};

static void describe_descriptor(struct look *look, int fd)
{
	g_autofree char *link = g_strdup_printf("/proc/%u/fd/%d", look->tid, fd);
	g_autofree char *name = g_file_read_link(link, NULL);

	if (!name)
		return;
	dw_strip_deleted(name);
	g_strlcpy(look->file, name, sizeof(look->file));
	/* Not by stat(), which can hang on the very file system that the thread is waiting for. */
	if (g_str_has_prefix(name, "pipe:"))
		look->file_type = DW_FILE_PIPE;
	else if (g_str_has_prefix(name, "socket:"))
		look->file_type = DW_FILE_SOCKET;
	else
		look->file_type = *name == '/' ? DW_FILE_STORED : DW_FILE_OTHER;
}

static void describe_call(struct look *look, const struct dw_proc_call *call)
{
	static const enum dw_register arguments[] = {
		DW_RDI, DW_RSI, DW_RDX, DW_R10, DW_R8, DW_R9
	};

	look->user.copy = DW_LENT_COPY;
	look->user.in_syscall = call->number >= 0;
	look->user.registers[DW_SP] = call->sp;
	look->user.registers[DW_PC] = call->pc;
	look->unknown_registers = ~(1U << DW_SP | 1U << DW_PC);
	for (size_t i = 0; call->number >= 0 && i < G_N_ELEMENTS(arguments); i++) {
		look->user.registers[arguments[i]] = call->args[i];
		look->unknown_registers &= ~(1U << arguments[i]);
	}

	look->wait.call = (__s16)CLAMP(call->number, DW_NO_CALL, INT16_MAX);
	if (dw_call_class(call->number) == DW_CALL_FUTEX)
		look->wait.object = call->args[0];
	if (dw_call_class(call->number) == DW_CALL_FD)
		describe_descriptor(look, (int)call->args[0]);
}

static struct look *copy_stack(struct look *look)
{
	if (look->user.copy)
		look->stack_bytes = dw_proc_peek(look->tid, look->user.registers[DW_SP],
						 look->stack, STACK_BYTES);
	return g_realloc(look, sizeof(*look) + look->stack_bytes);
}

static void look_at(struct dw_perf_capture *capture, struct dw_perf_thread *thread)
{
	uint64_t began_ns = dw_now_ns();
	struct dw_proc_stat stat;
	struct dw_proc_call call;

	if (thread->sleep_link.data)
		g_queue_unlink(&capture->sleepers, &thread->sleep_link);
	thread->sleep_link.data = NULL;
	if (!dw_proc_stat(thread->tid, &stat))
		return;

	struct look *look = g_malloc(sizeof(*look) + STACK_BYTES);

	*look = (struct look){ thread->id, thread->tid, began_ns, .wait.call = DW_UNSEEN_CALL };
	if (stat.state != 'R')
		look->wait.task_state = stat.state == 'T'   ? DW_TASK_STOPPED
					: stat.state == 't' ? DW_TASK_TRACED
							    : DW_TASK_INTERRUPTIBLE;
	if (stat.state != 'R' && !thread->is_in_exec &&
	    dw_perf_records(capture, DW_SOURCE_CONTEXT_SWITCH) && dw_proc_call(thread->tid, &call))
		describe_call(look, &call);
	look = copy_stack(look);
	look->ended_ns = dw_now_ns();
	g_queue_push_tail(&capture->looks, look);
}

void dw_perf_look(struct dw_perf_capture *capture, bool at_all)
{
	g_autoptr(GList) threads = at_all ? g_hash_table_get_values(capture->threads) : NULL;

	for (const GList *link = threads; link; link = link->next) {
		struct dw_perf_thread *thread = link->data;

		if (thread->sleep_link.data || thread->state == DW_STATE_UNKNOWN ||
		    thread->changed_ns < capture->switches_lost_ns)
			look_at(capture, thread);
	}
	for (int i = 0; i < LOOKS_PER_DRAIN && capture->sleepers.head; i++) {
		struct dw_perf_thread *thread = capture->sleepers.head->data;

		if (thread->changed_ns + MIN_SLEEP_NS > capture->drained_ns)
			break;
		look_at(capture, thread);
	}
}

static void note_awaited(struct dw_perf_thread *thread, const struct look *look)
{
	const __u64 *registers = look->user.registers;
	int32_t first = (int32_t)registers[DW_RDI], second = (int32_t)registers[DW_RSI];

	if (look->wait.call == __NR_wait4)
		thread->awaits_child = first;
	if (look->wait.call == __NR_waitid && (first == P_ALL || first == P_PID))
		thread->awaits_child = first == P_ALL ? -1 : second;
	/* A joiner waits while a shared futex holds the tid, which the kernel clears. */
	if (look->wait.call == __NR_futex && (second & ~FUTEX_CLOCK_REALTIME) == FUTEX_WAIT_BITSET)
		thread->awaits_thread = (uint32_t)registers[DW_RDX];
}

static void send_look(struct dw_perf_capture *capture, struct dw_perf_thread *thread,
		      const struct look *look)
{
	bool is_blocked = look->wait.task_state;

	dw_perf_count_time(capture, thread, look->ended_ns);
	/* /proc does not tell running from runnable. A switch in would show us wrong, and void it.
	 */
	if (thread->state == DW_STATE_UNKNOWN)
		dw_perf_set_state(capture, thread, is_blocked ? DW_STATE_BLOCKED : DW_STATE_RUNNING,
				  DW_NO_CPU, look->ended_ns);
	else if (thread->state != DW_STATE_BLOCKED || !is_blocked)
		return;
	if (!dw_perf_records(capture, DW_SOURCE_CONTEXT_SWITCH))
		return;

	struct dw_state_record record = {
		.left = { { DW_PERF_HEAD(STATE_SNAPSHOT, thread, look->ended_ns, record),
			    { thread->switches } },
			  look->wait },
		.is_running = !is_blocked,
		.cpu = thread->cpu,
		.user = look->user,
	};

	record.left.run.head.size_bytes = offsetof(struct dw_state_record, kernel_frames);
	note_awaited(thread, look);
	if (*look->file)
		record.left.wait.object =
			dw_file_names_add_text(capture->sink->files, look->file_type, look->file);
	dw_stack_copies_lend(capture->sink->copies, &look->user, look->unknown_registers,
			     look->stack, look->stack_bytes);
	dw_perf_send(capture, &record.left.run.head, DW_NO_CPU);
}

void dw_perf_send_looks(struct dw_perf_capture *capture, uint64_t until_ns)
{
	while (capture->looks.head &&
	       ((const struct look *)capture->looks.head->data)->ended_ns <= until_ns) {
		g_autofree struct look *look = g_queue_pop_head(&capture->looks);
		struct dw_perf_thread *thread =
			g_hash_table_lookup(capture->threads, GUINT_TO_POINTER(look->tid));

		if (thread && thread->id == look->thread && thread->changed_ns < look->began_ns &&
		    look->began_ns >= capture->switches_lost_ns)
			send_look(capture, thread, look);
	}
}

static void wake(struct dw_perf_capture *capture, struct dw_perf_thread *thread,
		 const struct dw_perf_thread *waker, uint64_t time_ns)
{
	struct {
		struct dw_waking_record waking;
		struct dw_raw_stack stack;
	} record = {
		{ { DW_PERF_HEAD(WAKING, thread, time_ns, record), { thread->switches } },
		  DW_WOKEN_BY_THREAD,
		  waker->id },
		{ .end = DW_STACK_NOT_TAKEN },
	};

	dw_perf_send(capture, &record.waking.run.head, waker->cpu);
	record.waking.run.head.kind = DW_RECORD_WAKEUP;
	dw_perf_send(capture, &record.waking.run.head, thread->cpu);
	dw_perf_set_state(capture, thread, DW_STATE_RUNNABLE, thread->cpu, time_ns);
}

void dw_perf_wake_for_end(struct dw_perf_capture *capture, const struct dw_perf_thread *ending,
			  const struct dw_perf_process *parent, uint64_t time_ns)
{
	const struct dw_perf_process *process = ending->process;
	bool is_last = process->threads.length == 1;
	const struct dw_perf_process *waiters = is_last ? parent : process;

	for (const GList *link = waiters ? waiters->threads.head : NULL; link; link = link->next) {
		struct dw_perf_thread *thread = link->data;
		bool awaits = is_last ? thread->awaits_child == -1 ||
						thread->awaits_child == (int32_t)process->pid
				      : thread->awaits_thread == ending->tid;

		if (awaits && thread->changed_ns >= capture->switches_lost_ns)
			wake(capture, thread, ending, time_ns);
	}
}
