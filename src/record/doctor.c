#include "record/doctor.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "base/text.h"
#include "base/units.h"
#include "record/capture/capture.h"
#include "record/capture/perf_events.h"
#include "record/heap/heap_keeper.h"
#include "record/perf/perf_feed.h"
#include "record/privileges.h"
#include "record/resources.h"
#include "record/session.h"
#include "record/sources/call_plans.h"
#include "record/tasks/procfs.h"

/* Enough for whole stack copies at the usual rate. */
#define MORE_LOCKED_MEMORY "sudo sysctl kernel.perf_event_mlock_kb=4096"

struct doctor {
	GArray *checkups, *cpus;
	char *program;
	struct dw_error *no_bpf, *no_perf; /* NULL if it works */
	char *bpf_fix, *perf_fix;
	size_t stack_bytes; /* of a sample without BPF */
};

static void add(struct doctor *doctor, const char *name, enum dw_ability ability,
		const char *detail, const char *fix)
{
	struct dw_checkup checkup = { name, ability, g_strdup(detail),
				      ability == DW_ABLE ? NULL : g_strdup(fix) };

	g_array_append_val(doctor->checkups, checkup);
}

static void clear_checkup(void *checkup)
{
	g_free(((struct dw_checkup *)checkup)->detail);
	g_free(((struct dw_checkup *)checkup)->fix);
}

/* Trying */

static struct dw_error *try_bpf(const struct doctor *doctor, unsigned sources)
{
	struct dw_call_plan plans[DW_CALL_PLANS] = { 0 };
	struct dw_capture_options options = { .sources = sources,
					      .sample_hz = DW_DEFAULT_HZ,
					      .call_plans = plans,
					      .cpus = doctor->cpus };
	struct dw_capture *capture;

	DW_TRY(dw_plan_calls(sources, NULL, plans));
	DW_TRY(dw_bpf_capture_open(&options, &capture));
	dw_capture_close(capture);
	return NULL;
}

static struct dw_error *try_perf(struct doctor *doctor)
{
	struct dw_perf_feed *feed;

	DW_TRY(dw_perf_feed_open(DW_DEFAULT_SOURCES, DW_DEFAULT_HZ, doctor->cpus, &feed));
	doctor->stack_bytes = dw_perf_feed_stack_bytes(feed);
	dw_perf_feed_close(feed);
	return NULL;
}

static struct dw_error *try_heap(void)
{
	g_autoptr(dw_heap_keeper) keeper = NULL;

	return dw_heap_keeper_start(NULL, &keeper);
}

/* Fixes */

static char *sudo_command(const struct doctor *doctor, const char *target)
{
	g_autofree char *start =
		dw_command_line((const char *[]){ "sudo", doctor->program, "record", NULL });

	return geteuid() == 0 ? NULL : g_strjoin(" ", start, target, NULL);
}

static char *grant_command(const struct doctor *doctor)
{
	g_autofree char *grant = dw_command_line((const char *[]){
		"sudo", "setcap", "cap_bpf,cap_perfmon,cap_syslog=ep", doctor->program, NULL });
	struct statvfs mount;

	/* Where the kernel would ignore a file's capabilities. */
	if (geteuid() == 0 || prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) ||
	    (statvfs(doctor->program, &mount) == 0 && (mount.f_flag & ST_NOSUID)))
		return sudo_command(doctor, "-- COMMAND");
	return g_strconcat(dw_perf_is_for_admins() ? DW_ALLOW_PERF_COMMAND " && " : "", grant,
			   NULL);
}

static char *find_bpf_fix(const struct doctor *doctor)
{
	if (!dw_may_load_bpf())
		return grant_command(doctor);
	if (doctor->no_bpf->os_code == EACCES && dw_perf_is_for_admins())
		return g_strdup(DW_ALLOW_PERF_COMMAND);
	return NULL;
}

static char *find_perf_fix(const struct doctor *doctor)
{
	if (dw_perf_is_for_admins())
		return g_strdup(DW_ALLOW_PERF_COMMAND);
	return sudo_command(doctor, "-- COMMAND");
}

