/*
 * Tells which of some streams has the earliest time. Where they take turns at random, a binary heap
 * spends its time on mispredicted branches, and this has none.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

/* The time of a stream that has nothing. */
#define DW_NEVER UINT64_MAX

struct dw_entrant {
	uint64_t time_ns;
	uint64_t stream;
};

struct dw_tournament {
	struct dw_entrant *nodes; /* from 1; each is the earlier of nodes 2n and 2n + 1 */
	uint64_t stream_count;    /* and the place of the first stream */
};

static inline void dw_tournament_init(struct dw_tournament *tournament, uint32_t stream_count)
{
	tournament->stream_count = MAX(stream_count, 1);
	tournament->nodes = g_new(struct dw_entrant, 2 * tournament->stream_count);
	for (uint64_t i = 0; i < 2 * tournament->stream_count; i++)
		tournament->nodes[i] = (struct dw_entrant){ DW_NEVER };
}

static inline void dw_tournament_clear(struct dw_tournament *tournament)
{
	g_free(tournament->nodes);
}

static inline void dw_tournament_set(struct dw_tournament *tournament, uint64_t stream,
				     uint64_t time_ns)
{
	struct dw_entrant *nodes = tournament->nodes;

	for (uint64_t node = tournament->stream_count + stream; node > 0; node /= 2) {
		struct dw_entrant rival = nodes[node ^ 1];

		nodes[node] = (struct dw_entrant){ time_ns, stream };
		stream ^= (stream ^ rival.stream) & -(uint64_t)(rival.time_ns < time_ns);
		time_ns = MIN(time_ns, rival.time_ns);
	}
}

static inline struct dw_entrant dw_tournament_first(const struct dw_tournament *tournament)
{
	return tournament->nodes[1];
}
