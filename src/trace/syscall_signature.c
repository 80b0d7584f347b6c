#include "trace/syscall_signature.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

/* Sorted by name. */
/* clang-format off */
static const struct signature {
	const char *name, *letters;
} signatures[] = {
	{ "_sysctl", "p" }, { "accept", "fpp" }, { "accept4", "fppT" }, { "access", "sA" },
	{ "acct", "s" }, { "add_key", "pppui" }, { "adjtimex", "p" }, { "alarm", "i" },
	{ "arch_prctl", "xp" }, { "bind", "fpu" }, { "bpf", "ipu" }, { "brk", "p" },
	{ "capget", "pp" }, { "capset", "pp" }, { "chdir", "s" }, { "chmod", "sm" },
	{ "chown", "sii" }, { "chroot", "s" }, { "clock_adjtime", "ip" }, { "clock_getres", "kp" },
	{ "clock_gettime", "kp" }, { "clock_nanosleep", "kxpp" }, { "clock_settime", "kp" },
	{ "clone", "Cpppp" }, { "clone3", "pu" }, { "close", "f" }, { "close_range", "iix" },
	{ "connect", "fpu" }, { "copy_file_range", "fpfpux" }, { "creat", "sm" },
	{ "delete_module", "px" }, { "dup", "f" }, { "dup2", "ff" }, { "dup3", "ffO" },
	{ "epoll_create", "i" }, { "epoll_create1", "O" }, { "epoll_ctl", "fifp" },
	{ "epoll_pwait", "fpiipu" }, { "epoll_pwait2", "fpippu" }, { "epoll_wait", "fpii" },
	{ "eventfd", "i" }, { "eventfd2", "ix" }, { "execve", "spp" }, { "execveat", "dsppa" },
	{ "exit", "i" }, { "exit_group", "i" }, { "faccessat", "dsA" }, { "faccessat2", "dsAa" },
	{ "fadvise64", "flli" }, { "fallocate", "fxll" }, { "fanotify_init", "xx" },
	{ "fanotify_mark", "fxxds" }, { "fchdir", "f" }, { "fchmod", "fm" }, { "fchmodat", "dsm" },
	{ "fchmodat2", "dsma" }, { "fchown", "fii" }, { "fchownat", "dsiia" }, { "fcntl", "fcx" },
	{ "fdatasync", "f" }, { "fgetxattr", "fppu" }, { "finit_module", "fpx" },
	{ "flistxattr", "fpu" }, { "flock", "fi" }, { "fork", "" }, { "fremovexattr", "fp" },
	{ "fsconfig", "fippi" }, { "fsetxattr", "fppux" }, { "fsmount", "fxx" }, { "fsopen", "px" },
	{ "fspick", "dsx" }, { "fstat", "fp" }, { "fstatfs", "fp" }, { "fsync", "f" },
	{ "ftruncate", "fl" }, { "futex", "pFippx" }, { "futex_waitv", "puxpi" },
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
	{ "link", "ss" }, { "linkat", "dsdsa" }, { "listen", "fi" }, { "listxattr", "spu" },
	{ "llistxattr", "spu" }, { "lremovexattr", "sp" }, { "lseek", "flw" },
	{ "lsetxattr", "sppux" }, { "lstat", "sp" }, { "madvise", "puV" }, { "mbind", "puipux" },
	{ "membarrier", "ixi" }, { "memfd_create", "px" }, { "memfd_secret", "x" },
	{ "migrate_pages", "iupp" }, { "mincore", "pup" }, { "mkdir", "sm" }, { "mkdirat", "dsm" },
	{ "mknod", "smx" }, { "mknodat", "dsmx" }, { "mlock", "pu" }, { "mlock2", "pux" },
	{ "mlockall", "x" }, { "mmap", "puPMfl" }, { "modify_ldt", "ipu" }, { "mount", "pspxp" },
	{ "mount_setattr", "dsxpu" }, { "move_mount", "dsdsx" }, { "move_pages", "iupppx" },
	{ "mprotect", "puP" }, { "mq_getsetattr", "fpp" }, { "mq_notify", "fp" },
	{ "mq_open", "pomp" }, { "mq_timedreceive", "fpupp" }, { "mq_timedsend", "fpuup" },
	{ "mq_unlink", "p" }, { "mremap", "puuRp" }, { "msgctl", "iip" }, { "msgget", "ix" },
	{ "msgrcv", "ipulx" }, { "msgsnd", "ipux" }, { "msync", "pux" }, { "munlock", "pu" },
	{ "munlockall", "" }, { "munmap", "pu" }, { "name_to_handle_at", "dsppx" },
	{ "nanosleep", "pp" }, { "newfstatat", "dspa" }, { "open", "som" },
	{ "open_by_handle_at", "fpo" }, { "open_tree", "dsx" }, { "openat", "dsom" },
	{ "openat2", "dspu" }, { "pause", "" }, { "perf_event_open", "piifx" },
	{ "personality", "x" }, { "pidfd_getfd", "fix" }, { "pidfd_open", "ix" },
	{ "pidfd_send_signal", "fSpx" }, { "pipe", "p" }, { "pipe2", "pO" }, { "pivot_root", "ss" },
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
	{ "rt_sigpending", "pu" }, { "rt_sigprocmask", "hppu" }, { "rt_sigqueueinfo", "iSp" },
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
	{ "sethostname", "pu" }, { "setitimer", "ipp" }, { "setns", "fC" }, { "setpgid", "ii" },
	{ "setpriority", "iii" }, { "setregid", "ii" }, { "setresgid", "iii" },
	{ "setresuid", "iii" }, { "setreuid", "ii" }, { "setrlimit", "ip" }, { "setsid", "" },
	{ "setsockopt", "fiipu" }, { "settimeofday", "pp" }, { "setuid", "i" },
	{ "setxattr", "sppux" }, { "shmat", "ipx" }, { "shmctl", "iip" }, { "shmdt", "p" },
	{ "shmget", "iux" }, { "shutdown", "fi" }, { "sigaltstack", "pp" }, { "signalfd", "fpu" },
	{ "signalfd4", "fpux" }, { "socket", "DTi" }, { "socketpair", "DTip" },
	{ "splice", "fpfpux" }, { "stat", "sp" }, { "statfs", "sp" }, { "statx", "dsaxp" },
	{ "swapoff", "s" }, { "swapon", "sx" }, { "symlink", "ss" }, { "symlinkat", "sds" },
	{ "sync", "" }, { "sync_file_range", "fllx" }, { "syncfs", "f" }, { "sysinfo", "p" },
	{ "syslog", "ipi" }, { "tee", "ffux" }, { "tgkill", "iiS" }, { "time", "p" },
	{ "timer_create", "kpp" }, { "timer_delete", "i" }, { "timer_getoverrun", "i" },
	{ "timer_gettime", "ip" }, { "timer_settime", "ixpp" }, { "timerfd_create", "kO" },
	{ "timerfd_gettime", "fp" }, { "timerfd_settime", "fxpp" }, { "times", "p" },
	{ "tkill", "iS" }, { "truncate", "sl" }, { "umask", "m" }, { "umount2", "sx" },
	{ "uname", "p" }, { "unlink", "s" }, { "unlinkat", "dsU" }, { "unshare", "C" },
	{ "userfaultfd", "x" }, { "ustat", "ip" }, { "utime", "sp" }, { "utimensat", "dspa" },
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
