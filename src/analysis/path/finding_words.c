/* Findings as sentences. */
#include <string.h>

#include "analysis/path/why.h"
#include "analysis/stacks/profile.h"

char *dw_wait_phrase(const struct dw_wait *wait)
{
	const char *path = strcmp(wait->kind, "file") ? NULL : strstr(wait->name, " /");

	if (path)
		return g_strdup_printf("%.*s %s", (int)(path - wait->name), wait->name,
				       strrchr(path, '/') + 1);
	if (!strcmp(wait->kind, "poll") && g_str_has_suffix(wait->name, DW_TIMED_OUT))
		return g_strdup_printf("%.*s until it" DW_TIMED_OUT,
				       (int)(strlen(wait->name) - strlen(DW_TIMED_OUT)),
				       wait->name);
	if (wait->is_join)
		return g_strdup_printf("%s%s to end", strcmp(wait->kind, "thread") ? "" : "thread ",
				       wait->name);
	return g_strdup(wait->name);
}

/* C's names get the parentheses that C++'s have, while places and scripts' labels do not. */
static void append_function(GString *text, const char *name)
{
	g_string_append(text, name);
	if (!strpbrk(name, "([ ") && !strstr(name, "+0x"))
		g_string_append(text, "()");
}

static void describe_run(GString *text, const struct dw_finding *finding)
{
	if (dw_stack_is_unsampled(finding->leg.stack)) {
		g_string_append(text, "ran, unsampled");
		return;
	}
	append_function(g_string_append(text, "ran "), finding->function);
	if (finding->call)
		append_function(g_string_append(text, " > "), finding->call);
	if (finding->function_ns < finding->running_ns - finding->running_ns / 10)
		g_string_append(text, " and others");
}

static void describe_wait(GString *text, const struct dw_finding *finding)
{
	const struct dw_waker *waker = &finding->leg.waker;
	g_autofree char *wait = dw_wait_phrase(finding->wait);

	if (finding->leg.is_delivery) {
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
	if (waker->kind == DW_WAKER_OUTSIDE && finding->waker)
		g_string_append_printf(text, ", until woken by %s", finding->waker);
	else if (waker->kind == DW_WAKER_TIMER && finding->wait->is_lock)
		g_string_append(text, ", until it timed out");
}

static void describe_via(GString *text, const struct dw_path *path,
			 const struct dw_finding *finding)
{
	const struct dw_via *via = &finding->leg.via;
	g_autofree char *wait = dw_wait_phrase(finding->via);

	if (via->waiters > 1)
		g_string_append_printf(text, ", while %u threads", via->waiters);
	else
		g_string_append_printf(text, ", while %s",
				       dw_thread_title(path->scan, via->waiter, via->waiter->name));
	g_string_append_printf(text, " waited %s %s", finding->via->is_lock ? "for" : "in", wait);
}

char *dw_finding_describe(const struct dw_path *path, const struct dw_finding *finding)
{
	const struct dw_leg *leg = &finding->leg;
	GString *text = g_string_new(NULL);

	if (leg->state == DW_STATE_RUNNING)
		describe_run(text, finding);
	else if (leg->state == DW_STATE_BLOCKED)
		describe_wait(text, finding);
	else
		g_string_append(text, leg->state == DW_STATE_RUNNABLE
					      ? "waited for a CPU"
					      : "unknown: events are missing");
	if (leg->state == DW_STATE_RUNNING && finding->runnable_ns > finding->ns / 10)
		g_string_append_printf(text, ", with %s waiting for a CPU",
				       dw_duration_format(finding->runnable_ns).text);
	if (finding->errand)
		g_string_append_printf(text, ", for %s", finding->errand);
	if (finding->via && leg->via.waiters && !finding->via->is_join)
		describe_via(text, path, finding);
	return g_string_free(text, FALSE);
}
