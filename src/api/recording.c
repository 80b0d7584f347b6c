/* Runs a session on a thread of its own, to which the caller's threads send orders. */
#include <errno.h>
#include <sys/eventfd.h>

#include "api/api.h"
#include "base/cleanup.h"
#include "base/thread.h"
#include "base/units.h"
#include "record/session.h"
#include "trace/model.h"

enum order {
	DUMP = 1,
	STOP,
	DISCARD,
};

struct answer {
	struct dw_error *error;
	struct dw_excerpt *excerpt;
};

struct dwell_recording {
	struct dw_session_options options; /* we own its strings and pids */
	GThread *thread;
	int order_fd; /* its count is an order */
	GAsyncQueue *answered;
	struct answer answer;
};

/* On the recorder's thread */

static void answer(struct dwell_recording *recording, struct dw_error *error)
{
	recording->answer.error = error;
	g_async_queue_push(recording->answered, recording);
}

/* A failure waits for the order to stop, since nobody is listening before. */
static enum order record_until_order(const struct dwell_recording *recording,
				     struct dw_session *session, struct dw_error **failure)
{
	struct pollfd orders = { recording->order_fd, POLLIN };
	eventfd_t order = DISCARD;

	while (!*failure && !orders.revents && !dw_session_is_over(session))
		*failure = dw_session_run(session, UINT64_MAX, &orders, 1);
	if (!*failure && dw_session_is_over(session))
		*failure = dw_session_finish(session);
	eventfd_read(recording->order_fd, &order);
	return (enum order)order;
}

static struct dw_error *serve(struct dwell_recording *recording, struct dw_session *session)
{
	g_autoptr(dw_error) failure = NULL;
	enum order order;

	while ((order = record_until_order(recording, session, &failure)) == DUMP)
		answer(recording,
		       dw_recorder_excerpt(session->recorder, 0, &recording->answer.excerpt));
	if (order == DISCARD)
		return NULL;
	if (!failure)
		failure = dw_session_finish(session);

	g_autoptr(dw_error) unsaved = dw_session_save(session);

	return failure ? g_steal_pointer(&failure) : g_steal_pointer(&unsaved);
}

static void *run_recorder(void *context)
{
	struct dwell_recording *recording = context;
	g_autoptr(dw_session) session = NULL;
	struct dw_error *error = dw_session_new(&recording->options, &session);

	if (!error)
		error = dw_session_start(session);
	if (!error) {
		answer(recording, NULL);
		error = serve(recording, session);
	}
	answer(recording, error);
	return NULL;
}

/* On the caller's */

static struct answer await_answer(struct dwell_recording *recording)
{
	g_async_queue_pop(recording->answered);
	return (struct answer){ recording->answer.error,
				g_steal_pointer(&recording->answer.excerpt) };
}

static struct answer give_order(struct dwell_recording *recording, enum order order)
{
	eventfd_write(recording->order_fd, order);
	return await_answer(recording);
}

static void free_recording(struct dwell_recording *recording)
{
	struct dw_recorder_options *recorder = &recording->options.recorder;

	if (recording->thread)
		g_thread_join(recording->thread);
	if (recorder->pids)
		g_array_unref((GArray *)recorder->pids);
	g_free((char *)recorder->cgroup);
	g_free((char *)recording->options.path);
	dw_fd_drop(&recording->order_fd);
	g_async_queue_unref(recording->answered);
	g_free(recording);
}

static struct dw_error *choose_target(const struct dwell_record_options *given,
				      struct dw_recorder_options *recorder)
{
	g_autofree char *own_pid = g_strdup_printf("%d", getpid());

	recorder->all_processes = given->all;
	recorder->cgroup = g_strdup(given->cgroup);
	if (given->pids || !dw_recorder_attaches(recorder)) {
		GArray *pids = g_array_new(FALSE, FALSE, sizeof(uint32_t));

		recorder->pids = pids;
		DW_TRY(dw_id_list_parse(given->pids ?: own_pid, pids));
	}
	return dw_recorder_check_target(recorder, "pids, cgroup and all");
}

static struct dw_error *translate(const struct dwell_record_options *theirs,
				  struct dw_session_options *options)
{
	struct dw_recorder_options *recorder = &options->recorder;
	struct dwell_record_options given = { 0 };
	unsigned named_sources = 0;

	DW_TRY(dw_api_take_options(&given, sizeof(given), theirs));
	if (given.frequency_hz > DW_MAX_HZ)
		return dw_error_new("the frequency is above %d Hz; choose a lower one", DW_MAX_HZ);
	if (given.keep_bytes)
		DW_TRY(dw_keep_check_size(given.keep_bytes));
	recorder->sample_hz = given.frequency_hz ?: DW_DEFAULT_HZ;
	recorder->keep_args = given.args;
	recorder->keep = (struct dw_keep){ given.keep_ns, given.keep_bytes };
	options->path = dw_output_absolute_path(given.path ?: DW_DEFAULT_RECORDING);
	if (given.types)
		DW_TRY(dw_recorder_parse_types(given.types, &recorder->sources, &named_sources));
	else
		recorder->sources = DW_DEFAULT_SOURCES;
	recorder->optional_sources = recorder->sources & ~named_sources;
	return choose_target(&given, recorder);
}

static struct dw_error *start(struct dwell_recording *recording,
			      const struct dwell_record_options *options)
{
	if (recording->order_fd < 0)
		return dw_error_os(errno, "cannot start the recorder");
	DW_TRY(translate(options, &recording->options));
	DW_TRY(dw_thread_start("dwell-recorder", run_recorder, recording, &recording->thread));
	return await_answer(recording).error;
}

struct dwell_error *dwell_record_start(const struct dwell_record_options *options,
				       struct dwell_recording **out)
{
	struct dwell_recording *recording = g_new0(struct dwell_recording, 1);

	recording->answered = g_async_queue_new();
	recording->order_fd = eventfd(0, EFD_CLOEXEC);

	struct dw_error *error = start(recording, options);

	if (error)
		free_recording(recording);
	else
		*out = recording;
	return dw_api_error(error);
}

static struct dw_error *dump(struct dwell_recording *recording, const char *path)
{
	struct answer answer = give_order(recording, DUMP);
	g_autoptr(dw_excerpt) excerpt = answer.excerpt;
	g_autoptr(dw_output) output = NULL;

	DW_TRY(answer.error);
	DW_TRY(dw_output_write_excerpt(path, NULL, excerpt, &output));
	return dw_output_publish(output);
}

struct dwell_error *dwell_record_dump(struct dwell_recording *recording, const char *path)
{
	return dw_api_error(dump(recording, path));
}

struct dwell_error *dwell_record_stop(struct dwell_recording *recording)
{
	struct dw_error *error = give_order(recording, STOP).error;

	free_recording(recording);
	return dw_api_error(error);
}

void dwell_record_discard(struct dwell_recording *recording)
{
	if (!recording)
		return;
	give_order(recording, DISCARD);
	free_recording(recording);
}
