/* Reads a running HotSpot JVM by its own description of its structures, as its debugger would. */
#pragma once

#include "base/elf_file.h"

/* The addresses, in libjvm.so, of the variables that hold that description. */
struct dw_hotspot {
	uint64_t fields, field_stride, types, type_stride;
};

bool dw_hotspot_find(const struct dw_elf *file, struct dw_hotspot *out);

/*
 * From "Type::field" to its offset or, if it is static, its address; and from "Type" to its size.
 * The file is mapped at `bias` in `tid`. Empty if the process cannot be read.
 */
GHashTable *dw_hotspot_read_layout(const struct dw_hotspot *hotspot, uint32_t tid, uint64_t bias);

/* `names` is a key, or several between '|' where versions differ. False if it has none of them. */
bool dw_hotspot_look_up(GHashTable *layout, const char *names, uint64_t *value);

/* What cannot be read is zeros. */
bool dw_hotspot_peek(uint32_t tid, uint64_t address, void *bytes, size_t size);
uint64_t dw_hotspot_number(uint32_t tid, uint64_t address, size_t size);

static inline uint64_t dw_hotspot_word(uint32_t tid, uint64_t address)
{
	return dw_hotspot_number(tid, address, sizeof(uint64_t));
}

struct dw_hotspot_text {
	char text[128];
};

struct dw_hotspot_text dw_hotspot_text(uint32_t tid, uint64_t address);

enum dw_hotspot_flag {
	DW_FLAG_UNKNOWN,
	DW_FLAG_OFF,
	DW_FLAG_ON
};

/* A boolean flag, however it was set. */
enum dw_hotspot_flag dw_hotspot_read_flag(GHashTable *layout, uint32_t tid, const char *name);
