/* Draws the lines that join the rows of a tree. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * Returns what goes before each row's name, given the rows' depths in preorder. With `join_chains`,
 * an only child goes straight under its parent, and roots are branches like any other.
 */
GStrv dw_branches_draw(const uint32_t *depths, unsigned count, bool join_chains);
