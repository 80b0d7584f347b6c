/* Turns the legs of a critical path into the rows that people read. */
#include <string.h>
#include <xxhash.h>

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

	if (path->detail == DW_PATH_CHAIN || dw_label_stands_out(label_ns, path->total_ns))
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
		.leg = *leg,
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

/* Equal texts share memory, so addresses tell them apart; but for a waker's. */
struct key {
	const void *thread, *who, *on, *wait, *via, *errand;
	uint64_t state;
	const char *waker;
};

/* For people, only locks split a row. */
static struct key key_of(const struct dw_finding *finding, enum dw_merge merge)
{
	const struct dw_leg *leg = &finding->leg;
	bool is_exact = merge == DW_MERGE_STACKS;
	bool keeps_via = is_exact || (finding->via && finding->via->is_lock);

	return (struct key){
		is_exact ? leg->thread : NULL,
		finding->who,
		finding->on,
		is_exact || !leg->is_delivery ? finding->wait : NULL,
		keeps_via ? finding->via : NULL,
		finding->errand,
		leg->state,
		finding->waker ? finding->waker : "",
	};
}

static guint hash_key(const void *key)
{
	return XXH3_64bits(key, offsetof(struct key, waker)) ^
	       g_str_hash(((const struct key *)key)->waker);
}

static gboolean are_equal_keys(const void *a, const void *b)
{
	return !memcmp(a, b, offsetof(struct key, waker)) &&
	       !strcmp(((const struct key *)a)->waker, ((const struct key *)b)->waker);
}

static int compare_durations(const void *a, const void *b)
{
	return DW_COMPARE(((const struct dw_finding *)b)->ns, ((const struct dw_finding *)a)->ns);
}

/* A finding while legs are added to it. */
struct sum {
	struct key key;
	struct dw_finding longest;
	uint64_t ns;
	struct dw_vote call, via;
	struct dw_finding longest_with_via;
};

static void add_to_sum(const struct dw_path *path, struct sum *sum,
		       const struct dw_finding *finding)
{
	const struct dw_leg *leg = &finding->leg;

	sum->ns += finding->ns;
	if (finding->ns > sum->longest.ns)
		sum->longest = *finding;
	if (finding->via && finding->ns > sum->longest_with_via.ns)
		sum->longest_with_via = *finding;
	dw_vote_add(&sum->call, dw_sites_get(path->sites, leg->stack).call, leg->ns);
	dw_vote_add(&sum->via, finding->via ? finding->via->group : 0, leg->ns);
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

struct merger {
	const struct dw_path *path;
	enum dw_merge merge;
	GPtrArray *sums; /* those from `count` on are spare */
	unsigned count;
	GHashTable *by_key; /* of those after the first few */
};

/* A chain's steps are many, and nearly all have only so many parts. */
#define FEW_SUMS 4

static struct merger new_merger(const struct dw_path *path, enum dw_merge merge)
{
	return (struct merger){ path, merge, g_ptr_array_new_with_free_func(g_free), 0,
				g_hash_table_new(hash_key, are_equal_keys) };
}

static void clear_merger(struct merger *merger)
{
	g_hash_table_unref(merger->by_key);
	g_ptr_array_unref(merger->sums);
}

static struct sum *find_sum(struct merger *merger, const struct key *key)
{
	for (unsigned i = 0; i < MIN(merger->count, FEW_SUMS); i++)
		if (are_equal_keys(merger->sums->pdata[i], key))
			return merger->sums->pdata[i];

	struct sum *sum =
		merger->count > FEW_SUMS ? g_hash_table_lookup(merger->by_key, key) : NULL;

	if (sum)
		return sum;
	if (merger->count == merger->sums->len)
		g_ptr_array_add(merger->sums, g_new(struct sum, 1));
	sum = merger->sums->pdata[merger->count++];
	*sum = (struct sum){ *key };
	if (merger->count > FEW_SUMS)
		g_hash_table_add(merger->by_key, sum);
	return sum;
}

static void merge_leg(struct merger *merger, const struct dw_leg *leg)
{
	struct dw_finding finding = read_leg(merger->path, leg, merger->merge);
	struct key key = key_of(&finding, merger->merge);

	add_to_sum(merger->path, find_sum(merger, &key), &finding);
}

GArray *dw_findings_merge(const struct dw_path *path, enum dw_merge merge)
{
	struct merger merger = new_merger(path, merge);
	GArray *findings = DW_SLOTS_NEW(struct dw_finding);

	for (unsigned i = 0; i < path->legs->len; i++)
		merge_leg(&merger, &g_array_index(path->legs, struct dw_leg, i));
	for (unsigned i = 0; i < merger.count; i++)
		*DW_SLOT(findings, struct dw_finding, i) = conclude(path, merger.sums->pdata[i]);
	g_array_sort(findings, compare_durations);
	clear_merger(&merger);
	return findings;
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

struct chain {
	struct merger step;
	struct dw_leg last;
	uint64_t from_ns;
	dw_finding_visitor *visit;
	void *state;
};

static bool is_run(const struct sum *sum)
{
	return sum->key.state == DW_STATE_RUNNING;
}

/* A step is named after the function that ran most in it. */
static void end_step(struct chain *chain)
{
	struct sum **parts = (struct sum **)chain->step.sums->pdata;
	const struct sum *chief = parts[0];

	for (unsigned i = 1; i < chain->step.count; i++)
		if (is_run(parts[i]) == is_run(chief) ? parts[i]->ns > chief->ns : is_run(parts[i]))
			chief = parts[i];

	struct dw_finding step = conclude(chain->step.path, chief);

	step.ns = 0;
	step.from_ns = chain->from_ns;
	for (unsigned i = 0; i < chain->step.count; i++) {
		const struct sum *part = parts[i];

		step.ns += part->ns;
		step.running_ns += is_run(part) ? part->ns : 0;
		step.function_ns += is_run(part) && part->key.on == step.on ? part->ns : 0;
		step.runnable_ns += part->key.state == DW_STATE_RUNNABLE ? part->ns : 0;
	}
	if (chain->step.count > FEW_SUMS)
		g_hash_table_remove_all(chain->step.by_key);
	chain->step.count = 0;
	chain->visit(chain->state, &step);
}

static void extend_chain(void *state, const struct dw_leg *leg)
{
	struct chain *chain = state;

	if (chain->step.count && !is_one_step(&chain->last, leg, chain->step.merge))
		end_step(chain);
	if (!chain->step.count)
		chain->from_ns = leg->from_ns;
	chain->last = *leg;
	merge_leg(&chain->step, leg);
}

void dw_findings_chain(struct dw_path *path, enum dw_merge merge, dw_finding_visitor *visit,
		       void *state)
{
	struct chain chain = { new_merger(path, merge), .visit = visit, .state = state };

	dw_path_retrace(path, extend_chain, &chain);
	if (chain.step.count)
		end_step(&chain);
	clear_merger(&chain.step);
}
