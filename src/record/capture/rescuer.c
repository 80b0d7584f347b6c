#include "record/capture/rescuer.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/thread.h"
#include "record/resources.h"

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

static void *stand_by(void *context)
{
	struct dw_rescuer *rescuer = context;
	struct pollfd fds[] = { { rescuer->stop_fd, POLLIN }, { rescuer->alarm_ring->fd, POLLIN } };

	dw_favour_this_thread();
	dw_rush_thread(gettid());
	while (poll(fds, G_N_ELEMENTS(fds), -1) < 0 || !fds[0].revents) {
		dw_ring_drain(rescuer->alarm_ring, ignore_alarm, NULL);
		/* First, since the reader may be waiting for a CPU with a lane's lock held. */
		dw_rush_thread(rescuer->reader);
		__atomic_store_n(&rescuer->is_rushing, true, __ATOMIC_RELEASE);
		dw_queue_rescue(rescuer->queue);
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
	rescuer->thread = dw_thread_start("dwell-rescuer", stand_by, rescuer);
	*out = rescuer;
	return NULL;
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
	g_thread_join(rescuer->thread);
	dw_rescuer_end_rush(rescuer);
	close(rescuer->stop_fd);
	g_free(rescuer);
}
