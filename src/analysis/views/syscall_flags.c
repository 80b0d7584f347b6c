#include "analysis/views/syscall_flags.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

/* It applies where the bits under the mask have the value. A list ends at a NULL name. */
struct flag {
	const char *name;
	uint32_t value, mask;
};

/* clang-format off */
#define BIT(name) { #name, name, name }
#define FIELD(name, mask) { #name, name, mask }
#define VALUE(name) { #name, name, UINT32_MAX }

/* O_SYNC includes O_DSYNC, and O_TMPFILE O_DIRECTORY. The C library defines O_LARGEFILE as 0. */
static const struct flag open_flags[] = {
	FIELD(O_RDONLY, O_ACCMODE), FIELD(O_WRONLY, O_ACCMODE), FIELD(O_RDWR, O_ACCMODE),
	BIT(O_CREAT), BIT(O_EXCL), BIT(O_NOCTTY), BIT(O_TRUNC), BIT(O_APPEND), BIT(O_NONBLOCK),
	BIT(O_SYNC), BIT(O_DSYNC), BIT(O_DIRECT), { "O_LARGEFILE", 0100000, 0100000 },
	BIT(O_NOFOLLOW), BIT(O_NOATIME), BIT(O_CLOEXEC), BIT(O_PATH), BIT(O_TMPFILE),
	BIT(O_DIRECTORY), BIT(O_ASYNC), { 0 },
};

static const struct flag descriptor_flags[] = {
	BIT(O_NONBLOCK), BIT(O_DIRECT), BIT(O_CLOEXEC), { 0 },
};

static const struct flag protections[] = {
	VALUE(PROT_NONE), BIT(PROT_READ), BIT(PROT_WRITE), BIT(PROT_EXEC), BIT(PROT_GROWSDOWN), { 0 },
};

static const struct flag mmap_flags[] = {
	FIELD(MAP_SHARED, MAP_TYPE), FIELD(MAP_PRIVATE, MAP_TYPE),
	FIELD(MAP_SHARED_VALIDATE, MAP_TYPE), BIT(MAP_FIXED), BIT(MAP_ANONYMOUS), BIT(MAP_NORESERVE),
	BIT(MAP_POPULATE), BIT(MAP_NONBLOCK), BIT(MAP_GROWSDOWN), BIT(MAP_DENYWRITE),
	BIT(MAP_LOCKED), BIT(MAP_STACK), BIT(MAP_HUGETLB), BIT(MAP_SYNC), BIT(MAP_FIXED_NOREPLACE),
	{ 0 },
};

static const struct flag mremap_flags[] = {
	BIT(MREMAP_MAYMOVE), BIT(MREMAP_FIXED), BIT(MREMAP_DONTUNMAP), { 0 },
};

static const struct flag advice[] = {
	VALUE(MADV_NORMAL), VALUE(MADV_RANDOM), VALUE(MADV_SEQUENTIAL), VALUE(MADV_WILLNEED),
	VALUE(MADV_DONTNEED), VALUE(MADV_FREE), VALUE(MADV_REMOVE), VALUE(MADV_DONTFORK),
	VALUE(MADV_HUGEPAGE), VALUE(MADV_NOHUGEPAGE), VALUE(MADV_DONTDUMP), VALUE(MADV_COLD),
	VALUE(MADV_PAGEOUT), { 0 },
};

static const struct flag access_modes[] = { VALUE(F_OK), BIT(R_OK), BIT(W_OK), BIT(X_OK), { 0 } };

static const struct flag path_flags[] = {
	BIT(AT_SYMLINK_NOFOLLOW), BIT(AT_SYMLINK_FOLLOW), BIT(AT_NO_AUTOMOUNT), BIT(AT_EMPTY_PATH),
	{ 0 },
};

static const struct flag unlink_flags[] = { BIT(AT_REMOVEDIR), { 0 } };

static const struct flag seek_origins[] = {
	VALUE(SEEK_SET), VALUE(SEEK_CUR), VALUE(SEEK_END), VALUE(SEEK_DATA), VALUE(SEEK_HOLE), { 0 },
};

