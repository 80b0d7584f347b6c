#include "record/runtimes/hotspot.h"

#include <string.h>

#include "record/tasks/procfs.h"

/* The process may hold anything. A real one has about 900 fields, 400 types and 1,300 flags. */
#define MAX_ENTRIES 4096

/* VMStructEntry */
struct field {
	uint64_t type_name, name, declared_type;
	int32_t is_static;
	uint64_t offset, address;
};

/* VMTypeEntry */
struct type {
	uint64_t name, superclass;
	int32_t kinds[3];
	uint64_t size_bytes;
};

bool dw_hotspot_find(const struct dw_elf *file, struct dw_hotspot *out)
{
	const struct {
		const char *name;
		uint64_t *address;
	} variables[] = {
		{ "gHotSpotVMStructs", &out->fields },
		{ "gHotSpotVMStructEntryArrayStride", &out->field_stride },
		{ "gHotSpotVMTypes", &out->types },
		{ "gHotSpotVMTypeEntryArrayStride", &out->type_stride },
	};
	Elf64_Sym symbol;

	for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
		if (!dw_elf_find_export(file, variables[i].name, &symbol))
			return false;
		*variables[i].address = symbol.st_value;
	}
	return true;
}

bool dw_hotspot_peek(uint32_t tid, uint64_t address, void *bytes, size_t size)
{
	return dw_proc_peek(tid, address, memset(bytes, 0, size), size) == size;
}

uint64_t dw_hotspot_number(uint32_t tid, uint64_t address, size_t size)
{
	uint64_t number = 0;

	dw_hotspot_peek(tid, address, &number, size);
	return number;
}

struct dw_hotspot_text dw_hotspot_text(uint32_t tid, uint64_t address)
{
	struct dw_hotspot_text text = { "" };

	dw_hotspot_peek(tid, address, text.text, sizeof(text.text) - 1);
	return text;
}

static void read_fields(uint32_t tid, uint64_t list, GHashTable *layout)
{
	struct field field;

	for (size_t i = 0; i < MAX_ENTRIES; i++) {
		if (!dw_hotspot_peek(tid, list + i * sizeof(field), &field, sizeof(field)) ||
		    !field.type_name)
			return;
		g_hash_table_insert(layout,
				    g_strconcat(dw_hotspot_text(tid, field.type_name).text,
						"::", dw_hotspot_text(tid, field.name).text, NULL),
				    (void *)(field.is_static ? field.address : field.offset));
	}
}

static void read_types(uint32_t tid, uint64_t list, GHashTable *layout)
{
	struct type type;

	for (size_t i = 0; i < MAX_ENTRIES; i++) {
		if (!dw_hotspot_peek(tid, list + i * sizeof(type), &type, sizeof(type)) ||
		    !type.name)
			return;
		g_hash_table_insert(layout, g_strdup(dw_hotspot_text(tid, type.name).text),
				    (void *)type.size_bytes);
	}
}

GHashTable *dw_hotspot_read_layout(const struct dw_hotspot *hotspot, uint32_t tid, uint64_t bias)
{
	GHashTable *layout = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	if (dw_hotspot_word(tid, bias + hotspot->field_stride) == sizeof(struct field) &&
	    dw_hotspot_word(tid, bias + hotspot->type_stride) == sizeof(struct type)) {
		read_fields(tid, dw_hotspot_word(tid, bias + hotspot->fields), layout);
		read_types(tid, dw_hotspot_word(tid, bias + hotspot->types), layout);
	}
	return layout;
}

bool dw_hotspot_look_up(GHashTable *layout, const char *names, uint64_t *value)
{
	g_auto(GStrv) keys = g_strsplit(names, "|", -1);
	void *found;

	for (char **key = keys; *key; key++) {
		if (g_hash_table_lookup_extended(layout, *key, NULL, &found)) {
			*value = (uintptr_t)found;
			return true;
		}
	}
	return false;
}

enum dw_hotspot_flag dw_hotspot_read_flag(GHashTable *layout, uint32_t tid, const char *name)
{
	uint64_t list, count, stride, name_offset, value_offset;

	/* The type was renamed in 11. */
	if (!dw_hotspot_look_up(layout, "JVMFlag::flags|Flag::flags", &list) ||
	    !dw_hotspot_look_up(layout, "JVMFlag::numFlags|Flag::numFlags", &count) ||
	    !dw_hotspot_look_up(layout, "JVMFlag|Flag", &stride) ||
	    !dw_hotspot_look_up(layout, "JVMFlag::_name|Flag::_name", &name_offset) ||
	    !dw_hotspot_look_up(layout, "JVMFlag::_addr|Flag::_addr", &value_offset))
		return DW_FLAG_UNKNOWN;
	list = dw_hotspot_word(tid, list);
	count = dw_hotspot_word(tid, count);
	for (uint64_t i = 0; i < MIN(count, MAX_ENTRIES); i++) {
		uint64_t entry = list + i * stride;

		if (g_str_equal(
			    dw_hotspot_text(tid, dw_hotspot_word(tid, entry + name_offset)).text,
			    name))
			return dw_hotspot_number(tid, dw_hotspot_word(tid, entry + value_offset), 1)
				       ? DW_FLAG_ON
				       : DW_FLAG_OFF;
	}
	return DW_FLAG_UNKNOWN;
}
