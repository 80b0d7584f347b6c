/* Which threads are recorded, and their starts, names, execs and moves. */
#include "bpf/tasks.h"

#define MAX_CGROUP_DEPTH 64

struct exec_record {
	struct dw_task_record task;
	char args[DW_ARGS_BYTES];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct exec_record);
} exec_records SEC(".maps");

/* The set of pids being attached to. The recorder sets the size. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} targets SEC(".maps");

/* Until the recorder sets this, some hooks may be missing, and with them an exec or an end. */
bool is_scope_open;

/* The command that the recorder has forked, until its exec. */
__u32 command_pid;

struct id_search {
	struct pid *pid;
	int id;
};

static long try_level(__u32 level, struct id_search *search)
{
	struct upid *number = pid_number(search->pid, level);

	if (BPF_CORE_READ(number, ns, ns.inum) != settings.pid_namespace)
		return false;
	search->id = BPF_CORE_READ(number, nr);
	return true;
}

/* Older verifiers follow every turn of a plain loop, in each program that has it. */
__noinline int visible_id(__u64 pid_address)
{
	struct pid *pid = (struct pid *)pid_address;
	struct id_search search = { pid };

	if (pid)
		bpf_loop(BPF_CORE_READ(pid, level) + 1, try_level, &search, 0);
	return search.id;
}

/* Stops at the recorded cgroup, or past the root. */
static long climb_cgroups(__u32 depth, struct cgroup **place)
{
	struct cgroup *cgroup = *place;

	if (!cgroup || BPF_CORE_READ(cgroup, kn, id) == settings.cgroup_id)
		return true;
	*place = BPF_CORE_READ(cgroup, self.parent, cgroup);
	return false;
}

__noinline int is_in_cgroup(__u64 task_address)
{
	struct task_struct *task = (struct task_struct *)task_address;
	struct cgroup *place = BPF_CORE_READ(task, cgroups, dfl_cgrp);

	bpf_loop(MAX_CGROUP_DEPTH, climb_cgroups, &place, 0);
	return place && BPF_CORE_READ(place, kn, id) == settings.cgroup_id;
}

static __always_inline bool is_outside_cgroup(struct task_struct *task)
{
	return settings.scope == DW_SCOPE_CGROUP && !is_in_cgroup(as_number(task));
}

static __always_inline bool starts_at_exec(struct task_struct *task)
{
	__u32 pid = command_pid;

	return pid && pid == (__u32)visible_id((__u64)BPF_CORE_READ(task, thread_pid));
}

/* Whether to record a thread, whoever started it. The recorder would feed on its own events. */
static __always_inline bool is_in_scope(struct task_struct *task)
{
	__u32 pid = visible_id((__u64)BPF_CORE_READ(task, group_leader, thread_pid));

	if (settings.scope == DW_SCOPE_CHOSEN)
		return bpf_map_lookup_elem(&targets, &pid) &&
		       task->pid != bpf_get_current_task_btf()->pid;
	return is_scope_open && pid && pid != settings.own_pids[0] && pid != settings.own_pids[1] &&
	       !is_outside_cgroup(task);
}

static __always_inline __u32 new_id(void)
{
	return __sync_fetch_and_add(&status.last_id, 1) + 1;
}

/* Finds a thread's state, or makes it. Another CPU may be doing the same. */
static __always_inline struct dw_task *need_state(struct task_struct *task)
{
	static const struct dw_task blank;
	__u64 address = (__u64)task;

	if (!find_state(task, status.has_spare_tasks) &&
	    !bpf_task_storage_get(&tasks, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE)) {
		status.has_spare_tasks = true;
		bpf_map_update_elem(&spare_tasks, &address, &blank, BPF_NOEXIST);
	}
	return find_state(task, true);
}

SEC("tp_btf/sched_process_free")
int BPF_PROG(on_task_freed, struct task_struct *task)
{
	__u64 address = (__u64)task;

	if (status.has_spare_tasks)
		bpf_map_delete_elem(&spare_tasks, &address);
	return 0;
}

/* A snapshot and the fork hook can both meet a new thread. True for the one that got there first.
 */
static __always_inline bool claim(struct dw_task *state)
{
	return __sync_val_compare_and_swap(&state->id, 0, new_id()) == 0;
}

