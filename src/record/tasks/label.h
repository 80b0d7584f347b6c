/* Names a process for people without keeping its arguments, which can hold secrets. */
#pragma once

#include <glib.h>

/* Its program, and the source or script file among `args`: "cc1 big.c". `name` is the kernel's. */
char *dw_process_label(const char *name, const char *executable, const char *const *args);
