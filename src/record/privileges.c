#include "record/privileges.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.h"
#include "record/tasks/procfs.h"

/* The inode of the machine's own user namespace. */
#define FIRST_USER_NAMESPACE 0xeffffffdU

struct capabilities {
	struct __user_cap_data_struct words[_LINUX_CAPABILITY_U32S_3];
};

/* `call` is capget or capset. */
static bool exchange(long call, struct capabilities *capabilities)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };

	return syscall(call, &header, capabilities->words) == 0;
}

static bool is_in_user_namespace(void)
{
	struct stat status;

	return stat("/proc/self/ns/user", &status) == 0 && status.st_ino != FIRST_USER_NAMESPACE;
}

bool dw_has_capability(unsigned capability)
{
	struct capabilities ours = { 0 };

	return exchange(SYS_capget, &ours) &&
	       (ours.words[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability)) &&
	       !is_in_user_namespace();
}

struct dw_error *dw_check_not_set_id(void)
{
	if (getuid() == geteuid() && getgid() == getegid())
		return NULL;

	g_autofree char *program = dw_proc_executable((uint32_t)getpid());
	g_autofree char *command =
		dw_command_line((const char *[]){ "sudo", "chmod", "ug-s", program, NULL });

	return dw_error_new("dwell does not run set-uid or set-gid, which would let anyone run and "
			    "write as another user; undo that with: %s",
			    command);
}

bool dw_may_load_bpf(void)
{
	return dw_has_capability(CAP_SYS_ADMIN) ||
	       (dw_has_capability(CAP_BPF) && dw_has_capability(CAP_PERFMON));
}

bool dw_may_watch_all(void)
{
	return dw_has_capability(CAP_SYS_PTRACE);
}

struct dw_error *dw_check_may_watch(uint32_t pid)
{
	g_autoptr(GArray) tids = dw_may_watch_all() ? NULL : dw_proc_threads(pid);

	/* Each thread has credentials of its own. */
	for (guint i = 0; tids && i < tids->len; i++) {
		if (!dw_proc_may_inspect(g_array_index(tids, uint32_t, i)))
			return dw_error_new("you may not inspect process %u: it is another user's, "
					    "or is set-id, or has privileges or has made itself "
					    "undumpable; run dwell with sudo",
					    pid);
	}
	return NULL;
}

bool dw_drop_all_capabilities(void)
{
	return exchange(SYS_capset, &(struct capabilities){ 0 });
}

/* The kernel still shows what we were started with. */
static void restore_environment(void)
{
	gsize size = 0;
	g_autofree char *bytes = dw_proc_read((uint32_t)getpid(), "environ", &size);
	g_auto(GStrv) variables = dw_split_args(bytes, bytes ? size : 0);

	for (char **variable = variables; *variable; variable++) {
		char *value = *variable, *name = strsep(&value, "=");

		if (value)
			setenv(name, value, false);
	}
}

void dw_shed_privileges(void)
{
	static const unsigned granted[] = { CAP_BPF, CAP_PERFMON, CAP_SYS_ADMIN, CAP_SYSLOG,
					    CAP_SYS_PTRACE };
	struct capabilities ours = { 0 };

	if (getuid() == 0 || is_in_user_namespace() || !exchange(SYS_capget, &ours))
		return;
	/* An ambient one goes with its inheritable one. */
	for (size_t i = 0; i < G_N_ELEMENTS(granted); i++)
		ours.words[CAP_TO_INDEX(granted[i])].inheritable &= ~CAP_TO_MASK(granted[i]);
	for (size_t i = 0; i < G_N_ELEMENTS(ours.words); i++)
		ours.words[i].effective = ours.words[i].permitted &= ours.words[i].inheritable;
	if (exchange(SYS_capset, &ours) && getauxval(AT_SECURE) && prctl(PR_SET_DUMPABLE, 1) == 0)
		restore_environment();
}
