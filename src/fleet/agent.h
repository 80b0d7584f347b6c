/* Takes the pieces of a running recording, and has them pushed; none of it on the caller's thread.
 */
#pragma once

#include "fleet/courier.h"
#include "trace/excerpt.h"

/* All borrowed for the agent's life. */
struct dw_agent_options {
	struct dw_endpoint_options endpoint;
	GHashTable *labels;
	const char *spool_path;
	uint64_t spool_bytes;
	dw_log_writer *log;
};

struct dw_agent_totals {
	struct dw_deliveries profiles;
	uint64_t lost_events;
	uint64_t missed_ns; /* of the recording, which never became profiles */
};

/* "12 profiles sent, 3 waiting, 1 refused" */
char *dw_agent_describe(const struct dw_agent_totals *totals);

/* Whether something has gone for good. */
bool dw_agent_has_losses(const struct dw_agent_totals *totals);

struct dw_agent;

/* Checks the options and opens the spool. */
struct dw_error *dw_agent_new(const struct dw_agent_options *options, struct dw_agent **out);
void dw_agent_free(struct dw_agent *agent);

typedef struct dw_agent dw_agent;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_agent, dw_agent_free)

/* Starts its threads. It must then be stopped. */
struct dw_error *dw_agent_start(struct dw_agent *agent);

/* Takes the excerpt, and never waits. Time between it and the one before is counted as missed. */
void dw_agent_submit(struct dw_agent *agent, struct dw_excerpt *excerpt);

/* Spools all that was submitted, and goes on pushing for a few seconds at most. */
struct dw_agent_totals dw_agent_stop(struct dw_agent *agent);
