/*
 * Where a background recorder is found: NAME.socket while it runs, and NAME.last with its last
 * standing, in a folder of the user whom it runs as.
 */
#pragma once

#include <sys/un.h>

#include "background/message.h"

#define DW_DEFAULT_NAME "default"

struct dw_mailbox {
	int folder_fd;
	uid_t uid; /* the folder's */
	char *socket_name, *last_name;
	struct sockaddr_un address;
};

struct dw_error *dw_check_recording_name(const char *name);

/* The folder of recorders that run as `uid`. */
char *dw_mailbox_folder(uid_t uid);

/* NULL-terminated: those of all users but root. */
GStrv dw_mailbox_other_folders(void);

/* Refuses a folder that anyone but its owner could change. */
struct dw_error *dw_mailbox_open(const char *folder, const char *name, struct dw_mailbox **out);
void dw_mailbox_free(struct dw_mailbox *mailbox);

typedef struct dw_mailbox dw_mailbox;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_mailbox, dw_mailbox_free)

/* A socket, or -1 with errno set: EACCES if the recorder is someone else's. */
int dw_mailbox_connect(const struct dw_mailbox *mailbox);

/* The file is for standing->owner_uid alone. It is a courtesy, so failure is ignored. */
void dw_mailbox_leave_last(const struct dw_mailbox *mailbox, const struct dw_standing *standing);
bool dw_mailbox_read_last(const struct dw_mailbox *mailbox, struct dw_standing *standing);
void dw_mailbox_forget_last(const struct dw_mailbox *mailbox);
