/* What reading and writing SerenityOS's profiles share. */
#pragma once

#include "trace/event.h"

#define DW_PERFCORE_OPENING "{\"strings\":"
#define DW_PERFCORE_KERNEL_START 0x2000000000
/* Stands for each kernel frame in what a plain user reads. */
#define DW_PERFCORE_HIDDEN_ADDRESS 0xdeadc0de
/* Its kernel cuts stacks here. A return address of 0 is no frame, so it can pad a whole one. */
#define DW_PERFCORE_STACK_DEPTH 64

/* All other entries of stacks are return addresses. */
static inline bool dw_perfcore_begins_with_pc(enum dw_event_type type)
{
	return type == DW_EVENT_SAMPLE || type == DW_EVENT_PAGE_FAULT || type == DW_EVENT_SYSCALL;
}
