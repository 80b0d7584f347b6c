/* Makes a whole recording of the latest part of one that is still running. */
#pragma once

#include "base/error.h"

/* Times count from the start of the running recording. */
struct dw_excerpt {
	GArray *fds; /* of the files that hold it, oldest first; it owns them */
	struct dw_excerpt_times {
		uint64_t from_ns, to_ns; /* a segment begins at each */
		uint64_t closing_ns;     /* the provisional events from here on are its last word */
	} times;
};

struct dw_excerpt *dw_excerpt_new(struct dw_excerpt_times times);
void dw_excerpt_free(struct dw_excerpt *excerpt);

typedef struct dw_excerpt dw_excerpt;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_excerpt, dw_excerpt_free)

/* Duplicates `fd`. */
struct dw_error *dw_excerpt_add_file(struct dw_excerpt *excerpt, int fd);

/* What a recording comes to. */
struct dw_volume {
	uint64_t duration_ns, events, lost, size_bytes;
};

/*
 * Writes it to `fd`, as if recording had begun and ended with it. That decodes every event, and
 * needs nothing of the recorder: any thread or process can do it. `volume` may be NULL.
 */
struct dw_error *dw_excerpt_write(const struct dw_excerpt *excerpt, int fd,
				  struct dw_volume *volume);

struct dw_trace;

/* The same into memory, to be read at once. */
struct dw_error *dw_excerpt_open(const struct dw_excerpt *excerpt, struct dw_volume *volume,
				 struct dw_trace **out);
