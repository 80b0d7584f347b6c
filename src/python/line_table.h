/* Decodes co_linetable, which has had one format since 3.11. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Runs of instructions with one line. Damage, or a missing end, leaves the rest without lines. */
GArray *dw_python_lines_decode(const uint8_t *table, size_t size_bytes, uint32_t first_line);

/* 0 if the instruction has no line. */
uint32_t dw_python_lines_find(const GArray *lines, uint32_t instruction);
