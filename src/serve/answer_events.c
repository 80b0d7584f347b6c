#include <string.h>

#include "base/text.h"
#include "formats/event_lines.h"
#include "formats/event_text.h"
#include "serve/answers.h"

#define MAX_EVENTS 1000

struct lister {
	struct dw_scan *scan;
	struct dw_event_lines *lines;
	struct dw_event_text *texts;
	const char *search;
	uint64_t to_skip, to_list;
	json_object *events;
	bool has_more;
};

static void see_event(void *state, const struct dw_sighting *sighting)
{
	struct lister *lister = state;

	if (!sighting->selected ||
	    (lister->search &&
	     !strcasestr(dw_event_text_get(lister->texts, sighting->event), lister->search)))
		return;
	if (lister->to_skip) {
		lister->to_skip--;
	} else if (lister->to_list) {
		json_object *event =
			json_tokener_parse(dw_event_lines_get(lister->lines, sighting));

		dw_json_put_text(event, "text", dw_event_text_get(lister->texts, sighting->event));
		json_object_array_add(lister->events, event);
		lister->to_list--;
	} else {
		lister->has_more = lister->scan->stopped = true;
	}
}

static struct dw_error *parse_types(const char *list, uint64_t *types)
{
	g_auto(GStrv) names = g_strsplit(list ? list : "", ",", -1);
	const void *kinds[DW_EVENT_TYPE_COUNT + 1] = { 0 };

	for (unsigned type = 0; type < DW_EVENT_TYPE_COUNT; type++)
		kinds[type] = &dw_event_kinds[type];
	*types = list ? 0 : DW_ALL_EVENTS;
	for (char **name = names; *name; name++) {
		size_t type = 0;

		DW_TRY(dw_name_lookup("event type", *name, kinds, &type));
		*types |= DW_EVENT_BIT(type);
	}
	return NULL;
}

struct dw_error *dw_answer_events(struct dw_query *query, json_object *answer)
{
	struct dw_scan *scan = dw_query_scan(query);
	struct lister lister = {
		.scan = scan,
		.lines = dw_event_lines_new(scan),
		.texts = dw_event_text_new(scan),
		.search = dw_query_text(query, "search"),
		.to_skip = dw_query_number(query, "offset", INT64_MAX, 0),
		.to_list = dw_query_number(query, "limit", MAX_EVENTS, MAX_EVENTS),
		.events = dw_json_put_array(answer, "events"),
	};
	uint64_t types = 0;

	DW_TRY(dw_query_check(query));
	DW_TRY(parse_types(dw_query_text(query, "types"), &types));
	dw_scan_observe(scan, (struct dw_observer){ types, see_event, &lister });
	DW_TRY(dw_scan_run(scan));
	dw_json_put_bool(answer, "has_more", lister.has_more);
	return NULL;
}
