/* Stacks as JSON, innermost frame first. Each frame is rendered once, and after that copied. */
#pragma once

#include "trace/reader.h"

struct dw_stack_json;

struct dw_stack_json *dw_stack_json_new(const struct dw_trace *trace);
void dw_stack_json_free(struct dw_stack_json *json);

/* An array of objects. */
void dw_stack_json_append(struct dw_stack_json *json, GString *out, uint32_t stack);

/* Further members of an object: ,"KEY.function":[...] and so on; none if there are no frames. */
void dw_stack_json_append_flat(struct dw_stack_json *json, GString *out, const char *key,
			       uint32_t stack);
