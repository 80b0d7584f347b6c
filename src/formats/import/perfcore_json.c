#include "formats/import/perfcore_json.h"

#include <inttypes.h>
#include <string.h>
#include <yajl/yajl_parse.h>

#include "base/text.h"
#include "formats/import/importer.h"

#define MAX_NESTING 64
/* yajl reads an unfinished token again with each block. */
#define MAX_TOKEN_BYTES (4U << 20)

#define KEY(name) \
	{ \
		name, sizeof(name) - 1 \
	}

static const struct {
	const char *name;
	size_t length;
} keys[DW_KEY_OTHER] = {
	KEY("pid"),
	KEY("tid"),
	KEY("timestamp"),
	KEY("lost_samples"),
	KEY("ptr"),
	KEY("size"),
	KEY("base"),
	KEY("parent_pid"),
	KEY("next_pid"),
	KEY("next_tid"),
	KEY("arg1"),
	KEY("arg2"),
	KEY("durationNs"),
	KEY("filename_index"),
	KEY("start_timestamp"),
	KEY("success"),
	KEY("address"),
	KEY("type"),
	KEY("fs_event_type"),
	KEY("name"),
	KEY("executable"),
	KEY("symbol"),
	KEY("stack"),
	KEY("frames"),
	KEY("samples"),
	KEY("events"),
	KEY("strings"),
	KEY("regions"),
	KEY("processes"),
};

/* What the parser is directly within. The first five are objects, with a record each. */
enum place {
	IN_FILE,
	IN_PROCESS,
	IN_REGION,
	IN_EVENT,
	IN_FRAME,
	IN_PROCESSES,
	IN_REGIONS,
	IN_EVENTS,
	IN_STACK,
	IN_STRINGS,
	IN_NOTHING,
	IN_OTHER,
};

struct parser {
	const struct dw_perfcore_visitor *visitor;
	void *state;
	struct dw_error *error;
	uint64_t tokens;

	enum place places[MAX_NESTING + 1];
	unsigned depth;
	enum dw_perfcore_key key;
	uint64_t string_index;
	struct dw_perfcore_record records[IN_PROCESSES];
	GArray *addresses;
	GPtrArray *symbols;
	bool has_events;
};

/* Returns what yajl wants of a callback: whether to go on. */
static int check(struct parser *parser, struct dw_error *error)
{
	parser->error = error;
	return !error;
}

static enum place here(struct parser *parser)
{
	parser->tokens++;
	return parser->places[parser->depth];
}

static int refuse_value(struct parser *parser)
{
	enum place place = here(parser);
	const char *wanted = parser->key < DW_KEY_TYPE    ? "a whole number of 64 bits"
			     : parser->key < DW_KEY_STACK ? "a string"
							  : "an array";

	if (place == IN_OTHER || (place < IN_PROCESSES && parser->key == DW_KEY_OTHER))
		return true;
	if (place < IN_PROCESSES)
		return check(parser,
			     dw_error_new("'%s' is not %s", keys[parser->key].name, wanted));
	return check(parser, dw_error_new("%s", place == IN_STACK     ? "a frame is not an address"
						: place == IN_STRINGS ? "a string is expected"
								      : "an object is expected"));
}

static int add_address(struct parser *parser, uint64_t address)
{
	g_array_append_val(parser->addresses, address);
	/* The oldest shapes have one more, which is no frame. */
	return check(parser, dw_check_depth(parser->addresses->len - 1));
}

static int set_number(struct parser *parser, uint64_t number)
{
	enum place place = here(parser);

	if (place == IN_STACK)
		return add_address(parser, number);
	if (place >= IN_PROCESSES || parser->key >= DW_KEY_TYPE)
		return refuse_value(parser);
	parser->records[place].keys |= 1U << parser->key;
	parser->records[place].numbers[parser->key] = number;
	return true;
}

static bool parse_digits(const char *text, size_t length, uint64_t *number)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < length; i++) {
		unsigned digit = text[i] - '0';

		if (digit > 9 || (i >= 19 && sum > (UINT64_MAX - digit) / 10))
			return false;
		sum = sum * 10 + digit;
	}
	*number = sum;
	return length;
}

static int on_number(void *context, const char *text, size_t length)
{
	bool is_negative = *text == '-';
	uint64_t number = 0;

	/* As programs that know only floating point write a whole number. */
	if (length > 2 && !memcmp(text + length - 2, ".0", 2))
		length -= 2;
	if (!parse_digits(text + is_negative, length - is_negative, &number))
		return refuse_value(context);
	return set_number(context, is_negative ? -number : number);
}

static int on_boolean(void *context, int value)
{
	struct parser *parser = context;

	return parser->key == DW_KEY_SUCCESS ? set_number(parser, value) : refuse_value(parser);
}

/* A string that the kernel did not have. */
static int on_null(void *context)
{
	struct parser *parser = context;

	return (here(parser) < IN_PROCESSES && parser->key >= DW_KEY_NAME &&
		parser->key < DW_KEY_STACK) ||
	       refuse_value(parser);
}

