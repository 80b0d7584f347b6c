#include "formats/import/perf_lines.h"

#include <string.h>

#include "formats/import/importer.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"
#define BLANKS " \t"
#define INLINED " (inlined)"
#define UNKNOWN "[unknown]"

/* A thread's name has at most 8, and 5 fields may lie between it and the time. */
#define MAX_LEADING_WORDS 16
/* With the space before them. Nothing else tells a lone period from a tid. */
#define PERIOD_COLUMNS 11
#define ADDRESS_COLUMNS 17

typedef struct dw_span_of_text word;

static word next_word(char *text)
{
	while (*text == ' ' || *text == '\t')
		text++;
	return (word){ text, strcspn(text, BLANKS) };
}

static char *end_of(word text)
{
	return text.at + text.length;
}

static bool consists_of(word text, const char *characters)
{
	return text.length && strspn(text.at, characters) >= text.length;
}

static bool ends_in_colon(word text)
{
	return text.length > 1 && end_of(text)[-1] == ':';
}

static bool parse_number(word text, uint64_t *number)
{
	return dw_take_decimal(text.at, number) == end_of(text);
}

/* "12176.448414:" */
static bool parse_time(word text, uint64_t *ns)
{
	uint64_t seconds = 0, fraction = 0;
	const char *point = ends_in_colon(text) ? dw_take_decimal(text.at, &seconds) : NULL;
	const char *end = point && *point == '.' ? dw_take_decimal(point + 1, &fraction) : NULL;

	if (end != end_of(text) - 1 || end - point <= 3 || end - point > 10)
		return false;
	for (ptrdiff_t digits = end - point - 1; digits < 9; digits++)
		fraction *= 10;
	*ns = seconds < INT64_MAX / 1000000000 ? seconds * 1000000000 + fraction : UINT64_MAX;
	return true;
}

/* A thread that has all but ended is -1. */
static const char *take_id(const char *text, uint32_t *id)
{
	uint64_t number = 0;
	const char *end = strncmp(text, "-1", 2) ? dw_take_decimal(text, &number) : text + 2;

	*id = number;
	return number <= UINT32_MAX ? end : NULL;
}

static bool parse_ids(word text, struct dw_perf_header *header)
{
	uint32_t pid = 0;
	const char *end = take_id(text.at, &pid);
	uint32_t tid = pid;

	if (end && *end == '/')
		end = take_id(end + 1, &tid);
	if (end != end_of(text))
		return false;
	header->pid = pid;
	header->tid = tid;
	return true;
}

static bool parse_cpu(word text, uint32_t *cpu)
{
	uint64_t number = 0;

	if (*text.at != '[' || dw_take_decimal(text.at + 1, &number) != end_of(text) - 1 ||
	    end_of(text)[-1] != ']' || number > UINT16_MAX)
		return false;
	*cpu = number;
	return true;
}

static bool is_id_or_cpu(word text)
{
	return consists_of(text, DIGITS "-/[]");
}

/* Backwards, since the thread's name may hold anything. */
static void parse_task(const word *words, size_t count, struct dw_perf_header *header)
{
	if (count > 2 && words[count - 2].length == strlen("2020-01-31") &&
	    consists_of(words[count - 2], DIGITS "-") && consists_of(words[count - 1], DIGITS ":."))
		count -= 2;
	if (count > 1 && consists_of(words[count - 1], "KUHGgMESp") &&
	    is_id_or_cpu(words[count - 2]))
		count--;
	if (count && parse_cpu(words[count - 1], &header->cpu))
		count--;
	if (count && parse_ids(words[count - 1], header))
		count--;
	if (count)
		header->comm = (word){ words[0].at, end_of(words[count - 1]) - words[0].at };
}

static void parse_after_time(char *text, struct dw_perf_header *header)
{
	word next = next_word(text);

	if (end_of(next) - text < ADDRESS_COLUMNS || ends_in_colon(next_word(end_of(next))))
		header->has_period = parse_number(next, &header->period);
	if (header->has_period)
		next = next_word(text = end_of(next));
	if (ends_in_colon(next)) {
		header->event = (word){ next.at, next.length - 1 };
		text = end_of(next);
	}
	header->rest = text;
}

static void parse_without_time(const char *line, const word *words, size_t count,
			       struct dw_perf_header *header)
{
	if (!count)
		return;

	word last = words[count - 1];
	const char *before = count > 1 ? end_of(words[count - 2]) : line;
	bool may_be_period = end_of(last) - before + (count == 1) >= PERIOD_COLUMNS ||
			     (count > 1 && before[-1] == ']');

