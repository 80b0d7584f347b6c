#include "analysis/filter.h"

#include <string.h>

/* The kernel keeps this much of a thread's name. */
#define THREAD_NAME_BYTES 15

struct dw_filter *dw_filter_new(void)
{
	struct dw_filter *filter = g_new(struct dw_filter, 1);

	*filter = (struct dw_filter){
		.pids = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
		.tids = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
		.cpus = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
		.thread_names = g_ptr_array_new_with_free_func(g_free),
		.to_ns = DW_TO_THE_END,
	};
	return filter;
}

static void *copy_name(const void *name, void *unused)
{
	return g_strdup(name);
}

struct dw_filter *dw_filter_copy(const struct dw_filter *filter)
{
	struct dw_filter *copy = g_memdup2(filter, sizeof(*filter));

	copy->pids = g_array_copy(filter->pids);
	copy->tids = g_array_copy(filter->tids);
	copy->cpus = g_array_copy(filter->cpus);
	copy->thread_names = g_ptr_array_copy(filter->thread_names, copy_name, NULL);
	return copy;
}

void dw_filter_free(struct dw_filter *filter)
{
	g_array_unref(filter->pids);
	g_array_unref(filter->tids);
	g_array_unref(filter->cpus);
	g_ptr_array_unref(filter->thread_names);
	g_free(filter);
}

static void add_thread_name(struct dw_filter *filter, const char *name)
{
	g_ptr_array_add(filter->thread_names, g_strdup(name));
	if (strlen(name) > THREAD_NAME_BYTES)
		g_ptr_array_add(filter->thread_names, g_strndup(name, THREAD_NAME_BYTES));
}

void dw_filter_add_thread_names(struct dw_filter *filter, const char *list)
{
	g_auto(GStrv) names = g_strsplit(list, ",", -1);

	add_thread_name(filter, list);
	for (char **name = names; *name; name++)
		if (*g_strstrip(*name))
			add_thread_name(filter, *name);
}

bool dw_filter_limits_time(const struct dw_filter *filter)
{
	return filter->from_ns || filter->to_ns != DW_TO_THE_END;
}

bool dw_filter_limits_threads(const struct dw_filter *filter)
{
	return filter->pids->len || filter->tids->len || filter->thread_names->len;
}

bool dw_filter_limits_anything(const struct dw_filter *filter)
{
	return dw_filter_limits_time(filter) || dw_filter_limits_threads(filter) ||
	       filter->cpus->len || filter->marker;
}

static bool list_allows(const GArray *ids, uint32_t id)
{
	for (unsigned i = 0; i < ids->len; i++)
		if (g_array_index(ids, uint32_t, i) == id)
			return true;
	return !ids->len;
}

bool dw_filter_allows_thread(const struct dw_filter *filter, const struct dw_thread *thread,
			     const char *name)
{
	return list_allows(filter->pids, thread->process->pid) &&
	       list_allows(filter->tids, thread->tid) &&
	       (!filter->thread_names->len ||
		g_ptr_array_find_with_equal_func(filter->thread_names, name, g_str_equal, NULL));
}

bool dw_filter_allows_cpu(const struct dw_filter *filter, uint32_t cpu)
{
	return list_allows(filter->cpus, cpu);
}

uint64_t dw_filter_overlap_ns(const struct dw_filter *filter, uint64_t from_ns, uint64_t to_ns)
{
	from_ns = MAX(from_ns, filter->from_ns);
	to_ns = MIN(to_ns, filter->to_ns);
	return to_ns > from_ns ? to_ns - from_ns : 0;
}
