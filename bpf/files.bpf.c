/* Describes files and sockets to the recorder, once each, so that records can name them by a key.
 */
#include "bpf/common.h"
#include "bpf/kernel_files.h"

#include <bpf/bpf_endian.h>

#define MAX_PATH_DEPTH 512
#define MAX_COMPONENT_BYTES 256
#define DESCRIBED_KEYS 65536

/*
 * Keys that the recorder knows, by their hash. All CPUs share it, and it outnumbers a server's
 * sockets, or nearly every wait would take the control ring's lock.
 */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, DESCRIBED_KEYS);
	__type(key, __u32);
	__type(value, __u64);
} described_files SEC(".maps");

__noinline int find_file(__u64 task_address, int fd, __u64 *file)
{
	struct task_struct *task = (struct task_struct *)task_address;
	struct fdtable *table = BPF_CORE_READ(task, files, fdt);

	if (!file)
		return 0;
	*file = 0;
	if ((__u32)fd < BPF_CORE_READ(table, max_fds))
		bpf_probe_read_kernel(file, sizeof(*file), BPF_CORE_READ(table, fd) + (__u32)fd);
	return 0;
}

static __always_inline void mix_into_key(struct scratch *scratch, __u64 value)
{
	__u64 key = (scratch->file.key ^ value) * 0x9e3779b97f4a7c15;

	scratch->file.key = key ^ key >> 29;
}

/* The text is not full until it is past DW_PATH_BYTES; the rest is room for the verifier. */
static __always_inline char *text_end(struct scratch *scratch)
{
	return &scratch->file.text[scratch->text_bytes % DW_PATH_BYTES];
}

/* Takes in one component, as text or into the key, and moves up. Returns whether that was all. */
__noinline int climb(struct scratch *scratch, int as_text)
{
	if (!scratch || scratch->text_bytes >= DW_PATH_BYTES)
		return true;

	struct dentry *dentry = (struct dentry *)scratch->dentry;
	struct mount *mount = (struct mount *)scratch->mount;

	if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		scratch->dentry = (__u64)BPF_CORE_READ(mount, mnt_mountpoint);
		scratch->mount = (__u64)BPF_CORE_READ(mount, mnt_parent);
		scratch->file.is_cut = scratch->mount != (__u64)mount;
		return !scratch->file.is_cut;
	}
	if (as_text) {
		long size = bpf_probe_read_kernel_str(text_end(scratch), MAX_COMPONENT_BYTES,
						      BPF_CORE_READ(dentry, d_name.name));

		if (size <= 0)
			return true;
		scratch->text_bytes += size;
	} else {
		mix_into_key(scratch, (__u64)dentry);
		mix_into_key(scratch, BPF_CORE_READ(dentry, d_name.hash_len));
	}
	/* Pipes and the like are in no tree, and are their own parents. */
	scratch->dentry = (__u64)BPF_CORE_READ(dentry, d_parent);
	scratch->file.is_cut = scratch->dentry != (__u64)dentry;
	return !scratch->file.is_cut;
}

struct climber {
	struct scratch *scratch;
	int as_text;
};

static long climb_step(__u32 index, struct climber *climber)
{
	return climb(climber->scratch, climber->as_text) != 0;
}

__noinline int climb_path(struct scratch *scratch, __u64 path_address, int as_text)
{
	const struct path *path = (const struct path *)path_address;
	struct climber climber = { scratch, as_text };

	if (!scratch)
		return 0;
	scratch->file.is_cut = true;
	scratch->dentry = (__u64)BPF_CORE_READ(path, dentry);
	scratch->mount = (__u64)CONTAINER_OF(BPF_CORE_READ(path, mnt), struct mount, mnt);
	bpf_loop(MAX_PATH_DEPTH, climb_step, &climber, 0);
	return 0;
}

static __always_inline void begin_description(struct scratch *scratch, __u64 key)
{
	__builtin_memset(&scratch->file, 0, __builtin_offsetof(struct dw_file_record, text) + 1);
	scratch->file.key = key;
	scratch->text_bytes = 1;
}

__noinline int send_description(struct scratch *scratch)
{
	if (!scratch)
		return false;

	__u64 size = __builtin_offsetof(struct dw_file_record, text) + scratch->text_bytes;

	barrier_var(size);
	if (size > sizeof(scratch->file))
		size = sizeof(scratch->file);
	begin_record(&scratch->file.head, DW_RECORD_FILE, 0, size);
	return send_to_control_ring(&scratch->file.head, size);
}

static __always_inline void read_unix_socket(struct scratch *scratch, struct unix_sock *socket)
{
	struct sock *peer = BPF_CORE_READ(socket, peer);
	struct unix_sock *unix_peer = (struct unix_sock *)peer;
	struct unix_address *address =
		BPF_CORE_READ(socket, addr) ?: BPF_CORE_READ(unix_peer, addr);
	char *text = scratch->file.text;

	scratch->file.socket.peer_inode = BPF_CORE_READ(peer, sk_socket, file, f_inode, i_ino);
	if (!address)
		return;

	/* The length counts the two bytes of the family. */
	__u64 size = (BPF_CORE_READ(address, len) - sizeof(__u16)) % 128;

	bpf_probe_read_kernel(text, size, &address->name[0].sun_path);
	if (!text[0])
		text[0] = '@'; /* an abstract name */
	text[size] = '\0';
	scratch->text_bytes = size + 1;
}

