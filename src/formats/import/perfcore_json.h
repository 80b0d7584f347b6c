/* The JSON of SerenityOS's profiles, in all its shapes, as a stream of records. */
#pragma once

#include "formats/import/input.h"

enum dw_perfcore_key {
	/* Numbers. */
	DW_KEY_PID,
	DW_KEY_TID,
	DW_KEY_TIMESTAMP,
	DW_KEY_LOST_SAMPLES,
	DW_KEY_PTR,
	DW_KEY_SIZE,
	DW_KEY_BASE,
	DW_KEY_PARENT_PID,
	DW_KEY_NEXT_PID,
	DW_KEY_NEXT_TID,
	DW_KEY_ARG1,
	DW_KEY_ARG2,
	DW_KEY_DURATION,
	DW_KEY_FILENAME_INDEX,
	DW_KEY_START_TIMESTAMP,
	DW_KEY_SUCCESS,
	DW_KEY_ADDRESS,
	/* Strings. */
	DW_KEY_TYPE,
	DW_KEY_FS_EVENT_TYPE,
	DW_KEY_NAME,
	DW_KEY_EXECUTABLE,
	DW_KEY_SYMBOL,
	/* Lists. */
	DW_KEY_STACK,
	DW_KEY_FRAMES,
	DW_KEY_SAMPLES,
	DW_KEY_EVENTS,
	DW_KEY_STRINGS,
	DW_KEY_REGIONS,
	DW_KEY_PROCESSES,
	DW_KEY_OTHER,
};

#define DW_PERFCORE_VALUE_COUNT DW_KEY_STACK

/* An object: the whole file, a process, a region, an event or a frame. */
struct dw_perfcore_record {
	uint32_t keys; /* as bits */
	uint64_t numbers[DW_KEY_TYPE];
	GString *texts[DW_PERFCORE_VALUE_COUNT - DW_KEY_TYPE];
};

static inline bool dw_perfcore_has(const struct dw_perfcore_record *record,
				   enum dw_perfcore_key key)
{
	return record->keys >> key & 1;
}

/* These give 0 and "" for what is absent. */
static inline uint64_t dw_perfcore_number(const struct dw_perfcore_record *record,
					  enum dw_perfcore_key key)
{
	return dw_perfcore_has(record, key) ? record->numbers[key] : 0;
}

static inline const char *dw_perfcore_text(const struct dw_perfcore_record *record,
					   enum dw_perfcore_key key)
{
	return dw_perfcore_has(record, key) ? record->texts[key - DW_KEY_TYPE]->str : "";
}

struct dw_perfcore_event {
	const struct dw_perfcore_record *record;
	const GArray *addresses;  /* uint64_t */
	const GPtrArray *symbols; /* one for each address in the oldest shape; else none */
};

typedef struct dw_error *dw_perfcore_taker(void *state, const struct dw_perfcore_record *record);

/* Each is optional. An object is given at its end, so a process comes after its regions. */
struct dw_perfcore_visitor {
	void (*string)(void *state, uint64_t index, const char *text);
	dw_perfcore_taker *region;
	dw_perfcore_taker *process; /* also the whole file, which is one in older shapes */
	/* The events are next. `file` has the keys before them; it is NULL for a bare array. */
	void (*events_begin)(void *state, const struct dw_perfcore_record *file);
	struct dw_error *(*event)(void *state, const struct dw_perfcore_event *event);
};

bool dw_perfcore_recognise(struct dw_cursor head);

/* Errors name the line and the byte. */
struct dw_error *dw_perfcore_parse(struct dw_input *input,
				   const struct dw_perfcore_visitor *visitor, void *state);
