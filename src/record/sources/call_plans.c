#include "record/sources/call_plans.h"

#include <asm/unistd_64.h>
#include <string.h>

#include "base/text.h"
#include "record/sources/syscall_names.h"
#include "trace/event.h"
#include "trace/syscall_signature.h"

bool dw_file_call_of(long number, struct dw_file_call *out)
{
	/* clang-format off */
	switch (number) {
	case __NR_open: case __NR_openat: case __NR_openat2: case __NR_creat:
		*out = (struct dw_file_call){ DW_FILE_OPEN };
		return true;
	case __NR_close:
		*out = (struct dw_file_call){ DW_FILE_CLOSE };
		return true;
	case __NR_read: case __NR_readv: case __NR_pread64: case __NR_preadv: case __NR_preadv2:
		*out = (struct dw_file_call){ DW_FILE_READ };
		return true;
	case __NR_write: case __NR_writev: case __NR_pwrite64: case __NR_pwritev: case __NR_pwritev2:
		*out = (struct dw_file_call){ DW_FILE_WRITE };
		return true;
	case __NR_sendfile: case __NR_copy_file_range: case __NR_splice:
		*out = (struct dw_file_call){ DW_FILE_READ, .copies = true };
		return true;
	case __NR_fsync: case __NR_fdatasync: case __NR_sync_file_range: case __NR_syncfs:
		*out = (struct dw_file_call){ DW_FILE_SYNC };
		return true;
	case __NR_stat: case __NR_lstat: case __NR_fstat: case __NR_newfstatat: case __NR_statx:
		*out = (struct dw_file_call){ DW_FILE_STAT };
		return true;
	default:
		return false;
	}
	/* clang-format on */
}

/* Paths for any event; descriptors, which cost more, only for a filesystem event. */
static void plan_files(struct dw_call_plan *plan, const char *signature)
{
	bool wants_descriptors =
		(plan->flags & DW_PLAN_FILESYSTEM) && !(plan->flags & DW_PLAN_CLOSES);
	size_t count = 0;

	for (uint8_t i = 0; signature && signature[i] && count < G_N_ELEMENTS(plan->files); i++) {
		bool has_directory = i > 0 && signature[i - 1] == 'd';

		if (signature[i] == 's')
			plan->files[count++] = (struct dw_file_plan){
				has_directory ? DW_FILE_BY_PATH_AT : DW_FILE_BY_PATH, i
			};
		else if (signature[i] == 'f' && wants_descriptors)
			plan->files[count++] = (struct dw_file_plan){ DW_FILE_BY_FD, i };
	}
}

static void plan_call(struct dw_call_plan *plan, long number, unsigned sources)
{
	struct dw_file_call file_call;

	if ((sources & DW_SOURCE_FILESYSTEM) && dw_file_call_of(number, &file_call))
		plan->flags |= DW_PLAN_FILESYSTEM |
			       (file_call.operation == DW_FILE_OPEN ? DW_PLAN_OPENS : 0) |
			       (file_call.operation == DW_FILE_CLOSE ? DW_PLAN_CLOSES : 0);
	if (!plan->flags)
		return;
	if (number == __NR_execve || number == __NR_execveat || number == __NR_exit ||
	    number == __NR_exit_group)
		plan->flags |= DW_PLAN_NO_RETURN;
	plan_files(plan, dw_syscall_signature(dw_syscall_name(number).text));

	/* The only one whose output comes first. */
	if (number == __NR_sendfile) {
		struct dw_file_plan output = plan->files[0];

		plan->files[0] = plan->files[1];
		plan->files[1] = output;
	}
}

static struct dw_error *choose_calls(const char *list, struct dw_call_plan *plans)
{
	g_auto(GStrv) names = g_strsplit(*list ? list : ",", ",", -1);

	for (char **name = names; *name; name++) {
		long number = 0;

		while (number < DW_CALL_PLANS - 1 &&
		       g_ascii_strcasecmp(g_strstrip(*name), dw_syscall_name(number).text))
			number++;
		if (number == DW_CALL_PLANS - 1)
			return dw_error_new(
				"unknown syscall '%s'; use the kernel's names, such as "
				"openat,newfstatat,pread64, which 'man 2 syscalls' lists",
				*name);
		plans[number].flags = DW_PLAN_SYSCALL;
	}
	return NULL;
}

struct dw_error *dw_plan_calls(unsigned sources, const char *names,
			       struct dw_call_plan plans[DW_CALL_PLANS])
{
	memset(plans, 0, DW_CALL_PLANS * sizeof(*plans));
	if (names)
		DW_TRY(choose_calls(names, plans));
	for (long number = 0; number < DW_CALL_PLANS; number++) {
		if (!names && (sources & DW_SOURCE_SYSCALL))
			plans[number].flags = DW_PLAN_SYSCALL;
		plan_call(&plans[number], number, sources);
	}
	return NULL;
}