static int on_string(void *context, const unsigned char *bytes, size_t length)
{
	struct parser *parser = context;
	enum place place = here(parser);

	if (place == IN_STRINGS) {
		g_autofree char *text = g_strndup((const char *)bytes, length);

		if (parser->visitor->string)
			parser->visitor->string(parser->state, parser->string_index++, text);
		return true;
	}
	if (place >= IN_PROCESSES || parser->key < DW_KEY_TYPE || parser->key >= DW_KEY_STACK)
		return refuse_value(parser);

	GString **text = &parser->records[place].texts[parser->key - DW_KEY_TYPE];

	*text = *text ? g_string_truncate(*text, 0) : g_string_new(NULL);
	g_string_append_len(*text, (const char *)bytes, (gssize)length);
	parser->records[place].keys |= 1U << parser->key;
	return true;
}

static int on_key(void *context, const unsigned char *name, size_t length)
{
	struct parser *parser = context;

	if (here(parser) == IN_STRINGS &&
	    !parse_digits((const char *)name, length, &parser->string_index))
		return check(parser, dw_error_new("a string's id is not a number"));
	for (parser->key = 0; parser->key < DW_KEY_OTHER; parser->key++)
		if (keys[parser->key].length == length && *keys[parser->key].name == (char)*name &&
		    !memcmp(keys[parser->key].name, name, length))
			break;
	return true;
}

static int enter(struct parser *parser, enum place place)
{
	if (place == IN_OTHER && !refuse_value(parser))
		return false;
	if (parser->depth == MAX_NESTING)
		return check(parser,
			     dw_error_new("it nests deeper than the limit of %d", MAX_NESTING));
	parser->places[++parser->depth] = place;
	if (place < IN_PROCESSES)
		parser->records[place].keys = 0;
	if (place == IN_EVENT) {
		g_array_set_size(parser->addresses, 0);
		g_ptr_array_set_size(parser->symbols, 0);
	}
	return true;
}

static int on_object(void *context)
{
	static const enum place elements[] = {
		[IN_PROCESSES] = IN_PROCESS, [IN_REGIONS] = IN_REGION, [IN_EVENTS] = IN_EVENT,
		[IN_STACK] = IN_FRAME,       [IN_STRINGS] = IN_OTHER,  [IN_NOTHING] = IN_FILE,
		[IN_OTHER] = IN_OTHER,
	};
	struct parser *parser = context;
	enum place place = here(parser);

	if (place == IN_FILE && parser->key == DW_KEY_STRINGS) {
		parser->records[place].keys |= 1U << parser->key;
		return enter(parser, IN_STRINGS);
	}
	return enter(parser, place < IN_PROCESSES ? IN_OTHER : elements[place]);
}

static enum place array_in(enum place place, enum dw_perfcore_key key)
{
	if (place == IN_NOTHING || (place == IN_FILE && key == DW_KEY_EVENTS))
		return IN_EVENTS;
	if (place == IN_EVENT && key >= DW_KEY_STACK && key <= DW_KEY_SAMPLES)
		return IN_STACK;
	if (place <= IN_PROCESS && key == DW_KEY_REGIONS)
		return IN_REGIONS;
	if (place == IN_FILE && key == DW_KEY_PROCESSES)
		return IN_PROCESSES;
	return place == IN_FILE && key == DW_KEY_STRINGS ? IN_STRINGS : IN_OTHER;
}

static int on_array(void *context)
{
	struct parser *parser = context;
	enum place place = here(parser);
	enum place inner = array_in(place, parser->key);

	if (place < IN_PROCESSES && inner != IN_OTHER)
		parser->records[place].keys |= 1U << parser->key;
	else if (place < IN_PROCESSES && parser->key >= DW_KEY_STACK)
		parser->key = DW_KEY_OTHER; /* it is no list of this object's */
	parser->has_events |= inner == IN_EVENTS;
	if (inner == IN_EVENTS && parser->visitor->events_begin)
		parser->visitor->events_begin(parser->state,
					      place == IN_FILE ? &parser->records[IN_FILE] : NULL);
	return enter(parser, inner);
}

static int on_end(void *context)
{
	struct parser *parser = context;
	const struct dw_perfcore_visitor *visitor = parser->visitor;
	enum place place = parser->places[parser->depth--];
	const struct dw_perfcore_record *record = &parser->records[MIN(place, IN_FRAME)];

	if (place == IN_FRAME) {
		g_ptr_array_add(parser->symbols, g_strdup(dw_perfcore_text(record, DW_KEY_SYMBOL)));
		return add_address(parser, dw_perfcore_number(record, DW_KEY_ADDRESS));
	}
	if (place == IN_EVENT && visitor->event)
		return check(parser,
			     visitor->event(parser->state,
					    &(struct dw_perfcore_event){ record, parser->addresses,
									 parser->symbols }));
	if (place == IN_REGION && visitor->region)
		return check(parser, visitor->region(parser->state, record));
	if (place <= IN_PROCESS && visitor->process)
		return check(parser, visitor->process(parser->state, record));
	return true;
}

