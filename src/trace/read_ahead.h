/* Decodes on a second thread, while the caller's thread visits the events. */
#pragma once

#include "trace/reader.h"

/* Where a decoder's events go. */
struct dw_event_sink {
	dw_event_visitor *visit; /* NULL takes only what the chunk defines */
	void *context;
	_Atomic uint64_t *types; /* those that are wanted, or NULL for all */
	/* Or NULL. Whoever adds to the tables holds it, as a visitor may be reading them. */
	GMutex *gate;
};

typedef void dw_event_source(void *source, const struct dw_event_sink *sink);

/* To the visitor, it is as if `produce` ran on this thread. False if it left events unvisited. */
bool dw_read_ahead(dw_event_source *produce, void *source, const struct dw_event_sink *sink);
