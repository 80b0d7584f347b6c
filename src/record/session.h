/* A recording as a user asks for it: the recorder, the command beside it, and the file. */
#pragma once

#include "record/heap/heap_keeper.h"
#include "record/output.h"
#include "record/recorder.h"
#include "trace/event.h"

#define DW_DEFAULT_SOURCES (DW_SOURCE_SAMPLE | DW_SOURCE_CONTEXT_SWITCH)
#define DW_DEFAULT_HZ 1000
/* The kernel's timer does not go below 10 microseconds. */
#define DW_MAX_HZ 100000

/* All borrowed for the session's life. */
struct dw_session_options {
	struct dw_recorder_options recorder; /* the session fills in the command and the keeper */
	const char *path;                    /* may be NULL for a flight recorder */
	const struct dw_user *owner;         /* of the file, or NULL for ourselves */
	uint64_t duration_ns;                /* 0 for no limit */
	char *const *command;                /* or NULL */
	const struct dw_user *user;          /* who runs it, or NULL for ourselves */
	bool lifts_descriptor_limit; /* ours, and not the command's; a library must leave it alone
				      */
};

struct dw_session {
	struct dw_session_options options;
	struct dw_child *child; /* NULL without a command */
	struct dw_heap_keeper *heap_keeper;
	struct dw_recorder *recorder;
	struct dw_output *output; /* a flight recorder has none until it is saved */
	uint64_t end_ns;          /* the caller may bring it forward */
	bool child_has_ended;
};

/* Forks the command and holds it back. With one, call this while the process has one thread. */
struct dw_error *dw_session_new(const struct dw_session_options *options, struct dw_session **out);

/* Never ends a command that was released. An output that was not published is removed. */
void dw_session_free(struct dw_session *session);

typedef struct dw_session dw_session;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_session, dw_session_free)

/* Starts recording, on this thread. Then release session->child, if there is one. */
struct dw_error *dw_session_start(struct dw_session *session);

#define DW_SESSION_MAX_WATCHED (DW_RECORDER_MAX_WATCHED - 1)

/* Records for `span_ns` more at most, until one of `watched` is ready, or until it is over. */
struct dw_error *dw_session_run(struct dw_session *session, uint64_t span_ns,
				struct pollfd *watched, unsigned watched_count);

/* Its time is up, or its command or all its processes have ended. */
bool dw_session_is_over(const struct dw_session *session);

/* Takes in the last events. Doing that again does nothing. */
struct dw_error *dw_session_finish(struct dw_session *session);

/* After that, or after a failure: puts the file in its place. A flight recorder may try again. */
struct dw_error *dw_session_save(struct dw_session *session);