/* Of a thread whose creator we did not see. Its leader keeps it, even after its own end. */
static __always_inline __u32 space_of_process(struct task_struct *task)
{
	struct dw_task *leader = need_state(task->group_leader);

	if (!leader)
		return new_id();
	__sync_val_compare_and_swap(&leader->space, 0, new_id());
	return leader->space;
}

static __always_inline __u64 user_sp(struct task_struct *task)
{
	struct user_regs *regs = (struct user_regs *)bpf_task_pt_regs(task);
	__u64 sp = 0;

	bpf_probe_read_kernel(&sp, sizeof(sp), &regs->sp);
	return sp;
}

/* C libraries put a thread's control block just above its stack. */
static __always_inline __u64 top_of_stack(struct task_struct *task)
{
	return task->pid == task->tgid ? BPF_CORE_READ(task, mm, start_stack) : task->thread.fsbase;
}

static __always_inline void inherit_code_table(__u32 parent_space, __u32 space)
{
	struct dw_code_table *table = bpf_map_lookup_elem(&code_tables, &parent_space);

	if (table && !bpf_map_update_elem(&code_tables, &space, table, BPF_NOEXIST) &&
	    (table = bpf_map_lookup_elem(&code_tables, &space)) && table->space == parent_space)
		table->space = space;
}

SEC("tp_btf/task_newtask")
int BPF_PROG(on_new_task, struct task_struct *task, __u64 clone_flags)
{
	struct task_struct *creator_task = bpf_get_current_task_btf();
	struct dw_task *creator = recorded(creator_task);
	struct dw_task_record record;

	if (settings.scope == DW_SCOPE_CHOSEN ? !creator : !is_in_scope(task))
		return 0;
	/* Its process is looked into through its first thread, which had better not be a brief one.
	 */
	if (!creator && (clone_flags & CLONE_THREAD) && !recorded(creator_task->group_leader))
		return 0;

	struct dw_task *state = need_state(task);

	if (!state)
		return count_loss(DW_RECORD_THREAD_START);
	if (!claim(state))
		return 0;

	__u64 sp = user_sp(task);

	state->mm = (__u64)BPF_CORE_READ(task, mm);
	if (sp != user_sp(creator_task))
		state->stack_top = sp + 2 * sizeof(__u64);
	else
		state->stack_top = creator ? creator->stack_top : top_of_stack(creator_task);
	state->call.has_entered = true; /* its return from clone is its creator's call */
	if (!(clone_flags & CLONE_THREAD))
		state->space = state->id;
	else
		state->space = creator ? creator->space : space_of_process(creator_task);
	if (creator && state->space != creator->space)
		inherit_code_table(creator->space, state->space);

	describe_task(&record, DW_RECORD_THREAD_START, task, state);
	record.creator = creator ? creator->id : DW_OUTSIDER;
	send_to_control_ring(&record.head, sizeof(record));
	return 0;
}

static __always_inline void send_name(struct task_struct *task, const struct dw_task *state,
				      enum dw_record_kind kind, __u32 thread, const char *name)
{
	struct dw_task_record record;

	describe_task(&record, kind, task, state);
	bpf_probe_read_kernel_str(record.name, sizeof(record.name), name);
	record.head.thread = thread;
	send_to_control_ring(&record.head, sizeof(record));
}

static __always_inline void start_command(struct task_struct *task, const char *name)
{
	struct dw_task *state = need_state(task);

	if (!state) {
		count_loss(DW_RECORD_THREAD_START);
		return;
	}
	state->space = new_id();
	send_name(task, state, DW_RECORD_THREAD_START, state->space, name);
	/* Only now, or a sample could come before the thread's start. */
	state->id = state->space;
}

/* An exec renames its thread once the old image is gone, and before it maps the new one. */
SEC("tp_btf/task_rename")
int BPF_PROG(on_rename, struct task_struct *task, const char *name)
{
	struct task_struct *current = bpf_get_current_task_btf();
	struct dw_task *state = recorded(task);

	if (state) {
		if (task->pid == current->pid && (__u64)BPF_CORE_READ(task, mm) != state->mm)
			state->space = new_id();
		send_name(task, state, DW_RECORD_RENAME, state->id, name);
	} else if (starts_at_exec(task)) {
		if (!is_outside_cgroup(task))
			start_command(task, name);
		command_pid = 0;
	}
	return 0;
}

