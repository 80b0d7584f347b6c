#include "fleet/agent.h"

#include <string.h>

#include "base/clock.h"
#include "base/thread.h"
#include "base/units.h"
#include "fleet/series.h"

/* Each holds on to its part of the recording, in memory. */
#define MAX_BACKLOG 4
#define GRACE_NS (5 * DW_SECOND_NS)

struct dw_agent {
	struct dw_agent_options options;
	struct dw_endpoint *endpoint;
	struct dw_spool *spool;
	struct dw_courier *courier;
	GAsyncQueue *backlog; /* of excerpts; the agent itself marks their end */
	GThread *digester;

	/* The digester's, while it runs. */
	struct dw_agent_totals totals;
	uint64_t digested_ns;
	uint64_t logged_losses;
	GHashTable *logged_notes;
};

static void append_count(GString *text, uint64_t count, const char *what)
{
	if (count)
		g_string_append_printf(text, ", %s %s", dw_count_format(count).text, what);
}

char *dw_agent_describe(const struct dw_agent_totals *totals)
{
	GString *text = g_string_new(dw_count_format(totals->profiles.sent).text);

	g_string_append(text, totals->profiles.sent == 1 ? " profile sent" : " profiles sent");
	append_count(text, totals->profiles.waiting, "waiting");
	append_count(text, totals->profiles.refused, "refused");
	append_count(text, totals->profiles.overflowed, "dropped from the full spool");
	append_count(text, totals->profiles.damaged, "damaged in the spool");
	append_count(text, totals->lost_events, "events lost");
	if (totals->missed_ns)
		g_string_append_printf(text, ", %s of the recording missed",
				       dw_duration_format(totals->missed_ns).text);
	return g_string_free(text, FALSE);
}

/* It grows whenever something goes for good. */
static uint64_t sum_losses(const struct dw_agent_totals *totals)
{
	return totals->profiles.refused + totals->profiles.overflowed + totals->profiles.damaged +
	       totals->lost_events + totals->missed_ns;
}

bool dw_agent_has_losses(const struct dw_agent_totals *totals)
{
	return sum_losses(totals);
}

struct dw_error *dw_agent_new(const struct dw_agent_options *options, struct dw_agent **out)
{
	g_autoptr(dw_agent) agent = g_new(struct dw_agent, 1);

	*agent = (struct dw_agent){
		*options,
		.backlog = g_async_queue_new(),
		.logged_notes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
	};
	DW_TRY(dw_endpoint_new(&options->endpoint, &agent->endpoint));
	DW_TRY(dw_spool_open(options->spool_path, options->spool_bytes, &agent->spool));
	*out = g_steal_pointer(&agent);
	return NULL;
}

void dw_agent_free(struct dw_agent *agent)
{
	g_clear_pointer(&agent->spool, dw_spool_close);
	g_clear_pointer(&agent->endpoint, dw_endpoint_free);
	g_async_queue_unref(agent->backlog);
	g_hash_table_unref(agent->logged_notes);
	g_free(agent);
}

static void post_request(void *courier, GBytes *request)
{
	dw_courier_add(courier, request);
}

static struct dw_error *digest(struct dw_agent *agent, const struct dw_excerpt *excerpt)
{
	g_autoptr(dw_trace) trace = NULL;
	struct dw_volume volume = { 0 };

	DW_TRY(dw_excerpt_open(excerpt, &volume, &trace));

	g_autoptr(dw_filter) everything = dw_filter_new();
	g_autoptr(dw_scan) scan = dw_scan_new(trace, everything);

	DW_TRY(dw_series_encode(scan, agent->options.labels, post_request, agent->courier));
	for (const char *const *note = dw_trace_warnings(trace); *note; note++)
		if (g_hash_table_add(agent->logged_notes, g_strdup(*note)))
			agent->options.log(*note);
	agent->totals.lost_events += volume.lost;
	return NULL;
}

static void log_new_losses(struct dw_agent *agent)
{
	agent->totals.profiles = dw_courier_deliveries(agent->courier);
	if (sum_losses(&agent->totals) == agent->logged_losses)
		return;

	g_autofree char *totals = dw_agent_describe(&agent->totals);
	g_autofree char *line = g_strconcat("so far ", totals, NULL);

	agent->logged_losses = sum_losses(&agent->totals);
	agent->options.log(line);
}

static void *digest_backlog(void *context)
{
	struct dw_agent *agent = context;

	for (void *item; (item = g_async_queue_pop(agent->backlog)) != agent;) {
		g_autoptr(dw_excerpt) excerpt = item;
		g_autoptr(dw_error) error = digest(agent, excerpt);
		uint64_t from_ns = error ? excerpt->times.to_ns : excerpt->times.from_ns;

		if (error)
			agent->options.log(error->message);
		agent->totals.missed_ns += from_ns - MIN(from_ns, agent->digested_ns);
		agent->digested_ns = excerpt->times.to_ns;
		log_new_losses(agent);
	}
	return NULL;
}

struct dw_error *dw_agent_start(struct dw_agent *agent)
{
	DW_TRY(dw_courier_start(agent->endpoint, agent->spool, agent->options.log,
				&agent->courier));

	struct dw_error *error =
		dw_thread_start("dwell digest", digest_backlog, agent, &agent->digester);

	if (error)
		dw_courier_stop(agent->courier, 0);
	return error;
}

void dw_agent_submit(struct dw_agent *agent, struct dw_excerpt *excerpt)
{
	g_async_queue_push(agent->backlog, excerpt);
	if (g_async_queue_length(agent->backlog) > MAX_BACKLOG) {
		g_autoptr(dw_excerpt) oldest = g_async_queue_try_pop(agent->backlog);
	}
}

struct dw_agent_totals dw_agent_stop(struct dw_agent *agent)
{
	g_async_queue_push(agent->backlog, agent);
	g_thread_join(agent->digester);
	agent->totals.profiles = dw_courier_stop(agent->courier, GRACE_NS);
	return agent->totals;
}
