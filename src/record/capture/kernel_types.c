#include "record/capture/kernel_types.h"

#include <bpf/btf.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>

#include "base/idmap.h"

typedef struct btf btf;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(btf, btf__free)

/* The types that have been chosen. Each one's new id is its place here, from 1. */
struct choice {
	GArray *kernel_ids;
	struct dw_idmap new_ids;
};

static uint32_t choose(struct choice *choice, uint32_t kernel_id)
{
	uint32_t id = 0;

	if (kernel_id && dw_idmap_add(&choice->new_ids, kernel_id, 0, &id))
		g_array_append_val(choice->kernel_ids, kernel_id);
	return id;
}

/* NULL unless a relocation could start from it. */
static const char *root_name(const struct btf *types, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(types, id);

	return type->name_off && (btf_is_composite(type) || btf_is_any_enum(type))
		       ? btf__name_by_offset(types, type->name_off)
		       : NULL;
}

static void choose_roots(struct choice *choice, const struct btf *kernel, const struct btf *ours)
{
	g_autoptr(GHashTable) wanted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (uint32_t id = 1; id < btf__type_cnt(ours); id++) {
		const char *name = root_name(ours, id);
		const char *flavour = name ? strstr(name, "___") : NULL;

		if (name)
			g_hash_table_add(wanted, flavour ? g_strndup(name, flavour - name)
							 : g_strdup(name));
	}
	for (uint32_t id = 1, count = btf__type_cnt(kernel); id < count; id++) {
		const char *name = root_name(kernel, id);

		if (name && g_hash_table_contains(wanted, name))
			choose(choice, id);
	}
}

/* Gives a copied type's parts their new ids. */
static void choose_parts(struct choice *choice, struct btf_type *type)
{
	if (btf_is_ptr(type)) {
		type->type = 0;
	} else if (btf_is_array(type)) {
		btf_array(type)->type = choose(choice, btf_array(type)->type);
		btf_array(type)->index_type = choose(choice, btf_array(type)->index_type);
	} else if (btf_is_composite(type)) {
		for (int i = 0; i < btf_vlen(type); i++)
			btf_members(type)[i].type = choose(choice, btf_members(type)[i].type);
	} else if (btf_is_mod(type) || btf_is_typedef(type)) {
		type->type = choose(choice, type->type);
	}
}

bool dw_kernel_types_write(const struct btf *kernel, const struct btf *ours, int fd)
{
	g_autoptr(GArray) kernel_ids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	g_autoptr(btf) chosen = btf__new_empty();
	struct choice choice = { kernel_ids };
	int id = chosen ? 0 : -1;
	uint32_t size_bytes;

	choose_roots(&choice, kernel, ours);
	for (guint i = 0; id >= 0 && i < kernel_ids->len; i++) {
		id = btf__add_type(chosen, kernel,
				   btf__type_by_id(kernel, g_array_index(kernel_ids, uint32_t, i)));
		if (id > 0)
			choose_parts(&choice, (struct btf_type *)btf__type_by_id(chosen, id));
	}
	dw_idmap_clear(&choice.new_ids);

	const void *bytes = id >= 0 ? btf__raw_data(chosen, &size_bytes) : NULL;

	return bytes && write(fd, bytes, size_bytes) == (ssize_t)size_bytes;
}
