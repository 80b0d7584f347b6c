#include "serve/query.h"

#include <poll.h>
#include <string.h>

#include "analysis/slots.h"
#include "base/text.h"

#define MAX_WIDTH 8192
#define MAX_TRACKS 256

/* clang-format off */
#define FILTER_NAMES "from", "to", "pid", "tid", "cpu", "comm", "marker", "on"

static const char *const filter_names[] = { FILTER_NAMES, NULL };
static const char *const parameter_names[] = {
	FILTER_NAMES,
	"measure", "fold", "focus", "search", "invert", "function", "module", "intel",
	"view", "slowest", "by_name", "chain", "section", "sort", "ascending", "toggled",
	"offset", "limit", "types", "width", "zoom", "track", "tracks", "view_from", "view_to",
	"depth", "native", "tick",
	NULL,
};
/* clang-format on */

static int compare_names(const void *a, const void *b, void *context)
{
	return strcmp(a, b);
}

struct dw_query *dw_query_new(struct dw_viewing *viewing, int socket)
{
	struct dw_query *query = g_new0(struct dw_query, 1);

	query->viewing = viewing;
	query->parameters = g_tree_new_full(compare_names, NULL, g_free, g_free);
	query->socket = socket;
	query->filter = dw_filter_new();
	return query;
}

void dw_query_free(struct dw_query *query)
{
	dw_viewing_end_work(query->viewing, &query->work);
	g_clear_pointer(&query->scan, dw_scan_free);
	dw_filter_free(query->filter);
	g_tree_unref(query->parameters);
	dw_error_free(query->error);
	g_free(query);
}

/* Takes `error`, which may be NULL. */
static void fail(struct dw_query *query, const char *parameter, struct dw_error *error)
{
	if (error && parameter)
		error = dw_error_wrap(error, "%s", parameter);
	if (query->error)
		dw_error_free(error);
	else
		query->error = error;
}

void dw_query_add(struct dw_query *query, const char *name, const char *value)
{
	if (!g_strv_contains(parameter_names, name))
		fail(query, NULL, dw_error_unknown_name("parameter", name, parameter_names));
	else if (dw_query_text(query, name))
		fail(query, name, dw_error_new("it is given twice; lists take commas"));
	else if (value && *value)
		g_tree_insert(query->parameters, g_strdup(name), g_strdup(value));
}

struct dw_error *dw_query_check(struct dw_query *query)
{
	return g_steal_pointer(&query->error);
}

const char *dw_query_text(const struct dw_query *query, const char *name)
{
	return g_tree_lookup(query->parameters, name);
}

const char *dw_query_required(struct dw_query *query, const char *name)
{
	const char *text = dw_query_text(query, name);

	if (!text)
		fail(query, NULL, dw_error_new("this query needs the parameter '%s'", name));
	return text ? text : "";
}

static uint64_t take_number(struct dw_query *query, const char *name, uint64_t min, uint64_t max,
			    uint64_t otherwise)
{
	const char *text = dw_query_text(query, name);

	if (text)
		fail(query, name, dw_number_parse(text, min, max, &otherwise));
	return otherwise;
}

uint64_t dw_query_number(struct dw_query *query, const char *name, uint64_t max, uint64_t otherwise)
{
	return take_number(query, name, 0, max, otherwise);
}

bool dw_query_switch(struct dw_query *query, const char *name)
{
	return dw_query_number(query, name, 1, 0);
}

void dw_query_ids(struct dw_query *query, const char *name, GArray *ids)
{
	const char *list = dw_query_text(query, name);

	if (list)
		fail(query, name, dw_id_list_parse(list, ids));
}

static struct dw_time_range take_range(struct dw_query *query, const char *from, const char *to)
{
	struct dw_time_range range = { dw_query_number(query, from, INT64_MAX, 0),
				       dw_query_number(query, to, INT64_MAX, DW_TO_THE_END) };

	if (range.from_ns < range.to_ns)
		return range;
	fail(query, NULL, dw_error_new("'%s' must be later than '%s'", to, from));
	return (struct dw_time_range){ 0, 1 };
}

struct dw_time_range dw_query_range(struct dw_query *query, const char *from, const char *to)
{
	dw_query_required(query, from);
	dw_query_required(query, to);
	return take_range(query, from, to);
}

