/*
 * Each loop of a query has a plan. The first time that it runs, rows stream from the file. If it
 * runs again, as the inner loop of a join does, they are read once more, into a store.
 */
#include "sql/module.h"

#include <math.h>

#include "sql/store.h"

struct plan {
	GArray *conditions; /* in the order of their values */
	uint64_t used_columns;
	bool is_by_key; /* which is then the only condition */
	bool has_run;
	struct dw_store *store;
};

struct virtual_table {
	sqlite3_vtab base;
	struct dw_sql_table *table;
	GPtrArray *plans;
};

struct cursor {
	sqlite3_vtab_cursor base;
	struct dw_sql_table *table;
	struct dw_filter *filter; /* the feed's, if that is narrower than the user's */
	struct dw_feed *feed;
	struct dw_store *store; /* borrowed; used instead of the feed */
	const union dw_cell *row;
};

/* Takes `error`, which may be NULL. */
static int pass_on(struct dw_error *error, char **message)
{
	if (!error)
		return SQLITE_OK;
	sqlite3_free(*message);
	*message = sqlite3_mprintf("%s", error->message);
	dw_error_free(error);
	return SQLITE_ERROR;
}

static void free_plan(void *data)
{
	struct plan *plan = data;

	g_array_unref(plan->conditions);
	g_clear_pointer(&plan->store, dw_store_free);
	g_free(plan);
}

static struct dw_error *declare(sqlite3 *database, struct dw_sql_table *table)
{
	g_autoptr(GString) text = g_string_new("CREATE TABLE t(");

	DW_TRY(dw_scan_require_sources(table->catalog->scan, table->sources, table->name));
	if (!table->columns->len)
		DW_TRY(table->open(table));
	for (unsigned i = 0; i < table->columns->len; i++)
		g_string_append_printf(text, "%s\"%s\" %s", i ? ", " : "",
				       dw_sql_column(table, i)->name,
				       dw_sql_type_name(dw_sql_column(table, i)->type));
	if (sqlite3_declare_vtab(database, g_string_append(text, ")")->str) != SQLITE_OK)
		return dw_error_new("cannot declare %s: %s", table->name, sqlite3_errmsg(database));
	return NULL;
}

static int connect_table(sqlite3 *database, void *table, int argc, const char *const *argv,
			 sqlite3_vtab **out, char **message)
{
	if (pass_on(declare(database, table), message))
		return SQLITE_ERROR;

	struct virtual_table *self = g_new0(struct virtual_table, 1);

	self->table = table;
	self->plans = g_ptr_array_new_with_free_func(free_plan);
	*out = &self->base;
	return SQLITE_OK;
}

static int disconnect_table(sqlite3_vtab *base)
{
	g_ptr_array_unref(((struct virtual_table *)base)->plans);
	g_free(base);
	return SQLITE_OK;
}

static bool is_lower_bound(unsigned char comparison)
{
	return comparison == SQLITE_INDEX_CONSTRAINT_GT || comparison == SQLITE_INDEX_CONSTRAINT_GE;
}

static bool is_upper_bound(unsigned char comparison)
{
	return comparison == SQLITE_INDEX_CONSTRAINT_LT || comparison == SQLITE_INDEX_CONSTRAINT_LE;
}

/* What a condition is worth to a plan, from the best down. */
enum merit {
	KEY,
	EQUALITY,
	RANGE, /* one of two bounds on its column */
	BOUND,
	USELESS
};

static enum merit judge(const struct dw_sql_table *table, sqlite3_index_info *info, int index)
{
	const struct sqlite3_index_constraint *own = &info->aConstraint[index];

	if (!own->usable || own->iColumn < 0)
		return USELESS;
	if (own->op == SQLITE_INDEX_CONSTRAINT_EQ &&
	    dw_sql_column(table, own->iColumn)->hints & DW_SQL_KEY)
		return KEY;
	/* An IN would run the loop once for each of its values. */
	if (sqlite3_vtab_in(info, index, -1) ||
	    sqlite3_stricmp(sqlite3_vtab_collation(info, index), "BINARY") != 0)
		return USELESS;
	if (own->op == SQLITE_INDEX_CONSTRAINT_EQ)
		return EQUALITY;
	if (!is_lower_bound(own->op) && !is_upper_bound(own->op))
		return USELESS;
	for (int i = 0; i < info->nConstraint; i++) {
		const struct sqlite3_index_constraint *other = &info->aConstraint[i];

		if (other->usable && other->iColumn == own->iColumn &&
		    (is_lower_bound(own->op) ? is_upper_bound(other->op)
					     : is_lower_bound(other->op)))
			return RANGE;
	}
	return BOUND;
}

