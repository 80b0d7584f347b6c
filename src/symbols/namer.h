/* Names addresses in ELF files on a thread of its own, so that no debug file delays recording. */
#pragma once

#include "base/error.h"
#include "trace/model.h"

struct dw_namer;

/* It reads local files only. */
struct dw_error *dw_namer_new(struct dw_namer **out);
void dw_namer_free(struct dw_namer *namer);

typedef struct dw_namer dw_namer;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_namer, dw_namer_free)

/*
 * Introduces a module, just before its first request. `fd` is duplicated,
 * and is read with pread only. `path` is where the program saw it, for finding its debug file, and
 * `root` is the way into its container, or NULL. The file may be overwritten later: its names are
 * then the old ones or none, never the new ones.
 */
void dw_namer_add_module(struct dw_namer *namer, uint32_t module, int fd, const char *path,
			 const char *root);

/* After its last request. */
void dw_namer_drop_module(struct dw_namer *namer, uint32_t module);

/* Cheap, and never waits. `function_start` stands in the answer if no symbol covers the frame. */
void dw_namer_request(struct dw_namer *namer, struct dw_frame frame, uint64_t function_start);

/* The location is borrowed for the call. */
typedef void dw_location_sink(void *context, const struct dw_location *location);

/*
 * Hands the requests so far to the thread, and passes the answers that are ready to `sink`, on the
 * caller's thread: one for each request. With `wait`, these are all the answers.
 */
void dw_namer_collect(struct dw_namer *namer, bool wait, dw_location_sink *sink, void *context);

/* A ticket stands for all requests so far. They are answered once they have been collected. */
uint64_t dw_namer_ticket(struct dw_namer *namer);
bool dw_namer_has_answered(const struct dw_namer *namer, uint64_t ticket);
