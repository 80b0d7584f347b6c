#include "serve/answers.h"

#include "base/text.h"

struct question {
	const char *name;
	dw_answerer *answer;
};

static struct dw_error *answer_progress(struct dw_query *query, json_object *answer)
{
	uint64_t done = 0, total = 0;

	dw_viewing_progress(query->viewing, &done, &total);
	dw_json_put_number(answer, "done", done);
	dw_json_put_number(answer, "total", total);
	return NULL;
}

static const struct question *const questions[] = {
	&(const struct question){ "overview", dw_answer_overview },
	&(const struct question){ "progress", answer_progress },
	&(const struct question){ "timeline", dw_answer_timeline },
	&(const struct question){ "matches", dw_answer_matches },
	&(const struct question){ "point", dw_answer_point },
	&(const struct question){ "path", dw_answer_path },
	&(const struct question){ "flame", dw_answer_flame },
	&(const struct question){ "table", dw_answer_table },
	&(const struct question){ "events", dw_answer_events },
	&(const struct question){ "annotate", dw_answer_annotate },
	NULL,
};

static struct dw_error *await_recording(struct dw_query *query)
{
	DW_TRY(dw_viewing_await_pass(query->viewing));
	if (dw_query_switch(query, "native"))
		DW_TRY(dw_viewing_native(query->viewing, &query->viewing));
	return dw_viewing_await_pass(query->viewing);
}

struct dw_error *dw_answer(const char *name, struct dw_query *query, json_object *answer)
{
	size_t index = 0;

	DW_TRY(dw_name_lookup("query", name, questions, &index));
	DW_TRY(dw_query_check(query));
	if (questions[index]->answer != answer_progress)
		DW_TRY(await_recording(query));
	return questions[index]->answer(query, answer);
}

const char *dw_cell_type_name(enum dw_cell_type type)
{
	static const char *const names[] = {
		[DW_CELL_ID] = "id",           [DW_CELL_COUNT] = "count", [DW_CELL_NS] = "ns",
		[DW_CELL_BYTES] = "bytes",     [DW_CELL_SHARE] = "share", [DW_CELL_BOOL] = "bool",
		[DW_CELL_TEXT] = "text",       [DW_CELL_TABLE] = "table", [DW_CELL_TIME] = "time",
		[DW_CELL_INTEGER] = "integer",
	};

	return names[type];
}

json_object *dw_json_track(uint32_t index)
{
	char id[16];

	snprintf(id, sizeof(id), "%u", index);
	return json_object_new_string(id);
}
