/* Reads the flags of a running HotSpot JVM, however they were set, as its own debugger would. */
#pragma once

#include "base/elf_file.h"

/* The addresses, in libjvm.so, of the variables that describe its structures. */
struct dw_hotspot {
	uint64_t fields, field_stride, types, type_stride;
};

bool dw_hotspot_find(const struct dw_elf *file, struct dw_hotspot *out);

struct dw_hotspot_flag {
	const char *name;
	bool is_known, is_set;
};

/* Fills in boolean `flags`, from the memory of `tid`, where the file is mapped at `bias`. */
void dw_hotspot_read_flags(const struct dw_hotspot *hotspot, uint32_t tid, uint64_t bias,
			   struct dw_hotspot_flag *flags, size_t count);
