/*
 * Where a background recorder is found: NAME.socket while it runs, and NAME.last with its last
 * standing, in a folder of the user whom it runs as.
 */
#pragma once

#include <sys/un.h>

#include "background/message.h"

#define DW_DEFAULT_NAME "default"

struct dw_place {
	int folder_fd;
	uid_t uid; /* the folder's */
	char *socket_name, *last_name;
	struct sockaddr_un address;
};

struct dw_error *dw_check_recording_name(const char *name);

/* The folder of recorders that run as `uid`. */
char *dw_place_folder(uid_t uid);

/* NULL-terminated: those of all users but root. */
GStrv dw_place_other_folders(void);

/* Refuses a folder that anyone but its owner could change. */
struct dw_error *dw_place_open(const char *folder, const char *name, struct dw_place **out);
void dw_place_free(struct dw_place *place);

typedef struct dw_place dw_place;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_place, dw_place_free)

/* A socket, or -1 with errno set: EACCES if the recorder is someone else's. */
int dw_place_connect(const struct dw_place *place);

/* The file is for standing->owner_uid alone. It is a courtesy, so failure is ignored. */
void dw_place_leave_last(const struct dw_place *place, const struct dw_standing *standing);
bool dw_place_read_last(const struct dw_place *place, struct dw_standing *standing);
void dw_place_forget_last(const struct dw_place *place);
