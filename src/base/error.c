#include "base/error.h"

#include <errno.h>
#include <stdarg.h>

#define FORMAT_ARGUMENTS(format) \
	({ \
		va_list arguments; \
		va_start(arguments, format); \
		char *formatted = g_strdup_vprintf(format, arguments); \
		va_end(arguments); \
		formatted; \
	})

static struct dw_error *reword(struct dw_error *error, char *message)
{
	g_free(error->message);
	error->message = message;
	return error;
}

struct dw_error *dw_error_new(const char *format, ...)
{
	return reword(g_new0(struct dw_error, 1), FORMAT_ARGUMENTS(format));
}

struct dw_error *dw_error_os(int os_code, const char *format, ...)
{
	g_autofree char *text = FORMAT_ARGUMENTS(format);
	struct dw_error *error = dw_error_new("%s: %s%s", text, g_strerror(os_code),
					      os_code == EMFILE ? "; raise 'ulimit -n'" : "");

	error->os_code = os_code;
	return error;
}

struct dw_error *dw_error_wrap(struct dw_error *error, const char *format, ...)
{
	g_autofree char *text = FORMAT_ARGUMENTS(format);

	return reword(error, g_strconcat(text, ": ", error->message, NULL));
}

struct dw_error *dw_error_hint(struct dw_error *error, const char *format, ...)
{
	/* That has one remedy, whatever was being opened. */
	if (error->os_code == EMFILE)
		return error;

	g_autofree char *text = FORMAT_ARGUMENTS(format);

	return reword(error, g_strconcat(error->message, "; ", text, NULL));
}

void dw_error_free(struct dw_error *error)
{
	if (!error)
		return;
	g_free(error->message);
	g_free(error);
}
