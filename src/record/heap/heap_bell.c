#include "record/heap/heap_bell.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/thread.h"

struct dw_heap_bell {
	struct dw_heap_arena *arena;
	int fd;
	GThread *thread;
	bool is_closing;
};

static void *listen_for_rings(void *context)
{
	struct dw_heap_bell *bell = context;

	while (!DW_LOAD(bell->is_closing)) {
		if (DW_EXCHANGE(bell->arena->bell, 0))
			eventfd_write(bell->fd, 1);
		else
			dw_futex_wait(&bell->arena->bell, 0);
	}
	return NULL;
}

struct dw_error *dw_heap_bell_open(struct dw_heap_arena *arena, struct dw_heap_bell **out)
{
	int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	if (fd < 0)
		return dw_error_os(errno, "cannot wait for the heap's events");

	struct dw_heap_bell *bell = g_new(struct dw_heap_bell, 1);

	*bell = (struct dw_heap_bell){ arena, fd };

	struct dw_error *error =
		dw_thread_start("heap bell", listen_for_rings, bell, &bell->thread);

	if (error)
		dw_heap_bell_close(bell);
	else
		*out = bell;
	return error;
}

void dw_heap_bell_close(struct dw_heap_bell *bell)
{
	if (!bell)
		return;
	DW_STORE(bell->is_closing, true);
	dw_arena_ring_bell(bell->arena);
	g_clear_pointer(&bell->thread, g_thread_join);
	close(bell->fd);
	g_free(bell);
}

int dw_heap_bell_fd(const struct dw_heap_bell *bell)
{
	return bell->fd;
}

void dw_heap_bell_silence(struct dw_heap_bell *bell)
{
	eventfd_read(bell->fd, &(eventfd_t){ 0 });
}
