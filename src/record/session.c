#include "record/session.h"

#include "record/resources.h"

static struct dw_error *fork_command(struct dw_session *session)
{
	struct dw_session_options *options = &session->options;
	struct dw_recorder_options *recorder = &options->recorder;

	if ((recorder->sources & DW_SOURCE_HEAP) && !recorder->pids && !recorder->cgroup)
		DW_TRY(dw_heap_keeper_start(options->user, &session->heap_keeper));
	DW_TRY(dw_child_fork(options->command, options->user,
			     session->heap_keeper ? session->heap_keeper->preload : NULL,
			     &session->child));
	recorder->heap_keeper = session->heap_keeper;
	recorder->command = session->options.command;
	recorder->command_pid = (uint32_t)session->child->pid;
	return NULL;
}

struct dw_error *dw_session_new(const struct dw_session_options *options, struct dw_session **out)
{
	g_autoptr(dw_session) session = g_new0(struct dw_session, 1);

	session->options = *options;
	session->end_ns = options->duration_ns ?: UINT64_MAX;
	if (options->command)
		DW_TRY(fork_command(session));
	if (options->lifts_descriptor_limit)
		dw_raise_descriptor_limit();
	*out = g_steal_pointer(&session);
	return NULL;
}

void dw_session_free(struct dw_session *session)
{
	if (!session)
		return;
	dw_recorder_free(session->recorder);
	dw_heap_keeper_free(session->heap_keeper);
	dw_output_free(session->output);
	dw_child_free(session->child);
	g_free(session);
}

struct dw_error *dw_session_start(struct dw_session *session)
{
	const struct dw_session_options *options = &session->options;

	DW_TRY(dw_recorder_new(&options->recorder, &session->recorder));
	if (options->path)
		DW_TRY(dw_output_create(options->path, options->owner, &session->output));
	/* That only showed that it can be written, which is better known now than in a week. */
	if (dw_keep_is_bounded(options->recorder.keep))
		g_clear_pointer(&session->output, dw_output_free);
	return dw_recorder_start(session->recorder, session->output ? session->output->fd : -1);
}

struct dw_error *dw_session_run(struct dw_session *session, uint64_t span_ns,
				struct pollfd *watched, unsigned watched_count)
{
	struct pollfd fds[DW_RECORDER_MAX_WATCHED] = {
		{ session->child ? session->child->pidfd : -1, POLLIN },
	};
	uint64_t now_ns = dw_recorder_progress(session->recorder).duration_ns;
	uint64_t until_ns = MIN(session->end_ns, now_ns + MIN(span_ns, INT64_MAX));

	for (unsigned i = 0; i < watched_count; i++)
		fds[i + 1] = (struct pollfd){ watched[i].fd, watched[i].events };
	DW_TRY(dw_recorder_run(session->recorder, until_ns, fds, watched_count + 1));
	for (unsigned i = 0; i < watched_count; i++)
		watched[i].revents = fds[i + 1].revents;
	session->child_has_ended |= fds[0].revents != 0;
	return NULL;
}

bool dw_session_is_over(const struct dw_session *session)
{
	struct dw_progress progress = dw_recorder_progress(session->recorder);

	return session->child_has_ended || progress.duration_ns >= session->end_ns ||
	       (session->options.recorder.pids && !progress.threads);
}

struct dw_error *dw_session_finish(struct dw_session *session)
{
	return dw_recorder_finish(session->recorder, session->child_has_ended);
}

struct dw_error *dw_session_save(struct dw_session *session)
{
	const struct dw_session_options *options = &session->options;

	if (!session->output) {
		g_autoptr(dw_excerpt) excerpt = NULL;

		DW_TRY(dw_recorder_excerpt(session->recorder, 0, &excerpt));
		DW_TRY(dw_output_write_excerpt(options->path, options->owner, excerpt,
					       &session->output));
	} else {
		session->output->volume =
			dw_progress_volume(dw_recorder_progress(session->recorder));
	}
	return dw_output_publish(session->output);
}
