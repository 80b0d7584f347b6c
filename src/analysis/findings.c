/* Turns the legs of a critical path into the rows that people read. */
#include <string.h>

#include "analysis/profile.h"
#include "analysis/slots.h"
#include "analysis/why.h"

static const char *name_thread(const struct dw_scan *scan, const struct dw_thread *thread,
			       uint32_t name)
{
	const struct dw_process *process = thread->process;
	bool is_process = thread->id == process->id && name == thread->name && process->image.label;

	return dw_scan_task_name(scan, is_process ? process->image.label : name);
}

static const struct dw_wait *find_wait(const struct dw_path *path, uint32_t id, enum dw_merge merge)
{
	const struct dw_wait *wait = dw_waits_get(path->waits, id);

	if (!id)
		return NULL;
	return merge == DW_MERGE_ALIKE ? dw_waits_get(path->waits, wait->group) : wait;
}

static struct dw_finding read_leg(const struct dw_path *path, const struct dw_leg *leg,
				  enum dw_merge merge)
{
	struct dw_finding finding = {
		.ns = leg->ns,
		.leg = leg,
		.who = name_thread(path->scan, leg->thread, leg->thread_name),
		.function = leg->stack || leg->state == DW_STATE_RUNNING
				    ? dw_sites_function_name(path->sites, leg->stack)
				    : NULL,
		.wait = find_wait(path, leg->wait, merge),
		.via = find_wait(path, leg->via.wait, merge),
	};

	if (leg->state == DW_STATE_RUNNING)
		finding.on = finding.function;
	else if (leg->state == DW_STATE_BLOCKED)
		finding.on = leg->is_delivery ? "[wake-up delivery]" : finding.wait->name;
	else
		finding.on = leg->state == DW_STATE_RUNNABLE ? "[run queue]" : "[unknown]";

	/* People need hear only of waits that were under way, and it goes without saying of joins.
	 */
	if (merge == DW_MERGE_ALIKE && finding.via &&
	    (!leg->via.waiters || finding.via->is_join || leg->is_delivery ||
	     (leg->state == DW_STATE_RUNNABLE && !finding.via->is_lock)))
		finding.via = NULL;
	return finding;
}

/* Equal texts share memory, so addresses tell them apart. */
static char *key_of(const struct dw_finding *finding, enum dw_merge merge)
{
	const struct dw_leg *leg = finding->leg;
	bool is_vague = merge == DW_MERGE_ALIKE && leg->is_delivery;

	return g_strdup_printf("%u %u %p %p %p %p %u %u",
			       merge == DW_MERGE_ALIKE ? 0 : leg->thread->index, leg->state,
			       finding->who, finding->on, is_vague ? NULL : finding->wait,
			       finding->via, leg->waker.kind, leg->waker.name);
}

static int compare_durations(const void *a, const void *b)
{
	return DW_COMPARE(((const struct dw_finding *)b)->ns, ((const struct dw_finding *)a)->ns);
}

static void absorb(struct dw_finding *sum, struct dw_finding finding)
{
	finding.ns += sum->ns;
	if (!sum->leg || finding.leg->ns > sum->leg->ns)
		*sum = finding;
	sum->ns = finding.ns;
}

GArray *dw_findings_merge(const struct dw_path *path, enum dw_merge merge)
{
	g_autoptr(GHashTable) places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GArray) calls = DW_SLOTS_NEW(struct dw_vote);
	GArray *findings = DW_SLOTS_NEW(struct dw_finding);

	for (unsigned i = 0; i < path->legs->len; i++) {
		const struct dw_leg *leg = &g_array_index(path->legs, struct dw_leg, i);
		struct dw_finding finding = read_leg(path, leg, merge);
		char *key = key_of(&finding, merge);
		void *place = GUINT_TO_POINTER(findings->len);
		void *found = NULL;

		if (g_hash_table_lookup_extended(places, key, NULL, &found))
			place = found;
		g_hash_table_insert(places, key, place);

		unsigned index = GPOINTER_TO_UINT(place);

		absorb(DW_SLOT(findings, struct dw_finding, index), finding);
		dw_vote_add(DW_SLOT(calls, struct dw_vote, index),
			    dw_sites_get(path->sites, leg->stack).call, leg->ns);
	}
	for (unsigned i = 0; i < findings->len; i++) {
		struct dw_finding *finding = &g_array_index(findings, struct dw_finding, i);
		const struct dw_vote *call = &g_array_index(calls, struct dw_vote, i);

		if (call->leader && call->margin > finding->ns / 2)
			finding->call = dw_sites_name(path->sites, call->leader);
	}
	g_array_sort(findings, compare_durations);
	return findings;
}

