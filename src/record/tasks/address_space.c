#include "record/tasks/address_space.h"

static struct dw_mapping *mapping_at(const struct dw_address_space *space, guint index)
{
	return &g_array_index(space->mappings, struct dw_mapping, index);
}

void dw_address_space_init(struct dw_address_space *space, uint32_t id,
			   const struct dw_address_space *parent)
{
	*space = parent ? *parent : (struct dw_address_space){ 0 };
	space->id = id;
	space->mappings = parent ? g_array_copy(parent->mappings)
				 : g_array_new(FALSE, FALSE, sizeof(struct dw_mapping));
}

void dw_address_space_clear(struct dw_address_space *space)
{
	g_array_unref(space->mappings);
}

static guint first_ending_after(const struct dw_address_space *space, uint64_t address)
{
	guint low = 0, high = space->mappings->len;

	while (low < high) {
		guint middle = low + (high - low) / 2;

		if (mapping_at(space, middle)->end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct dw_mapping *dw_address_space_find(const struct dw_address_space *space, uint64_t address)
{
	guint index = first_ending_after(space, address);

	if (index == space->mappings->len || mapping_at(space, index)->start > address)
		return NULL;
	return mapping_at(space, index);
}

const struct dw_mapping *dw_address_space_find_data(const struct dw_address_space *space,
						    uint64_t address)
{
	/* A file's data follows its code. */
	guint after = first_ending_after(space, address);
	const struct dw_mapping *code = after ? mapping_at(space, after - 1) : NULL;

	return code && code->image && dw_image_has_data(code->image, address - code->image_bias)
		       ? code
		       : NULL;
}

static bool is_same_code(const struct dw_mapping *a, const struct dw_mapping *b)
{
	return a->file == b->file && (!a->file || a->file_bias == b->file_bias);
}

/* Gives `mapping` that revision if it replaces other code. */
static void put(struct dw_address_space *space, struct dw_mapping *mapping, uint32_t revision)
{
	guint first = first_ending_after(space, mapping->start), end = first;
	struct dw_mapping pieces[3];
	guint count = 0;

	for (; end < space->mappings->len && mapping_at(space, end)->start < mapping->end; end++) {
		const struct dw_mapping *old = mapping_at(space, end);

		mapping->revision = MAX(mapping->revision,
					is_same_code(old, mapping) ? old->revision : revision);
	}
	if (end > first && mapping_at(space, first)->start < mapping->start) {
		pieces[count] = *mapping_at(space, first);
		pieces[count++].end = mapping->start;
	}
	pieces[count++] = *mapping;
	if (end > first && mapping_at(space, end - 1)->end > mapping->end) {
		pieces[count] = *mapping_at(space, end - 1);
		pieces[count++].start = mapping->end;
	}
	g_array_remove_range(space->mappings, first, end - first);
	g_array_insert_vals(space->mappings, first, pieces, count);
}

enum dw_mapping_change dw_address_space_map(struct dw_address_space *space,
					    struct dw_mapping mapping, uint32_t revision)
{
	const struct dw_mapping *known = dw_address_space_find(space, mapping.start);

	/* mprotect announces the same memory again and again. */
	if (known && known->end >= mapping.end && is_same_code(known, &mapping))
		return DW_MAPPING_KNOWN;
	put(space, &mapping, revision);
	space->layout = revision;
	space->revision = MAX(space->revision, mapping.revision);
	return mapping.revision == revision ? DW_MAPPING_REPLACED_CODE : DW_MAPPING_ADDED;
}

void dw_address_space_name(struct dw_address_space *space, uint64_t start, uint64_t end,
			   const char *path)
{
	put(space, &(struct dw_mapping){ start, end, .path = path }, 0);
}
