#include "record/capture/bpf_programs.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "record/capture/hooks.h"
#include "record/capture/kernel_types.h"
#include "record/capture/perf_events.h"
#include "record/privileges.h"
#include "trace/event.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

/* The power of two at or below `bytes`, within bounds. */
static size_t buffer_size(size_t bytes, size_t least, size_t most)
{
	return (size_t)1 << (g_bit_storage(CLAMP(bytes, least, most)) - 1);
}

static struct bpf_program *program_of(const struct dw_bpf *bpf, const struct dw_hook *hook)
{
	return bpf_object__find_program_by_name(bpf->obj, hook->program);
}

/* Beyond this many CPUs, the lanes share a fixed amount of memory. */
#define CPUS_WITH_WHOLE_LANES 16

static struct dw_lane_layout lay_out_lanes(const struct dw_capture_options *options,
					   uint32_t cpu_count)
{
	size_t wanted[DW_CONTEXT_COUNT] = { 0 };
	struct dw_lane_layout layout = { 0 };

	for (const struct dw_hook *hook = dw_hooks; hook->program; hook++) {
		/* The timer's is sized for the usual rate. */
		size_t scale = hook->kind == DW_RECORD_SAMPLE && options->sample_hz > 2000 ? 4 : 1;

		if (dw_hook_is_needed(hook, options->sources))
			wanted[hook->context] =
				MAX(wanted[hook->context], scale * hook->lane_mib * MIB);
	}
	for (int context = 0; context < DW_CONTEXT_COUNT; context++) {
		size_t share = wanted[context] * CPUS_WITH_WHOLE_LANES / cpu_count;

		if (wanted[context])
			dw_lane_layout_add(&layout, context,
					   buffer_size(share, 256 * KIB, wanted[context]));
	}
	return layout;
}

/* Working memory is set aside for every CPU that the machine could ever have. */
static uint32_t contexts_in_use(const struct dw_lane_layout *layout)
{
	uint32_t count = DW_CONTEXT_COUNT;

	while (!layout->places[count - 1].size_bytes)
		count--;
	return count;
}

/* Buffers take time to set up, so they are only as large as the sources can need. */
static void size_buffers(struct dw_bpf *bpf, const struct dw_capture_options *options,
			 uint32_t lane_cpus)
{
	struct dw_settings *settings = &bpf->rodata->settings;
	size_t cpu_count = options->cpus->len;
	bool is_tracing =
		options->sources & ~(DW_SOURCE_SAMPLE | DW_SOURCE_CONTEXT_SWITCH | DW_SOURCE_HEAP);

	settings->lanes = lay_out_lanes(options, lane_cpus);
	settings->control_ring_bytes =
		buffer_size(cpu_count * 512 * KIB, (is_tracing ? 8 : 1) * MIB, 32 * MIB);

	bpf_map__set_max_entries(bpf->maps.scratches, contexts_in_use(&settings->lanes));
	bpf_map__set_max_entries(bpf->maps.lanes, lane_cpus);
	bpf_map__set_value_size(bpf->maps.lanes, settings->lanes.cpu_bytes);
	bpf_map__set_max_entries(bpf->maps.control_ring, settings->control_ring_bytes);
	bpf_map__set_max_entries(
		bpf->maps.copy_ring,
		buffer_size(cpu_count * 4 * MIB, (is_tracing ? 16 : 8) * MIB, 64 * MIB));
	bpf_map__set_max_entries(bpf->maps.targets, MAX(options->target_count, 1));
	bpf_map__set_autocreate(bpf->maps.allocated, options->sources & DW_SOURCE_KMALLOC);
}

static struct dw_error *configure(struct dw_bpf *bpf, const struct dw_capture_options *options)
{
	struct dw_settings *settings = &bpf->rodata->settings;
	struct stat pid_namespace;
	uint32_t lane_cpus;

	if (stat("/proc/self/ns/pid", &pid_namespace) != 0)
		return dw_error_hint(dw_error_os(errno, "cannot find /proc/self/ns/pid"),
				     "mount this pid namespace's proc on /proc");
	settings->pid_namespace = (uint32_t)pid_namespace.st_ino;
	settings->scope = options->scope;
	settings->cgroup_id = options->cgroup_id;
	settings->own_pids[0] = (uint32_t)getpid();
	settings->own_pids[1] = options->keeper_pid;
	settings->hides_privileged = !dw_may_watch_all();
	settings->verify_stacks = options->verify_stacks;
	settings->records_switches = (options->sources & DW_SOURCE_CONTEXT_SWITCH) != 0;
	settings->records_heap = (options->sources & DW_SOURCE_HEAP) != 0;
	memcpy(settings->call_plans, options->call_plans, sizeof(settings->call_plans));
	bpf->bss->status.wake_for = DW_NEWS;

	DW_TRY(dw_cpu_number_limit(&lane_cpus));
	size_buffers(bpf, options, lane_cpus);
	for (const struct dw_hook *hook = dw_hooks; hook->program; hook++)
		bpf_program__set_autoload(program_of(bpf, hook),
					  dw_hook_is_needed(hook, options->sources));
	return NULL;
}

/* Says why in words of its own, but has the code of a refusal. */
static struct dw_error *refusal(int code, const char *message)
{
	struct dw_error *error = dw_error_new("%s", message);

	error->os_code = code;
	return error;
}

