/* Finds, in constant memory, the candidate that has most of a stream of weighted votes. */
#pragma once

#include <stdint.h>

/* The leader has had at least `margin`; if any candidate has a majority, it is the leader. */
struct dw_vote {
	uint32_t leader;
	uint64_t margin;
};

static inline void dw_vote_add(struct dw_vote *vote, uint32_t candidate, uint64_t weight)
{
	if (candidate == vote->leader)
		vote->margin += weight;
	else if (weight <= vote->margin)
		vote->margin -= weight;
	else
		*vote = (struct dw_vote){ candidate, weight - vote->margin };
}
