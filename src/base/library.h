/* Opens a shared library when it is needed, so that other commands start without it. */
#pragma once

#include "base/error.h"

/* Declares a struct member that points to the library function of that name. */
#define DW_IMPORTED(function) typeof (&(function))(function)

struct dw_import {
	const char *name; /* NULL after the last */
	void **pointer;
};

#define DW_IMPORT(functions, function) \
	{ \
#function, (void **)&(functions)->function \
	}

/* Sets each import's pointer. The library stays loaded. The error names the Debian `package`. */
struct dw_error *dw_library_load(const char *soname, const char *package,
				 const struct dw_import *imports);
