/* `dwell agent`: records without end, and hands a piece to the pushing threads now and then. */
#include "fleet/agent.h"

#include <stdlib.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/cli.h"
#include "cli/record_options.h"
#include "cli/recording.h"
#include "fleet/series.h"

#define CREDENTIALS_VARIABLE "DWELL_PUSH_CREDENTIALS"
#define DEFAULT_HZ 100
#define DEFAULT_INTERVAL_NS (15 * DW_SECOND_NS)
#define LEAST_INTERVAL_NS (100 * DW_MILLISECOND_NS)
#define LONGEST_INTERVAL_NS (600 * DW_SECOND_NS)
#define DEFAULT_SPOOL_BYTES (UINT64_C(256) << 20)
#define LEAST_SPOOL_BYTES (UINT64_C(16) << 10)

enum {
	OPTION_PUSH = 0x200,
	OPTION_INTERVAL,
	OPTION_LABEL,
	OPTION_TENANT,
	OPTION_CREDENTIALS,
	OPTION_ALLOW_HTTP,
	OPTION_CA_FILE,
	OPTION_SPOOL,
	OPTION_SPOOL_SIZE,
};

struct request {
	struct dw_record_request *recording;
	struct dw_agent_options agent;
	uint64_t interval_ns;
};

static const struct argp_option command_options[] = {
	{ NULL, 0, NULL, 0, "Pushing:", 1 },
	{ "push", OPTION_PUSH, "URL", 0, "Pyroscope's address, such as http://HOST:4040" },
	{ "interval", OPTION_INTERVAL, "DURATION", 0, "The time that each profile covers (15s)" },
	{ "label", OPTION_LABEL, "NAME=VALUE", 0,
	  "Give every profile this label; may be repeated" },
	{ "tenant", OPTION_TENANT, "ID", 0, "The tenant, on a server that has several" },
	{ "credentials", OPTION_CREDENTIALS, "FILE", 0,
	  "Holds USER:PASSWORD or a bearer token; or set " CREDENTIALS_VARIABLE },
	{ "allow-http", OPTION_ALLOW_HTTP, NULL, 0, "Send the credentials even without TLS" },
	{ "ca-file", OPTION_CA_FILE, "FILE", 0, "Trust this certificate authority" },
	{ "spool", OPTION_SPOOL, "DIR", 0, "Where profiles wait (under /var/lib/dwell)" },
	{ "spool-size", OPTION_SPOOL_SIZE, "SIZE", 0,
	  "Beyond this, the oldest are dropped (256M)" },
	{ 0 },
};

static void check(const struct request *request, const struct argp_state *state)
{
	const struct dw_session_options *session = &request->recording->session;

	if (!request->agent.endpoint.url)
		argp_error(state, "--push is missing; give the address of a Pyroscope server");
	if (session->command)
		argp_error(state,
			   "the agent runs no command; choose processes with -p or --cgroup");
	if (session->recorder.sources & ~DW_DEFAULT_SOURCES)
		argp_error(state, "the agent pushes only the types sample and context_switch");
	if (request->interval_ns < LEAST_INTERVAL_NS || request->interval_ns > LONGEST_INTERVAL_NS)
		argp_error(state, "--interval must lie between 100ms and 10m");
	if (request->agent.spool_bytes < LEAST_SPOOL_BYTES)
		argp_error(state, "--spool-size must be 16K or more");
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct request *request = state->input;
	struct dw_agent_options *agent = &request->agent;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = request->recording;
		return 0;
	case OPTION_PUSH:
		agent->endpoint.url = argument;
		return 0;
	case OPTION_INTERVAL:
		dw_cli_check_usage(state, "--interval",
				   dw_duration_parse(argument, &request->interval_ns));
		return 0;
	case OPTION_LABEL:
		dw_cli_check_usage(state, "--label", dw_series_add_label(agent->labels, argument));
		return 0;
	case OPTION_TENANT:
		agent->endpoint.tenant = argument;
		return 0;
	case OPTION_CREDENTIALS:
		agent->endpoint.credentials_path = argument;
		return 0;
	case OPTION_ALLOW_HTTP:
		agent->endpoint.allows_plain_credentials = true;
		return 0;
	case OPTION_CA_FILE:
		agent->endpoint.ca_path = argument;
		return 0;
	case OPTION_SPOOL:
		agent->spool_path = argument;
		return 0;
	case OPTION_SPOOL_SIZE:
		dw_cli_check_usage(state, "--spool-size",
				   dw_size_parse(argument, &agent->spool_bytes));
		return 0;
	case ARGP_KEY_END:
		check(request, state);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp command_line = {
	.options = command_options,
	.parser = parse,
	.args_doc = "--push URL [-a | -p PIDS | --cgroup PATH]",
	.doc = "Record until stopped, and send CPU and off-CPU profiles to Grafana Pyroscope. "
	       "By default it records every process, at 100 samples a second.\v"
	       "Examples:\n"
	       "  sudo dwell agent --push http://localhost:4040\n"
	       "  sudo dwell agent --push https://HOST --credentials FILE --label env=prod",
	.children = (const struct argp_child[]){ { &dw_record_target_argp, 0, "Recording:", 2 },
						 { 0 } },
};

static void write_log(const char *line)
{
	g_autofree char *shown = dw_text_printable(line);

	fprintf(stderr, "dwell: %s\n", shown);
}

/* One for each server and tenant, so that what was meant for one never goes to another. */
static char *default_spool(const struct dw_endpoint_options *endpoint)
{
	g_autofree char *destination = g_strconcat(endpoint->url, " ", endpoint->tenant, NULL);
	g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, destination, -1);

	return g_strdup_printf("%s/dwell/spool-%.12s",
			       geteuid() ? g_get_user_state_dir() : "/var/lib", hash);
}

