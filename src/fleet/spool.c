#include "fleet/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "analysis/slots.h"
#include "base/cleanup.h"
#include "base/io.h"
#include "base/units.h"
#include "fleet/push.pb-c.h"

#define BLOCK_BYTES 4096
#define MAX_REQUEST_BYTES (64 << 20)

struct dw_spool {
	char *path;
	int fd;
	uint64_t limit_bytes, used_bytes;
	uint64_t next_number;
	GQueue untried, tried;
	struct dw_spool_counts counts;
};

struct name {
	char text[32];
};

static struct name name_of(uint64_t number)
{
	struct name name;

	g_snprintf(name.text, sizeof(name.text), "%016" PRIx64 ".push", number);
	return name;
}

static uint64_t space_for(uint64_t size_bytes)
{
	return (size_bytes / BLOCK_BYTES + 1) * BLOCK_BYTES;
}

static void free_parcel(void *data)
{
	struct dw_parcel *parcel = data;

	g_bytes_unref(parcel->unwritten);
	g_free(parcel);
}

static struct dw_parcel *hold(struct dw_spool *spool, uint64_t number, uint64_t size_bytes)
{
	struct dw_parcel *parcel = g_new(struct dw_parcel, 1);

	*parcel = (struct dw_parcel){ number, size_bytes };
	g_queue_push_tail(&spool->untried, parcel);
	spool->next_number = MAX(spool->next_number, number + 1);
	spool->used_bytes += space_for(size_bytes);
	spool->counts.held++;
	return parcel;
}

/* Those that were tried are the older ones. */
static bool make_room(struct dw_spool *spool, uint64_t bytes)
{
	while (spool->used_bytes + bytes > spool->limit_bytes) {
		struct dw_parcel *oldest =
			g_queue_pop_head(spool->tried.length ? &spool->tried : &spool->untried);

		if (!oldest)
			return false;
		dw_spool_remove(spool, oldest);
		spool->counts.overflowed++;
	}
	return true;
}

static int compare_numbers(const void *a, const void *b, void *context)
{
	return DW_COMPARE(((const struct dw_parcel *)a)->number,
			  ((const struct dw_parcel *)b)->number);
}

/* Files of other names are not ours, and stay untouched. */
static void take_in_files(struct dw_spool *spool)
{
	g_autoptr(GDir) folder = g_dir_open(spool->path, 0, NULL);
	struct stat status;

	for (const char *name; folder && (name = g_dir_read_name(folder));) {
		uint64_t number = g_ascii_strtoull(name, NULL, 16);

		if (g_str_equal(name, name_of(number).text) &&
		    !fstatat(spool->fd, name, &status, AT_SYMLINK_NOFOLLOW) &&
		    S_ISREG(status.st_mode))
			hold(spool, number, status.st_size);
	}
	g_queue_sort(&spool->untried, compare_numbers, NULL);
	make_room(spool, 0);
}

struct dw_error *dw_spool_open(const char *path, uint64_t limit_bytes, struct dw_spool **out)
{
	dw_autofd int fd = -1;
	struct stat status;

	if (g_mkdir_with_parents(path, 0700) ||
	    (fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 || fstat(fd, &status) ||
	    faccessat(fd, ".", W_OK, AT_EACCESS))
		return dw_error_hint(dw_error_os(errno, "cannot keep a spool in %s", path),
				     "name another folder with --spool");
	/* What it holds is sent with our credentials. */
	if (status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)))
		return dw_error_new(
			"other users can write to %s; name a private folder with --spool", path);
	if (flock(fd, LOCK_EX | LOCK_NB))
		return dw_error_new(
			"another agent uses the spool %s; stop that one, or name another "
			"folder with --spool",
			path);

	*out = g_new(struct dw_spool, 1);
	**out = (struct dw_spool){ g_strdup(path), g_steal_fd(&fd), limit_bytes };
	take_in_files(*out);
	return NULL;
}

void dw_spool_close(struct dw_spool *spool)
{
	g_queue_clear_full(&spool->untried, free_parcel);
	g_queue_clear_full(&spool->tried, free_parcel);
	close(spool->fd);
	g_free(spool->path);
	g_free(spool);
}

/* It is not synced: most are sent and removed before they would have reached the disk. */
struct dw_error *dw_spool_add(struct dw_spool *spool, GBytes *request)
{
	size_t size = g_bytes_get_size(request);

	if (space_for(size) > spool->limit_bytes || !make_room(spool, space_for(size))) {
		spool->counts.overflowed++;
		return NULL;
	}

	struct dw_parcel *parcel = hold(spool, spool->next_number, size);
	struct name name = name_of(parcel->number);
	dw_autofd int fd =
		openat(spool->fd, name.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd >= 0 && dw_write_all(fd, g_bytes_get_data(request, NULL), size))
		return NULL;

	struct dw_error *error = dw_error_os(errno, "cannot write to the spool %s", spool->path);

	unlinkat(spool->fd, name.text, 0);
	parcel->unwritten = g_bytes_ref(request);
	return error;
}

struct dw_parcel *dw_spool_take(struct dw_spool *spool)
{
	return g_queue_pop_head(spool->untried.length ? &spool->untried : &spool->tried);
}

/* A crash can leave a file short, or filled with zeroes. */
static bool is_whole(const uint8_t *bytes, size_t size)
{
	Push__Request *request = push__request__unpack(NULL, size, bytes);
	bool has_series = request && request->n_series;

	push__request__free_unpacked(request, NULL);
	return has_series;
}

GBytes *dw_spool_read(const struct dw_spool *spool, const struct dw_parcel *parcel)
{
	if (parcel->unwritten)
		return g_bytes_ref(parcel->unwritten);

	size_t size = MIN(parcel->size_bytes, MAX_REQUEST_BYTES);
	dw_autofd int fd = openat(spool->fd, name_of(parcel->number).text, O_RDONLY | O_CLOEXEC);
	g_autofree uint8_t *bytes = g_malloc(size);

	if (fd < 0 || !dw_read_all_at(fd, bytes, size, 0) || !is_whole(bytes, size))
		return NULL;
	return g_bytes_new_take(g_steal_pointer(&bytes), size);
}

void dw_spool_put_back(struct dw_spool *spool, struct dw_parcel *parcel)
{
	g_queue_push_tail(&spool->tried, parcel);
}

void dw_spool_remove(struct dw_spool *spool, struct dw_parcel *parcel)
{
	unlinkat(spool->fd, name_of(parcel->number).text, 0);
	spool->used_bytes -= space_for(parcel->size_bytes);
	spool->counts.held--;
	free_parcel(parcel);
}

struct dw_spool_counts dw_spool_counts(const struct dw_spool *spool)
{
	return spool->counts;
}
