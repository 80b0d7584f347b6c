/* What the fuzz targets share. scripts/fuzz runs them. */
#pragma once

#include <stdio.h>

#include "base/cursor.h"
#include "serve/viewing.h"

/* Each target defines these. The first is optional, and runs once. */
void fuzz_prepare(void);
void fuzz_one(struct dw_cursor input);

/* A finding that no sanitizer would see. */
#define REQUIRE(condition) g_assert(condition)

/* A file in memory; the caller owns it. */
int fuzz_file(struct dw_cursor contents);

/* Answers "NAME?PARAMETER=VALUE&...", as the server does once it has decoded a URL. */
void fuzz_ask(struct dw_viewing *viewing, const char *request);

/* The bytes up to the next `separator` or the end. The cursor moves past both. */
struct dw_cursor fuzz_take_until(struct dw_cursor *input, const char *separator);
