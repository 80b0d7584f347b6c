/*
 * The process that holds the heap library and its arena, as memory files that recorded programs
 * open through /proc. It runs as the command's user, who could not open ours. It outlives the
 * recorder for as long as programs go on starting with its path in LD_PRELOAD, lest their loader
 * complain.
 */
#pragma once

#include "record/child.h"

struct dw_heap_keeper {
	pid_t pid;
	int socket; /* the keeper takes its closing as the end of the recording */
	int arena_fd;
	char *preload;  /* the library's path, for LD_PRELOAD */
	bool is_needed; /* so it is left running when this is freed */
};

/* Call it while the process has one thread. `user` may be NULL. */
struct dw_error *dw_heap_keeper_start(const struct dw_user *user, struct dw_heap_keeper **out);

/* Before the command runs. The keeper will outlive it, whether or not it loads the library. */
void dw_heap_keeper_serve(struct dw_heap_keeper *keeper, uint32_t command_pid);

void dw_heap_keeper_free(struct dw_heap_keeper *keeper);

typedef struct dw_heap_keeper dw_heap_keeper;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_heap_keeper, dw_heap_keeper_free)