__noinline int read_socket(struct scratch *scratch, __u64 socket_address)
{
	struct socket *socket = (struct socket *)socket_address;
	struct sock *sock = BPF_CORE_READ(socket, sk);

	if (!scratch)
		return 0;

	struct dw_socket_ends *ends = &scratch->file.socket;

	ends->family = BPF_CORE_READ(sock, __sk_common.skc_family);
	ends->protocol = BPF_CORE_READ(sock, sk_protocol);
	if (ends->family == AF_INET || ends->family == AF_INET6) {
		ends->port = BPF_CORE_READ(sock, __sk_common.skc_num);
		ends->peer_port = bpf_ntohs(BPF_CORE_READ(sock, __sk_common.skc_dport));
		ends->address[0] = BPF_CORE_READ(sock, __sk_common.skc_rcv_saddr);
		ends->peer_address[0] = BPF_CORE_READ(sock, __sk_common.skc_daddr);
	}
	if (ends->family == AF_INET6 && bpf_core_field_exists(sock->__sk_common.skc_v6_daddr)) {
		BPF_CORE_READ_INTO(&ends->address, sock,
				   __sk_common.skc_v6_rcv_saddr.in6_u.u6_addr32);
		BPF_CORE_READ_INTO(&ends->peer_address, sock,
				   __sk_common.skc_v6_daddr.in6_u.u6_addr32);
	}
	if (ends->family == AF_UNIX && bpf_core_type_exists(struct unix_sock))
		read_unix_socket(scratch, (struct unix_sock *)sock);

	mix_into_key(scratch, (__u64)ends->port << 48 | (__u64)ends->peer_port << 32 |
				      ends->peer_address[0]);
	mix_into_key(scratch, ends->peer_inode + ends->peer_address[3]);
	return 0;
}

/* The key is a hash of all that the description depends on, so a rename gives a new one. */
__noinline int describe_file(struct scratch *scratch, __u64 file_address)
{
	struct file *file = (struct file *)file_address;
	struct inode *inode = BPF_CORE_READ(file, f_inode);
	__u64 path = file_address + bpf_core_field_offset(struct file, f_path);

	if (!scratch)
		return 0;
	begin_description(scratch, inode ? status.file_epoch : 0);
	if (!inode)
		return 0;

	scratch->file.inode = BPF_CORE_READ(inode, i_ino);
	scratch->file.mode = BPF_CORE_READ(inode, i_mode);
	mix_into_key(scratch, scratch->file.inode << 16 | scratch->file.mode);

	bool is_socket = (scratch->file.mode & S_IFMT) == S_IFSOCK;

	if (is_socket)
		read_socket(scratch, (__u64)BPF_CORE_READ(file, private_data));
	else if ((scratch->file.mode & S_IFMT) == S_IFIFO)
		mix_into_key(scratch, (__u64)inode); /* a shortcut for pipes, which have no path */
	else
		climb_path(scratch, path, false);

	__u64 key = scratch->file.key = (scratch->file.key | 2) & ~DW_FILE_KEY_ONCE;
	__u32 slot = (key >> 32) % DESCRIBED_KEYS;
	__u64 *described = bpf_map_lookup_elem(&described_files, &slot);

	if (!described || *described == key)
		return 0;
	scratch->file.filesystem = BPF_CORE_READ(inode, i_sb, s_magic);
	if (!is_socket)
		climb_path(scratch, path, true);
	if (send_description(scratch))
		*described = key;
	return 0;
}

/* The directory that `first_byte` of a path makes it start from, as a struct path; or 0. */
static __always_inline __u64 starting_point(__u64 task_address, int directory_fd, char first_byte)
{
	struct task_struct *task = (struct task_struct *)task_address;
	__u64 fs = (__u64)BPF_CORE_READ(task, fs), file = 0;

	if (first_byte == '/')
		return fs + bpf_core_field_offset(struct fs_struct, root);
	if (directory_fd == AT_FDCWD)
		return fs + bpf_core_field_offset(struct fs_struct, pwd);
	find_file(task_address, directory_fd, &file);
	return file ? file + bpf_core_field_offset(struct file, f_path) : 0;
}

/* Only for the current thread, whose memory holds the path. */
__noinline int describe_path(struct scratch *scratch, __u64 task, int directory_fd, __u64 user_path)
{
	__u64 file = 0;

	if (!scratch)
		return 0;
	begin_description(scratch, 0);

	long size = user_path ? bpf_probe_read_user_str(scratch->file.text, DW_PATH_BYTES,
							(void *)user_path)
			      : 1;

	/* An empty path means the descriptor itself. */
	if (size == 1 && directory_fd != AT_FDCWD) {
		find_file(task, directory_fd, &file);
		return describe_file(scratch, file);
	}

	__u64 start = starting_point(task, directory_fd, scratch->file.text[0]);

	if (size <= 0 || !start)
		return 0;
	scratch->text_bytes = size;
	climb_path(scratch, start, true);
	scratch->file.key =
		(bpf_ktime_get_ns() << 14 | bpf_get_smp_processor_id() << 1) | DW_FILE_KEY_ONCE;
	send_description(scratch);
	return 0;
}
