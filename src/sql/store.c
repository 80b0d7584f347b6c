#include "sql/store.h"

#define CACHE_KIB 32768

struct dw_store {
	const struct dw_sql_table *table;
	GArray *kept; /* the numbers of the columns, which follow the row's id */
	sqlite3 *database;
	sqlite3_stmt *insert, *select;
	union dw_cell *row;
};

const char *dw_sql_type_name(enum dw_cell_type type)
{
	return type == DW_CELL_TEXT ? "TEXT" : "INTEGER";
}

void dw_store_free(struct dw_store *store)
{
	sqlite3_finalize(store->insert);
	sqlite3_finalize(store->select);
	sqlite3_close(store->database);
	g_array_unref(store->kept);
	g_free(store->row);
	g_free(store);
}

static struct dw_error *check(const struct dw_store *store, int status)
{
	if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE)
		return NULL;
	return dw_error_new("cannot keep the rows of %s for a join: %s; TMPDIR chooses the place",
			    store->table->name, sqlite3_errmsg(store->database));
}

static enum dw_cell_type kept_type(const struct dw_store *store, unsigned index)
{
	return dw_sql_column(store->table, g_array_index(store->kept, unsigned, index))->type;
}

static struct dw_error *create_table(struct dw_store *store)
{
	g_autoptr(GString) create = g_string_new("PRAGMA cache_size = -" G_STRINGIFY(
		CACHE_KIB) "; PRAGMA journal_mode = OFF; BEGIN; CREATE TABLE t(id");
	g_autoptr(GString) insert = g_string_new("INSERT INTO t VALUES (?");

	for (unsigned i = 0; i < store->kept->len; i++) {
		g_string_append_printf(create, ", c%u %s", g_array_index(store->kept, unsigned, i),
				       dw_sql_type_name(kept_type(store, i)));
		g_string_append(insert, ", ?");
	}
	return check(store,
		     sqlite3_open_v2("", &store->database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL)
			     ?: sqlite3_exec(store->database, g_string_append(create, ")")->str, NULL, NULL, NULL)
				?: sqlite3_prepare_v2(store->database, g_string_append(insert, ")")->str, -1,
						      &store->insert, NULL));
}

static struct dw_error *insert_rows(struct dw_store *store, struct dw_feed *feed)
{
	for (const union dw_cell *row = NULL;;) {
		DW_TRY(dw_feed_next(feed, &row));
		if (!row)
			return NULL;
		sqlite3_bind_int64(store->insert, 1, row->integer);
		for (unsigned i = 0; i < store->kept->len; i++) {
			union dw_cell cell = row[1 + g_array_index(store->kept, unsigned, i)];
			int place = (int)i + 2;

			if (dw_cell_is_null(kept_type(store, i), cell))
				sqlite3_bind_null(store->insert, place);
			else if (kept_type(store, i) == DW_CELL_TEXT)
				sqlite3_bind_text(store->insert, place, cell.text, -1,
						  SQLITE_STATIC);
			else
				sqlite3_bind_int64(store->insert, place, cell.integer);
		}
		DW_TRY(check(store, sqlite3_step(store->insert)));
		sqlite3_reset(store->insert);
	}
}

static const char *spell_operator(unsigned char comparison)
{
	switch (comparison) {
	case SQLITE_INDEX_CONSTRAINT_GT:
		return ">";
	case SQLITE_INDEX_CONSTRAINT_GE:
		return ">=";
	case SQLITE_INDEX_CONSTRAINT_LT:
		return "<";
	case SQLITE_INDEX_CONSTRAINT_LE:
		return "<=";
	default:
		return "=";
	}
}

/* The conditions come in the order that suits an index. */
static struct dw_error *create_index(struct dw_store *store, const GArray *conditions)
{
	g_autoptr(GString) index = g_string_new("CREATE INDEX i ON t(");
	g_autoptr(GString) select = g_string_new("SELECT * FROM t");
	uint64_t indexed = 0;

	for (unsigned i = 0; i < conditions->len; i++) {
		struct dw_sql_condition condition =
			g_array_index(conditions, struct dw_sql_condition, i);

		if (!(indexed >> condition.column & 1))
			g_string_append_printf(index, "%sc%u", indexed ? ", " : "",
					       condition.column);
		indexed |= UINT64_C(1) << condition.column;
		g_string_append_printf(select, " %s c%u %s ?", i ? "AND" : "WHERE",
				       condition.column, spell_operator(condition.comparison));
	}
	if (indexed)
		DW_TRY(check(store, sqlite3_exec(store->database, g_string_append(index, ")")->str,
						 NULL, NULL, NULL)));
	return check(store,
		     sqlite3_prepare_v2(store->database, select->str, -1, &store->select, NULL));
}

struct dw_error *dw_store_new(struct dw_feed *feed, const GArray *conditions, struct dw_store **out)
{
	g_autoptr(dw_store) store = g_new(struct dw_store, 1);
	unsigned column_count = feed->table->columns->len;

	*store = (struct dw_store){ feed->table, DW_SLOTS_NEW(unsigned),
				    .row = g_new0(union dw_cell, 1 + column_count) };
	for (unsigned column = 0; column < column_count; column++)
		if (dw_feed_uses(feed, column))
			g_array_append_val(store->kept, column);
	DW_TRY(create_table(store));
	DW_TRY(insert_rows(store, feed));
	DW_TRY(create_index(store, conditions));
	*out = g_steal_pointer(&store);
	return NULL;
}

void dw_store_select(struct dw_store *store, sqlite3_value **values)
{
	sqlite3_reset(store->select);
	for (int i = 0; i < sqlite3_bind_parameter_count(store->select); i++)
		sqlite3_bind_value(store->select, i + 1, values[i]);
}

struct dw_error *dw_store_next(struct dw_store *store, const union dw_cell **row)
{
	int status = sqlite3_step(store->select);

	*row = NULL;
	if (status != SQLITE_ROW)
		return check(store, status);
	store->row->integer = sqlite3_column_int64(store->select, 0);
	for (unsigned i = 0; i < store->kept->len; i++) {
		union dw_cell *cell = &store->row[1 + g_array_index(store->kept, unsigned, i)];
		sqlite3_value *value = sqlite3_column_value(store->select, (int)i + 1);

		if (kept_type(store, i) == DW_CELL_TEXT)
			cell->text = (const char *)sqlite3_value_text(value);
		else if (sqlite3_value_type(value) != SQLITE_NULL)
			cell->integer = sqlite3_value_int64(value);
		else if (kept_type(store, i) == DW_CELL_INTEGER)
			cell->integer = DW_CELL_NO_INTEGER;
		else
			cell->number = DW_CELL_UNKNOWN;
	}
	*row = store->row;
	return NULL;
}
