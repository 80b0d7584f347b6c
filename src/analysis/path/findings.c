/* Turns the legs of a critical path into the rows that people read. */
#include <string.h>

#include "analysis/path/why.h"
#include "analysis/slots.h"

const char *dw_thread_title(const struct dw_scan *scan, const struct dw_thread *thread,
			    uint32_t name)
{
	const struct dw_process *process = thread->process;
	const char *label = dw_trace_string(scan->trace, process->image.label);
	const char *own_name = dw_scan_task_name(scan, name);

	return thread->id == process->id && strstr(label, own_name) ? label : own_name;
}

/* Lesser processes go by their threads' names, so that a build's many compilers merge. */
static const char *name_owner(const struct dw_path *path, const struct dw_leg *leg)
{
	uint64_t label = leg->thread->process->image.label;
	uint64_t label_ns = g_array_index(path->by_label, struct dw_label_sum, label).ns;

	if (path->is_chain || dw_label_stands_out(label_ns, path->total_ns))
		return dw_thread_title(path->scan, leg->thread, leg->thread_name);
	return dw_scan_task_name(path->scan, leg->thread_name);
}

static const struct dw_wait *find_wait(const struct dw_path *path, uint32_t id, enum dw_merge merge)
{
	const struct dw_wait *wait = dw_waits_get(path->waits, id);

	if (!id)
		return NULL;
	return merge == DW_MERGE_ALIKE ? dw_waits_get(path->waits, wait->group) : wait;
}

/* To people it is no news that a device, or one of the kernel's workers, ended a wait. */
static const char *name_waker(const struct dw_path *path, const struct dw_leg *leg,
			      enum dw_merge merge)
{
	const char *name = dw_waker_name(path->scan, &leg->waker);
	bool is_dull = leg->waker.kind == DW_WAKER_INTERRUPT ||
		       (name && g_str_has_prefix(name, "kworker/"));

	return merge == DW_MERGE_ALIKE && is_dull ? NULL : name;
}

static struct dw_finding read_leg(const struct dw_path *path, const struct dw_leg *leg,
				  enum dw_merge merge)
{
	struct dw_finding finding = {
		.ns = leg->ns,
		.leg = leg,
		.who = name_owner(path, leg),
		.function = leg->stack || leg->state == DW_STATE_RUNNING
				    ? dw_sites_function_name(path->sites, leg->stack)
				    : NULL,
		.waker = name_waker(path, leg, merge),
		.errand = leg->errand ? dw_sites_name(path->sites, leg->errand) : NULL,
		.wait = find_wait(path, leg->wait, merge),
		.via = find_wait(path, leg->via.wait, merge),
	};

	if (leg->state == DW_STATE_RUNNING)
		finding.on = finding.function;
	else if (finding.wait)
		finding.on = leg->is_delivery ? "[wake-up delivery]" : finding.wait->name;
	else
		finding.on = leg->state == DW_STATE_RUNNABLE ? "[run queue]" : "[unknown]";

	/* People need hear only of waits that were under way, and of joins it goes without saying.
	 */
	if (merge == DW_MERGE_ALIKE && finding.via && (!leg->via.waiters || finding.via->is_join))
		finding.via = NULL;
	return finding;
}

/* Equal texts share memory, so addresses tell them apart. For people, only locks split a row. */
static char *key_of(const struct dw_finding *finding, enum dw_merge merge)
{
	const struct dw_leg *leg = finding->leg;
	bool is_exact = merge == DW_MERGE_STACKS;
	bool keeps_via = is_exact || (finding->via && finding->via->is_lock);

	return g_strdup_printf("%u %u %p %p %p %p %p %s", is_exact ? leg->thread->index : 0,
			       leg->state, finding->who, finding->on,
			       is_exact || !leg->is_delivery ? finding->wait : NULL,
			       keeps_via ? finding->via : NULL, finding->errand,
			       finding->waker ? finding->waker : "");
}

static int compare_durations(const void *a, const void *b)
{
	return DW_COMPARE(((const struct dw_finding *)b)->ns, ((const struct dw_finding *)a)->ns);
}

/* A finding while legs are added to it. */
struct sum {
	struct dw_finding longest;
	uint64_t ns;
	struct dw_vote call, via;
	struct dw_finding longest_with_via;
};

static void add_to_sum(const struct dw_path *path, struct sum *sum, struct dw_finding finding)
{
	const struct dw_leg *leg = finding.leg;

	sum->ns += finding.ns;
	if (finding.ns > sum->longest.ns)
		sum->longest = finding;
	if (finding.via && finding.ns > sum->longest_with_via.ns)
		sum->longest_with_via = finding;
	dw_vote_add(&sum->call, dw_sites_get(path->sites, leg->stack).call, leg->ns);
	dw_vote_add(&sum->via, finding.via ? finding.via->group : 0, leg->ns);
}

