#include "record/tasks/procfs.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

#include "base/clock.h"

#define PF_EXITING 0x4

char *dw_proc_read(uint32_t pid, const char *name, gsize *size)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/%s", pid, name);
	char *contents = NULL;

	return g_file_get_contents(path, &contents, size, NULL) ? contents : NULL;
}

size_t dw_proc_peek(uint32_t tid, uint64_t address, void *bytes, size_t size)
{
	struct iovec ours = { bytes, size }, theirs = { (void *)address, size };
	ssize_t copied = process_vm_readv((pid_t)tid, &ours, 1, &theirs, 1, 0);

	return (size_t)MAX(copied, 0);
}

/* `key` includes the line break before it. 0 if it is missing. */
static unsigned long status_number(const char *status, const char *key)
{
	const char *line = status ? strstr(status, key) : NULL;

	return line ? strtoul(line + strlen(key), NULL, 10) : 0;
}

long dw_sysctl(const char *name, long if_missing)
{
	g_autofree char *path = g_strconcat("/proc/sys/", name, NULL);
	g_autofree char *text = NULL;

	return g_file_get_contents(path, &text, NULL, NULL) ? strtol(text, NULL, 10) : if_missing;
}

GArray *dw_proc_threads(uint32_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/task", pid);
	g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
	GArray *tids = g_array_new(FALSE, FALSE, sizeof(uint32_t));

	for (const char *name; folder && (name = g_dir_read_name(folder));)
		g_array_append_vals(tids, &(uint32_t){ strtoul(name, NULL, 10) }, 1);
	return tids;
}

uint32_t dw_proc_own_pid(uint32_t pid)
{
	g_autofree char *status = dw_proc_read(pid, "status", NULL);
	char *rest = status ? strstr(status, "\nNSpid:") : NULL;

	for (rest = rest ? rest + strlen("\nNSpid:") : ""; *rest == '\t';)
		pid = strtoul(rest, &rest, 10);
	return pid;
}

/* Numbered as in proc(5). */
enum stat_field {
	STAT_STATE = 3,
	STAT_PARENT = 4,
	STAT_FLAGS = 9,
	STAT_START_TICKS = 22,
	STAT_STACK_START = 28,
	STAT_EXIT_CODE = 52,
	STAT_FIELD_COUNT
};

/* Returns the name, which it ends in place; or NULL if `text` is. */
static const char *parse_stat(char *text, uint64_t fields[STAT_FIELD_COUNT])
{
	char *name_end = text ? strrchr(text, ')') : NULL;

	if (!name_end)
		return NULL;

	char *rest = name_end + strlen(") S");

	fields[STAT_STATE] = (unsigned char)rest[-1];
	for (int i = STAT_PARENT; i < STAT_FIELD_COUNT; i++)
		fields[i] = strtoull(rest, &rest, 10);
	*name_end = '\0';
	return strchr(text, '(') + 1;
}

bool dw_proc_stat(uint32_t tid, struct dw_proc_stat *stat)
{
	/* The process's own file would add up all its threads. */
	g_autofree char *path = g_strdup_printf("task/%u/stat", tid);
	g_autofree char *text = dw_proc_read(tid, path, NULL);
	uint64_t fields[STAT_FIELD_COUNT];
	const char *name = parse_stat(text, fields);

	if (!name)
		return false;

	uint64_t tick_ns = DW_SECOND_NS / (uint64_t)sysconf(_SC_CLK_TCK);
	uint64_t age_ns = dw_clock_ns(CLOCK_BOOTTIME) - fields[STAT_START_TICKS] * tick_ns;

	*stat = (struct dw_proc_stat){
		.state = (char)fields[STAT_STATE],
		.parent_pid = (uint32_t)fields[STAT_PARENT],
		.start_ns = dw_now_ns() - age_ns,
		.stack_start = fields[STAT_STACK_START],
	};
	g_strlcpy(stat->name, name, sizeof(stat->name));
	return true;
}

bool dw_proc_may_inspect(uint32_t tid)
{
	g_autofree char *link = g_strdup_printf("/proc/%u/exe", tid);
	char first;

	return readlink(link, &first, 1) >= 0 || (errno != EACCES && errno != EPERM);
}

uint32_t dw_proc_wait_status(uint32_t pid)
{
	/* Others are shown 0. */
	g_autofree char *text = dw_proc_may_inspect(pid) ? dw_proc_read(pid, "stat", NULL) : NULL;
	uint64_t fields[STAT_FIELD_COUNT];

	return parse_stat(text, fields) && (fields[STAT_FLAGS] & PF_EXITING)
		       ? (uint32_t)fields[STAT_EXIT_CODE]
		       : DW_UNKNOWN_STATUS;
}

