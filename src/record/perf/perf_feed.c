#include "record/perf/perf_feed.h"

#include <asm/perf_regs.h>
#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "base/cleanup.h"
#include "base/idmap.h"
#include "base/tournament.h"
#include "record/capture/perf_events.h"
#include "record/tasks/procfs.h"
#include "trace/event.h"
#include "trace/model.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define MIN_RING_BYTES (32 * KIB)
#define MAX_LOCKED_BYTES (64 * MIB)
#define MIN_STACK_BYTES (8 * KIB)
/* Each copy takes its whole size in the ring, however short the stack. */
#define FAULTS_IN_RING 128
#define SAMPLED_MS_IN_RING 16

#define USER_REGISTERS (((1ULL << (PERF_REG_X86_IP + 1)) - 1) | 0xffULL << PERF_REG_X86_R8)

/* Apart, so that a flood of one kind loses no others. */
enum ring_kind {
	RING_FAULTS,
	RING_SAMPLES,
	RING_SWITCHES,
	RING_TASKS,
	RING_BELL, /* never read */
	RING_KIND_COUNT
};

static const enum ring_kind ring_of_tap[DW_TAP_KIND_COUNT] = {
	[DW_TAP_SWITCHES] = RING_SWITCHES,   [DW_TAP_TIMER] = RING_SAMPLES,
	[DW_TAP_MINOR_FAULTS] = RING_FAULTS, [DW_TAP_MAJOR_FAULTS] = RING_FAULTS,
	[DW_TAP_BELL] = RING_BELL,           [DW_TAP_TASKS] = RING_TASKS,
};

/* It belongs to an idle event of our own, and so outlives any recorded thread. */
struct reader {
	struct dw_perf_ring ring;
	enum ring_kind kind;
	uint32_t cpu;
	uint64_t position, released, end;
	uint64_t time_ns; /* of the record at `position` */
	bool was_full;
};

struct tap {
	int fd;
	enum dw_tap_kind kind;
	uint32_t origin;
	struct reader *reader;
	uint64_t lost;
};

/* It begins a sample, and ends any other record. */
struct identity {
	uint32_t pid, tid;
	uint64_t time_ns;
};

struct dw_perf_feed {
	const GArray *cpus;
	uint32_t sample_hz;
	bool sees_kernel;
	size_t ring_bytes[RING_KIND_COUNT]; /* 0 for one that is not needed */
	size_t stack_bytes[RING_KIND_COUNT];
	int epoll_fd;
	bool is_muted;

	GArray *readers, *taps;
	struct dw_idmap tap_numbers; /* an event's id -> its place in `taps`, from 1 */

	uint64_t now_ns;
	struct dw_tournament due; /* the readers, by their next record up to then */
	struct reader *last;      /* of `item` */
	struct dw_perf_item item;
	struct dw_perf_spare spare;
};

static struct perf_event_attr plain_attributes(void)
{
	return (struct perf_event_attr){
		.config = PERF_COUNT_SW_DUMMY,
		.exclude_kernel = true,
		.exclude_hv = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
	};
}

/* Buffers */

/* What the kernel lets a plain user lock for each CPU, if nothing else of theirs uses perf. */
static size_t lockable_bytes(const struct dw_perf_feed *feed)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_MEMLOCK, &limit);
	return (size_t)dw_sysctl("kernel/perf_event_mlock_kb", 0) * KIB +
	       MIN(limit.rlim_cur, MAX_LOCKED_BYTES) / feed->cpus->len;
}

static size_t wanted_bytes(const struct dw_perf_feed *feed)
{
	size_t bytes = 0;

	for (int kind = 0; kind < RING_KIND_COUNT; kind++)
		bytes += feed->ring_bytes[kind] ? feed->ring_bytes[kind] + DW_PAGE_BYTES : 0;
	return bytes;
}

/* Returns false if all are as small as they may be. */
static bool shrink_rings(struct dw_perf_feed *feed)
{
	size_t *largest = feed->ring_bytes;

	for (int kind = 0; kind < RING_KIND_COUNT; kind++) {
		if (feed->ring_bytes[kind] >= *largest)
			largest = &feed->ring_bytes[kind];
	}
	if (*largest <= MIN_RING_BYTES)
		return false;
	*largest /= 2;
	return true;
}

static struct dw_error *add_reader(struct dw_perf_feed *feed, enum ring_kind kind, uint32_t cpu)
{
	struct perf_event_attr attributes = plain_attributes();
	struct reader reader = { .kind = kind, .cpu = cpu };
	int fd = -1;

