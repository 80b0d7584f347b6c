/* The table of BPF programs: which sources need each, and where it attaches. */
#pragma once

#include <stdint.h>

#include "bpf/shared.h"

struct dw_hook {
	const char *program;      /* NULL after the last */
	unsigned sources;         /* it is loaded for any of these; 0 for always */
	enum dw_record_kind kind; /* what is lost if the kernel skips it */
	enum dw_context context;  /* of its lane, if it has one */
	unsigned lane_mib;        /* what that lane should hold, on a small machine */
	/* For a program that names no tracepoint itself. Those that a kernel lacks are left out. */
	const char *tracepoints[5];
	unsigned unless; /* sources for which another does its work */
};

extern const struct dw_hook dw_hooks[];

bool dw_hook_is_needed(const struct dw_hook *hook, unsigned sources);
