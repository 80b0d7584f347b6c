#include "background/server.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "background/mailbox.h"
#include "base/cleanup.h"
#include "base/clock.h"

/* For a client to give its order, and to take the answer. */
#define PATIENCE_S 5
#define BACKLOG 16

struct dw_background {
	struct dw_mailbox *mailbox;
	int listener;
	int client; /* the last; it sees its end close when we are done */
	struct dw_session *session;
	struct dw_standing standing;
};

/* Setting up */

static struct dw_error *listen_at_mailbox(struct dw_background *background, const char *name)
{
	const struct dw_mailbox *mailbox = background->mailbox;
	/* Or two that start together could each take the other's socket for a dead one. */
	dw_autofd int lock = openat(mailbox->folder_fd, ".", O_RDONLY | O_CLOEXEC);

	flock(lock, LOCK_EX);

	dw_autofd int rival = dw_mailbox_connect(mailbox);

	if (rival >= 0)
		return dw_error_new(
			"a recording named '%s' is running already; see 'dwell status', "
			"then stop it or choose another --name",
			name);
	unlinkat(mailbox->folder_fd, mailbox->socket_name, 0);

	dw_autofd int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (bind(fd, &mailbox->address, sizeof(mailbox->address)) != 0 ||
	    fchmodat(mailbox->folder_fd, mailbox->socket_name, 0600, 0) != 0 ||
	    fchownat(mailbox->folder_fd, mailbox->socket_name, background->standing.owner_uid,
		     (gid_t)-1, 0) != 0 ||
	    listen(fd, BACKLOG) != 0)
		return dw_error_os(errno, "cannot create the socket %s", mailbox->socket_name);
	background->listener = g_steal_fd(&fd);
	return NULL;
}

struct dw_error *dw_background_open(const char *name, const struct dw_user *owner,
				    struct dw_background **out)
{
	g_autoptr(dw_background) background = g_new0(struct dw_background, 1);
	g_autofree char *folder = dw_mailbox_folder(geteuid());
	/* Whoever ran sudo must be able to reach root's. */
	mode_t mode = geteuid() ? 0700 : 0711;

	background->listener = background->client = -1;
	background->standing.pid = (uint32_t)getpid();
	background->standing.owner_uid = owner ? owner->uid : geteuid();
	if (mkdir(folder, mode) == 0)
		chmod(folder, mode);
	else if (errno == ENOENT)
		g_mkdir_with_parents(folder, (int)mode);
	DW_TRY(dw_mailbox_open(folder, name, &background->mailbox));
	if (background->mailbox->uid != geteuid())
		return dw_error_new(
			"%s belongs to another user; have it removed, or name a folder of "
			"your own in DWELL_CONTROL_DIR",
			folder);
	DW_TRY(listen_at_mailbox(background, name));
	*out = g_steal_pointer(&background);
	return NULL;
}

static void stop_listening(struct dw_background *background)
{
	if (background->listener >= 0)
		unlinkat(background->mailbox->folder_fd, background->mailbox->socket_name, 0);
	dw_fd_drop(&background->listener);
}

void dw_background_close(struct dw_background *background)
{
	if (!background)
		return;
	stop_listening(background);
	dw_fd_drop(&background->client);
	dw_mailbox_free(background->mailbox);
	g_free(background);
}

/* The standing */

static char *describe_target(const struct dw_session_options *options)
{
	const GArray *pids = options->recorder.pids;

	if (!pids)
		return dw_recorder_attaches(&options->recorder)
			       ? dw_recorder_scope(&options->recorder)
			       : g_strdup_printf("%s (pid %u)", options->command[0],
						 options->recorder.command_pid);

	GString *text = g_string_new(pids->len == 1 ? "process " : "processes ");

	for (guint i = 0; i < pids->len; i++)
		g_string_append_printf(text, i ? ",%u" : "%u", g_array_index(pids, uint32_t, i));
	return g_string_free(text, FALSE);
}

static void take_stock(struct dw_background *background)
{
	const struct dw_session *session = background->session;
	const struct dw_output *output = session->output;
	struct dw_standing *standing = &background->standing;
	g_autofree char *target = describe_target(&session->options);
	g_autofree char *partial = output ? dw_output_temporary_path(output) : NULL;

	standing->keep = session->options.recorder.keep;
	standing->progress = dw_recorder_progress(session->recorder);
	standing->saved = output ? output->volume : (struct dw_volume){ 0 };
	g_strlcpy(standing->target, target, sizeof(standing->target));
	g_strlcpy(standing->path, output ? output->path : session->options.path,
		  sizeof(standing->path));
	g_strlcpy(standing->partial, partial ?: "", sizeof(standing->partial));
}

