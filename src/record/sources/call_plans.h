/* Decides what the kernel does about each syscall. */
#pragma once

#include "base/error.h"
#include "bpf/shared.h"
#include "trace/call_fields.h"

/* What a call does to files. */
struct dw_file_call {
	enum dw_file_operation operation;
	bool copies; /* it reads its first file and writes its second */
};

/* False for a call that is no filesystem event. */
bool dw_file_call_of(long number, struct dw_file_call *out);

/* `names` is a list such as "read,write" that limits the syscall events, or NULL. */
struct dw_error *dw_plan_calls(unsigned sources, const char *names,
			       struct dw_call_plan plans[DW_CALL_PLANS]);