static struct dw_error *submit(struct dw_session *session, struct dw_agent *agent,
			       uint64_t *since_ns)
{
	struct dw_excerpt *excerpt = NULL;

	DW_TRY(dw_recorder_excerpt(session->recorder, *since_ns, &excerpt));
	*since_ns = excerpt->times.to_ns;
	dw_agent_submit(agent, excerpt);
	return NULL;
}

static struct dw_error *record_until_over(struct dw_session *session, struct dw_agent *agent,
					  uint64_t interval_ns, struct pollfd *signals)
{
	uint64_t since_ns = 0;

	for (;;) {
		DW_TRY(dw_session_run(session, interval_ns, signals, 1));
		if (signals->revents || dw_session_is_over(session))
			break;
		DW_TRY(submit(session, agent, &since_ns));
	}
	DW_TRY(dw_session_finish(session));
	return submit(session, agent, &since_ns);
}

static struct dw_error *run(const struct request *request)
{
	g_autoptr(dw_agent) agent = NULL;
	g_autoptr(dw_session) session = NULL;
	dw_autofd int signal_fd = -1;

	DW_TRY(dw_cli_take_over_signals(&signal_fd));
	DW_TRY(dw_agent_new(&request->agent, &agent));
	DW_TRY(dw_session_new(&request->recording->session, &session));
	DW_TRY(dw_session_start(session));
	DW_TRY(dw_agent_start(agent));

	struct pollfd signals = { signal_fd, POLLIN };
	g_autofree char *greeting = g_strdup_printf(
		"pushing to %s every %s, by way of %s", request->agent.endpoint.url,
		dw_duration_format(request->interval_ns).text, request->agent.spool_path);

	write_log(greeting);

	struct dw_error *error = record_until_over(session, agent, request->interval_ns, &signals);
	struct dw_agent_totals totals = dw_agent_stop(agent);
	g_autofree char *farewell = dw_agent_describe(&totals);

	/* To be told to stop is no failure, whatever became of the profiles. */
	if (!error && !signals.revents && (totals.profiles.waiting || dw_agent_has_losses(&totals)))
		return dw_error_new("not all arrived: %s", farewell);
	write_log(farewell);
	return error;
}

int dw_command_agent(int argc, char **argv)
{
	const char *credentials = getenv(CREDENTIALS_VARIABLE);
	g_autoptr(GHashTable) labels =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	g_auto(dw_record_request)
		recording = { .defaults_to_all = true, .session.recorder.sample_hz = DEFAULT_HZ };
	struct request request = {
		.recording = &recording,
		.agent = { .endpoint.credentials = credentials && *credentials ? credentials : NULL,
			   .labels = labels,
			   .spool_bytes = DEFAULT_SPOOL_BYTES,
			   .log = write_log },
		.interval_ns = DEFAULT_INTERVAL_NS,
	};

	dw_cli_occupy_closed_streams();
	dw_cli_parse(&command_line, argc, argv, ARGP_IN_ORDER, DW_EXIT_USAGE, &request);

	g_autofree char *spool = default_spool(&request.agent.endpoint);

	if (!request.agent.spool_path)
		request.agent.spool_path = spool;
	/* With room to spare, as a cut can come late. */
	recording.session.recorder.keep =
		(struct dw_keep){ .duration_ns = 2 * request.interval_ns, .is_cut_often = true };
	return dw_cli_report(run(&request));
}