/* A call or a wait is named only if it certainly holds most of the time. */
static struct dw_finding conclude(const struct dw_path *path, const struct sum *sum)
{
	const struct dw_wait *via = sum->longest_with_via.via;
	bool has_via = via && sum->via.leader == via->group && sum->via.margin > sum->ns / 2;
	struct dw_finding finding = has_via ? sum->longest_with_via : sum->longest;

	finding.ns = sum->ns;
	finding.via = has_via ? via : NULL;
	if (sum->call.leader && sum->call.margin > sum->ns / 2)
		finding.call = dw_sites_name(path->sites, sum->call.leader);
	return finding;
}

static GArray *merge_legs(const struct dw_path *path, const struct dw_leg *legs, unsigned count,
			  enum dw_merge merge)
{
	g_autoptr(GHashTable) sums_by_key =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GPtrArray) sums = g_ptr_array_new_with_free_func(g_free);
	GArray *findings = DW_SLOTS_NEW(struct dw_finding);

	for (unsigned i = 0; i < count; i++) {
		struct dw_finding finding = read_leg(path, &legs[i], merge);
		g_autofree char *key = key_of(&finding, merge);
		struct sum *sum = g_hash_table_lookup(sums_by_key, key);

		if (!sum) {
			sum = g_new0(struct sum, 1);
			g_ptr_array_add(sums, sum);
			g_hash_table_insert(sums_by_key, g_steal_pointer(&key), sum);
		}
		add_to_sum(path, sum, finding);
	}
	for (unsigned i = 0; i < sums->len; i++)
		*DW_SLOT(findings, struct dw_finding, i) = conclude(path, sums->pdata[i]);
	g_array_sort(findings, compare_durations);
	return findings;
}

GArray *dw_findings_merge(const struct dw_path *path, enum dw_merge merge)
{
	return merge_legs(path, (const struct dw_leg *)path->legs->data, path->legs->len, merge);
}

static bool is_active(const struct dw_leg *leg)
{
	return leg->state == DW_STATE_RUNNING || leg->state == DW_STATE_RUNNABLE ||
	       leg->is_delivery;
}

/* For people, a thread's turn is one step, however often it was preempted. */
static bool is_one_step(const struct dw_leg *a, const struct dw_leg *b, enum dw_merge merge)
{
	if (a->thread != b->thread || a->thread_name != b->thread_name)
		return false;
	if (merge == DW_MERGE_ALIKE && is_active(a) && is_active(b))
		return true;
	return a->state == b->state && a->wait == b->wait && a->is_delivery == b->is_delivery;
}

/* A step is named after the function that ran most in it. */
static struct dw_finding conclude_step(const struct dw_path *path, const struct dw_leg *legs,
				       unsigned count, enum dw_merge merge)
{
	g_autoptr(GArray) parts = merge_legs(path, legs, count, merge);
	struct dw_finding step = g_array_index(parts, struct dw_finding, 0);
	uint64_t state_ns[DW_STATE_COUNT] = { 0 };
	uint64_t ns = 0;

	for (unsigned i = 0; i < parts->len; i++) {
		const struct dw_finding *part = &g_array_index(parts, struct dw_finding, i);

		if (part->leg->state == DW_STATE_RUNNING && !state_ns[DW_STATE_RUNNING])
			step = *part;
		if (part->leg->state == DW_STATE_RUNNING && part->on == step.on)
			step.function_ns += part->ns;
		state_ns[part->leg->state] += part->ns;
		ns += part->ns;
	}
	step.ns = ns;
	step.from_ns = legs->from_ns;
	step.running_ns = state_ns[DW_STATE_RUNNING];
	step.runnable_ns = state_ns[DW_STATE_RUNNABLE];
	return step;
}

GArray *dw_findings_chain(const struct dw_path *path, enum dw_merge merge)
{
	const struct dw_leg *legs = (const struct dw_leg *)path->legs->data;
	GArray *steps = DW_SLOTS_NEW(struct dw_finding);

	for (unsigned first = 0, end = 1; first < path->legs->len; end++) {
		if (end < path->legs->len && is_one_step(&legs[end - 1], &legs[end], merge))
			continue;

		struct dw_finding step = conclude_step(path, &legs[first], end - first, merge);

		g_array_append_val(steps, step);
		first = end;
	}
	return steps;
}
