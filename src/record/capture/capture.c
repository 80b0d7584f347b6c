/* Chooses the way of capture, and says what that choice leaves out. */
#include "record/capture/capture.h"

#include <errno.h>
#include <unistd.h>

#include "record/privileges.h"

/* Which of the options only BPF can meet, or NULL. */
static char *find_need_of_bpf(const struct dw_capture_options *options)
{
	unsigned required = options->sources & ~options->optional_sources & ~DW_SOURCES_WITHOUT_BPF;
	g_autofree char *names = dw_sources_format(required);

	if (options->scope != DW_SCOPE_CHOSEN)
		return g_strdup(options->scope == DW_SCOPE_ALL ? "all processes" : "a cgroup");
	return required ? g_steal_pointer(&names) : NULL;
}

/* Any other failure is a fault to report, not to work around. */
static bool is_refusal(const struct dw_error *error)
{
	return error->os_code == EPERM || error->os_code == ENOSYS;
}

struct dw_error *dw_capture_open(const struct dw_capture_options *options, struct dw_capture **out)
{
	g_autoptr(dw_error) error = dw_bpf_capture_open(options, out);

	if (!error || !is_refusal(error))
		return g_steal_pointer(&error);

	g_autofree char *need = find_need_of_bpf(options);

	if (need)
		return dw_error_wrap(g_steal_pointer(&error), "cannot record %s", need);
	return dw_perf_capture_open(options, out);
}

void dw_capture_close(struct dw_capture *capture)
{
	if (capture)
		capture->driver->close(capture);
}

char *dw_capture_note(const struct dw_capture *capture, unsigned wanted_sources)
{
	g_autofree char *missing = dw_sources_format(wanted_sources & ~capture->sources);

	if (!capture->limits)
		return NULL;
	return g_strdup_printf(
		"recorded without BPF: %s%s%s%s; waits include the time to get a CPU "
		"again; %s",
		*missing ? "no events of " : "", missing, *missing ? "; " : "", capture->limits,
		geteuid() ? "for all of it, record with sudo or see 'dwell doctor'"
			  : "'dwell doctor' tells how to get all of it");
}
