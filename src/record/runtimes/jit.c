#include "record/runtimes/jit.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/io.h"
#include "record/runtimes/hotspot_code.h"

/* File times come from a clock that moves once a tick. */
#define FILE_CLOCK_LAG_NS (10 * DW_MILLISECOND_NS)

enum source {
	MAP,
	CODE,
	SOURCE_COUNT
};

struct dw_jit {
	struct dw_writer *writer;
	struct dw_jit_owner owner;
	int directory_fd, map_fd;
	struct dw_hotspot_code *code;
	struct dw_perf_map *map;
	uint64_t polled_ns;

	/* For each generation and source, so that functions that shared an address stay apart. */
	GArray *modules;
	GHashTable *unnamed; /* the set of addresses that the map did not have yet */
};

/* Anyone can put a file in /tmp, and an earlier process with this pid may have left one. */
static bool is_owners(const struct dw_jit *jit, const struct stat *status)
{
	g_autofree char *proc_path = g_strdup_printf("/proc/%u", jit->owner.pid);
	struct stat process;
	bool is_same_user = status->st_uid == jit->owner.uid ||
			    (stat(proc_path, &process) == 0 && status->st_uid == process.st_uid);

	return is_same_user &&
	       dw_age_ns(status->st_mtim) <=
		       (int64_t)(dw_now_ns() - jit->owner.start_ns + FILE_CLOCK_LAG_NS);
}

static void open_map(struct dw_jit *jit)
{
	g_autofree char *name = g_strdup_printf("perf-%u.map", jit->owner.own_pid);
	struct stat status;
	dw_autofd int place =
		dw_find_regular(jit->directory_fd, name, RESOLVE_NO_SYMLINKS, &status);

	if (place >= 0 && is_owners(jit, &status))
		jit->map_fd = dw_reopen(place);
}

/* Held from the start: a container's mounts are gone by the time that a JVM's map can be read. */
static int open_tmp(struct dw_jit_owner owner)
{
	g_autofree char *root = g_strdup_printf("/proc/%u/root", owner.pid);
	dw_autofd int root_fd = open(root, O_PATH | O_CLOEXEC);
	struct open_how how = { O_PATH | O_DIRECTORY | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };

	/* It has exited already. Outside a container, its /tmp was ours. */
	if (root_fd < 0)
		return owner.pid == owner.own_pid ? open("/tmp", (int)how.flags) : -1;
	return (int)syscall(SYS_openat2, root_fd, "tmp", &how, sizeof(how));
}

struct dw_jit *dw_jit_new(struct dw_writer *writer, struct dw_jit_owner owner)
{
	struct dw_jit *jit = g_new(struct dw_jit, 1);

	*jit = (struct dw_jit){
		.writer = writer,
		.owner = owner,
		.directory_fd = open_tmp(owner),
		.map_fd = -1,
		.map = dw_perf_map_new(),
		.modules = g_array_new(FALSE, TRUE, sizeof(uint32_t)),
		.unnamed = g_hash_table_new(NULL, NULL),
	};
	dw_jit_poll(jit);
	return jit;
}

const struct dw_perf_map *dw_jit_map(const struct dw_jit *jit)
{
	return jit->map_fd < 0 ? NULL : jit->map;
}

void dw_jit_adopt_code(struct dw_jit *jit, struct dw_hotspot_code *code)
{
	jit->code = code;
}

bool dw_jit_reads_code(const struct dw_jit *jit)
{
	return jit->code != NULL;
}

static struct dw_frame frame_of(struct dw_jit *jit, enum source source, uint64_t address,
				uint32_t generation)
{
	uint32_t index = generation * SOURCE_COUNT + source;

	if (index >= jit->modules->len)
		g_array_set_size(jit->modules, index + 1);

	uint32_t *module = &g_array_index(jit->modules, uint32_t, index);

	if (!*module)
		*module = dw_writer_add_module(jit->writer,
					       &(struct dw_module){ 0, DW_MODULE_JIT, "[jit]" });
	return (struct dw_frame){ *module, address };
}

static void write_name(struct dw_jit *jit, struct dw_frame frame,
		       const struct dw_jit_symbol *symbol)
{
	struct dw_name name = { symbol->name, "" };

	dw_writer_add_location(jit->writer,
			       &(struct dw_location){ frame, symbol->start, 1, &name });
}

static gboolean try_naming(void *key, void *unused, void *context)
{
	struct dw_jit *jit = context;
	uint64_t address = GPOINTER_TO_SIZE(key);
	struct dw_jit_symbol symbol;

	if (!dw_perf_map_find(jit->map, address, 0, &symbol))
		return false;
	write_name(jit, frame_of(jit, MAP, address, 0), &symbol);
	return true;
}

void dw_jit_poll(struct dw_jit *jit)
{
	uint64_t now_ns = dw_now_ns(), previous_ns = jit->polled_ns;
	struct stat status;

	jit->polled_ns = now_ns;
	if (jit->map_fd < 0)
		open_map(jit);
	if (jit->map_fd < 0 || fstat(jit->map_fd, &status) != 0)
		return;

	int64_t age_ns = CLAMP(dw_age_ns(status.st_mtim), 0, (int64_t)(now_ns - previous_ns));

	if (dw_perf_map_update(jit->map, jit->map_fd, now_ns - (uint64_t)age_ns))
		g_hash_table_foreach_remove(jit->unnamed, try_naming, jit);
}

void dw_jit_finish(struct dw_jit *jit)
{
	dw_jit_poll(jit);
	dw_fd_drop(&jit->directory_fd);
	dw_fd_drop(&jit->map_fd);
	dw_perf_map_free(jit->map);
	dw_hotspot_code_free(jit->code);
	for (guint i = 0; i < jit->modules->len; i++)
		dw_writer_release_module(jit->writer, g_array_index(jit->modules, uint32_t, i));
	g_array_unref(jit->modules);
	g_hash_table_unref(jit->unnamed);
	g_free(jit);
}

uint32_t dw_jit_push_frame(struct dw_jit *jit, uint32_t stack, uint64_t address, uint64_t time_ns)
{
	struct dw_jit_symbol symbol = { 0 };
	enum source source = jit->code && dw_hotspot_code_find(jit->code, address, time_ns, &symbol)
				     ? CODE
				     : MAP;
	bool is_new;

	if (source == MAP)
		dw_perf_map_find(jit->map, address, time_ns, &symbol);

	struct dw_frame frame = frame_of(jit, source, address, symbol.generation);

	stack = dw_writer_push_frame(jit->writer, stack, frame, &is_new);
	if (is_new && symbol.name)
		write_name(jit, frame, &symbol);
	else if (is_new && source == MAP)
		g_hash_table_add(jit->unnamed, GSIZE_TO_POINTER(address));
	return stack;
}
