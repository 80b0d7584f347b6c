/*
 * The kernel's types, with only the fields that we read. libbpf finds their real offsets in the
 * running kernel's BTF, so the build needs no kernel headers.
 */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#define TASK_INTERRUPTIBLE 0x1
#define TASK_DEAD 0x80
#define TASK_WAKING 0x200
#define SIGNAL_GROUP_EXIT 0x4
#define TS_COMPAT 0x2
#define AT_FDCWD (-100)
#define CLONE_THREAD 0x10000
#define BINPRM_FLAGS_ENFORCE_NONDUMP 0x1
#define PF_KTHREAD 0x200000
#define USER_CS_64 0x33

/* Its layout is part of ptrace's interface, so it is not relocated. */
struct user_regs {
	__u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	__s64 orig_ax; /* the syscall, or -1 */
	__u64 ip, cs, flags, sp, ss;
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct maple_tree {
	void *ma_root;
};

struct mm_struct {
	struct maple_tree mm_mt;
	unsigned long start_code, start_brk, brk, start_stack;
	struct {
		void *vdso;
	} context;
	unsigned long arg_start, arg_end;
};

struct signal_struct {
	int group_exit_code;
	unsigned int flags;
};

struct rq {
	__u64 clock;
};

struct cfs_rq {
	struct rq *rq;
};

struct sched_info {
	__u64 run_delay, last_arrival, last_queued;
};

struct sched_entity {
	struct cfs_rq *cfs_rq;
	__u64 sum_exec_runtime;
};

struct thread_struct {
	unsigned long fsbase;
};

struct cred {
	struct {
		__u32 val;
	} fsuid;
};

struct thread_info {
	__u32 status;
	__u32 cpu;
};

struct kernfs_node {
	__u64 id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct cgroup_root {
	int hierarchy_id; /* 0 for the unified one */
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct cgroup_root *root;
	struct kernfs_node *kn;
};

struct css_set {
	struct cgroup *dfl_cgrp; /* in the unified hierarchy */
};

struct linux_binprm {
	unsigned int secureexec : 1;
	unsigned int interp_flags;
};

struct files_struct;
struct fs_struct;

struct task_struct {
	struct thread_info thread_info;
	void *stack;
	unsigned int flags;
	int pagefault_disabled;
	void *worker_private;
	int on_cpu;
	unsigned int in_iowait : 1;
	unsigned long nvcsw, nivcsw;
	int *clear_child_tid;
	struct fs_struct *fs;
	struct files_struct *files;
	unsigned int __state;
	struct sched_entity se;
	struct sched_info sched_info;
	struct mm_struct *mm;
	int exit_state, exit_code;
	int pid, tgid;
	struct task_struct *real_parent, *group_leader;
	struct pid *thread_pid;
	__u64 start_time;
	const struct cred *cred;
	struct css_set *cgroups;
	char comm[16];
	struct signal_struct *signal;
	unsigned long sas_ss_sp, sas_ss_size;
	struct thread_struct thread;
};

struct irqaction {
	const char *name;
};

struct seq_file;

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop
