#include "formats/import/perfcore_code.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>

#include "base/cleanup.h"
#include "symbols/binary.h"

#define KERNEL_PATH "/boot/Kernel.debug"
#define LOADER "Loader.so"
#define KERNEL_START_32 0xc0000000
#define NAMED_MISSING_FILES 5

/* A program or library, in all processes. */
struct object {
	char *name;
	uint32_t module; /* 0 until a frame lies in it */
	struct dw_binary *binary;
	uint64_t linked_start, linked_end; /* if it can lie nowhere else */
};

/* An object in one process. Its regions share it. */
struct load {
	struct object *object;
	uint64_t base;
	unsigned region_count;
};

struct region {
	uint64_t start, end;
	struct load *load;
};

struct space {
	GTree *regions;    /* they do not overlap */
	GHashTable *loads; /* by object */
};

struct dw_perfcore_code {
	struct dw_builder *builder;
	const struct dw_import_options *options;
	struct dw_debug_search *search;
	GHashTable *objects, *spaces;
	struct object kernel;
	uint32_t unknown_module, kernel_module, named_module;
	struct dw_idmap located;
	GPtrArray *missing; /* names of objects */
	bool is_64_bit, lacks_kernel_base;

	/* Neighbouring frames are often in one region. */
	struct region recent;
	uint32_t recent_pid;
};

static void free_object(void *data)
{
	struct object *object = data;

	dw_binary_free(object->binary);
	g_free(object->name);
	g_free(object);
}

static void free_space(void *data)
{
	struct space *space = data;

	g_tree_unref(space->regions);
	g_hash_table_unref(space->loads);
	g_free(space);
}

struct dw_perfcore_code *dw_perfcore_code_new(struct dw_builder *builder,
					      const struct dw_import_options *options)
{
	struct dw_perfcore_code *code = g_new(struct dw_perfcore_code, 1);

	*code = (struct dw_perfcore_code){
		.builder = builder,
		.options = options,
		.search = dw_debug_search_new(NULL, NULL),
		.objects = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_object),
		.spaces = g_hash_table_new_full(NULL, NULL, NULL, free_space),
		.kernel.name = KERNEL_PATH,
		.unknown_module = dw_builder_module(builder, DW_MODULE_UNKNOWN, "[unknown]", ""),
		.kernel_module = dw_builder_module(builder, DW_MODULE_KERNEL, "[kernel]", ""),
		.named_module = dw_builder_module(builder, DW_MODULE_NAMED, "", ""),
		.missing = g_ptr_array_new(),
	};
	return code;
}

void dw_perfcore_code_free(struct dw_perfcore_code *code)
{
	g_hash_table_unref(code->spaces);
	g_hash_table_unref(code->objects);
	dw_binary_free(code->kernel.binary);
	dw_debug_search_free(code->search);
	dw_idmap_clear(&code->located);
	g_ptr_array_unref(code->missing);
	g_free(code);
}

/* Regions that overlap are equal, so a search finds one of those in a range. */
static int compare_regions(const void *left, const void *right, void *unused)
{
	const struct region *a = left;
	const struct region *b = right;

	return (a->start >= b->end) - (a->end <= b->start);
}

static struct space *space_of(struct dw_perfcore_code *code, uint32_t pid)
{
	struct space *space = g_hash_table_lookup(code->spaces, GUINT_TO_POINTER(pid));

	if (!space) {
		space = g_new(struct space, 1);
		*space = (struct space){ g_tree_new_full(compare_regions, NULL, g_free, NULL),
					 g_hash_table_new_full(NULL, NULL, NULL, g_free) };
		g_hash_table_insert(code->spaces, GUINT_TO_POINTER(pid), space);
	}
	return space;
}

static void add_region(struct space *space, struct region region)
{
	if (region.start >= region.end)
		return;

	struct region *copy = g_memdup2(&region, sizeof(region));

	region.load->region_count++;
	g_tree_insert(space->regions, copy, copy);
}

static uint64_t end_of(uint64_t start, uint64_t size)
{
	return start + MIN(size, UINT64_MAX - start);
}

void dw_perfcore_unmap(struct dw_perfcore_code *code, uint32_t pid, uint64_t start, uint64_t size)
{
	struct space *space = space_of(code, pid);
	struct region hole = { start, end_of(start, size) };

	code->recent = (struct region){ 0 };
	for (const struct region *found; size && (found = g_tree_lookup(space->regions, &hole));) {
		struct region old = *found;

		g_tree_remove(space->regions, &old);
		old.load->region_count--;
		add_region(space, (struct region){ old.start, hole.start, old.load });
		add_region(space, (struct region){ hole.end, old.end, old.load });
	}
}

void dw_perfcore_unmap_all(struct dw_perfcore_code *code, uint32_t pid)
{
	code->recent = (struct region){ 0 };
	g_hash_table_remove(code->spaces, GUINT_TO_POINTER(pid));
}

static void map_object(struct dw_perfcore_code *code, uint32_t pid, uint64_t start, uint64_t size,
		       const char *name)
{
	struct space *space = space_of(code, pid);
	struct object *object = g_hash_table_lookup(code->objects, name);

	if (!object) {
		object = g_new0(struct object, 1);
		object->name = g_strdup(name);
		g_hash_table_insert(code->objects, object->name, object);
	}

	struct load *load = g_hash_table_lookup(space->loads, object);

	if (!load) {
		load = g_new0(struct load, 1);
		load->object = object;
		g_hash_table_insert(space->loads, object, load);
	}
	load->base = load->region_count ? MIN(load->base, start) : start;
	add_region(space, (struct region){ start, end_of(start, size), load });
}

/* "PATH: .text", but not "malloc: ChunkedBlock" or "ELF_DYN: PATH". */
void dw_perfcore_map(struct dw_perfcore_code *code, uint32_t pid, uint64_t start, uint64_t size,
		     const char *name)
{
	const char *colon = strchr(name, ':');
	g_autofree char *path = NULL;

	dw_perfcore_unmap(code, pid, start, size);
	if (g_str_has_prefix(name, "ELF_DYN:"))
		return;
	if (colon && g_str_has_prefix(colon, ": ."))
		path = g_strndup(name, colon - name);
	else if (strstr(name, LOADER))
		path = g_strdup(LOADER);
	if (path)
		map_object(code, pid, start, size, path);
}

void dw_perfcore_map_program(struct dw_perfcore_code *code, uint32_t pid, const char *path)
{
	dw_perfcore_unmap_all(code, pid);
	map_object(code, pid, 0, KERNEL_START_32, path);
}

/* Links resolve within the root, since a file of ours at that path would give wrong names. */
static struct dw_elf *open_in_root(const char *root, const char *folder, const char *name)
{
	g_autofree char *path = g_build_filename(folder, name, NULL);
	g_autofree char *shown = g_build_filename(root, path, NULL);
	dw_autofd int root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return dw_elf_open_at(root_fd, path, RESOLVE_IN_ROOT, shown);
}

static void find_linked_range(struct object *object, const struct dw_elf *file)
{
	GElf_Phdr segment;

	for (int i = 0; file->header.e_type == ET_EXEC && gelf_getphdr(file->elf, i, &segment);
	     i++) {
		if (segment.p_type != PT_LOAD)
			continue;
		if (!object->linked_end)
			object->linked_start = segment.p_vaddr & ~(uint64_t)0xfff;
		object->linked_end = segment.p_vaddr + segment.p_memsz;
	}
}

static void open_object(struct dw_perfcore_code *code, struct object *object)
{
	const char *root = code->options->sysroot;
	bool is_bare = *object->name != '/';
	struct dw_elf *file =
		root ? open_in_root(root, is_bare ? "/usr/lib" : "/", object->name) : NULL;

	if (root && !file && is_bare)
		file = open_in_root(root, "/usr/local/lib", object->name);
	if (object == &code->kernel)
		object->module = code->kernel_module;
	else
		object->module = dw_builder_module(code->builder, DW_MODULE_ELF, object->name,
						   file ? file->build_id : "");
	if (!file) {
		g_ptr_array_add(code->missing, object->name);
		return;
	}
	find_linked_range(object, file);
	object->binary = dw_binary_new(file, file->path, file->build_id, code->search);
}

static struct dw_frame locate(struct dw_perfcore_code *code, const struct object *object,
			      uint64_t offset)
{
	struct dw_location location = { { object->module, offset }, offset };
	uint32_t id = 0;

	if (!object->binary || !dw_idmap_add(&code->located, offset, object->module, &id))
		return location.frame;

	g_autoptr(GArray) names = g_array_new(FALSE, FALSE, sizeof(struct dw_name));

	dw_binary_locate(object->binary, &location, names);
	location.names = (const struct dw_name *)names->data;
	dw_writer_add_location(code->builder->writer, &location);
	return location.frame;
}

static struct dw_frame kernel_frame(struct dw_perfcore_code *code, uint64_t address)
{
	struct object *kernel = &code->kernel;
	uint64_t base = code->options->kernel_base;

	if (!kernel->module)
		open_object(code, kernel);
	if (address >= kernel->linked_start && address < kernel->linked_end)
		return locate(code, kernel, address);
	if (base && address >= base)
		return locate(code, kernel, address - base);
	code->lacks_kernel_base |= kernel->binary && !kernel->linked_end && !base;
	/* No offset in the file is this high, so it cannot be taken for one. */
	return (struct dw_frame){ kernel->module, address };
}

static const struct region *find_region(struct dw_perfcore_code *code, uint32_t pid,
					uint64_t address)
{
	if (pid == code->recent_pid && address >= code->recent.start && address < code->recent.end)
		return &code->recent;

	const struct region *region = g_tree_lookup(space_of(code, pid)->regions,
						    &(struct region){ address, address + 1 });

	if (region) {
		code->recent = *region;
		code->recent_pid = pid;
	}
	return region;
}

struct dw_frame dw_perfcore_frame(struct dw_perfcore_code *code, uint32_t pid, uint64_t address,
				  bool is_return_address, const char *symbol)
{
	struct dw_builder *builder = code->builder;

	if (address == DW_PERFCORE_HIDDEN_ADDRESS)
		return (struct dw_frame){ code->kernel_module, address };
	address -= is_return_address && address;
	code->is_64_bit |= address > UINT32_MAX;

	bool is_kernel = address >= (code->is_64_bit ? DW_PERFCORE_KERNEL_START : KERNEL_START_32);

	if (symbol && *symbol && strcmp(symbol, "??") != 0)
		return dw_builder_named_frame(builder,
					      is_kernel ? code->kernel_module : code->named_module,
					      &(struct dw_name){ symbol, "" }, 1);

	const struct region *region =
		address < DW_PERFCORE_KERNEL_START ? find_region(code, pid, address) : NULL;

	if (!region)
		return is_kernel ? kernel_frame(code, address)
				 : (struct dw_frame){ code->unknown_module };

	struct object *object = region->load->object;
	uint64_t base = region->load->base;

	if (!object->module)
		open_object(code, object);
	if (base >= object->linked_start && base < object->linked_end)
		base = 0;
	return locate(code, object, address - base);
}

void dw_perfcore_code_finish(struct dw_perfcore_code *code)
{
	const GPtrArray *missing = code->missing;
	g_autoptr(GString) list = g_string_new(NULL);

	for (unsigned i = 0; i < MIN(missing->len, NAMED_MISSING_FILES); i++)
		g_string_append_printf(list, "%s%s", i ? ", " : "",
				       (const char *)missing->pdata[i]);
	if (missing->len && !code->options->sysroot)
		dw_builder_note(
			code->builder,
			"perfcore holds no names; 'dwell import --sysroot DIR' takes them from "
			"a copy of the profiled system");
	else if (missing->len)
		dw_builder_note(code->builder, "frames have no names in %s%s: not found under %s",
				list->str, missing->len > NAMED_MISSING_FILES ? " and others" : "",
				code->options->sysroot);
	if (code->lacks_kernel_base)
		dw_builder_note(
			code->builder,
			"kernel frames have no names, as perfcore does not say where the kernel "
			"was loaded; import it with --kernel-base");
}