static int compare_steps(const void *a, const void *b)
{
	const struct dw_finding *first = a;
	const struct dw_finding *second = b;
	int order = DW_COMPARE(first->leg->from_ns, second->leg->from_ns);

	return order ? order : strcmp(first->on, second->on);
}

GArray *dw_findings_chain(const struct dw_path *path)
{
	g_autoptr(GArray) parts = DW_SLOTS_NEW(struct dw_finding);
	GArray *steps = DW_SLOTS_NEW(struct dw_finding);
	uint64_t function_ns = 0;

	for (unsigned i = 0; i < path->legs->len; i++)
		*DW_SLOT(parts, struct dw_finding, i) = read_leg(
			path, &g_array_index(path->legs, struct dw_leg, i), DW_MERGE_STACKS);
	g_array_sort(parts, compare_steps);

	for (unsigned i = 0; i < parts->len; i++) {
		struct dw_finding *part = &g_array_index(parts, struct dw_finding, i);
		bool is_new_step = !i || part->leg->from_ns != part[-1].leg->from_ns;
		unsigned index = steps->len - !is_new_step;
		struct dw_finding *step = DW_SLOT(steps, struct dw_finding, index);
		uint64_t step_ns = step->ns + part->ns;

		function_ns = part->ns + (is_new_step || part->on != part[-1].on ? 0 : function_ns);
		if (function_ns > step->function_ns) {
			*step = *part;
			step->function_ns = function_ns;
		}
		step->ns = step_ns;
	}
	return steps;
}

char *dw_wait_phrase(const struct dw_wait *wait)
{
	if (wait->is_join)
		return g_strdup_printf("%s%s to end", strcmp(wait->kind, "thread") ? "" : "thread ",
				       wait->name);
	return g_strdup(wait->name);
}

/* C's names get the parentheses that C++'s have, and places without a name do not. */
static void append_function(GString *text, const char *name)
{
	g_string_append(text, name);
	if (!strpbrk(name, "([") && !strstr(name, "+0x"))
		g_string_append(text, "()");
}

static void describe_run(GString *text, const struct dw_finding *finding)
{
	if (finding->leg->stack == DW_STACK_UNSAMPLED) {
		g_string_append(text, "ran, unsampled");
		return;
	}
	append_function(g_string_append(text, "ran "), finding->function);
	if (finding->call)
		append_function(g_string_append(text, " > "), finding->call);
	if (finding->function_ns && finding->function_ns < finding->ns - finding->ns / 10)
		g_string_append_printf(text, " for %s of it",
				       dw_share_format(finding->function_ns, finding->ns).text);
}

static void describe_wait(GString *text, const struct dw_path *path,
			  const struct dw_finding *finding)
{
	const struct dw_waker *waker = &finding->leg->waker;
	const char *waker_name = dw_waker_name(path->scan, waker);
	g_autofree char *wait = dw_wait_phrase(finding->wait);

	if (finding->leg->is_delivery) {
		g_string_append(text, "was being woken");
		return;
	}
	if (!strcmp(finding->wait->kind, "sleep"))
		g_string_append(text, "slept");
	else
		g_string_append_printf(
			text, "waited %s %s",
			finding->wait->is_lock || finding->wait->is_join ? "for" : "in", wait);
	if (finding->function && !g_str_has_suffix(wait, finding->function))
		append_function(
			g_string_append(text, text->len > strlen("slept") ? ", at " : " in "),
			finding->function);
	if (waker->kind == DW_WAKER_OUTSIDE && waker_name)
		g_string_append_printf(text, ", until woken by %s", waker_name);
	else if (waker->kind == DW_WAKER_TIMER && finding->wait->is_lock)
		g_string_append(text, ", until it timed out");
}

static void describe_via(GString *text, const struct dw_path *path,
			 const struct dw_finding *finding)
{
	const struct dw_via *via = &finding->leg->via;
	g_autofree char *wait = dw_wait_phrase(finding->via);

	if (via->waiters > 1)
		g_string_append_printf(text, ", while %u threads", via->waiters);
	else
		g_string_append_printf(text, ", while %s",
				       name_thread(path->scan, via->waiter, via->waiter->name));
	g_string_append_printf(text, " waited %s %s", finding->via->is_lock ? "for" : "in", wait);
}

char *dw_finding_describe(const struct dw_path *path, const struct dw_finding *finding)
{
	const struct dw_leg *leg = finding->leg;
	GString *text = g_string_new(NULL);

	if (leg->state == DW_STATE_RUNNING)
		describe_run(text, finding);
	else if (leg->state == DW_STATE_BLOCKED)
		describe_wait(text, path, finding);
	else
		g_string_append(text, leg->state == DW_STATE_RUNNABLE
					      ? "waited for a CPU"
					      : "unknown: events are missing");
	if (finding->via && leg->via.waiters && !finding->via->is_join)
		describe_via(text, path, finding);
	return g_string_free(text, FALSE);
}