	attributes.disabled = attributes.watermark = true;
	attributes.wakeup_watermark = kind == RING_BELL ? 1 : feed->ring_bytes[kind] / 4;
	DW_TRY(dw_perf_event_open(attributes, 0, cpu, &fd));
	DW_TRY(dw_perf_ring_map(&reader.ring, fd, feed->ring_bytes[kind], kind != RING_BELL));
	g_array_append_val(feed->readers, reader);
	if (epoll_ctl(feed->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ EPOLLIN }) != 0)
		return dw_error_os(errno, "cannot watch a perf event");
	return NULL;
}

static struct dw_error *add_readers(struct dw_perf_feed *feed)
{
	g_array_set_size(feed->readers, 0);
	for (guint i = 0; i < feed->cpus->len; i++) {
		for (int kind = 0; kind < RING_KIND_COUNT; kind++) {
			if (feed->ring_bytes[kind])
				DW_TRY(add_reader(feed, kind,
						  g_array_index(feed->cpus, uint32_t, i)));
		}
	}
	return NULL;
}

static struct dw_error *add_largest_readers(struct dw_perf_feed *feed)
{
	size_t limit_bytes = lockable_bytes(feed);
	struct dw_error *error;

	while (wanted_bytes(feed) > limit_bytes && shrink_rings(feed))
		continue;
	while ((error = add_readers(feed)) && error->os_code == EPERM && shrink_rings(feed))
		dw_error_free(error);
	return error;
}

static size_t stack_bytes_for(size_t ring_bytes, size_t record_count)
{
	return CLAMP(ring_bytes / record_count, MIN_STACK_BYTES, DW_PERF_MAX_STACK_BYTES) & ~7ULL;
}

static void close_reader(void *reader)
{
	dw_perf_ring_close(&((struct reader *)reader)->ring);
}

static void close_tap(void *tap)
{
	close(((struct tap *)tap)->fd);
}

static struct dw_error *try_on_ourselves(bool with_kernel, uint32_t cpu)
{
	struct perf_event_attr attributes = plain_attributes();
	dw_autofd int fd = -1;

	attributes.disabled = true;
	attributes.exclude_kernel = !with_kernel;
	attributes.read_format = PERF_FORMAT_LOST;
	return dw_perf_event_open(attributes, 0, cpu, &fd);
}

struct dw_error *dw_perf_feed_open(unsigned sources, uint32_t sample_hz, const GArray *cpus,
				   struct dw_perf_feed **out)
{
	DW_TRY(try_on_ourselves(false, g_array_index(cpus, uint32_t, 0)));

	g_autoptr(dw_error) no_kernel = try_on_ourselves(true, g_array_index(cpus, uint32_t, 0));
	struct dw_perf_feed *feed = g_new0(struct dw_perf_feed, 1);

	feed->cpus = cpus;
	feed->sample_hz = sample_hz;
	feed->sees_kernel = !no_kernel;
	feed->ring_bytes[RING_FAULTS] = sources & DW_SOURCE_PAGE_FAULT ? 8 * MIB : 0;
	feed->ring_bytes[RING_SAMPLES] = sources & DW_SOURCE_SAMPLE ? 8 * MIB : 0;
	feed->ring_bytes[RING_SWITCHES] = MIB;
	feed->ring_bytes[RING_TASKS] = 512 * KIB;
	feed->ring_bytes[RING_BELL] = 2 * DW_PAGE_BYTES;
	feed->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	feed->readers = g_array_new(FALSE, FALSE, sizeof(struct reader));
	feed->taps = g_array_new(FALSE, FALSE, sizeof(struct tap));
	g_array_set_clear_func(feed->readers, close_reader);
	g_array_set_clear_func(feed->taps, close_tap);

	struct dw_error *error = add_largest_readers(feed);

	dw_tournament_init(&feed->due, feed->readers->len);
	feed->stack_bytes[RING_FAULTS] =
		stack_bytes_for(feed->ring_bytes[RING_FAULTS], FAULTS_IN_RING);
	feed->stack_bytes[RING_SAMPLES] = stack_bytes_for(
		feed->ring_bytes[RING_SAMPLES], MAX(sample_hz * SAMPLED_MS_IN_RING / 1000, 8));
	if (error)
		dw_perf_feed_close(feed);
	else
		*out = feed;
	return error;
}

void dw_perf_feed_close(struct dw_perf_feed *feed)
{
	g_array_unref(feed->taps);
	g_array_unref(feed->readers);
	dw_tournament_clear(&feed->due);
	dw_idmap_clear(&feed->tap_numbers);
	dw_fd_drop(&feed->epoll_fd);
	g_free(feed);
}

