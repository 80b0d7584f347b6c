/* What /proc says of a process that was there before we watched it. It may vanish at any moment. */
#pragma once

#include "record/mmap_watch.h"

/* The file /proc/PID/NAME, or NULL. `size` may be NULL. */
char *dw_proc_read(uint32_t pid, const char *name, gsize *size);

/* Fails, saying what to do, unless `pid` is a live process. */
struct dw_error *dw_proc_check_process(uint32_t pid);

/* Visits the executable mappings. Their times are 0. */
void dw_proc_visit_mappings(uint32_t tid, void (*visit)(void *context, struct dw_mmap_record *),
			    void *context);

/* Whether the thread is asleep, and has left a CPU that many times in all. */
bool dw_proc_still_sleeps(uint32_t tid, uint32_t switch_count);

/* NULL-terminated, and empty if they cannot be read. */
GStrv dw_proc_args(uint32_t tid);

/* "" if it cannot be read. */
char *dw_proc_executable(uint32_t tid);

/* Splits NUL-terminated strings; the last may lack its NUL. */
GStrv dw_split_args(const char *bytes, size_t size);

/* Removes the " (deleted)" that the kernel adds to a path. */
void dw_strip_deleted(char *path);