/* Set-id, with file capabilities, or unreadable: those from which perf takes a user's events. */
static __always_inline bool is_privileged(struct linux_binprm *program)
{
	return BPF_CORE_READ_BITFIELD_PROBED(program, secureexec) ||
	       (program->interp_flags & BINPRM_FLAGS_ENFORCE_NONDUMP);
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task, int old_pid, struct linux_binprm *program)
{
	struct dw_task *state = recorded(task);
	struct exec_record *record = only_value(&exec_records);

	if (!state || !record)
		return 0;

	if (settings.hides_privileged && is_privileged(program)) {
		describe_task(&record->task, DW_RECORD_HIDING, task, state);
		state->id = 0;
		send_to_control_ring(&record->task.head, sizeof(record->task));
		return 0;
	}

	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	__u64 args = BPF_CORE_READ(mm, arg_start), size = BPF_CORE_READ(mm, arg_end) - args;

	state->mm = (__u64)mm;
	state->stack_top = BPF_CORE_READ(mm, start_stack);

	describe_task(&record->task, DW_RECORD_EXEC, task, state);
	record->task.args_are_cut = size > DW_ARGS_BYTES;
	barrier_var(size);
	if (size > DW_ARGS_BYTES)
		size = DW_ARGS_BYTES;
	if (!bpf_probe_read_user(record->args, size, (void *)args))
		record->task.args_bytes = size;
	record->task.head.size_bytes += size;
	send_to_control_ring(&record->task.head, sizeof(record->task) + size);
	return 0;
}

static __always_inline struct dw_task *attach(struct task_struct *task)
{
	if (task->exit_state || !is_in_scope(task) || starts_at_exec(task))
		return NULL;

	struct dw_task *state = need_state(task);

	if (!state) {
		count_loss(DW_RECORD_THREAD_START);
		return NULL;
	}
	if (!claim(state))
		return NULL;
	state->space = space_of_process(task);
	state->call = (struct dw_open_call){ .left_cpu_ns = bpf_ktime_get_ns() };
	state->mm = (__u64)BPF_CORE_READ(task, mm);
	state->stack_top = top_of_stack(task);
	__sync_fetch_and_add(&status.attach_count, 1);
	return state;
}

/* Describes a thread that is recorded, or is from now on, or was until now. False for any other. */
static __always_inline bool review(struct task_struct *task, struct dw_task_record *record,
				   enum dw_record_kind kind, enum dw_record_kind kind_if_new)
{
	struct dw_task *state = recorded(task);

	if (!state)
		kind = kind_if_new;
	else if (is_outside_cgroup(task))
		kind = DW_RECORD_DEPARTURE;
	if (!state && !(state = attach(task)))
		return false;
	describe_task(record, kind, task, state);
	if (kind == DW_RECORD_DEPARTURE)
		state->id = 0;
	return true;
}

/* When a whole process moves, this sees its leader, and leaves the rest to a snapshot. */
SEC("tp_btf/cgroup_attach_task")
int BPF_PROG(on_move, struct cgroup *cgroup, const char *path, struct task_struct *task)
{
	struct dw_task_record record;

	if (review(task, &record, DW_RECORD_MOVE, DW_RECORD_ARRIVAL)) {
		send_to_control_ring(&record.head, sizeof(record));
		wake_reader(DW_NEWS);
	}
	return 0;
}

/* A brief service's cgroup is gone before the recorder could ask for its name. */
SEC("tp_btf/cgroup_mkdir")
int BPF_PROG(on_new_cgroup, struct cgroup *cgroup, const char *path)
{
	if (cgroup->root->hierarchy_id)
		return 0;

	struct dw_cgroup_record *record = bpf_ringbuf_reserve(&control_ring, sizeof(*record), 0);

	if (!record)
		return 0;
	begin_record(&record->head, DW_RECORD_CGROUP, 0, sizeof(*record));
	record->id = cgroup->kn->id;
	bpf_probe_read_kernel_str(record->path, sizeof(record->path), path);
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	wake_reader(DW_NEWS);
	return 0;
}

SEC("iter/task")
int take_snapshot(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct dw_task_record record;

	if (task && review(task, &record, DW_RECORD_SNAPSHOT, DW_RECORD_SNAPSHOT))
		bpf_seq_write(context->meta->seq, &record, sizeof(record));
	return 0;
}