static const struct flag fcntl_commands[] = {
	VALUE(F_DUPFD), VALUE(F_GETFD), VALUE(F_SETFD), VALUE(F_GETFL), VALUE(F_SETFL),
	VALUE(F_GETLK), VALUE(F_SETLK), VALUE(F_SETLKW), VALUE(F_OFD_GETLK), VALUE(F_OFD_SETLK),
	VALUE(F_OFD_SETLKW), VALUE(F_DUPFD_CLOEXEC), VALUE(F_SETPIPE_SZ), VALUE(F_GETPIPE_SZ),
	VALUE(F_ADD_SEALS), { 0 },
};

#define FUTEX(name) { #name, name, (uint32_t)FUTEX_CMD_MASK }

static const struct flag futex_operations[] = {
	FUTEX(FUTEX_WAIT), FUTEX(FUTEX_WAKE), FUTEX(FUTEX_REQUEUE), FUTEX(FUTEX_CMP_REQUEUE),
	FUTEX(FUTEX_WAKE_OP), FUTEX(FUTEX_LOCK_PI), FUTEX(FUTEX_UNLOCK_PI), FUTEX(FUTEX_WAIT_BITSET),
	FUTEX(FUTEX_WAKE_BITSET), BIT(FUTEX_PRIVATE_FLAG), BIT(FUTEX_CLOCK_REALTIME), { 0 },
};

static const struct flag clone_flags[] = {
	BIT(CLONE_VM), BIT(CLONE_FS), BIT(CLONE_FILES), BIT(CLONE_SIGHAND), BIT(CLONE_PIDFD),
	BIT(CLONE_VFORK), BIT(CLONE_PARENT), BIT(CLONE_THREAD), BIT(CLONE_NEWNS), BIT(CLONE_SYSVSEM),
	BIT(CLONE_SETTLS), BIT(CLONE_PARENT_SETTID), BIT(CLONE_CHILD_CLEARTID),
	BIT(CLONE_CHILD_SETTID), BIT(CLONE_NEWCGROUP), BIT(CLONE_NEWUTS), BIT(CLONE_NEWIPC),
	BIT(CLONE_NEWUSER), BIT(CLONE_NEWPID), BIT(CLONE_NEWNET), FIELD(SIGCHLD, CSIGNAL), { 0 },
};

static const struct flag socket_domains[] = {
	VALUE(AF_UNIX), VALUE(AF_INET), VALUE(AF_INET6), VALUE(AF_NETLINK), VALUE(AF_PACKET), { 0 },
};

static const struct flag socket_types[] = {
	FIELD(SOCK_STREAM, 0xf), FIELD(SOCK_DGRAM, 0xf), FIELD(SOCK_RAW, 0xf),
	FIELD(SOCK_SEQPACKET, 0xf), BIT(SOCK_CLOEXEC), BIT(SOCK_NONBLOCK), { 0 },
};

static const struct flag clocks[] = {
	VALUE(CLOCK_REALTIME), VALUE(CLOCK_MONOTONIC), VALUE(CLOCK_PROCESS_CPUTIME_ID),
	VALUE(CLOCK_THREAD_CPUTIME_ID), VALUE(CLOCK_MONOTONIC_RAW), VALUE(CLOCK_BOOTTIME), { 0 },
};

static const struct flag mask_changes[] = {
	VALUE(SIG_BLOCK), VALUE(SIG_UNBLOCK), VALUE(SIG_SETMASK), { 0 },
};

static const struct flag *const flags_by_letter[UINT8_MAX + 1] = {
	['o'] = open_flags,     ['O'] = descriptor_flags, ['P'] = protections,
	['M'] = mmap_flags,     ['R'] = mremap_flags,     ['V'] = advice,
	['A'] = access_modes,   ['a'] = path_flags,       ['U'] = unlink_flags,
	['w'] = seek_origins,   ['c'] = fcntl_commands,   ['F'] = futex_operations,
	['C'] = clone_flags,    ['D'] = socket_domains,   ['T'] = socket_types,
	['k'] = clocks,         ['h'] = mask_changes,
};
/* clang-format on */

bool dw_append_flags(GString *out, char letter, uint32_t value)
{
	const struct flag *flag = flags_by_letter[(uint8_t)letter];
	const char *separator = "";
	uint32_t named = 0;

	if (!flag)
		return false;
	for (; flag->name; flag++) {
		if ((named & flag->mask) || (value & flag->mask) != flag->value)
			continue;
		g_string_append(g_string_append(out, separator), flag->name);
		named |= flag->mask;
		separator = "|";
	}
	if ((value & ~named) || !named)
		g_string_append_printf(out, "%s%#x", separator, value & ~named);
	return true;
}
