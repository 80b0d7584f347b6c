#include "record/capture/perf_events.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/units.h"
#include "record/tasks/procfs.h"

static struct dw_error *read_cpus(const char *path, GArray *cpus)
{
	g_autofree char *list = NULL;

	if (!g_file_get_contents(path, &list, NULL, NULL))
		return dw_error_hint(dw_error_os(errno, "cannot read %s", path),
				     "mount sysfs on /sys");
	return dw_id_list_parse(g_strstrip(list), cpus);
}

struct dw_error *dw_online_cpus(GArray **out)
{
	g_autoptr(GArray) cpus = g_array_new(FALSE, FALSE, sizeof(uint32_t));

	DW_TRY(read_cpus("/sys/devices/system/cpu/online", cpus));
	*out = g_steal_pointer(&cpus);
	return NULL;
}

struct dw_error *dw_cpu_number_limit(uint32_t *limit)
{
	g_autoptr(GArray) cpus = g_array_new(FALSE, FALSE, sizeof(uint32_t));

	DW_TRY(read_cpus("/sys/devices/system/cpu/present", cpus));
	*limit = g_array_index(cpus, uint32_t, cpus->len - 1) + 1;
	return NULL;
}

uint64_t dw_cpu_epoch(void)
{
	g_autofree char *device_events = NULL;
	uint64_t awake_ns = dw_now_ns(), suspended_ns = dw_clock_ns(CLOCK_BOOTTIME) - awake_ns;

	g_file_get_contents("/sys/kernel/uevent_seqnum", &device_events, NULL, NULL);
	return strtoull(device_events ?: "", NULL, 10) + suspended_ns / (100 * DW_MILLISECOND_NS);
}

bool dw_perf_is_for_admins(void)
{
	return dw_sysctl("kernel/perf_event_paranoid", 0) > 2;
}

static struct dw_error *explain_refusal(struct dw_error *error)
{
	bool is_denied = error->os_code == EACCES || error->os_code == EPERM;

	if (is_denied && dw_perf_is_for_admins())
		return dw_error_hint(error,
				     "this machine keeps them from plain users: run dwell "
				     "with sudo, or allow them with: " DW_ALLOW_PERF_COMMAND);
	if (is_denied)
		return dw_error_hint(error, "a seccomp filter or a security module forbids it: run "
					    "dwell with sudo, or give its container CAP_PERFMON");
	if (error->os_code == ENOSYS || error->os_code == EINVAL)
		return dw_error_hint(error,
				     "dwell needs Linux 6.1 or later with CONFIG_PERF_EVENTS");
	return error;
}

struct dw_error *dw_perf_event_open(struct perf_event_attr attributes, pid_t tid, uint32_t cpu,
				    int *fd)
{
	attributes.size = sizeof(attributes);
	attributes.type = PERF_TYPE_SOFTWARE;
	*fd = (int)syscall(SYS_perf_event_open, &attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	return *fd >= 0 ? NULL : explain_refusal(dw_error_os(errno, "cannot open perf events"));
}

/* PERF_RECORD_LOST would wait for the next record, which may never come. */
uint64_t dw_perf_event_newly_lost(int fd, uint64_t *total)
{
	uint64_t count_and_lost[2], before = *total;

	if (read(fd, count_and_lost, sizeof(count_and_lost)) == sizeof(count_and_lost))
		*total = count_and_lost[1];
	return *total - before;
}

struct dw_error *dw_check_sample_rate(uint32_t hz)
{
	long limit = dw_sysctl("kernel/perf_event_max_sample_rate", hz);

	if (hz > limit)
		return dw_error_new("this kernel allows %ld samples a second, not %u; lower -F, or "
				    "raise the sysctl kernel.perf_event_max_sample_rate",
				    limit, hz);
	return NULL;
}