/* These take no time to check, unlike a load that fails. */
static struct dw_error *check_prerequisites(void)
{
	if (!dw_may_load_bpf())
		return refusal(
			EPERM,
			geteuid() != 0
				? "BPF needs root, or CAP_BPF and CAP_PERFMON; run dwell with sudo, or see "
				  "'dwell doctor'"
				: "BPF needs CAP_BPF and CAP_PERFMON outside any user namespace; run dwell "
				  "on the host, or in a privileged container");
	if (access(KERNEL_BTF, R_OK) != 0)
		return refusal(ENOSYS, KERNEL_BTF " is missing: BPF needs a kernel built with "
						  "CONFIG_DEBUG_INFO_BTF, and sysfs on /sys");
	return NULL;
}

static struct dw_error *explain_refusal(int code, const char *action)
{
	struct dw_error *error = dw_error_os(code, "cannot %s the BPF programs", action);

	if (code == EPERM)
		return dw_error_hint(error, "a seccomp filter, a security module or the kernel's "
					    "lockdown forbids it");
	return dw_error_hint(error, "dwell needs Linux 6.1 or later with CONFIG_BPF_EVENTS; "
				    "set DWELL_DEBUG=1 to see the kernel's reasons");
}

/* Where `ulimit -f` leaves no room for the excerpt, `fd` becomes the whole. */
static void supply_kernel_types(const struct dw_bpf *bpf, int fd)
{
	struct btf *kernel = btf__parse_raw(KERNEL_BTF);

	if (!kernel || !dw_kernel_types_write(kernel, bpf_object__btf(bpf->obj), fd)) {
		dw_autofd int whole = open(KERNEL_BTF, O_RDONLY | O_CLOEXEC);

		dup3(whole, fd, O_CLOEXEC);
	}
	btf__free(kernel);
}

struct dw_error *dw_bpf_load(const struct dw_capture_options *options, struct dw_bpf **out)
{
	DW_TRY(check_prerequisites());
	if (!g_getenv("DWELL_DEBUG"))
		libbpf_set_print(NULL);

	dw_autofd int types_fd = memfd_create("dwell-types", MFD_CLOEXEC);
	struct dw_fd_path types_path = dw_fd_path(types_fd);
	LIBBPF_OPTS(bpf_object_open_opts, open_options, .btf_custom_path = types_path.text);

	if (types_fd < 0 || !(*out = dw_bpf__open_opts(&open_options)))
		return explain_refusal(errno, "open");
	DW_TRY(configure(*out, options));
	supply_kernel_types(*out, types_fd);
	return dw_bpf__load(*out) == 0 ? NULL : explain_refusal(errno, "load");
}

static struct dw_error *attach_hook(const struct dw_bpf *bpf, const struct dw_hook *hook,
				    GPtrArray *links)
{
	struct bpf_program *program = program_of(bpf, hook);

	for (const char *const *name = hook->tracepoints; *name && bpf_program__autoload(program);
	     name++) {
		struct bpf_link *link = bpf_program__attach_raw_tracepoint(program, *name);

		if (link)
			g_ptr_array_add(links, link);
		else if (errno != ENOENT)
			return explain_refusal(errno, "attach");
	}
	return NULL;
}

struct dw_error *dw_bpf_attach(struct dw_bpf *bpf, GPtrArray *links)
{
	if (dw_bpf__attach(bpf) != 0)
		return explain_refusal(errno, "attach");
	for (const struct dw_hook *hook = dw_hooks; hook->program; hook++)
		DW_TRY(attach_hook(bpf, hook, links));
	return NULL;
}

/* Runs `program` each time a software counter has counted `period` more on the CPU. */
static struct dw_error *attach_counter(GPtrArray *links, uint32_t cpu, struct bpf_program *program,
				       enum perf_sw_ids counter, uint64_t period, uint64_t cookie)
{
	struct perf_event_attr attributes = {
		.config = counter, .sample_period = period, .disabled = true, .exclude_idle = true
	};
	LIBBPF_OPTS(bpf_perf_event_opts, link_options, .bpf_cookie = cookie);
	dw_autofd int fd = -1;

	if (!bpf_program__autoload(program))
		return NULL;
	DW_TRY(dw_perf_event_open(attributes, -1, cpu, &fd));

	struct bpf_link *link = bpf_program__attach_perf_event_opts(program, fd, &link_options);

	if (!link)
		return explain_refusal(errno, "attach");
	g_steal_fd(&fd);
	g_ptr_array_add(links, link);
	return NULL;
}

struct dw_error *dw_bpf_attach_to_cpu(const struct dw_bpf *bpf, uint32_t cpu,
				      uint64_t sample_period_ns, GPtrArray *links)
{
	struct bpf_program *on_fault = bpf->progs.on_fault_handled;

	DW_TRY(attach_counter(links, cpu, on_fault, PERF_COUNT_SW_PAGE_FAULTS_MIN, 1, 0));
	DW_TRY(attach_counter(links, cpu, on_fault, PERF_COUNT_SW_PAGE_FAULTS_MAJ, 1,
			      DW_FAULT_MAJOR));
	/*
	 * A timer for each CPU rather than for each thread: a thread's own would start afresh in
	 * every new process, never fire in a short one, and be reprogrammed at every switch.
	 */
	return attach_counter(links, cpu, bpf->progs.on_timer, PERF_COUNT_SW_CPU_CLOCK,
			      sample_period_ns, 0);
}

void dw_bpf_count_skipped(const struct dw_bpf *bpf, uint64_t counts[DW_RECORD_KIND_COUNT])
{
	for (const struct dw_hook *hook = dw_hooks; hook->program; hook++) {
		const struct bpf_program *program = program_of(bpf, hook);
		struct bpf_prog_info info = { 0 };
		uint32_t size = sizeof(info);

		if (bpf_program__autoload(program) &&
		    bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0)
			counts[hook->kind] += info.recursion_misses;
	}
}