/* These put the smaller table inside, unless a range of the larger is all that is needed. */
static double guess_narrowing(const struct dw_sql_table *table, enum merit merit, bool is_constant)
{
	static const double factors[] = { [EQUALITY] = 10, [RANGE] = 100, [BOUND] = 2 };
	bool is_one_row = merit == EQUALITY && !is_constant && table->size == DW_SQL_FEW_ROWS;

	return merit == KEY || is_one_row ? table->size : factors[merit];
}

static int choose_plan(sqlite3_vtab *base, sqlite3_index_info *info)
{
	struct virtual_table *self = (struct virtual_table *)base;
	struct plan *plan = g_new(struct plan, 1);
	double rows = self->table->size, cost = rows;

	*plan = (struct plan){ DW_SLOTS_NEW(struct dw_sql_condition), info->colUsed };
	for (enum merit merit = KEY; merit < USELESS; merit++) {
		for (int i = 0; i < info->nConstraint && !plan->is_by_key; i++) {
			if (judge(self->table, info, i) != merit)
				continue;

			sqlite3_value *value = NULL;
			struct dw_sql_condition condition = {
				info->aConstraint[i].iColumn, info->aConstraint[i].op,
				sqlite3_vtab_rhs_value(info, i, &value) == SQLITE_OK
			};

			info->aConstraintUsage[i].argvIndex =
				(int)g_array_append_val(plan->conditions, condition)->len;
			plan->used_columns |= UINT64_C(1) << condition.column;
			plan->is_by_key = merit == KEY;

			double factor = guess_narrowing(self->table, merit, condition.is_constant);

			rows /= factor;
			/* Else `a = 1 OR b = 2` would seem cheaper as two readings than as one. */
			cost /= condition.is_constant && merit != KEY ? 1 : factor;
		}
	}
	info->estimatedRows = (sqlite3_int64)ceil(rows);
	info->estimatedCost = ceil(cost);
	info->idxNum = (int)self->plans->len;
	g_ptr_array_add(self->plans, plan);
	return SQLITE_OK;
}

static void narrow_ids(GArray *ids, double number)
{
	uint32_t id = (uint32_t)fmin(number, UINT32_MAX);

	/* A list of the user's stays as it is. */
	if (!ids->len)
		g_array_append_val(ids, id);
}

/* The bounds are a little wide, so that what they clip fails the condition. */
static void narrow(struct dw_filter *filter, unsigned hints, unsigned char comparison,
		   double number)
{
	uint64_t before_ns = (uint64_t)fmin(fmax(number * (1 - 1e-15) - 2, 0), 0x1p63);
	uint64_t after_ns = (uint64_t)fmin(number * (1 + 1e-15) + 2, 0x1p63);

	if (hints & DW_SQL_FROM && !is_upper_bound(comparison))
		filter->from_ns = MAX(filter->from_ns, before_ns);
	if (hints & DW_SQL_TO && !is_lower_bound(comparison))
		filter->to_ns = MIN(filter->to_ns, after_ns);
	if (hints & DW_SQL_PID && comparison == SQLITE_INDEX_CONSTRAINT_EQ)
		narrow_ids(filter->pids, number);
	if (hints & DW_SQL_TID && comparison == SQLITE_INDEX_CONSTRAINT_EQ)
		narrow_ids(filter->tids, number);
}

static bool is_number(sqlite3_value *value)
{
	return sqlite3_value_type(value) == SQLITE_INTEGER ||
	       sqlite3_value_type(value) == SQLITE_FLOAT;
}