/* An error's advice follows a semicolon, and the fix takes its place. */
static void add_failure(struct doctor *doctor, const char *name, const struct dw_error *error,
			const char *fix)
{
	g_autofree char *cause = g_strndup(error->message, strcspn(error->message, ";"));

	add(doctor, name, DW_UNABLE, fix ? cause : error->message, fix);
}

/* Checkups */

static void check_ways(struct doctor *doctor)
{
	if (doctor->no_perf)
		add_failure(doctor, "record", doctor->no_perf, doctor->perf_fix);
	else
		add(doctor, "record", DW_ABLE, "commands, and your own processes with -p", NULL);
	if (doctor->no_bpf)
		add_failure(doctor, "bpf", doctor->no_bpf, doctor->bpf_fix);
	else
		add(doctor, "bpf", DW_ABLE, "the programs load and attach", NULL);
}

static const char *shortfall_without_bpf(enum dw_source source)
{
	switch (source) {
	case DW_SOURCE_SAMPLE:
		return "no kernel stacks";
	case DW_SOURCE_CONTEXT_SWITCH:
		return "few wakers, and no stacks for brief waits";
	case DW_SOURCE_PAGE_FAULT:
		return "no durations, and bursts are lost";
	default:
		return NULL;
	}
}

static void check_type(struct doctor *doctor, const struct dw_source_kind *kind, bool has_all)
{
	const char *shortfall = doctor->no_bpf ? shortfall_without_bpf(kind->source) : NULL;
	g_autoptr(dw_error) error = NULL;

	if (doctor->no_bpf && !(kind->source & DW_SOURCES_WITHOUT_BPF))
		add(doctor, kind->name, DW_UNABLE, "needs BPF", doctor->bpf_fix);
	else if (doctor->no_perf)
		add(doctor, kind->name, DW_UNABLE, "needs perf events", doctor->perf_fix);
	else if (kind->source == DW_SOURCE_SAMPLE && (error = dw_check_sample_rate(DW_DEFAULT_HZ)))
		add_failure(doctor, kind->name, error,
			    "sudo sysctl kernel.perf_event_max_sample_rate=100000");
	else if (kind->source == DW_SOURCE_HEAP && (error = try_heap()))
		add_failure(doctor, kind->name, error,
			    strstr(error->message, "ulimit -f") ? "ulimit -f unlimited" : NULL);
	else if (!doctor->no_bpf && !has_all && (error = try_bpf(doctor, kind->source)))
		add_failure(doctor, kind->name, error, NULL);
	else
		add(doctor, kind->name, shortfall ? DW_PARTLY_ABLE : DW_ABLE,
		    shortfall ?: kind->summary, doctor->bpf_fix);
}

static void check_kernel_names(struct doctor *doctor)
{
	struct dw_kernel_symbols *symbols = NULL;
	g_autoptr(dw_error) error =
		dw_kernel_symbols_open((struct dw_symbol_oracle){ -1 }, &symbols);
	g_autofree char *grant =
		dw_has_capability(CAP_SYSLOG) && !doctor->no_bpf ? NULL : grant_command(doctor);
	g_autofree char *fix =
		dw_sysctl("kernel/kptr_restrict", 0) > 1
			? g_strjoin(" && ", "sudo sysctl kernel.kptr_restrict=1", grant, NULL)
			: g_strdup(grant);

	g_clear_pointer(&symbols, dw_kernel_symbols_free);
	if (doctor->no_bpf)
		add(doctor, "kernel_names", DW_UNABLE, "needs BPF", doctor->bpf_fix ? fix : NULL);
	else if (error)
		add_failure(doctor, "kernel_names", error, fix);
	else
		add(doctor, "kernel_names", DW_ABLE, "kernel functions in stacks", NULL);
}

