#include "record/perf_events.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/units.h"

#define ONLINE_CPUS "/sys/devices/system/cpu/online"

struct dw_error *dw_online_cpus(GArray **out)
{
	g_autoptr(GArray) cpus = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	g_autofree char *list = NULL;

	if (!g_file_get_contents(ONLINE_CPUS, &list, NULL, NULL))
		return dw_error_new("cannot read " ONLINE_CPUS "; mount sysfs on /sys");
	DW_TRY(dw_id_list_parse(g_strstrip(list), cpus));
	*out = g_steal_pointer(&cpus);
	return NULL;
}

struct dw_error *dw_perf_event_open(struct perf_event_attr attributes, uint32_t cpu, int *fd)
{
	attributes.size = sizeof(attributes);
	attributes.type = PERF_TYPE_SOFTWARE;
	*fd = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	if (*fd >= 0)
		return NULL;

	struct dw_error *error = dw_error_os(errno, "cannot open a perf event on CPU %u", cpu);

	if (error->os_code == EACCES || error->os_code == EPERM)
		return dw_error_hint(error, "run dwell as root, with sudo");
	if (error->os_code == ENOSYS)
		return dw_error_hint(error, "dwell needs a kernel built with CONFIG_PERF_EVENTS");
	return error;
}

struct dw_error *dw_check_sample_rate(uint32_t hz)
{
	g_autofree char *text = NULL;

	if (!g_file_get_contents("/proc/sys/kernel/perf_event_max_sample_rate", &text, NULL, NULL))
		return NULL;

	unsigned long limit = strtoul(text, NULL, 10);

	if (hz > limit)
		return dw_error_new("this kernel allows %lu samples a second, not %u; lower -F, or "
				    "raise the sysctl kernel.perf_event_max_sample_rate",
				    limit, hz);
	return NULL;
}