bool dw_perf_feed_lacks_a_cpu(const struct dw_perf_feed *feed)
{
	g_autoptr(GArray) online = NULL;
	guint found = 0;

	dw_error_free(dw_online_cpus(&online));
	/* Both are in order. */
	for (guint i = 0; online && i < feed->cpus->len && found < online->len; i++)
		found += g_array_index(feed->cpus, uint32_t, i) ==
			 g_array_index(online, uint32_t, found);
	return online && found < online->len;
}

bool dw_perf_feed_sees_kernel(const struct dw_perf_feed *feed)
{
	return feed->sees_kernel;
}

size_t dw_perf_feed_stack_bytes(const struct dw_perf_feed *feed)
{
	return feed->stack_bytes[RING_SAMPLES];
}

int dw_perf_feed_fd(const struct dw_perf_feed *feed)
{
	return feed->epoll_fd;
}

void dw_perf_feed_mute(struct dw_perf_feed *feed, bool is_muted)
{
	for (guint i = 0; is_muted != feed->is_muted && i < feed->readers->len; i++) {
		const struct reader *reader = &g_array_index(feed->readers, struct reader, i);

		if (reader->kind == RING_BELL)
			ioctl(reader->ring.fd, PERF_EVENT_IOC_PAUSE_OUTPUT, is_muted);
	}
	feed->is_muted = is_muted;
}

/* Events */

static struct perf_event_attr tap_attributes(const struct dw_perf_feed *feed, enum dw_tap_kind kind)
{
	struct perf_event_attr attributes = plain_attributes();

	attributes.inherit = attributes.sample_id_all = true;
	attributes.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	attributes.read_format = PERF_FORMAT_LOST;
	if (kind == DW_TAP_SWITCHES) {
		attributes.context_switch = true;
		return attributes;
	}
	if (kind == DW_TAP_TASKS || kind == DW_TAP_BELL) {
		attributes.task = attributes.comm = attributes.comm_exec = true;
		attributes.mmap = attributes.mmap2 = true;
		attributes.mmap_data = kind == DW_TAP_TASKS && feed->ring_bytes[RING_FAULTS];
		return attributes;
	}
	attributes.exclude_kernel = !feed->sees_kernel;
	attributes.sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attributes.sample_regs_user = USER_REGISTERS;
	attributes.sample_stack_user = feed->stack_bytes[ring_of_tap[kind]];
	attributes.sample_period = kind == DW_TAP_TIMER ? dw_sample_period_ns(feed->sample_hz) : 1;
	attributes.config = kind == DW_TAP_TIMER          ? PERF_COUNT_SW_CPU_CLOCK
			    : kind == DW_TAP_MINOR_FAULTS ? PERF_COUNT_SW_PAGE_FAULTS_MIN
							  : PERF_COUNT_SW_PAGE_FAULTS_MAJ;
	return attributes;
}

static struct dw_error *add_tap(struct dw_perf_feed *feed, struct tap tap, bool from_exec)
{
	struct perf_event_attr attributes = tap_attributes(feed, tap.kind);
	uint64_t id;

	attributes.disabled = attributes.enable_on_exec = from_exec;
	DW_TRY(dw_perf_event_open(attributes, (pid_t)tap.origin, tap.reader->cpu, &tap.fd));
	g_array_append_val(feed->taps, tap);
	if (ioctl(tap.fd, PERF_EVENT_IOC_ID, &id) != 0 ||
	    ioctl(tap.fd, PERF_EVENT_IOC_SET_OUTPUT, tap.reader->ring.fd) != 0)
		return dw_error_os(errno, "cannot give a perf event its buffer");
	dw_idmap_intern(&feed->tap_numbers, id, 0, feed->taps->len);
	return NULL;
}

size_t dw_perf_feed_fds_per_thread(const struct dw_perf_feed *feed)
{
	size_t taps = 0;

	for (int kind = 0; kind < DW_TAP_KIND_COUNT; kind++)
		taps += feed->ring_bytes[ring_of_tap[kind]] != 0;
	return taps * feed->cpus->len;
}

struct dw_error *dw_perf_feed_follow(struct dw_perf_feed *feed, uint32_t tid, bool from_exec)
{
	for (int kind = 0; kind < DW_TAP_KIND_COUNT; kind++) {
		for (guint i = 0; i < feed->readers->len; i++) {
			struct reader *reader = &g_array_index(feed->readers, struct reader, i);

			if (reader->kind == ring_of_tap[kind])
				DW_TRY(add_tap(feed, (struct tap){ -1, kind, tid, reader },
					       from_exec));
		}
	}
	return NULL;
}