unsigned dw_query_width(struct dw_query *query)
{
	dw_query_required(query, "width");
	return take_number(query, "width", 1, MAX_WIDTH, 1);
}

struct dw_viewport dw_query_viewport(struct dw_query *query, const char *from, const char *to)
{
	struct dw_time_range range = dw_query_range(query, from, to);

	return dw_viewport_make(range, dw_query_width(query));
}

GArray *dw_query_tracks(struct dw_query *query, const char *name)
{
	g_autoptr(GArray) listed = DW_SLOTS_NEW(uint32_t);
	unsigned track_count = query->viewing->chart->tracks->len;
	g_autofree bool *is_taken = g_new0(bool, track_count);
	GArray *tracks = DW_SLOTS_NEW(uint32_t);

	dw_query_ids(query, name, listed);
	if (listed->len > MAX_TRACKS)
		fail(query, name, dw_error_new("ask for at most %u at a time", MAX_TRACKS));
	for (unsigned i = 0; i < listed->len && !query->error; i++) {
		uint32_t track = g_array_index(listed, uint32_t, i);

		if (track >= track_count) {
			fail(query, name, dw_error_new("there is no track %u", track));
		} else if (!is_taken[track]) {
			is_taken[track] = true;
			g_array_append_val(tracks, track);
		}
	}
	return tracks;
}

static bool beat(void *context, uint64_t time_ns)
{
	struct dw_query *query = context;
	struct pollfd peer = { query->socket, POLLRDHUP };

	if (!query->work.range.to_ns && dw_scan_end_ns(query->scan) > query->filter->from_ns) {
		query->work.range = (struct dw_time_range){ query->filter->from_ns,
							    dw_scan_end_ns(query->scan) };
		dw_viewing_begin_work(query->viewing, &query->work);
	}
	query->work.time_ns = time_ns;
	return poll(&peer, 1, 0) <= 0;
}

struct dw_scan *dw_query_scan(struct dw_query *query)
{
	if (query->scan)
		return query->scan;

	struct dw_time_range range = take_range(query, "from", "to");
	struct dw_filter *filter = query->filter;

	filter->from_ns = range.from_ns;
	filter->to_ns = range.to_ns;
	dw_query_ids(query, "pid", filter->pids);
	dw_query_ids(query, "tid", filter->tids);
	dw_query_ids(query, "cpu", filter->cpus);
	if (dw_query_text(query, "comm"))
		dw_filter_add_thread_names(filter, dw_query_text(query, "comm"));
	filter->marker = dw_query_text(query, "marker");
	filter->on = dw_query_text(query, "on");

	query->scan = dw_scan_new(query->viewing->trace, filter);
	query->scan->digest = query->viewing->chart->digest;
	query->scan->pulse = (struct dw_pulse){ beat, query };
	return query->scan;
}

struct dw_view_options dw_query_view_options(struct dw_query *query)
{
	struct dw_view_options options = {
		.invert = dw_query_switch(query, "invert"),
		.may_cut = true,
		.function = dw_query_text(query, "function"),
		.slowest = dw_query_number(query, "slowest", DW_QUERY_MAX_ROWS, 0),
		.by_name = dw_query_switch(query, "by_name"),
		.is_chain = dw_query_switch(query, "chain"),
		.fold = dw_query_switch(query, "fold"),
		.focus = dw_query_text(query, "focus"),
		.search = dw_query_text(query, "search"),
		.has_full_names = true,
	};

	fail(query, NULL,
	     dw_measure_find(dw_query_scan(query), dw_query_text(query, "measure"),
			     &options.measure));
	return options;
}

struct dw_error *dw_query_cached(struct dw_query *query, const char *kind,
				 const char *const *parameters, dw_cache_filler *fill,
				 struct dw_cached **out)
{
	g_autoptr(GString) key = g_string_new(kind);

	dw_query_scan(query);
	DW_TRY(dw_query_check(query));
	for (GTreeNode *node = g_tree_node_first(query->parameters); node;
	     node = g_tree_node_next(node)) {
		const char *name = g_tree_node_key(node), *value = g_tree_node_value(node);

		if (g_strv_contains(filter_names, name) || g_strv_contains(parameters, name))
			g_string_append_printf(key, " %s %zu %s", name, strlen(value), value);
	}
	return dw_cache_get(query->viewing->cache, key->str, fill, query, out);
}
