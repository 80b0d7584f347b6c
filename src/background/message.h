/* What a background recorder and the commands that control it say to each other. */
#pragma once

#include <limits.h>
#include <sys/socket.h>

#include "record/recorder.h"

enum dw_order_kind {
	DW_ORDER_STATUS,
	DW_ORDER_DUMP,
	DW_ORDER_STOP,
	DW_ORDER_DISCARD,
};

struct dw_order {
	uint64_t kind;
	uint64_t last_ns; /* how much a dump should hold; 0 for all */
};

enum dw_phase {
	DW_PHASE_RECORDING,
	DW_PHASE_UNSAVED, /* a flight recorder has ended, but holds what it could not write */
	DW_PHASE_STOPPED,
	DW_PHASE_ENDED, /* by itself */
	DW_PHASE_DISCARDED,
	DW_PHASE_KILLED,
	DW_PHASE_COUNT
};

/* The answer to every order. The last one is left in a file, for when the recorder has gone. */
struct dw_standing {
	uint32_t phase, pid, owner_uid;
	struct dw_keep keep;
	struct dw_progress progress;
	struct dw_volume saved;
	struct dw_excerpt_times dump;
	uint32_t dump_files; /* each follows in a message of its own */
	char target[256];
	char path[PATH_MAX];    /* where the recording is, or will be */
	char partial[PATH_MAX]; /* where it grows until then, or "" */
	char error[1024];       /* what went wrong, or "" */
};

/* Makes one that came from another process safe to use. False if it is nonsense. */
bool dw_standing_check(struct dw_standing *standing);

/* One message of a SOCK_SEQPACKET socket; `fd` may be -1 or NULL. Both fail with errno set. */
bool dw_message_send(int socket, const void *bytes, size_t size, int fd);
bool dw_message_receive(int socket, void *bytes, size_t size, int *fd);

/* The user and process at the other end; uid -1 if that cannot be told. */
struct ucred dw_message_peer(int socket);
