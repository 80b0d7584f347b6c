#include "preload/channel.h"

#include <fcntl.h>
#include <stddef.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>

#include "preload/clock.h"
#include "preload/memory.h"

/* The recorder is woken after this many records, and so works while the rest of the ring fills. */
#define BELL_RECORDS (DW_HEAP_RING_RECORDS / 4)

/* A recorder that reads nothing for this long is taken to have stopped. */
#define PATIENCE_NS (5 * DW_SECOND_NS)
/* A longer wait than this was not the recorder's doing: both were stopped, as by Ctrl-Z. */
#define LONGEST_WAIT_NS (200 * DW_MILLISECOND_NS)

struct dw_heap_arena *dw_arena_join(const char *library_path)
{
	char path[64];
	size_t length = strlen(library_path);

	if (!length || length >= sizeof(path))
		return NULL;
	memcpy(path, library_path, length + 1);
	path[length - 1] = '0' + DW_ARENA_FD;

	long fd = DW_SYSCALL(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC);

	if (fd < 0)
		return NULL;
	/* The mapping holds on to the lock, which tells the keeper that it is still needed. */
	DW_SYSCALL(SYS_flock, fd, LOCK_SH);

	struct dw_heap_arena *arena = dw_pages_at(
		DW_SYSCALL(SYS_mmap, NULL, sizeof(*arena), PROT_READ | PROT_WRITE, MAP_SHARED, fd));

	DW_SYSCALL(SYS_close, fd);
	return arena;
}

uint32_t dw_arena_new_ticket(struct dw_heap_arena *arena)
{
	uint32_t ticket;

	while (!(ticket = __atomic_add_fetch(&arena->last_ticket, 1, __ATOMIC_RELAXED)))
		continue;
	return ticket;
}

/* Returns DW_HEAP_RINGS if all are taken. */
static uint32_t claim_ring(struct dw_heap_arena *arena, uint32_t ticket)
{
	uint32_t index = 0;

	while (index < DW_HEAP_RINGS &&
	       (DW_LOAD(arena->claims[index]) ||
		!__sync_bool_compare_and_swap(&arena->claims[index], 0, ticket)))
		index++;
	return index;
}

/*
 * From a size of 0, mremap maps the same file once more. That takes no descriptor, which the
 * program might close, and no path, which a chroot or a change of user would put out of reach.
 */
static struct dw_heap_ring *map_ring(struct dw_heap_arena *arena, uint32_t index)
{
	size_t offset = sizeof(*arena) + index * sizeof(struct dw_heap_ring);
	char *start = dw_pages_at(DW_SYSCALL(SYS_mremap, arena, 0,
					     offset + sizeof(struct dw_heap_ring), MREMAP_MAYMOVE));

	if (!start)
		return NULL;
	dw_pages_free(start, offset);
	return (struct dw_heap_ring *)(start + offset);
}

static bool announce(struct dw_heap_ring *ring)
{
	size_t size = offsetof(struct dw_heap_ring, records);

	return DW_SYSCALL(SYS_mprotect, ring, size, PROT_READ | PROT_EXEC) == 0 &&
	       DW_SYSCALL(SYS_mprotect, ring, size, PROT_READ | PROT_WRITE) == 0;
}

bool dw_channel_open(struct dw_channel *channel, struct dw_heap_arena *arena)
{
	dw_pages_free(channel->ring, sizeof(*channel->ring));
	*channel = (struct dw_channel){ arena, .ticket = dw_arena_new_ticket(arena),
					.limit = BELL_RECORDS };

	uint32_t index = claim_ring(arena, channel->ticket);

	if (index == DW_HEAP_RINGS)
		return false;
	channel->index = index;
	channel->ring = map_ring(arena, channel->index);
	if (channel->ring && announce(channel->ring))
		return true;
	DW_STORE(arena->claims[channel->index], 0);
	return false;
}

static uint32_t room_at(const struct dw_channel *channel, uint32_t tail)
{
	return DW_HEAP_RING_RECORDS - MIN(channel->head - tail, DW_HEAP_RING_RECORDS);
}

/* Returns for how long the recorder showed no sign of getting to this ring; 0 if it did. */
static uint64_t wait_a_little(struct dw_channel *channel, uint32_t tail)
{
	struct dw_heap_ring *ring = channel->ring;
	uint32_t pulse = DW_LOAD(channel->arena->pulse);
	uint64_t start_ns = dw_true_now_ns();

	/* The kernel may have had to drop the announcement. */
	if (!DW_LOAD(ring->is_adopted))
		announce(ring);
	DW_EXCHANGE(ring->is_waiting, 1);
	dw_arena_ring_bell(channel->arena);
	dw_futex_wait(&ring->tail, tail);
	if (DW_LOAD(ring->is_adopted) && DW_LOAD(channel->arena->pulse) != pulse)
		return 0;
	return MIN(dw_true_now_ns() - start_ns + 1, LONGEST_WAIT_NS);
}

bool dw_channel_await_room(struct dw_channel *channel, uint32_t count)
{
	uint32_t tail = DW_LOAD(channel->ring->tail);
	uint64_t silent_ns = 0;

	if (channel->has_given_up && tail == channel->stuck_tail)
		return false;
	dw_arena_ring_bell(channel->arena);
	for (; room_at(channel, tail) < count; tail = DW_LOAD(channel->ring->tail)) {
		if (silent_ns >= PATIENCE_NS || DW_LOAD(channel->arena->is_closed)) {
			channel->has_given_up = true;
			channel->stuck_tail = tail;
			return false;
		}

		uint64_t waited_ns = wait_a_little(channel, tail);

		silent_ns = waited_ns ? silent_ns + waited_ns : 0;
	}
	channel->has_given_up = false;
	channel->limit = channel->head + MIN(room_at(channel, tail), MAX(count, BELL_RECORDS));
	return true;
}