/* Takes `error`, and keeps the first. */
static void note_error(struct dw_standing *standing, struct dw_error *error)
{
	if (error && !*standing->error)
		g_strlcpy(standing->error, error->message, sizeof(standing->error));
	dw_error_free(error);
}

static bool is_alive(const struct dw_background *background)
{
	return background->standing.phase <= DW_PHASE_UNSAVED;
}

static void enter_phase(struct dw_background *background, enum dw_phase phase)
{
	background->standing.phase = phase;
	take_stock(background);
	if (phase == DW_PHASE_DISCARDED)
		unlinkat(background->mailbox->folder_fd, background->mailbox->last_name, 0);
	else
		dw_mailbox_leave_last(background->mailbox, &background->standing);
	if (!is_alive(background))
		stop_listening(background);
}

/* Takes `error`, which is what ended the recording, or NULL. */
static void save(struct dw_background *background, enum dw_phase phase, struct dw_error *error)
{
	struct dw_session *session = background->session;

	if (!error)
		error = dw_session_finish(session);
	*background->standing.error = '\0';
	note_error(&background->standing, error);
	note_error(&background->standing, dw_session_save(session));
	enter_phase(background, session->output ? phase : DW_PHASE_UNSAVED);
}

/* Orders */

/* Records meanwhile. */
static void await(struct dw_background *background, struct pollfd *fds, unsigned count,
		  int timeout_s)
{
	if (background->standing.phase != DW_PHASE_RECORDING) {
		poll(fds, count, timeout_s * 1000);
		return;
	}

	uint64_t span_ns = timeout_s < 0 ? UINT64_MAX : timeout_s * DW_SECOND_NS;
	struct dw_error *error = dw_session_run(background->session, span_ns, fds, count);

	if (error || dw_session_is_over(background->session))
		save(background, DW_PHASE_ENDED, error);
}

static void send_dump(struct dw_background *background, uint64_t last_ns)
{
	struct dw_standing answer = background->standing;
	uint64_t now_ns = answer.progress.duration_ns;
	g_autoptr(dw_excerpt) excerpt = NULL;

	*answer.error = '\0';
	note_error(&answer,
		   dw_recorder_excerpt(background->session->recorder,
				       last_ns ? now_ns - MIN(now_ns, last_ns) : 0, &excerpt));
	if (excerpt) {
		answer.dump = excerpt->times;
		answer.dump_files = excerpt->fds->len;
	}

	bool is_heard = dw_message_send(background->client, &answer, sizeof(answer), -1);

	for (guint i = 0; is_heard && excerpt && i < excerpt->fds->len; i++)
		is_heard = dw_message_send(background->client, "", 1,
					   g_array_index(excerpt->fds, int, i));
}

static void obey(struct dw_background *background, struct dw_order order)
{
	take_stock(background);
	if (is_alive(background) && order.kind == DW_ORDER_DUMP) {
		send_dump(background, order.last_ns);
		return;
	}
	if (is_alive(background) && order.kind == DW_ORDER_STOP)
		save(background, DW_PHASE_STOPPED, NULL);
	else if (is_alive(background) && order.kind == DW_ORDER_DISCARD)
		enter_phase(background, DW_PHASE_DISCARDED);
	dw_message_send(background->client, &background->standing, sizeof(background->standing),
			-1);
}

static void serve_client(struct dw_background *background)
{
	struct timeval patience = { PATIENCE_S };
	struct dw_order order;

	background->client = accept4(background->listener, NULL, NULL, SOCK_CLOEXEC);

	struct pollfd client = { background->client, POLLIN };
	uid_t uid = dw_message_peer(client.fd).uid;

	if (uid == 0 || uid == background->standing.owner_uid) {
		setsockopt(client.fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
		await(background, &client, 1, PATIENCE_S);
	}
	if (client.revents && dw_message_receive(client.fd, &order, sizeof(order), NULL))
		obey(background, order);
	if (is_alive(background))
		dw_fd_drop(&background->client);
}

void dw_background_serve(struct dw_background *background, struct dw_session *session,
			 int signal_fd)
{
	background->session = session;
	if (session->output)
		note_error(&background->standing, dw_output_reveal(session->output));
	enter_phase(background, DW_PHASE_RECORDING);
	while (is_alive(background)) {
		struct pollfd fds[] = { { signal_fd, POLLIN }, { background->listener, POLLIN } };

		await(background, fds, G_N_ELEMENTS(fds), -1);
		if (is_alive(background) && fds[0].revents) {
			save(background, DW_PHASE_STOPPED, NULL);
			return;
		}
		if (is_alive(background) && fds[1].revents)
			serve_client(background);
	}
}
