#include "symbols/source_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "base/text.h"

#define MAX_FILE_MIB 64
#define MAX_LINES 2000000
#define MAX_LINE_BYTES 1000
#define TAB_COLUMNS 4

/* Compilers and interpreters end a line at LF, CRLF or a lone CR. */
static GPtrArray *split_lines(char *text)
{
	GPtrArray *lines = g_ptr_array_new();

	text += dw_text_mark_bytes(text);
	while (*text && lines->len <= MAX_LINES) {
		char *end = text + strcspn(text, "\r\n");

		g_ptr_array_add(lines, text);
		text = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
		*end = '\0';
	}
	return lines;
}

struct dw_error *dw_source_file_read(const char *path, struct dw_source_file **out)
{
	dw_autofd int place = open(path, O_PATH | O_CLOEXEC);
	struct stat status;

	if (place < 0 || fstat(place, &status) != 0)
		return dw_error_os(errno, "cannot read %s", path);
	if (!S_ISREG(status.st_mode))
		return dw_error_new("%s is not a regular file", path);
	if (status.st_size > MAX_FILE_MIB << 20)
		return dw_error_new("%s is larger than %d MiB", path, MAX_FILE_MIB);

	dw_autofd int fd = dw_reopen(place);
	g_autofree char *bytes = g_malloc0(status.st_size + 1);

	if (fd < 0 || !dw_read_all_at(fd, bytes, status.st_size, 0))
		return dw_error_os(errno, "cannot read %s", path);
	if (strlen(bytes) < (size_t)status.st_size)
		return dw_error_new("%s is not text", path);

	g_autoptr(GPtrArray) lines = split_lines(bytes);

	if (lines->len > MAX_LINES)
		return dw_error_new("%s has more than %d lines", path, MAX_LINES);
	*out = g_new(struct dw_source_file, 1);
	**out = (struct dw_source_file){ status, g_steal_pointer(&bytes), g_steal_pointer(&lines) };
	return NULL;
}

void dw_source_file_free(struct dw_source_file *file)
{
	if (!file)
		return;
	g_ptr_array_unref(file->lines);
	g_free(file->bytes);
	g_free(file);
}

char *dw_source_file_line(const struct dw_source_file *file, uint32_t line)
{
	if (!line || line > file->lines->len)
		return NULL;

	GString *text = g_string_new(NULL);
	const char *next = file->lines->pdata[line - 1];

	for (; *next && text->len < MAX_LINE_BYTES; next++) {
		if (*next == '\t')
			g_string_append_printf(text, "%*s",
					       (int)(TAB_COLUMNS - text->len % TAB_COLUMNS), "");
		else
			g_string_append_c(text, *next);
	}
	return g_string_free(g_string_append(text, *next ? "..." : ""), FALSE);
}
