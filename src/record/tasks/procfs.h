/* What /proc says of a process that was there before we watched it. It may vanish at any moment. */
#pragma once

#include "record/capture/perf_ring.h"

/* The file /proc/PID/NAME, or NULL. `size` may be NULL. */
char *dw_proc_read(uint32_t pid, const char *name, gsize *size);

/* Copies from the thread's memory, as a debugger would. Returns how much of it was there. */
size_t dw_proc_peek(uint32_t tid, uint64_t address, void *bytes, size_t size);

/* Fails, saying what to do, unless `pid` is a live process. */
struct dw_error *dw_proc_check_process(uint32_t pid);

/* Visits the executable mappings or, `with_data`, all. Their times are 0. */
void dw_proc_visit_mappings(uint32_t tid, bool with_data,
			    void (*visit)(void *context, struct dw_mmap_record *), void *context);

/* `name` is a path under /proc/sys. */
long dw_sysctl(const char *name, long if_missing);

/* The tids (uint32_t); none if the process is gone. */
GArray *dw_proc_threads(uint32_t pid);

/* As the process's own pid namespace has it. */
uint32_t dw_proc_own_pid(uint32_t pid);

struct dw_proc_stat {
	char name[DW_NAME_BYTES];
	char state; /* as ps shows it */
	uint32_t parent_pid;
	uint64_t start_ns;    /* monotonic */
	uint64_t stack_start; /* 0 if we may not inspect it */
};

bool dw_proc_stat(uint32_t tid, struct dw_proc_stat *stat);

/* By the kernel's rule for reading its memory map. True if it is gone. */
bool dw_proc_may_inspect(uint32_t tid);

/* Of a process that is ending, unreaped and open to us; otherwise DW_UNKNOWN_STATUS. */
uint32_t dw_proc_wait_status(uint32_t pid);

struct dw_proc_call {
	long number; /* negative outside a syscall */
	uint64_t args[6], sp, pc;
};

/* Of a blocked thread. False if it is not, or if we may not trace it. */
bool dw_proc_call(uint32_t tid, struct dw_proc_call *call);

/* Whether the thread is asleep, and has left a CPU that many times in all. */
bool dw_proc_still_sleeps(uint32_t tid, uint32_t switch_count);

/* NULL-terminated, and empty if they cannot be read. */
GStrv dw_proc_args(uint32_t tid);

/* "" if it cannot be read. */
char *dw_proc_executable(uint32_t tid);

/* A thread that still shows the process's memory: its leader, unless that has exited. */
uint32_t dw_proc_living_thread(uint32_t pid);

/* Splits NUL-terminated strings; the last may lack its NUL. */
GStrv dw_split_args(const char *bytes, size_t size);

/* Removes the " (deleted)" that the kernel adds to a path. */
void dw_strip_deleted(char *path);
