/*
 * Tells which programs must start without the library: a 32-bit loader would complain of it on the
 * program's standard error. The recorder asks this too. Safe in the child of a vfork.
 */
#pragma once

#include <stdbool.h>

/* For a script, these judge its interpreter. What cannot be read is not 32-bit. */
bool dw_fd_is_32_bit(int fd);
bool dw_path_is_32_bit(const char *path);
/* Searches PATH, as execvp() does. */
bool dw_command_is_32_bit(const char *name);
