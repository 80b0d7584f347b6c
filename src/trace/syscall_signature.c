#include "trace/syscall_signature.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

/* Sorted by name. */
/* clang-format off */
static const struct signature {
	const char *name, *letters;
} signatures[] = {
	{ "_sysctl", "p" }, { "accept", "fpp" }, { "accept4", "fppx" }, { "access", "sx" },
	{ "acct", "s" }, { "add_key", "pppui" }, { "adjtimex", "p" }, { "alarm", "i" },
	{ "arch_prctl", "xp" }, { "bind", "fpu" }, { "bpf", "ipu" }, { "brk", "p" },
	{ "capget", "pp" }, { "capset", "pp" }, { "chdir", "s" }, { "chmod", "sm" },
	{ "chown", "sii" }, { "chroot", "s" }, { "clock_adjtime", "ip" }, { "clock_getres", "ip" },
	{ "clock_gettime", "ip" }, { "clock_nanosleep", "ixpp" }, { "clock_settime", "ip" },
	{ "clone", "xpppp" }, { "clone3", "pu" }, { "close", "f" }, { "close_range", "iix" },
	{ "connect", "fpu" }, { "copy_file_range", "fpfpux" }, { "creat", "sm" },
	{ "delete_module", "px" }, { "dup", "f" }, { "dup2", "ff" }, { "dup3", "ffx" },
	{ "epoll_create", "i" }, { "epoll_create1", "x" }, { "epoll_ctl", "fifp" },
	{ "epoll_pwait", "fpiipu" }, { "epoll_pwait2", "fpippu" }, { "epoll_wait", "fpii" },
	{ "eventfd", "i" }, { "eventfd2", "ix" }, { "execve", "spp" }, { "execveat", "dsppx" },
	{ "exit", "i" }, { "exit_group", "i" }, { "faccessat", "dsx" }, { "faccessat2", "dsxx" },
	{ "fadvise64", "flli" }, { "fallocate", "fxll" }, { "fanotify_init", "xx" },
	{ "fanotify_mark", "fxxds" }, { "fchdir", "f" }, { "fchmod", "fm" }, { "fchmodat", "dsm" },
	{ "fchmodat2", "dsmx" }, { "fchown", "fii" }, { "fchownat", "dsiix" }, { "fcntl", "fix" },
	{ "fdatasync", "f" }, { "fgetxattr", "fppu" }, { "finit_module", "fpx" },
	{ "flistxattr", "fpu" }, { "flock", "fi" }, { "fork", "" }, { "fremovexattr", "fp" },
	{ "fsconfig", "fippi" }, { "fsetxattr", "fppux" }, { "fsmount", "fxx" }, { "fsopen", "px" },
	{ "fspick", "dsx" }, { "fstat", "fp" }, { "fstatfs", "fp" }, { "fsync", "f" },
	{ "ftruncate", "fl" }, { "futex", "pxippx" }, { "futex_waitv", "puxpi" },
	{ "futimesat", "dsp" }, { "get_mempolicy", "ppupx" }, { "get_robust_list", "ipp" },
	{ "getcpu", "ppp" }, { "getcwd", "pu" }, { "getdents", "fpu" }, { "getdents64", "fpu" },
	{ "getegid", "" }, { "geteuid", "" }, { "getgid", "" }, { "getgroups", "ip" },
	{ "getitimer", "ip" }, { "getpeername", "fpp" }, { "getpgid", "i" }, { "getpgrp", "" },
	{ "getpid", "" }, { "getppid", "" }, { "getpriority", "ii" }, { "getrandom", "pux" },
	{ "getresgid", "ppp" }, { "getresuid", "ppp" }, { "getrlimit", "ip" },
	{ "getrusage", "ip" }, { "getsid", "i" }, { "getsockname", "fpp" },
	{ "getsockopt", "fiipp" }, { "gettid", "" }, { "gettimeofday", "pp" }, { "getuid", "" },
	{ "getxattr", "sppu" }, { "init_module", "pup" }, { "inotify_add_watch", "fsx" },
	{ "inotify_init", "" }, { "inotify_init1", "x" }, { "inotify_rm_watch", "fi" },
	{ "io_cancel", "ppp" }, { "io_destroy", "p" }, { "io_getevents", "pllpp" },
	{ "io_pgetevents", "pllppp" }, { "io_setup", "ip" }, { "io_submit", "plp" },
	{ "io_uring_enter", "fuuxpu" }, { "io_uring_register", "fupu" }, { "io_uring_setup", "ip" },
	{ "ioctl", "fxx" }, { "ioperm", "uui" }, { "iopl", "i" }, { "ioprio_get", "ii" },
	{ "ioprio_set", "iii" }, { "kcmp", "iiiuu" }, { "kexec_file_load", "ffupx" },
	{ "kexec_load", "uupx" }, { "keyctl", "ixxxx" }, { "kill", "iS" },
	{ "landlock_add_rule", "fipx" }, { "landlock_create_ruleset", "pux" },
	{ "landlock_restrict_self", "fx" }, { "lchown", "sii" }, { "lgetxattr", "sppu" },
	{ "link", "ss" }, { "linkat", "dsdsx" }, { "listen", "fi" }, { "listxattr", "spu" },
	{ "llistxattr", "spu" }, { "lremovexattr", "sp" }, { "lseek", "fli" },
	{ "lsetxattr", "sppux" }, { "lstat", "sp" }, { "madvise", "pui" }, { "mbind", "puipux" },
	{ "membarrier", "ixi" }, { "memfd_create", "px" }, { "memfd_secret", "x" },
	{ "migrate_pages", "iupp" }, { "mincore", "pup" }, { "mkdir", "sm" }, { "mkdirat", "dsm" },
	{ "mknod", "smx" }, { "mknodat", "dsmx" }, { "mlock", "pu" }, { "mlock2", "pux" },
	{ "mlockall", "x" }, { "mmap", "puPMfl" }, { "modify_ldt", "ipu" }, { "mount", "pspxp" },
	{ "mount_setattr", "dsxpu" }, { "move_mount", "dsdsx" }, { "move_pages", "iupppx" },
	{ "mprotect", "puP" }, { "mq_getsetattr", "fpp" }, { "mq_notify", "fp" },
	{ "mq_open", "pomp" }, { "mq_timedreceive", "fpupp" }, { "mq_timedsend", "fpuup" },
	{ "mq_unlink", "p" }, { "mremap", "puuxp" }, { "msgctl", "iip" }, { "msgget", "ix" },
	{ "msgrcv", "ipulx" }, { "msgsnd", "ipux" }, { "msync", "pux" }, { "munlock", "pu" },
	{ "munlockall", "" }, { "munmap", "pu" }, { "name_to_handle_at", "dsppx" },
	{ "nanosleep", "pp" }, { "newfstatat", "dspx" }, { "open", "som" },
	{ "open_by_handle_at", "fpo" }, { "open_tree", "dsx" }, { "openat", "dsom" },
	{ "openat2", "dspu" }, { "pause", "" }, { "perf_event_open", "piifx" },
	{ "personality", "x" }, { "pidfd_getfd", "fix" }, { "pidfd_open", "ix" },
	{ "pidfd_send_signal", "fSpx" }, { "pipe", "p" }, { "pipe2", "px" }, { "pivot_root", "ss" },
	{ "pkey_alloc", "xx" }, { "pkey_free", "i" }, { "pkey_mprotect", "puPi" },
	{ "poll", "pui" }, { "ppoll", "puppu" }, { "prctl", "ixxxx" }, { "pread64", "fpul" },
	{ "preadv", "fpul" }, { "preadv2", "fpullx" }, { "prlimit64", "iipp" },
	{ "process_madvise", "fpuix" }, { "process_mrelease", "fx" },
	{ "process_vm_readv", "ipupux" }, { "process_vm_writev", "ipupux" },
	{ "pselect6", "ippppp" }, { "ptrace", "iipp" }, { "pwrite64", "fpul" },
	{ "pwritev", "fpul" }, { "pwritev2", "fpullx" }, { "quotactl", "xpip" },
	{ "quotactl_fd", "fxip" }, { "read", "fpu" }, { "readahead", "flu" }, { "readlink", "spu" },
	{ "readlinkat", "dspu" }, { "readv", "fpu" }, { "reboot", "xxxp" },
	{ "recvfrom", "fpuxpp" }, { "recvmmsg", "fpuxp" }, { "recvmsg", "fpx" },
	{ "remap_file_pages", "puxux" }, { "removexattr", "sp" }, { "rename", "ss" },
	{ "renameat", "dsds" }, { "renameat2", "dsdsx" }, { "request_key", "pppi" },
	{ "restart_syscall", "" }, { "rmdir", "s" }, { "rseq", "puxx" }, { "rt_sigaction", "Sppu" },
	{ "rt_sigpending", "pu" }, { "rt_sigprocmask", "ippu" }, { "rt_sigqueueinfo", "iSp" },
	{ "rt_sigreturn", "" }, { "rt_sigsuspend", "pu" }, { "rt_sigtimedwait", "pppu" },
	{ "rt_tgsigqueueinfo", "iiSp" }, { "sched_get_priority_max", "i" },
	{ "sched_get_priority_min", "i" }, { "sched_getaffinity", "iup" },
	{ "sched_getattr", "ipux" }, { "sched_getparam", "ip" }, { "sched_getscheduler", "i" },
	{ "sched_rr_get_interval", "ip" }, { "sched_setaffinity", "iup" },
	{ "sched_setattr", "ipx" }, { "sched_setparam", "ip" }, { "sched_setscheduler", "iip" },
	{ "sched_yield", "" }, { "seccomp", "iip" }, { "select", "ipppp" }, { "semctl", "iiix" },
	{ "semget", "iix" }, { "semop", "ipu" }, { "semtimedop", "ipup" }, { "sendfile", "ffpu" },
	{ "sendmmsg", "fpux" }, { "sendmsg", "fpx" }, { "sendto", "fpuxpu" },
	{ "set_mempolicy", "ipu" }, { "set_mempolicy_home_node", "puux" },
	{ "set_robust_list", "pu" }, { "set_tid_address", "p" }, { "setdomainname", "pu" },
	{ "setfsgid", "i" }, { "setfsuid", "i" }, { "setgid", "i" }, { "setgroups", "ip" },
	{ "sethostname", "pu" }, { "setitimer", "ipp" }, { "setns", "fx" }, { "setpgid", "ii" },
	{ "setpriority", "iii" }, { "setregid", "ii" }, { "setresgid", "iii" },
	{ "setresuid", "iii" }, { "setreuid", "ii" }, { "setrlimit", "ip" }, { "setsid", "" },
	{ "setsockopt", "fiipu" }, { "settimeofday", "pp" }, { "setuid", "i" },
	{ "setxattr", "sppux" }, { "shmat", "ipx" }, { "shmctl", "iip" }, { "shmdt", "p" },
	{ "shmget", "iux" }, { "shutdown", "fi" }, { "sigaltstack", "pp" }, { "signalfd", "fpu" },
	{ "signalfd4", "fpux" }, { "socket", "ixi" }, { "socketpair", "ixip" },
	{ "splice", "fpfpux" }, { "stat", "sp" }, { "statfs", "sp" }, { "statx", "dsxxp" },
	{ "swapoff", "s" }, { "swapon", "sx" }, { "symlink", "ss" }, { "symlinkat", "sds" },
	{ "sync", "" }, { "sync_file_range", "fllx" }, { "syncfs", "f" }, { "sysinfo", "p" },
	{ "syslog", "ipi" }, { "tee", "ffux" }, { "tgkill", "iiS" }, { "time", "p" },
	{ "timer_create", "ipp" }, { "timer_delete", "i" }, { "timer_getoverrun", "i" },
	{ "timer_gettime", "ip" }, { "timer_settime", "ixpp" }, { "timerfd_create", "ix" },
	{ "timerfd_gettime", "fp" }, { "timerfd_settime", "fxpp" }, { "times", "p" },
	{ "tkill", "iS" }, { "truncate", "sl" }, { "umask", "m" }, { "umount2", "sx" },
	{ "uname", "p" }, { "unlink", "s" }, { "unlinkat", "dsx" }, { "unshare", "x" },
	{ "userfaultfd", "x" }, { "ustat", "ip" }, { "utime", "sp" }, { "utimensat", "dspx" },
	{ "utimes", "sp" }, { "vfork", "" }, { "vhangup", "" }, { "vmsplice", "fpux" },
	{ "wait4", "ipxp" }, { "waitid", "iipxp" }, { "write", "fpu" }, { "writev", "fpu" },
};
/* clang-format on */

static int compare_name(const void *name, const void *signature)
{
	return strcmp(name, ((const struct signature *)signature)->name);
}

const char *dw_syscall_signature(const char *name)
{
	const struct signature *found = bsearch(name, signatures, G_N_ELEMENTS(signatures),
						sizeof(*signatures), compare_name);

	return found ? found->letters : NULL;
}
