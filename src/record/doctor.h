/* Finds out what this user can record on this machine, by trying, and how to get the rest. */
#pragma once

#include "base/error.h"

enum dw_ability {
	DW_UNABLE,
	DW_PARTLY_ABLE,
	DW_ABLE,
};

struct dw_checkup {
	const char *name;
	enum dw_ability ability;
	char *detail;
	char *fix; /* a shell command; NULL if none is needed, or none would do */
};

/* Gives struct dw_checkup. The first is whether anything can be recorded. It forks. */
struct dw_error *dw_doctor_examine(GArray **out);