static void check_reach(struct doctor *doctor)
{
	g_autofree char *fix = sudo_command(doctor, "-a");

	if (!dw_may_watch_all())
		add(doctor, "all_processes", DW_UNABLE,
		    "-a, --cgroup, and others' processes need root", fix);
	else if (doctor->no_bpf)
		add(doctor, "all_processes", DW_PARTLY_ABLE, "with -p; -a and --cgroup need BPF",
		    fix);
	else
		add(doctor, "all_processes", DW_ABLE, "-a, --cgroup and any process", NULL);
}

/* The files of a process that has ended are opened in its root, which takes openat2(). */
static void check_brief_programs(struct doctor *doctor)
{
	dw_autofd int fd = dw_find_regular(AT_FDCWD, "/proc/self/stat", RESOLVE_NO_MAGICLINKS,
					   &(struct stat){ 0 });

	add(doctor, "brief_programs", fd < 0 ? DW_UNABLE : DW_ABLE,
	    fd < 0 ? "their names and stacks need openat2; allow it in the seccomp filter"
		   : "the names and stacks of programs that end at once",
	    NULL);
}

/* The stack of a thread that is asleep is read as a debugger would. */
static void check_sleepers(struct doctor *doctor)
{
	long scope = dw_sysctl("kernel/yama/ptrace_scope", 0);
	const char *detail = "the stacks of threads that are asleep";

	if (scope < 3 && dw_may_watch_all())
		scope = 0;
	if (scope && !doctor->no_bpf)
		detail = "Yama hides the stacks of waits that are older than the recording";
	else if (scope)
		detail = scope == 1 ? "Yama hides what the threads of -p wait for"
				    : "Yama hides what threads wait for";
	add(doctor, "sleepers", scope ? DW_PARTLY_ABLE : DW_ABLE, detail,
	    scope < 3 ? "sudo sysctl kernel.yama.ptrace_scope=0" : NULL);
}

static void check_stack_copies(struct doctor *doctor)
{
	g_autofree char *detail = g_strdup_printf("stacks are cut at %s without BPF",
						  dw_size_format(doctor->stack_bytes).text);

	add(doctor, "deep_stacks", DW_PARTLY_ABLE, detail,
	    doctor->stack_bytes < DW_PERF_MAX_STACK_BYTES ? MORE_LOCKED_MEMORY : doctor->bpf_fix);
}

static void examine(struct doctor *doctor)
{
	unsigned all = 0;

	for (const struct dw_source_kind *kind = dw_source_kinds; kind->name; kind++)
		all |= kind->source;

	g_autoptr(dw_error) lacks_some = try_bpf(doctor, all);

	doctor->no_bpf = lacks_some ? try_bpf(doctor, 0) : NULL;
	doctor->bpf_fix = doctor->no_bpf ? find_bpf_fix(doctor) : NULL;
	doctor->no_perf = doctor->no_bpf ? try_perf(doctor) : NULL;
	doctor->perf_fix = doctor->no_perf ? find_perf_fix(doctor) : NULL;

	check_ways(doctor);
	for (const struct dw_source_kind *kind = dw_source_kinds; kind->name; kind++)
		check_type(doctor, kind, !lacks_some);
	check_kernel_names(doctor);
	check_reach(doctor);
	if (!doctor->no_perf) {
		check_brief_programs(doctor);
		check_sleepers(doctor);
	}
	if (doctor->no_bpf && !doctor->no_perf)
		check_stack_copies(doctor);
}

struct dw_error *dw_doctor_examine(GArray **out)
{
	struct doctor doctor = { 0 };

	DW_TRY(dw_online_cpus(&doctor.cpus));
	dw_raise_descriptor_limit();
	doctor.program = dw_proc_executable((uint32_t)getpid());
	doctor.checkups = *out = g_array_new(FALSE, FALSE, sizeof(struct dw_checkup));
	g_array_set_clear_func(doctor.checkups, clear_checkup);
	examine(&doctor);

	g_array_unref(doctor.cpus);
	g_free(doctor.program);
	g_free(doctor.bpf_fix);
	g_free(doctor.perf_fix);
	dw_error_free(doctor.no_bpf);
	dw_error_free(doctor.no_perf);
	return NULL;
}