	if (may_be_period && parse_number(last, &header->period)) {
		header->has_period = true;
		count--;
	}
	parse_task(words, count, header);
}

bool dw_perf_parse_header(char *line, struct dw_perf_header *header)
{
	word words[MAX_LEADING_WORDS] = { 0 };
	size_t count = 0, event = 0;

	*header = (struct dw_perf_header){ { line }, { line }, .cpu = DW_NO_CPU };
	for (word next = next_word(line); next.length && count < MAX_LEADING_WORDS;
	     next = next_word(end_of(next))) {
		if (parse_time(next, &header->time_ns)) {
			header->has_time = true;
			parse_task(words, count, header);
			parse_after_time(end_of(next), header);
			return true;
		}
		if (!event && count && ends_in_colon(next) && is_id_or_cpu(words[count - 1]))
			event = count;
		words[count++] = next;
	}

	bool is_sure = event;

	if (!is_sure && count && ends_in_colon(words[count - 1]))
		event = count - 1;
	else if (!is_sure)
		event = count;
	if (event < count)
		header->event = (word){ words[event].at, words[event].length - 1 };
	header->rest = event < count ? end_of(words[event]) : line + strlen(line);
	parse_without_time(line, words, event, header);
	return is_sure;
}

char *dw_perf_find_frame(char *rest)
{
	char *trailer = strstr(rest, " ilen: ") ?: strstr(rest, " insn: ");
	char *frame = NULL;

	if (trailer)
		*trailer = '\0';

	bool has_file = g_str_has_suffix(rest, ")");

	/* The last, as the address of the data looks the same, and comes first. */
	for (char *at = rest; *at;) {
		word next = next_word(at);
		bool is_wide = end_of(next) - at >= ADDRESS_COLUMNS;

		if (consists_of(next, HEX_DIGITS) &&
		    (at == rest ? is_wide || has_file : is_wide && has_file))
			frame = next.at;
		at = end_of(next);
	}
	return frame;
}

char *dw_perf_parse_address(char *text, uint64_t *address)
{
	while (*text == ' ' || *text == '\t')
		text++;

	const char *start = text;

	for (*address = 0; g_ascii_isxdigit(*text); text++)
		*address = *address << 4 | (*text <= '9' ? *text - '0' : (*text | 0x20) - 'a' + 10);
	if (text == start || text - start > 16 || (*text && *text != ' ' && *text != '\t'))
		return NULL;
	return text;
}

static const char *without_offset(char *text)
{
	char *offset = g_strrstr(g_strstrip(text), "+0x");

	if (offset && !offset[3 + strspn(offset + 3, HEX_DIGITS)])
		*offset = '\0';
	return strcmp(text, UNKNOWN) ? text : "";
}

static bool cut_suffix(char *text, const char *suffix)
{
	bool has_it = g_str_has_suffix(text, suffix);

	if (has_it)
		text[strlen(text) - strlen(suffix)] = '\0';
	return has_it;
}

/* Both names and paths hold parentheses: "f(int) (/tmp/a (deleted))". */
static char *cut_file(char *text)
{
	char *last = text + strlen(text) - 1;
	size_t depth = 0;

	for (char *at = last; at > text && *last == ')'; at--) {
		depth += (*at == ')') - (*at == '(');
		if (depth)
			continue;
		if (!strchr(BLANKS, at[-1]))
			break;
		*at = *last = '\0';
		return at + 1;
	}
	return NULL;
}

struct dw_perf_symbol dw_perf_parse_symbol(char *text)
{
	struct dw_perf_symbol symbol = { .is_inlined = cut_suffix(text, INLINED) };
	char *file = cut_file(text);

	symbol.file = file ? without_offset(file) : "";
	symbol.name = without_offset(text);
	return symbol;
}

bool dw_perf_parse_source_line(char *text, struct dw_perf_source_line *out)
{
	bool is_inlined = g_str_has_suffix(text, INLINED);
	char *end = text + strlen(text) - (is_inlined ? strlen(INLINED) : 0);
	char *colon = memrchr(text, ':', end - text);
	uint64_t number = 0;

	if (!g_str_has_prefix(text, "  ") || text[2] == ' ' || end <= text + 2)
		return false;
	*out = (struct dw_perf_source_line){ "", 0, is_inlined };
	if (!colon || dw_take_decimal(colon + 1, &number) != end)
		/* Without a line, perf gives "file[address]" or "function+offset". */
		return !memchr(text + 2, ' ', end - text - 2) && strpbrk(text, "[+");
	*colon = '\0';
	if (number)
		*out = (struct dw_perf_source_line){ text + 2, number, is_inlined };
	return true;
}
