/* The column numbers of each kind of chunk. See docs/format.md. */
#pragma once

#include "trace/chunk.h"
#include "trace/event.h"

enum dw_header_column {
	DW_HEADER_START_MONOTONIC,
	DW_HEADER_START_UNIX,
	DW_HEADER_SOURCES,
	DW_HEADER_SAMPLE_HZ,
	DW_HEADER_CPU_COUNT,
	DW_HEADER_COMMAND_PID,
	DW_HEADER_KERNEL_RELEASE,
	DW_HEADER_HOST,
	DW_HEADER_SCOPE,
	DW_HEADER_ORIGIN,
	DW_HEADER_UNTIMED,
	DW_HEADER_MEASURES,
	DW_HEADER_LACKS_BPF,
};

enum dw_events_column {
	DW_EVENTS_STRINGS,
	DW_EVENTS_MODULES,
	DW_EVENTS_FRAME_MODULES,
	DW_EVENTS_FRAME_OFFSETS,
	DW_EVENTS_STACK_CALLERS,
	DW_EVENTS_STACK_FRAMES,
	DW_EVENTS_TYPES,
	DW_EVENTS_FLAGS,
	DW_EVENTS_TIMES,
	DW_EVENTS_INTERPRETERS,
};

/* Each event type has a run of columns to itself. */
enum dw_event_slot {
	DW_SLOT_THREAD,
	DW_SLOT_CPU,
	DW_SLOT_STACK,
	DW_SLOT_FIRST_FIELD,
	DW_SLOT_COUNT = 16
};

static inline unsigned dw_event_column(unsigned type, unsigned slot)
{
	return (type + 1) * DW_SLOT_COUNT + slot;
}

#define DW_EVENT_COLUMN_COUNT ((DW_EVENT_TYPE_COUNT + 1) * DW_SLOT_COUNT)

_Static_assert(DW_SLOT_FIRST_FIELD + DW_EVENT_MAX_FIELDS <= DW_SLOT_COUNT, "fields fit");
_Static_assert(DW_EVENT_COLUMN_COUNT <= DW_COLUMN_COUNT, "types fit");

enum dw_names_column {
	DW_NAMES_STRINGS,
	DW_NAMES_MODULES,
	DW_NAMES_OFFSETS,
	DW_NAMES_STARTS,
	DW_NAMES_COUNTS,
	DW_NAMES_FUNCTIONS,
	DW_NAMES_FILES,
	DW_NAMES_LINES,
};

enum dw_reach_column {
	DW_REACH_EARLIEST,
	DW_REACH_CHECKPOINT_CHUNKS,
};

enum dw_note_column {
	DW_NOTE_TEXT
};
