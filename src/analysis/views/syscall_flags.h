/* The names of the constants that syscalls take. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * Writes "O_RDONLY|O_CLOEXEC" for an argument with this letter in its signature; bits without a
 * name follow in hexadecimal. False, with nothing written, if the letter has no constants.
 */
bool dw_append_flags(GString *out, char letter, uint32_t value);
