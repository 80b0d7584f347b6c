/* Quantities as people type and read them. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* "1.5s", "200ms", "2m", "1h", "40us" or "5ns", in any letter case. A bare number is seconds. */
struct dw_error *dw_duration_parse(const char *text, uint64_t *ns);

/* "64M", "512k", "1.5 GiB" or "100MB", in any letter case; all count in 1,024s. */
struct dw_error *dw_size_parse(const char *text, uint64_t *bytes);

/* A whole decimal number between `min` and `max`, inclusive. */
struct dw_error *dw_number_parse(const char *text, uint64_t min, uint64_t max, uint64_t *number);

/* Appends the ids in a list such as "12,40-43" to an array of uint32_t; on failure, none. */
struct dw_error *dw_id_list_parse(const char *list, GArray *ids);

/* Returned by value, so that `dw_size_format(n).text` can be passed straight to printf. */
struct dw_quantity {
	char text[32];
};

struct dw_quantity dw_duration_format(uint64_t ns);                /* "1.50 s", "200 ms" */
struct dw_quantity dw_size_format(uint64_t bytes);                 /* "512 B", "1.25 MiB" */
struct dw_quantity dw_count_format(uint64_t count);                /* "12,345" */
struct dw_quantity dw_share_format(uint64_t part, uint64_t whole); /* "12.5%" */
