#include "record/sources/file_names.h"

#include <arpa/inet.h>
#include <glib.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#define GENERATION_NAMES 65536

#ifndef PID_FS_MAGIC /* since Linux 6.9 */
#define PID_FS_MAGIC 0x50494446
#endif

/* Records in the lanes may still use the keys of the epoch before. */
struct dw_file_names {
	GHashTable *current, *previous;
	__u64 *epoch;
	GString *text;
};

static guint hash_key(const void *key)
{
	return (guint)((*(const __u64 *)key * 0x9e3779b97f4a7c15) >> 32);
}

static GHashTable *new_generation(void)
{
	return g_hash_table_new_full(hash_key, g_int64_equal, g_free, NULL);
}

struct dw_file_names *dw_file_names_new(__u64 *epoch)
{
	struct dw_file_names *names = g_new(struct dw_file_names, 1);

	*names = (struct dw_file_names){ new_generation(), new_generation(), epoch,
					 g_string_new(NULL) };
	return names;
}

void dw_file_names_free(struct dw_file_names *names)
{
	g_hash_table_unref(names->current);
	g_hash_table_unref(names->previous);
	g_string_free(names->text, TRUE);
	g_free(names);
}

void dw_file_names_trim(struct dw_file_names *names)
{
	if (g_hash_table_size(names->current) < GENERATION_NAMES)
		return;
	__atomic_fetch_add(names->epoch, 0x9e3779b97f4a7c15, __ATOMIC_SEQ_CST);
	g_hash_table_unref(names->previous);
	names->previous = names->current;
	names->current = new_generation();
}

const struct dw_file_name *dw_file_names_find(const struct dw_file_names *names, __u64 key)
{
	const struct dw_file_name *name = g_hash_table_lookup(names->current, &key);

	return name ? name : g_hash_table_lookup(names->previous, &key);
}

static void append_endpoint(GString *text, int family, const __u32 *address, unsigned port)
{
	char host[INET6_ADDRSTRLEN];

	inet_ntop(family, address, host, sizeof(host));
	g_string_append_printf(text, family == AF_INET6 ? "[%s]:%u" : "%s:%u", host, port);
}

static void spell_socket(GString *text, const struct dw_file_record *record)
{
	const struct dw_socket_ends *ends = &record->socket;

	if (ends->family == AF_INET || ends->family == AF_INET6) {
		bool is_tcp = ends->protocol == IPPROTO_TCP || ends->protocol == IPPROTO_MPTCP;

		g_string_append(text, is_tcp                          ? "tcp "
				      : ends->protocol == IPPROTO_UDP ? "udp "
								      : "ip ");
		append_endpoint(text, ends->family, ends->address, ends->port);
		if (ends->peer_port) {
			g_string_append(text, " <-> ");
			append_endpoint(text, ends->family, ends->peer_address, ends->peer_port);
		}
		return;
	}
	if (ends->family == AF_UNIX)
		g_string_append_printf(text, "unix %s%s", record->text, *record->text ? " " : "");
	else if (ends->family == AF_NETLINK)
		g_string_append(text, "netlink ");
	g_string_append_printf(text, "socket:[%llu]", record->inode);
	if (ends->peer_inode)
		g_string_append_printf(text, " <-> socket:[%llu]", ends->peer_inode);
}

/* Leaves out "." and empty components. ".." stays: after a symbolic link it is not the parent. */
static void append_components(GString *text, const char *path)
{
	for (size_t size; *path; path += size + (path[size] == '/')) {
		size = strcspn(path, "/");
		if (size && !(size == 1 && *path == '.')) {
			g_string_append_c(text, '/');
			g_string_append_len(text, path, (gssize)size);
		}
	}
}

static void spell_path(GString *text, const struct dw_file_record *record)
{
	const char *given = record->text, *first = given + strlen(given) + 1;
	const char *end = (const char *)record + record->head.size_bytes;

	if (record->is_cut)
		g_string_append(text, "...");
	while (end > first) {
		const char *previous_end = memrchr(first, '\0', (size_t)(end - 1 - first));

		end = previous_end ? previous_end + 1 : first;
		append_components(text, end);
	}
	append_components(text, given);
	if (!text->len)
		g_string_append_c(text, '/');
}

static enum dw_file_type spell(GString *text, const struct dw_file_record *record)
{
	if (S_ISSOCK(record->mode)) {
		spell_socket(text, record);
		return DW_FILE_SOCKET;
	}
	if (record->filesystem == PIPEFS_MAGIC) {
		g_string_append_printf(text, "pipe:[%llu]", record->inode);
		return DW_FILE_PIPE;
	}
	if (record->filesystem == PID_FS_MAGIC || record->filesystem == NSFS_MAGIC) {
		g_string_append(text, record->filesystem == NSFS_MAGIC ? "[namespace]" : "[pidfd]");
		return DW_FILE_OTHER;
	}
	spell_path(text, record);
	if (record->filesystem == ANON_INODE_FS_MAGIC) {
		g_string_erase(text, 0, 1);
		return DW_FILE_OTHER;
	}
	if (S_ISFIFO(record->mode))
		return DW_FILE_PIPE;
	return S_ISCHR(record->mode) ? DW_FILE_OTHER : DW_FILE_STORED;
}

static struct dw_file_name *add(struct dw_file_names *names, __u64 key, enum dw_file_type type,
				const char *text, const char *given)
{
	struct dw_file_name *name = g_malloc(sizeof(*name) + strlen(text) + 1 + strlen(given) + 1);

	name->key = key;
	name->type = type;
	name->has_path = *text == '/';
	name->given = stpcpy(name->text, text) + 1;
	stpcpy((char *)name->given, given);
	g_hash_table_add(names->current, name);
	return name;
}

void dw_file_names_add(struct dw_file_names *names, const struct dw_file_record *record)
{
	enum dw_file_type type = spell(g_string_truncate(names->text, 0), record);
	struct dw_file_name *name = add(names, record->key, type, names->text->str,
					type == DW_FILE_SOCKET ? "" : record->text);

	name->has_path |= record->is_cut && type != DW_FILE_SOCKET;
}

__u64 dw_file_names_add_text(struct dw_file_names *names, enum dw_file_type type, const char *text)
{
	__u64 key = XXH3_64bits(text, strlen(text));

	if (!dw_file_names_find(names, key))
		add(names, key, type, text, "");
	return key;
}
