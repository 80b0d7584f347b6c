/*
 * The one error type. A fallible function returns it, or NULL for success, and the caller owns it.
 * The message says what failed, on what, and what to try. Running out of memory aborts, as in GLib.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct dw_error {
	int os_code; /* the errno behind it, or 0 */
	char *message;
	bool is_bad_usage; /* the fault is in what was asked for */
};

#define DW_MUST_CHECK __attribute__((warn_unused_result))
#define DW_ERROR_MAKER(format_index) \
	DW_MUST_CHECK \
	__attribute__((returns_nonnull, format(printf, format_index, (format_index) + 1)))

DW_ERROR_MAKER(1) struct dw_error *dw_error_new(const char *format, ...);

/* "MESSAGE: strerror(os_code)" */
DW_ERROR_MAKER(2) struct dw_error *dw_error_os(int os_code, const char *format, ...);

/* "MESSAGE: what error said". Returns error. */
DW_ERROR_MAKER(2) struct dw_error *dw_error_wrap(struct dw_error *error, const char *format, ...);

/* "what error said; MESSAGE", for the next step to take. Returns error. */
DW_ERROR_MAKER(2) struct dw_error *dw_error_hint(struct dw_error *error, const char *format, ...);

void dw_error_free(struct dw_error *error);

typedef struct dw_error dw_error;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_error, dw_error_free)

/* Returns the error of a failed call to our own caller. */
#define DW_TRY(call) \
	do { \
		struct dw_error *failure_ = (call); \
		if (failure_) \
			return failure_; \
	} while (0)
