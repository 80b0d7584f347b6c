#pragma once

#include <glib.h>
#include <stdbool.h>

/*
 * Whether a command, or one of some processes (uint32_t), looks like Python; either may be NULL.
 * Then its frames are worth getting ready for before the recording begins.
 */
bool dw_python_is_expected(char *const *command, const GArray *pids);
