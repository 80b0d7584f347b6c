/* Finds a background recorder, and gives it an order. */
#pragma once

#include "background/mailbox.h"
#include "base/user.h"

struct dw_answer {
	struct dw_standing standing;
	bool was_running;           /* or else the standing is the one that it left behind */
	struct dw_excerpt *excerpt; /* for a dump that succeeded */
};

void dw_answer_clear(struct dw_answer *answer);

typedef struct dw_answer dw_answer;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(dw_answer, dw_answer_clear)

/*
 * The recorder is the one of that name that runs as `user`. Without `user` it is our own, or
 * root's; for root, failing that, anyone's. If the order ends it, this waits until it has let go of
 * the kernel. DW_ORDER_DISCARD to one that has gone forgets its standing. `answer` is zero at
 * first.
 */
struct dw_error *dw_background_order(const char *name, const struct dw_user *user,
				     struct dw_order order, struct dw_answer *answer);