static const yajl_callbacks callbacks = {
	.yajl_null = on_null,
	.yajl_boolean = on_boolean,
	.yajl_number = on_number,
	.yajl_string = on_string,
	.yajl_start_map = on_object,
	.yajl_map_key = on_key,
	.yajl_end_map = on_end,
	.yajl_start_array = on_array,
	.yajl_end_array = on_end,
};

static uint64_t count_lines(const uint8_t *at, size_t size)
{
	uint64_t count = 0;

	for (const uint8_t *end = at + size; (at = memchr(at, '\n', end - at)); at++)
		count++;
	return count;
}

static struct dw_error *syntax_error(yajl_handle yajl)
{
	unsigned char *text = yajl_get_error(yajl, false, NULL, 0);
	struct dw_error *error = dw_error_new("bad JSON: %s", g_strchomp((char *)text));

	yajl_free_error(yajl, text);
	return error;
}

/* A byte-order mark, blanks, and lines of comment. */
static struct dw_cursor after_preamble(struct dw_cursor text)
{
	bool is_comment = false;

	if (dw_cursor_starts_with(text, DW_BYTE_ORDER_MARK))
		dw_cursor_take(&text, strlen(DW_BYTE_ORDER_MARK));
	for (; text.at < text.end; text.at++) {
		is_comment = *text.at != '\n' &&
			     (is_comment || *text.at == '#' || dw_cursor_starts_with(text, "//"));
		if (!is_comment && !g_ascii_isspace(*text.at))
			break;
	}
	return text;
}

/* Folded stacks may begin with "{main}" or "[unknown]". */
bool dw_perfcore_recognise(struct dw_cursor head)
{
	head = after_preamble(head);

	uint8_t first = dw_cursor_byte(&head);

	head = after_preamble(head);

	uint8_t second = dw_cursor_byte(&head);

	return (first == '{' && (second == '"' || second == '}')) ||
	       (first == '[' && (second == '{' || second == ']'));
}

static struct dw_error *feed(struct parser *parser, yajl_handle yajl, struct dw_input *input)
{
	struct dw_cursor head = dw_input_peek(input, DW_INPUT_HEAD_BYTES);
	size_t preamble_size = after_preamble(head).at - head.at;
	uint64_t line = 1 + count_lines(head.at, preamble_size), token_bytes = 0;

	dw_input_skip(input, preamble_size);
	for (struct dw_cursor block; (block = dw_input_peek(input, 1), dw_cursor_left(&block));) {
		uint64_t tokens = parser->tokens;
		bool is_sound =
			yajl_parse(yajl, block.at, dw_cursor_left(&block)) == yajl_status_ok;
		size_t size = is_sound ? dw_cursor_left(&block) : yajl_get_bytes_consumed(yajl);

		line += count_lines(block.at, MIN(size, dw_cursor_left(&block)));
		dw_input_skip(input, MIN(size, dw_cursor_left(&block)));
		token_bytes = parser->tokens == tokens ? token_bytes + size : 0;
		if (is_sound && token_bytes > MAX_TOKEN_BYTES)
			parser->error = dw_error_new("a value is longer than the limit of 4 MiB");
		if (!is_sound || parser->error)
			return dw_error_wrap(parser->error ?: syntax_error(yajl),
					     "line %" PRIu64 ", at byte %" PRIu64 " of the file",
					     line, dw_input_offset(input));
	}
	if (yajl_complete_parse(yajl) != yajl_status_ok) {
		g_clear_pointer(&parser->error, dw_error_free);
		return dw_error_new("its JSON is cut off in line %" PRIu64 "; copy it again", line);
	}
	if (!parser->has_events)
		return dw_error_new("it is JSON without 'events'; of JSON, only perfcore is read");
	return NULL;
}

struct dw_error *dw_perfcore_parse(struct dw_input *input,
				   const struct dw_perfcore_visitor *visitor, void *state)
{
	g_autoptr(GArray) addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	g_autoptr(GPtrArray) symbols = g_ptr_array_new_with_free_func(g_free);
	struct parser parser = { visitor, state, .places = { IN_NOTHING }, .addresses = addresses,
				 .symbols = symbols };
	yajl_handle yajl = yajl_alloc(&callbacks, NULL, &parser);

	/* The kernel cuts names to 63 bytes, also within a character. */
	yajl_config(yajl, yajl_dont_validate_strings, true);
	yajl_config(yajl, yajl_allow_comments, true);

	struct dw_error *error = feed(&parser, yajl, input);

	yajl_free(yajl);
	for (size_t i = 0; i < G_N_ELEMENTS(parser.records); i++)
		for (size_t j = 0; j < G_N_ELEMENTS(parser.records[i].texts); j++)
			if (parser.records[i].texts[j])
				g_string_free(parser.records[i].texts[j], TRUE);
	return error;
}
