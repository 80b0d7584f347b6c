/* CPython: finds the interpreter in a process, and has the kernel walk its frames. */
#include "record/runtimes/runtime_python.h"

#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "record/runtimes/runtime.h"
#include "record/tasks/images.h"
#include "record/tasks/procfs.h"

#define TEXT_OF(number) G_STRINGIFY(number)
#define KNOWN_VERSIONS "3." TEXT_OF(DW_PYTHON_OLDEST) " to 3." TEXT_OF(DW_PYTHON_NEWEST)

struct interpreter {
	uint64_t version; /* 0 before 3.11 */
	bool is_free_threaded;
	struct dw_python_process in_file; /* with no runtime if we cannot read its frames */
};

/* 0 if the file does not define it. */
static uint64_t address_of(const struct dw_elf *elf, const char *name)
{
	Elf64_Sym symbol;

	return dw_elf_find_export(elf, name, &symbol) ? symbol.st_value : 0;
}

static void *recognise(const struct dw_mapped_file *file)
{
	const struct dw_elf *elf = file->elf;

	if (!address_of(elf, "Py_Initialize"))
		return NULL;

	struct interpreter *interpreter = g_new0(struct interpreter, 1);
	struct dw_python_process found = { address_of(elf, "_PyRuntime"),
					   address_of(elf, "PyCode_Type"),
					   dw_image_code_span(file->image).start };
	struct dw_python_statement statement = { 0 };
	uint64_t version = address_of(elf, "Py_Version");

	if (version)
		dw_elf_read(elf, version, &interpreter->version, sizeof(interpreter->version));
	dw_elf_read(elf, found.runtime, &statement, sizeof(statement));
	interpreter->is_free_threaded = dw_python_is_free_threaded(&statement);
	found.code_bytes = (uint32_t)(dw_image_code_span(file->image).end - found.code_start);
	if (dw_python_find_layout(interpreter->version, &statement, &found.layout))
		interpreter->in_file = found;
	return interpreter;
}

static void note_unknown(struct dw_images *images, const struct interpreter *interpreter)
{
	unsigned major = interpreter->version >> 24 & 0xff,
		 minor = interpreter->version >> 16 & 0xff;
	bool is_early = (interpreter->version >> 4 & 0xf) < DW_PYTHON_RELEASE_CANDIDATE;

	if (!interpreter->version)
		dw_runtimes_note(images, "no Python frames for a Python before 3.11; dwell reads "
					 "those of " KNOWN_VERSIONS);
	else if (interpreter->is_free_threaded)
		dw_runtimes_note(
			images,
			"no Python frames for the free-threaded build of %u.%u; dwell reads "
			"those of the usual build",
			major, minor);
	else
		dw_runtimes_note(
			images,
			"no Python frames for %s%u.%u; dwell reads those of " KNOWN_VERSIONS,
			is_early ? "an alpha or beta of " : "Python ", major, minor);
}

/* A program that refers to a library's variable may be given the variable to hold. */
static uint64_t locate(const struct dw_live_process *process, const char *name, uint64_t otherwise)
{
	const GArray *mappings = process->space.mappings;

	for (guint i = 0; i < mappings->len; i++) {
		const struct dw_mapping *mapping = &g_array_index(mappings, struct dw_mapping, i);
		uint64_t address = mapping->image && g_str_equal(mapping->path, process->executable)
					   ? address_of(mapping->file->elf, name)
					   : 0;

		if (address)
			return address + mapping->image_bias;
	}
	return otherwise;
}

static void mapped(struct dw_images *images, const struct dw_live_thread *thread,
		   const struct dw_mapping *mapping)
{
	const struct interpreter *interpreter = mapping->file->runtime_facts;
	struct dw_live_process *process = thread->process;
	struct dw_python_process python = interpreter->in_file;

	if (!python.runtime) {
		note_unknown(images, interpreter);
		return;
	}
	if (!images->python_programs) {
		dw_runtimes_note(images, "no Python frames: they take BPF; record with sudo");
		return;
	}
	dw_python_programs_load(images->python_programs);
	python.runtime = locate(process, "_PyRuntime", python.runtime + mapping->image_bias);
	python.code_type = locate(process, "PyCode_Type", python.code_type + mapping->image_bias);
	python.code_start += mapping->image_bias;
	process->space.python = python;
	dw_teacher_publish(images->teacher, &process->space);
}

static void leaving(struct dw_images *images, const struct dw_live_process *process,
		    const struct dw_mapping *mapping)
{
	const struct dw_error *error =
		images->python_programs ? dw_python_programs_error(images->python_programs) : NULL;

	if (error)
		dw_runtimes_note(images, "no Python frames: %s", error->message);
}

const struct dw_runtime dw_runtime_python = {
	.recognise = recognise,
	.mapped = mapped,
	.leaving = leaving,
	.is_interpreter = true,
};

/* Expecting */

/* As "python3.12 job.py", "/usr/bin/env python3" and "/usr/lib/libpython3.11.so.1.0" do. */
static bool names_python(const char *text)
{
	return strstr(text, "python") &&
	       g_regex_match_simple("(^|[/ ;(]|/lib)python[0-9.]*(\\s|\\.so|$)", text, G_REGEX_RAW,
				    0);
}

static bool is_python_script(const char *program)
{
	g_autofree char *path = g_find_program_in_path(program);
	struct stat status;
	dw_autofd int place = path ? dw_find_regular(AT_FDCWD, path, 0, &status) : -1;
	char start[128] = "";

	if (place < 0)
		return false;

	dw_autofd int fd = dw_reopen(place);

	return read(fd, start, sizeof(start) - 1) > 0 && g_str_has_prefix(start, "#!") &&
	       names_python(g_strdelimit(start, "\n", '\0'));
}

static void look_for_python(void *is_found, struct dw_mmap_record *mapping)
{
	*(bool *)is_found |= names_python(mapping->path);
}

bool dw_python_is_expected(char *const *command, const GArray *pids)
{
	bool is_found = command && is_python_script(command[0]);

	for (; command && *command && !is_found; command++)
		is_found = names_python(*command);
	for (guint i = 0; pids && i < pids->len && !is_found; i++)
		dw_proc_visit_mappings(g_array_index(pids, uint32_t, i), false, look_for_python,
				       &is_found);
	return is_found;
}
