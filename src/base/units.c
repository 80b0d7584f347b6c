#include "base/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"

#define MAX_IDS 65536

static uint64_t unit_ns(const char *name)
{
	static const struct {
		const char *name;
		uint64_t ns;
	} units[] = {
		{ "ns", 1 },
		{ "us", 1000 },
		{ "µs", 1000 },
		{ "ms", 1000000 },
		{ "s", DW_SECOND_NS },
		{ "", DW_SECOND_NS },
		{ "m", 60 * DW_SECOND_NS },
		{ "min", 60 * DW_SECOND_NS },
		{ "h", 3600 * DW_SECOND_NS },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
		if (!g_ascii_strcasecmp(name, units[i].name))
			return units[i].ns;
	return 0;
}

/* In integers, so that a time copied from dwell's output means exactly that nanosecond. */
struct dw_error *dw_duration_parse(const char *text, uint64_t *ns)
{
	const char *const digits = "0123456789";
	size_t whole_length = strspn(text, digits);
	const char *fraction = text + whole_length + (text[whole_length] == '.');
	size_t fraction_length = strspn(fraction, digits);
	const char *unit_name = fraction + fraction_length;
	uint64_t unit = unit_ns(unit_name + strspn(unit_name, " "));

	if (!unit || whole_length + fraction_length == 0)
		return dw_error_new("'%s' is not a duration; write one like 1.5s, 200ms or 2m",
				    text);

	uint64_t fraction_ns = 0;
	uint64_t total_ns = 0;

	for (size_t i = fraction_length; i-- > 0;)
		fraction_ns = (fraction_ns + (fraction[i] - '0') * unit) / 10;
	uint64_t whole = whole_length ? g_ascii_strtoull(text, NULL, 10) : 0;

	if (__builtin_mul_overflow(whole, unit, &total_ns) ||
	    __builtin_add_overflow(total_ns, fraction_ns, &total_ns) || total_ns > INT64_MAX)
		return dw_error_new("'%s' is too long a duration; the limit is 292 years", text);
	*ns = total_ns;
	return NULL;
}

struct dw_error *dw_size_parse(const char *text, uint64_t *bytes)
{
	static const char prefixes[] = "kmgt";
	static const char *const endings[] = { "", "b", "ib", NULL };
	g_autofree char *lower = g_ascii_strdown(text, -1);
	char *unit = lower;
	double size = g_ascii_isdigit(*lower) ? g_ascii_strtod(lower, &unit) : -1;

	unit += strspn(unit, " ");

	const char *prefix = *unit ? strchr(prefixes, *unit) : NULL;

	if (size < 0 || size > UINT32_MAX / 1024 || !prefix || !g_strv_contains(endings, unit + 1))
		return dw_error_new("'%s' is not a size; write one like 64M or 1G", text);
	*bytes = (uint64_t)(size * (double)(UINT64_C(1024) << 10 * (prefix - prefixes)));
	return NULL;
}

struct dw_error *dw_number_parse(const char *text, uint64_t min, uint64_t max, uint64_t *number)
{
	guint64 value = 0;

	if (!g_ascii_string_to_unsigned(text, 10, min, max, &value, NULL))
		return dw_error_new("'%s' is not a whole number from %" PRIu64 " to %" PRIu64, text,
				    min, max);
	*number = value;
	return NULL;
}

static struct dw_error *append_id_range(char *item, GArray *ids)
{
	char *dash = *item ? strchr(item + 1, '-') : NULL;
	uint64_t first = 0;

	if (dash)
		*dash = '\0';
	DW_TRY(dw_number_parse(item, 0, INT32_MAX, &first));

	uint64_t last = first;

	if (dash)
		DW_TRY(dw_number_parse(dash + 1, first, INT32_MAX, &last));
	if (ids->len + (last - first) >= MAX_IDS)
		return dw_error_new("a list holds at most %s numbers",
				    dw_count_format(MAX_IDS).text);
	for (uint32_t id = first; id <= last; id++)
		g_array_append_val(ids, id);
	return NULL;
}

struct dw_error *dw_id_list_parse(const char *list, GArray *ids)
{
	g_auto(GStrv) items = g_strsplit_set(list, ", \t\r\n", -1);
	unsigned old_length = ids->len;
	struct dw_error *error = NULL;

	for (char **item = items; *item && !error; item++)
		if (**item)
			error = append_id_range(*item, ids);
	if (!error && ids->len == old_length)
		error = dw_error_new("the list is empty");
	if (!error)
		return NULL;
	g_array_set_size(ids, old_length);
	return dw_error_hint(error, "write a list like 12 or 12,40-43");
}

/* Three significant digits, in the first of the NULL-terminated units that keeps it below 1000. */
static struct dw_quantity format_scaled(uint64_t amount, double step, const char *const *units)
{
	struct dw_quantity quantity;
	double value = (double)amount;
	size_t unit = 0;

	for (; value >= 999.5 && units[unit + 1]; unit++)
		value /= step;

	int decimals = unit ? (value < 99.95) + (value < 9.995) : 0;

	snprintf(quantity.text, sizeof(quantity.text), "%.*f %s", decimals, value, units[unit]);
	return quantity;
}

struct dw_quantity dw_duration_format(uint64_t ns)
{
	return format_scaled(ns, 1000, (const char *const[]){ "ns", "us", "ms", "s", NULL });
}

struct dw_quantity dw_size_format(uint64_t bytes)
{
	return format_scaled(bytes, 1024,
			     (const char *const[]){ "B", "KiB", "MiB", "GiB", "TiB", NULL });
}

struct dw_quantity dw_count_format(uint64_t count)
{
	struct dw_quantity quantity = { 0 };
	char digits[24];
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
	char *out = quantity.text;

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*out++ = ',';
		*out++ = digits[i];
	}
	return quantity;
}

/* Rounding never turns "nearly all" into all, nor "some" into none. */
struct dw_quantity dw_share_format(uint64_t part, uint64_t whole)
{
	struct dw_quantity quantity;
	double percent = whole ? 100 * (double)part / (double)whole : 0;

	if (percent > 0 && percent < 0.05)
		return (struct dw_quantity){ "<0.1%" };
	snprintf(quantity.text, sizeof(quantity.text), "%.1f%%",
		 part < whole ? MIN(percent, 99.9) : percent);
	return quantity;
}
