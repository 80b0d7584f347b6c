#include "analysis/views/syscall_words.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "analysis/views/syscall_flags.h"
#include "trace/syscall_signature.h"

/* The kernel's own codes for a call that a signal interrupted. No program ever sees them. */
#define FIRST_RESTART_CODE 512
static const char *const restart_codes[] = {
	"ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND", NULL, "ERESTART_RESTARTBLOCK",
};

static const char *const returning_addresses[] = { "mmap", "mremap", "brk", "shmat", NULL };

static const char *restart_code_name(unsigned number)
{
	unsigned index = number - FIRST_RESTART_CODE;

	return index < G_N_ELEMENTS(restart_codes) ? restart_codes[index] : NULL;
}

void dw_append_errno(GString *out, unsigned number)
{
	const char *name = restart_code_name(number);

	if (!name)
		name = strerrorname_np((int)number);
	if (name)
		g_string_append(out, name);
	else
		g_string_append_printf(out, "%u", number);
}

static void append_escaped(GString *out, const char *bytes)
{
	g_autofree char *escaped = g_strescape(bytes, NULL);

	g_string_append(out, escaped);
}

void dw_append_quoted(GString *out, const char *bytes)
{
	append_escaped(g_string_append_c(out, '"'), bytes);
	g_string_append_c(out, '"');
}

static void append_argument(GString *out, char letter, uint64_t value)
{
	const char *signal = letter == 'S' ? sigabbrev_np((int)value) : NULL;

	if (dw_append_flags(out, letter, value))
		return;
	if (signal)
		g_string_append(g_string_append(out, "SIG"), signal);
	else if (letter == 'd' && (int)value == AT_FDCWD)
		g_string_append(out, "AT_FDCWD");
	else if (strchr("ifdS", letter))
		g_string_append_printf(out, "%d", (int)value);
	else if (letter == 'u')
		g_string_append_printf(out, "%" PRIu64, value);
	else if (letter == 'l')
		g_string_append_printf(out, "%" PRId64, (int64_t)value);
	else if (letter == 'm')
		g_string_append_printf(out, "%#03o", (unsigned)(uint16_t)value);
	else if (strchr("ps", letter) && !value)
		g_string_append(out, "NULL");
	else
		g_string_append_printf(out, "%#" PRIx64, value);
}

/* An empty path that the kernel could not read either, or that predates us, is not known to be. */
static bool is_path_known(const struct dw_syscall_fields *call, uint64_t path, uint64_t address)
{
	return path || (address && !call->extent && dw_result_errno(call->result) != EFAULT);
}

static bool creates_file(uint64_t open_flags)
{
	return (open_flags & O_CREAT) || (open_flags & O_TMPFILE) == O_TMPFILE;
}

static void append_arguments(GString *out, const struct dw_trace *trace, const char *letters,
			     const struct dw_syscall_fields *call)
{
	static const uint64_t none[DW_SYSCALL_ARGS];
	unsigned path_count = 0;

	/* An unknown call's are not recorded, and an exec that began earlier has wiped its own. */
	if (!letters || (*letters == 's' && (call->extent & DW_CALL_BEGAN_EARLIER) &&
			 !memcmp(call->args, none, sizeof(none)))) {
		g_string_append(out, "...");
		return;
	}
	for (unsigned i = 0; letters[i]; i++) {
		uint64_t path = letters[i] == 's' ? call->paths[path_count++] : 0;

		if (i && letters[i] == 'm' && letters[i - 1] == 'o' &&
		    !creates_file(call->args[i - 1]))
			return;
		g_string_append(out, i ? ", " : "");
		if (letters[i] == 's' && is_path_known(call, path, call->args[i]))
			dw_append_quoted(out, dw_trace_string(trace, path));
		else
			append_argument(out, letters[i], call->args[i]);
	}
}

static void append_result(GString *out, const char *name, const struct dw_syscall_fields *call)
{
	unsigned number = dw_result_errno(call->result);
	const char *meaning = strerrordesc_np((int)number);

	if (call->extent & DW_CALL_UNFINISHED) {
		g_string_append(out, "? <unfinished>");
	} else if (restart_code_name(number)) {
		g_string_append_printf(out, "? %s (Interrupted by a signal)",
				       restart_code_name(number));
	} else if (number) {
		dw_append_errno(g_string_append(out, "-1 "), number);
		g_string_append_printf(out, " (%s)", meaning ? meaning : "Unknown error");
	} else {
		append_argument(out, g_strv_contains(returning_addresses, name) ? 'x' : 'l',
				call->result);
	}
}

void dw_append_syscall(GString *out, const struct dw_trace *trace,
		       const struct dw_syscall_fields *call)
{
	const char *name = dw_trace_string(trace, call->name);
	const char *letters = dw_syscall_signature(name);

	append_escaped(out, name);
	append_arguments(g_string_append_c(out, '('), trace, letters, call);
	append_result(g_string_append(out, ") = "), name, call);
	if (call->extent & DW_CALL_BEGAN_EARLIER)
		g_string_append(out, " <began earlier>");
}
