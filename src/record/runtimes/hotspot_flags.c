#include "record/runtimes/hotspot_flags.h"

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

struct flag_table {
	uint64_t start, count, stride;
	uint64_t name_offset, value_offset;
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

/* What cannot be read is zeros. */
static void peek(uint32_t tid, uint64_t address, void *bytes, size_t size)
{
	dw_proc_peek(tid, address, memset(bytes, 0, size), size);
}

static uint64_t peek_word(uint32_t tid, uint64_t address)
{
	uint64_t word;

	peek(tid, address, &word, sizeof(word));
	return word;
}

struct name {
	char text[40];
};

static struct name peek_name(uint32_t tid, uint64_t address)
{
	struct name name = { "" };

	peek(tid, address, name.text, sizeof(name.text) - 1);
	return name;
}

static bool is_flag_type(uint32_t tid, uint64_t name_address)
{
	struct name name = peek_name(tid, name_address);

	return strcmp(name.text, "JVMFlag") == 0 || strcmp(name.text, "Flag") == 0; /* before 11 */
}

static void read_fields(uint32_t tid, uint64_t list, struct flag_table *table)
{
	struct field field = { 1 };

	for (size_t i = 0; i < MAX_ENTRIES && field.type_name; i++) {
		peek(tid, list + i * sizeof(field), &field, sizeof(field));
		if (!is_flag_type(tid, field.type_name))
			continue;

		struct name name = peek_name(tid, field.name);

		if (strcmp(name.text, "flags") == 0)
			table->start = peek_word(tid, field.address);
		else if (strcmp(name.text, "numFlags") == 0)
			table->count = peek_word(tid, field.address);
		else if (strcmp(name.text, "_name") == 0)
			table->name_offset = field.offset;
		else if (strcmp(name.text, "_addr") == 0)
			table->value_offset = field.offset;
	}
}

static uint64_t read_flag_size(uint32_t tid, uint64_t list)
{
	struct type type = { 1 };

	for (size_t i = 0; i < MAX_ENTRIES && type.name; i++) {
		peek(tid, list + i * sizeof(type), &type, sizeof(type));
		if (is_flag_type(tid, type.name))
			return type.size_bytes;
	}
	return 0;
}

void dw_hotspot_read_flags(const struct dw_hotspot *hotspot, uint32_t tid, uint64_t bias,
			   struct dw_hotspot_flag *flags, size_t count)
{
	struct flag_table table = { 0 };

	if (peek_word(tid, bias + hotspot->field_stride) != sizeof(struct field) ||
	    peek_word(tid, bias + hotspot->type_stride) != sizeof(struct type))
		return;
	read_fields(tid, peek_word(tid, bias + hotspot->fields), &table);
	table.stride = read_flag_size(tid, peek_word(tid, bias + hotspot->types));

	for (uint64_t i = 0; i < MIN(table.count, MAX_ENTRIES); i++) {
		uint64_t entry = table.start + i * table.stride;
		struct name name = peek_name(tid, peek_word(tid, entry + table.name_offset));

		for (struct dw_hotspot_flag *flag = flags; flag < flags + count; flag++) {
			if (strcmp(name.text, flag->name) != 0)
				continue;
			flag->is_known = true;
			flag->is_set =
				(uint8_t)peek_word(tid, peek_word(tid, entry + table.value_offset));
		}
	}
}
