/* The measures that come from threads' states. */
#include "analysis/path/path.h"
#include "analysis/stacks/profile.h"
#include "analysis/stacks/shares.h"

static void weigh_interval(void *profile, const struct dw_interval *interval)
{
	dw_profile_add_timed(profile, interval->thread, interval->from_ns,
			     (struct dw_weight){ interval->thread_name, interval->stack,
						 dw_interval_ns(interval) });
}

struct one_wait {
	struct dw_profile *profile;
	struct dw_sites *sites;
	struct dw_waits *waits;
};

static void weigh_one_wait(void *state, const struct dw_interval *interval)
{
	struct one_wait *one = state;

	if (dw_waits_is_wanted(one->waits, dw_waits_identify(one->waits, interval)))
		weigh_interval(one->profile, interval);
}

static void free_one_wait(void *state)
{
	struct one_wait *one = state;

	dw_waits_free(one->waits);
	dw_sites_free(one->sites);
	g_free(one);
}

static void *watch_blocked(struct dw_scan *scan, struct dw_profile *profile)
{
	const unsigned blocked = DW_STATE_BIT(DW_STATE_BLOCKED);

	if (!scan->filter->on) {
		dw_selected_intervals_watch(scan, blocked, weigh_interval, profile);
		return NULL;
	}

	struct one_wait *one = g_new(struct one_wait, 1);
	struct dw_sites *sites = dw_sites_new(scan->trace);

	*one = (struct one_wait){ profile, sites, dw_waits_new(scan, sites) };
	dw_selected_intervals_watch(scan, blocked, weigh_one_wait, one);
	dw_scan_observe(scan, (struct dw_observer){ .state = one, .free_state = free_one_wait });
	return NULL;
}

static void *watch_runnable(struct dw_scan *scan, struct dw_profile *profile)
{
	dw_selected_intervals_watch(scan, DW_STATE_BIT(DW_STATE_RUNNABLE), weigh_interval, profile);
	return NULL;
}

struct wall {
	struct dw_profile *profile;
	struct dw_keyed pools; /* uint32_t: a name; there is one for each that a thread has had */
	struct dw_shares shares;
};

static uint32_t pool_of(struct wall *wall, const struct dw_thread *thread, uint32_t name)
{
	uint32_t pool = dw_keyed_index(&wall->pools, thread->index, name);

	*DW_KEYED_AT(&wall->pools, uint32_t, pool) = name;
	return pool;
}

static void weigh_wall(void *state, const struct dw_interval *interval)
{
	struct wall *wall = state;

	if (interval->state != DW_STATE_RUNNING)
		weigh_interval(wall->profile, interval);
	else
		dw_shares_add_time(&wall->shares,
				   pool_of(wall, interval->thread, interval->thread_name),
				   dw_interval_ns(interval));
}

static void see_sample(void *state, const struct dw_sighting *sighting)
{
	struct wall *wall = state;

	if (sighting->selected)
		dw_shares_add_sample(&wall->shares,
				     pool_of(wall, sighting->thread, sighting->thread->name),
				     sighting->event->stack, sighting->event->sample.period_ns);
}

static void weigh_share(void *state, uint32_t pool, uint32_t stack, uint64_t ns)
{
	struct wall *wall = state;

	dw_profile_add(wall->profile, *DW_KEYED_AT(&wall->pools, uint32_t, pool), stack, ns);
}

static void finish_wall(void *state)
{
	struct wall *wall = state;

	dw_shares_divide(&wall->shares, weigh_share, wall);
}

static void free_wall(void *state)
{
	struct wall *wall = state;

	dw_keyed_clear(&wall->pools);
	dw_shares_clear(&wall->shares);
	g_free(wall);
}

static void *watch_wall(struct dw_scan *scan, struct dw_profile *profile)
{
	struct wall *wall = g_new(struct wall, 1);

	*wall = (struct wall){ profile, DW_KEYED_NEW(uint32_t), dw_shares_new() };
	dw_selected_intervals_watch(scan, DW_ALL_STATES & ~DW_STATE_BIT(DW_STATE_UNKNOWN),
				    weigh_wall, wall);
	dw_scan_observe(scan, (struct dw_observer){ DW_EVENT_BIT(DW_EVENT_SAMPLE), see_sample, wall,
						    free_wall });
	return wall;
}

struct critical {
	struct dw_profile *profile;
	struct dw_path *path;
};

static void *watch_critical(struct dw_scan *scan, struct dw_profile *profile)
{
	struct critical *critical = g_new(struct critical, 1);

	*critical = (struct critical){ profile, dw_path_watch(scan) };
	dw_scan_observe(scan, (struct dw_observer){ .state = critical, .free_state = g_free });
	return critical;
}

static void finish_critical(void *state)
{
	const struct critical *critical = state;
	const GArray *legs = critical->path->legs;

	critical->path->detail = DW_PATH_STACKS;
	dw_path_walk_subject(critical->path, &(struct dw_span){ 0 });
	for (unsigned i = 0; i < legs->len; i++) {
		const struct dw_leg *leg = &g_array_index(legs, struct dw_leg, i);

		dw_profile_add(critical->profile, leg->thread_name, leg->stack, leg->ns);
	}
}

const struct dw_measure dw_measure_blocked = {
	.name = "blocked",
	.summary = "blocked time",
	.unit = DW_CELL_NS,
	.sources = DW_SOURCE_CONTEXT_SWITCH,
	.is_timed = true,
	.has_subjects = true,
	.watch = watch_blocked,
};

const struct dw_measure dw_measure_runnable = {
	.name = "runnable",
	.summary = "waiting for a CPU",
	.unit = DW_CELL_NS,
	.sources = DW_SOURCE_CONTEXT_SWITCH,
	.is_timed = true,
	.watch = watch_runnable,
};

const struct dw_measure dw_measure_wall = {
	.name = "wall",
	.summary = "wall time",
	.unit = DW_CELL_NS,
	.sources = DW_SOURCE_CONTEXT_SWITCH,
	.watch = watch_wall,
	.finish = finish_wall,
};

const struct dw_measure dw_measure_critical = {
	.name = "critical",
	.summary = "the critical path",
	.unit = DW_CELL_NS,
	.sources = DW_SOURCE_CONTEXT_SWITCH,
	.watch = watch_critical,
	.finish = finish_critical,
};