/* Reading */

/* Where a record has its event's id, and its identity. */
static size_t id_offset(const struct perf_event_header *header)
{
	return header->type == PERF_RECORD_SAMPLE ? sizeof(*header)
						  : header->size - sizeof(uint64_t);
}

static size_t identity_offset(const struct perf_event_header *header)
{
	return header->type == PERF_RECORD_SAMPLE ? id_offset(header) + sizeof(uint64_t)
						  : id_offset(header) - sizeof(struct identity);
}

/* Whether the kernel may have had to drop a record since we last made room. */
static bool is_nearly_full(const struct dw_perf_feed *feed, const struct reader *reader)
{
	return dw_perf_ring_head(&reader->ring) - reader->released + 2 * DW_PAGE_BYTES +
		       feed->stack_bytes[reader->kind] >
	       reader->ring.data_bytes;
}

/* Finds the time of the record at the reader's position; false if none is due. */
static bool peek(const struct dw_perf_feed *feed, struct reader *reader)
{
	bool is_due = reader->position < reader->end;

	if (is_due) {
		size_t offset = identity_offset(dw_perf_ring_word(&reader->ring, reader->position));

		reader->time_ns = *(const uint64_t *)dw_perf_ring_word(
			&reader->ring,
			reader->position + offset + offsetof(struct identity, time_ns));
		is_due = reader->time_ns <= feed->now_ns;
	}
	if (reader->position - reader->released >= (is_due ? reader->ring.data_bytes / 16 : 1)) {
		dw_perf_ring_release(&reader->ring, reader->position);
		reader->was_full |= is_nearly_full(feed, reader);
		reader->released = reader->position;
	}
	return is_due;
}

static void enter_merge(struct dw_perf_feed *feed, struct reader *reader)
{
	dw_tournament_set(&feed->due, reader - (struct reader *)feed->readers->data,
			  peek(feed, reader) ? reader->time_ns : DW_NEVER);
}

void dw_perf_feed_begin(struct dw_perf_feed *feed, uint64_t now_ns,
			uint64_t lost[DW_TAP_KIND_COUNT])
{
	bool any_was_full = false;

	feed->now_ns = now_ns;
	for (guint i = 0; i < feed->readers->len; i++) {
		struct reader *reader = &g_array_index(feed->readers, struct reader, i);

		if (reader->kind == RING_BELL)
			continue;
		reader->end = dw_perf_ring_head(&reader->ring);
		reader->was_full |= is_nearly_full(feed, reader);
		any_was_full |= reader->was_full;
	}
	for (guint i = 0; any_was_full && i < feed->taps->len; i++) {
		struct tap *tap = &g_array_index(feed->taps, struct tap, i);

		if (tap->reader->was_full)
			lost[tap->kind] += dw_perf_event_newly_lost(tap->fd, &tap->lost);
	}
	for (guint i = 0; i < feed->readers->len; i++) {
		struct reader *reader = &g_array_index(feed->readers, struct reader, i);

		reader->was_full = false;
		if (reader->position != reader->end)
			enter_merge(feed, reader);
	}
}

static struct reader *move_on(struct dw_perf_feed *feed)
{
	if (feed->last) {
		feed->last->position += feed->item.header->size;
		enter_merge(feed, feed->last);
	}

	struct dw_entrant first = dw_tournament_first(&feed->due);

	feed->last = first.time_ns == DW_NEVER
			     ? NULL
			     : &g_array_index(feed->readers, struct reader, first.stream);
	return feed->last;
}

const struct dw_perf_item *dw_perf_feed_next(struct dw_perf_feed *feed)
{
	for (const struct reader *reader; (reader = move_on(feed));) {
		const struct perf_event_header *header = feed->item.header =
			dw_perf_ring_record(&reader->ring, reader->position, &feed->spare);
		const uint8_t *bytes = (const void *)header;
		const struct identity *who = (const void *)(bytes + identity_offset(header));
		uint32_t number = dw_idmap_get(&feed->tap_numbers,
					       *(const uint64_t *)(bytes + id_offset(header)), 0);

		if (!number)
			continue;

		const struct tap *tap = &g_array_index(feed->taps, struct tap, number - 1);

		feed->item =
			(struct dw_perf_item){ header,   who + 1,     who->time_ns, who->pid,
					       who->tid, reader->cpu, tap->kind,    tap->origin };
		return &feed->item;
	}
	return NULL;
}
