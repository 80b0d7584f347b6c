/* Tells a real difference between two profiles from noise. docs/diff.md states the test. */
#pragma once

#include "analysis/diff/diff.h"

/*
 * Two Poisson counts, given their sum, are a binomial draw. This is the chance of `second` or more
 * if its mean is `ratio` times that of `first`: an upper bound, which is close to it.
 */
double dw_chance_of_excess(double first, double second, double ratio);

/* All but the drift. */
struct dw_noise dw_noise_expect(const struct dw_diff_input inputs[DW_SIDE_COUNT],
				const struct dw_diff_options *options);

/* Sets the drift, the whole, and every verdict. */
void dw_noise_judge(struct dw_diff *diff);
