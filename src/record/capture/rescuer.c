#include "record/capture/rescuer.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/thread.h"
#include "record/resources.h"

/* Enough to finish a syscall. */
#define HELPERS_RUSH_MS 1

struct dw_rescuer {
	struct dw_queue *queue;
	struct dw_ring *alarm_ring;
	int stop_fd;
	pid_t reader;
	bool is_rushing;
	GThread *thread;
};

static void ignore_alarm(void *context, const void *record, size_t size_bytes)
{
}

/*
 * A thread of ours that is preempted within mmap() keeps the reader from its page faults, and
 * behind a thousand others that lasts a tenth of a second, whatever its nice value.
 */
static void rush_helpers(const struct dw_rescuer *rescuer, pid_t rushed[DW_THREAD_SLOTS])
{
	for (unsigned i = 0; i < DW_THREAD_SLOTS; i++) {
		pid_t tid = dw_thread_in_slot(i);

		if (tid && tid != rescuer->reader && tid != gettid() &&
		    dw_rush_thread(tid, DW_RUSH_WORKER))
			rushed[i] = tid;
	}
}

static void slow_helpers(pid_t rushed[DW_THREAD_SLOTS])
{
	for (unsigned i = 0; i < DW_THREAD_SLOTS; i++) {
		if (rushed[i] && rushed[i] == dw_thread_in_slot(i))
			dw_slow_thread(rushed[i]);
		rushed[i] = 0;
	}
}

static void *stand_by(void *context)
{
	struct dw_rescuer *rescuer = context;
	struct pollfd fds[] = { { rescuer->stop_fd, POLLIN }, { rescuer->alarm_ring->fd, POLLIN } };
	pid_t helpers[DW_THREAD_SLOTS] = { 0 };

	dw_favour_this_thread();

	bool outranks_helpers = dw_rush_thread(gettid(), DW_RUSH_RESCUER);

	while (poll(fds, G_N_ELEMENTS(fds), -1) < 0 || !fds[0].revents) {
		dw_ring_drain(rescuer->alarm_ring, ignore_alarm, NULL);
		/* First, since they may be waiting for a CPU with a lock held. */
		dw_rush_thread(rescuer->reader, DW_RUSH_WORKER);
		__atomic_store_n(&rescuer->is_rushing, true, __ATOMIC_RELEASE);
		if (outranks_helpers)
			rush_helpers(rescuer, helpers);
		dw_queue_rescue(rescuer->queue);
		poll(fds, G_N_ELEMENTS(fds), HELPERS_RUSH_MS);
		slow_helpers(helpers);
	}
	return NULL;
}

struct dw_error *dw_rescuer_start(struct dw_queue *queue, struct dw_ring *alarm_ring,
				  struct dw_rescuer **out)
{
	int stop_fd = eventfd(0, EFD_CLOEXEC);

	if (stop_fd < 0)
		return dw_error_os(errno, "cannot start the recorder");

	struct dw_rescuer *rescuer = g_new(struct dw_rescuer, 1);

	*rescuer = (struct dw_rescuer){ queue, alarm_ring, stop_fd, gettid() };
	*out = rescuer;
	return dw_thread_start("dwell-rescuer", stand_by, rescuer, &rescuer->thread);
}

void dw_rescuer_end_rush(struct dw_rescuer *rescuer)
{
	if (rescuer && __atomic_exchange_n(&rescuer->is_rushing, false, __ATOMIC_ACQUIRE))
		dw_favour_this_thread();
}

void dw_rescuer_stop(struct dw_rescuer *rescuer)
{
	if (!rescuer)
		return;
	eventfd_write(rescuer->stop_fd, 1);
	g_clear_pointer(&rescuer->thread, g_thread_join);
	dw_rescuer_end_rush(rescuer);
	close(rescuer->stop_fd);
	g_free(rescuer);
}