bool dw_proc_call(uint32_t tid, struct dw_proc_call *call)
{
	g_autofree char *text = dw_proc_read(tid, "syscall", NULL);
	char *rest = text;

	if (text)
		call->number = strtol(text, &rest, 10);
	if (rest == text)
		return false;
	for (size_t i = 0; call->number >= 0 && i < G_N_ELEMENTS(call->args); i++)
		call->args[i] = strtoull(rest, &rest, 16);
	call->sp = strtoull(rest, &rest, 16);
	call->pc = strtoull(rest, &rest, 16);
	return call->sp != 0;
}

bool dw_proc_still_sleeps(uint32_t tid, uint32_t switch_count)
{
	g_autofree char *status = dw_proc_read(tid, "status", NULL);
	unsigned long count = status_number(status, "\nvoluntary_ctxt_switches:") +
			      status_number(status, "\nnonvoluntary_ctxt_switches:");

	return status && !strstr(status, "\nState:\tR") && (uint32_t)count == switch_count;
}

struct dw_error *dw_proc_check_process(uint32_t pid)
{
	g_autofree char *status = dw_proc_read(pid, "status", NULL);
	unsigned long leader = status_number(status, "\nTgid:");

	if (!status || !leader)
		return dw_error_new("there is no process with pid %u; 'ps -e' lists them", pid);
	if (leader != pid)
		return dw_error_new("%u is a thread of process %lu; record with -p %lu, then read "
				    "with --tid %u",
				    pid, leader, leader, pid);
	if (strstr(status, "\nState:\tZ") && strstr(status, "\nThreads:\t1\n"))
		return dw_error_new("process %u has already exited; start it under "
				    "'dwell record -- COMMAND' instead",
				    pid);
	return NULL;
}

void dw_strip_deleted(char *path)
{
	static const char suffix[] = " (deleted)";

	if (g_str_has_suffix(path, suffix))
		path[strlen(path) - strlen(suffix)] = '\0';
}

void dw_proc_visit_mappings(uint32_t tid, bool with_data,
			    void (*visit)(void *context, struct dw_mmap_record *), void *context)
{
	g_autofree char *maps = dw_proc_read(tid, "maps", NULL);
	struct dw_mmap_record record = { 0 };

	for (char *rest = maps, *line; (line = strsep(&rest, "\n"));) {
		char permissions[5];
		unsigned major, minor;
		uint64_t end;
		int path_at;

		/* NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers */
		if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n",
			   &record.start, &end, permissions, &record.file_offset, &major, &minor,
			   &record.inode, &path_at) != 7 ||
		    (permissions[2] != 'x' && !with_data))
			continue;
		record.is_executable = permissions[2] == 'x';
		record.size_bytes = end - record.start;
		record.device = makedev(major, minor);
		/* perf's name for memory without a file. */
		g_strlcpy(record.path, line[path_at] ? line + path_at : "//anon",
			  sizeof(record.path));
		visit(context, &record);
	}
}

GStrv dw_split_args(const char *bytes, size_t size)
{
	g_autoptr(GStrvBuilder) args = g_strv_builder_new();

	for (size_t at = 0; at < size;) {
		g_autofree char *arg = g_strndup(bytes + at, strnlen(bytes + at, size - at));

		g_strv_builder_add(args, arg);
		at += strlen(arg) + 1;
	}
	return g_strv_builder_end(args);
}

GStrv dw_proc_args(uint32_t tid)
{
	gsize size = 0;
	g_autofree char *bytes = dw_proc_read(tid, "cmdline", &size);

	return dw_split_args(bytes, bytes ? size : 0);
}

char *dw_proc_executable(uint32_t tid)
{
	g_autofree char *link = g_strdup_printf("/proc/%u/exe", tid);
	char *path = g_file_read_link(link, NULL);

	if (!path)
		return g_strdup("");
	dw_strip_deleted(path);
	return path;
}

static bool has_memory(uint32_t tid)
{
	g_autofree char *executable = dw_proc_executable(tid);

	return *executable;
}

uint32_t dw_proc_living_thread(uint32_t pid)
{
	g_autoptr(GArray) tids = has_memory(pid) ? NULL : dw_proc_threads(pid);

	for (guint i = 0; tids && i < tids->len; i++) {
		if (has_memory(g_array_index(tids, uint32_t, i)))
			return g_array_index(tids, uint32_t, i);
	}
	return pid;
}
