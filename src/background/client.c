#include "background/client.h"

#include <errno.h>

#include "base/cleanup.h"

/* The best that the folders so far have had. */
struct search {
	const char *name;
	int socket;
	struct dw_mailbox *gone; /* where one has left its standing */
	bool was_refused, is_ambiguous;
};

void dw_answer_clear(struct dw_answer *answer)
{
	dw_excerpt_free(answer->excerpt);
}

/* `standing` is NULL where only a running recorder is of interest. */
static void look_in(struct search *search, const char *folder, struct dw_standing *standing)
{
	g_autoptr(dw_mailbox) mailbox = NULL;
	g_autoptr(dw_error) error = dw_mailbox_open(folder, search->name, &mailbox);

	/* Anyone can make a folder in /tmp with our number in its name. */
	if (error || (geteuid() != 0 && mailbox->uid != 0 && mailbox->uid != geteuid()))
		return;

	dw_autofd int fd = dw_mailbox_connect(mailbox);

	search->was_refused |= fd < 0 && errno == EACCES;
	search->is_ambiguous |= fd >= 0 && search->socket >= 0;
	if (fd >= 0 && search->socket < 0)
		search->socket = g_steal_fd(&fd);
	else if (standing && !search->gone && dw_mailbox_read_last(mailbox, standing))
		search->gone = g_steal_pointer(&mailbox);
}

static void look_at_user(struct search *search, uid_t uid, struct dw_standing *standing)
{
	g_autofree char *folder = dw_mailbox_folder(uid);

	if (search->socket < 0)
		look_in(search, folder, standing);
}

static void look_everywhere(struct search *search, struct dw_standing *standing)
{
	g_autoptr(dw_user) invoker = dw_user_behind_sudo();

	look_at_user(search, geteuid(), standing);
	look_at_user(search, invoker ? invoker->uid : 0, standing);
	if (geteuid() != 0 || search->socket >= 0)
		return;

	g_auto(GStrv) folders = dw_mailbox_other_folders();

	for (char **folder = folders; *folder; folder++)
		look_in(search, *folder, NULL);
}

static struct dw_error *receive_dump(int socket, struct dw_answer *answer)
{
	answer->excerpt = dw_excerpt_new(answer->standing.dump);
	for (uint32_t i = 0; i < answer->standing.dump_files; i++) {
		dw_autofd int fd = -1;

		if (!dw_message_receive(socket, &(char){ 0 }, 1, &fd))
			return dw_error_hint(dw_error_os(errno, "cannot receive the recording"),
					     "try again");
		DW_TRY(dw_excerpt_add_file(answer->excerpt, fd));
	}
	return NULL;
}

static struct dw_error *converse(int socket, struct dw_order order, struct dw_answer *answer)
{
	struct dw_standing *standing = &answer->standing;

	answer->was_running = true;
	if (!dw_message_send(socket, &order, sizeof(order), -1) ||
	    !dw_message_receive(socket, standing, sizeof(*standing), NULL) ||
	    !dw_standing_check(standing)) {
		if (errno == EPROTO)
			return dw_error_new(
				"another version of dwell is recording; use that, or stop "
				"it and save its file with 'kill %d'",
				dw_message_peer(socket).pid);
		return dw_error_hint(dw_error_os(errno, "the recorder did not answer"),
				     "only its owner or root can control it");
	}
	if (standing->dump_files)
		return receive_dump(socket, answer);
	dw_message_receive(socket, &(char){ 0 }, 1, NULL);
	return NULL;
}

static struct dw_error *explain_absence(const struct search *search)
{
	if (search->was_refused)
		return dw_error_new("the recording named '%s' is another user's; only its owner or "
				    "root can control it",
				    search->name);
	if (g_str_equal(search->name, DW_DEFAULT_NAME))
		return dw_error_new(
			"nothing is recording in the background; begin with 'dwell start'");
	return dw_error_new("nothing named '%s' is recording in the background; begin with "
			    "'dwell start --name %s'",
			    search->name, search->name);
}

static struct dw_error *try_order(const char *name, const struct dw_user *user,
				  struct dw_order order, struct dw_answer *answer)
{
	struct search search = { name, -1 };

	if (user && geteuid() != 0 && user->uid != 0 && user->uid != geteuid())
		search.was_refused = true;
	else if (user)
		look_at_user(&search, user->uid, &answer->standing);
	else
		look_everywhere(&search, &answer->standing);

	dw_autofd int socket = search.socket;
	g_autoptr(dw_mailbox) gone = search.gone;

	if (search.is_ambiguous)
		return dw_error_new("several users have a recording named '%s'; choose with --user",
				    name);
	if (socket >= 0)
		return converse(socket, order, answer);
	if (!gone || search.was_refused)
		return explain_absence(&search);
	if (answer->standing.phase <= DW_PHASE_UNSAVED)
		answer->standing.phase = DW_PHASE_KILLED;
	if (order.kind == DW_ORDER_DISCARD)
		dw_mailbox_forget_last(gone);
	return NULL;
}

struct dw_error *dw_background_order(const char *name, const struct dw_user *user,
				     struct dw_order order, struct dw_answer *answer)
{
	struct dw_error *error = try_order(name, user, order, answer);

	if (!error || (error->os_code != ECONNRESET && error->os_code != EPIPE))
		return error;
	/* It ended while we waited our turn, and has left its standing by now. */
	dw_error_free(error);
	dw_answer_clear(answer);
	*answer = (struct dw_answer){ 0 };
	return try_order(name, user, order, answer);
}