/* On a plan's later runs, only constants may narrow what is read. */
static void start_feed(struct cursor *cursor, const struct plan *plan, sqlite3_value **values)
{
	const struct dw_filter *users = cursor->table->catalog->scan->filter;

	for (unsigned i = 0; i < plan->conditions->len; i++) {
		struct dw_sql_condition condition =
			g_array_index(plan->conditions, struct dw_sql_condition, i);
		unsigned hints = dw_sql_column(cursor->table, condition.column)->hints;

		if (!hints || !is_number(values[i]) || (plan->has_run && !condition.is_constant))
			continue;
		if (!cursor->filter)
			cursor->filter = dw_filter_copy(users);
		narrow(cursor->filter, hints, condition.comparison,
		       fmax(sqlite3_value_double(values[i]), 0));
	}
	cursor->feed = dw_feed_new(cursor->table, plan->used_columns);
	dw_feed_start(cursor->feed, cursor->filter ? cursor->filter : users);
}

static void stop_feed(struct cursor *cursor)
{
	g_clear_pointer(&cursor->feed, dw_feed_free);
	g_clear_pointer(&cursor->filter, dw_filter_free);
}

static struct dw_error *start_plan(struct cursor *cursor, struct plan *plan, sqlite3_value **values)
{
	cursor->store = NULL;
	if (plan->is_by_key) {
		if (!cursor->feed || cursor->feed->producer) {
			stop_feed(cursor);
			cursor->feed = dw_feed_new(cursor->table, 0);
		}
		cursor->feed->used_columns = plan->used_columns;
		return dw_feed_look_up(cursor->feed, sqlite3_value_type(*values) == SQLITE_NULL
							     ? -1
							     : sqlite3_value_int64(*values));
	}
	stop_feed(cursor);
	if (!plan->store) {
		start_feed(cursor, plan, values);
		if (!plan->has_run) {
			plan->has_run = true;
			return NULL;
		}
		DW_TRY(dw_store_new(cursor->feed, plan->conditions, &plan->store));
	}
	cursor->store = plan->store;
	dw_store_select(cursor->store, values);
	return NULL;
}

static int next_row(sqlite3_vtab_cursor *base)
{
	struct cursor *cursor = (struct cursor *)base;

	return pass_on(cursor->store ? dw_store_next(cursor->store, &cursor->row)
				     : dw_feed_next(cursor->feed, &cursor->row),
		       &base->pVtab->zErrMsg);
}

static int start_loop(sqlite3_vtab_cursor *base, int plan, const char *unused, int count,
		      sqlite3_value **values)
{
	const GPtrArray *plans = ((struct virtual_table *)base->pVtab)->plans;

	return pass_on(start_plan((struct cursor *)base, plans->pdata[plan], values),
		       &base->pVtab->zErrMsg)
		       ?: next_row(base);
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **out)
{
	struct cursor *cursor = g_new0(struct cursor, 1);

	cursor->table = ((struct virtual_table *)base)->table;
	*out = &cursor->base;
	return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *base)
{
	stop_feed((struct cursor *)base);
	g_free(base);
	return SQLITE_OK;
}

static int is_at_end(sqlite3_vtab_cursor *base)
{
	return !((struct cursor *)base)->row;
}

static int give_cell(sqlite3_vtab_cursor *base, sqlite3_context *context, int column)
{
	const struct cursor *cursor = (struct cursor *)base;
	enum dw_cell_type type = dw_sql_column(cursor->table, column)->type;
	union dw_cell cell = cursor->row[1 + column];

	if (dw_cell_is_null(type, cell))
		sqlite3_result_null(context);
	else if (type == DW_CELL_TEXT)
		sqlite3_result_text(context, cell.text, -1, SQLITE_TRANSIENT);
	else
		sqlite3_result_int64(context, cell.integer);
	return SQLITE_OK;
}

static int give_id(sqlite3_vtab_cursor *base, sqlite3_int64 *id)
{
	*id = ((struct cursor *)base)->row->integer;
	return SQLITE_OK;
}

void dw_sql_register(sqlite3 *database, struct dw_catalog *catalog)
{
	/* Without xCreate, a module is itself the one table of its name. */
	static const sqlite3_module module = {
		.xConnect = connect_table,
		.xBestIndex = choose_plan,
		.xDisconnect = disconnect_table,
		.xOpen = open_cursor,
		.xClose = close_cursor,
		.xFilter = start_loop,
		.xNext = next_row,
		.xEof = is_at_end,
		.xColumn = give_cell,
		.xRowid = give_id,
	};

	for (unsigned i = 0; i < catalog->tables->len; i++) {
		struct dw_sql_table *table = catalog->tables->pdata[i];

		sqlite3_create_module(database, table->name, &module, table);
	}
}
