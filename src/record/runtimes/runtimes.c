#include "record/runtimes/runtime.h"
#include "record/tasks/images.h"

/* A machine can run any number of versions, and the summary has one screen. */
#define MAX_NOTES 8

static const struct dw_runtime *const runtimes[] = {
	&dw_runtime_go, &dw_runtime_java, &dw_runtime_node, &dw_runtime_python, NULL,
};

void dw_runtimes_recognise(struct dw_mapped_file *file)
{
	for (const struct dw_runtime *const *runtime = runtimes; *runtime; runtime++) {
		file->runtime_facts = (*runtime)->recognise(file);
		if (file->runtime_facts) {
			file->runtime = *runtime;
			return;
		}
	}
}

void dw_runtimes_note(struct dw_images *images, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	g_autofree char *text = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	if (images->runtime_notes > MAX_NOTES ||
	    g_ptr_array_find_with_equal_func((GPtrArray *)dw_writer_notes(images->writer), text,
					     g_str_equal, NULL))
		return;
	dw_writer_add_note(images->writer, images->runtime_notes++ < MAX_NOTES
						   ? text
						   : "the frames of yet more runtimes are missing");
}
