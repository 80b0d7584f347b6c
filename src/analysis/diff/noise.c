#include "analysis/diff/noise.h"

#include <math.h>

#include "analysis/slots.h"

/* The chance that noise alone gets any row of a table marked. */
#define FALSE_ALARM_CHANCE 0.01
/* Fewer samples prove nothing, and counting such rows would only blunt the test of the others. */
#define MIN_TESTED_SAMPLES 10

/* By how much of itself a time may differ between two runs of one program. */
#define TIME_TOLERANCE 0.1

#define MIN_DRIFT_FUNCTIONS 5
#define MIN_DRIFT_SAMPLES 20
/* More than this is taken for the program's doing, not the machine's. */
#define MAX_DRIFT 1.3

/* Traced events are exact, but vary between runs; they are judged as if sampled this finely. */
#define TRACED_SAMPLE_NS 1e6
#define TRACED_BYTE_SAMPLES 1000

/* An imported file that claims more has put weights in place of its counts. */
#define MAX_CREDIBLE_SAMPLES 1e7
#define MIN_WEIGHTED_SAMPLES 100

/*
 * The normal tail at the root of the likelihood ratio, taken one sample short, is never below the
 * binomial's own tail, and takes constant time.
 */
double dw_chance_of_excess(double first, double second, double ratio)
{
	double expected_first = (first + second) / (1 + ratio);
	double expected_second = expected_first * ratio;

	first++;
	second--;
	if (second <= expected_second)
		return 1;

	double divergence =
		first * log(first / expected_first) + second * log(second / expected_second);

	return erfc(sqrt(fmax(divergence, 0))) / 2;
}

static int compare_doubles(const void *a, const void *b)
{
	return DW_COMPARE(*(const double *)a, *(const double *)b);
}

/* Sorts `values`, which is not empty. */
static double quantile(GArray *values, double share)
{
	g_array_sort(values, compare_doubles);
	return g_array_index(values, double, (unsigned)(share * values->len));
}

static double sum_weights(struct dw_profile *profile)
{
	const GArray *weights = dw_profile_weights(profile);
	double sum = 0;

	for (unsigned i = 0; i < weights->len; i++)
		sum += (double)g_array_index(weights, struct dw_weight, i).amount;
	return sum;
}

/* In a real profile, many stacks were sampled only once. */
static double weigh_light_stack(struct dw_profile *profile)
{
	const GArray *weights = dw_profile_weights(profile);
	g_autoptr(GArray) amounts = DW_SLOTS_NEW(double);

	for (unsigned i = 0; i < weights->len; i++)
		*DW_SLOT(amounts, double, i) =
			(double)g_array_index(weights, struct dw_weight, i).amount;
	return quantile(amounts, 0.25);
}

/* What one sample stands for; 0 if there is none. */
static double weigh_sample(const struct dw_diff_input *input)
{
	double whole = sum_weights(input->profile);
	double samples = sum_weights(input->samples);

	if (!whole || !samples)
		return 0;
	if (!dw_trace_info(input->profile->scan->trace)->header.is_untimed)
		return whole / samples;
	/* Such a file has one entry for each stack, and may not say how many samples that is. */
	return fmin(weigh_light_stack(input->profile),
		    whole / (samples > MAX_CREDIBLE_SAMPLES ? MIN_WEIGHTED_SAMPLES : samples));
}

static double weigh_traced_sample(const struct dw_diff_input *inputs)
{
	enum dw_cell_type unit = inputs->profile->measure->unit;
	double weight = unit == DW_CELL_NS ? TRACED_SAMPLE_NS : 1;

	for (const struct dw_diff_input *input = inputs; input < inputs + DW_SIDE_COUNT; input++) {
		uint32_t hz = dw_trace_info(input->profile->scan->trace)->header.sample_hz;

		/* `wall` and `critical` share running time out by samples. */
		if (unit == DW_CELL_NS && hz)
			weight = fmax(weight, (double)dw_sample_period_ns(hz));
		if (unit == DW_CELL_BYTES)
			weight = fmax(weight, sum_weights(input->profile) / TRACED_BYTE_SAMPLES);
	}
	return weight;
}

struct dw_noise dw_noise_expect(const struct dw_diff_input inputs[DW_SIDE_COUNT],
				const struct dw_diff_options *options)
{
	enum dw_cell_type unit = inputs->profile->measure->unit;
	bool is_sampled = inputs[DW_BEFORE].samples && inputs[DW_AFTER].samples;
	bool is_time = unit == DW_CELL_NS || (is_sampled && unit == DW_CELL_COUNT);
	double before = is_sampled ? weigh_sample(&inputs[DW_BEFORE]) : weigh_traced_sample(inputs);
	double after = is_sampled ? weigh_sample(&inputs[DW_AFTER]) : before;
	double tolerance = options->has_tolerance ? options->tolerance
			   : is_time              ? TIME_TOLERANCE
						  : 0;

	return (struct dw_noise){
		.sample_weights = { before ?: after ?: 1, after ?: before ?: 1 },
		.tolerance = tolerance,
		/* Otherwise a growth beyond the limit could pass as tolerated. */
		.whole_tolerance = options->has_tolerance ? tolerance : fmin(tolerance, options->limit),
		.drift = 1,
	};
}

static double samples_of(const struct dw_noise *noise, const struct dw_change *change,
			 enum dw_side side)
{
	return (double)change->amounts[side] / noise->sample_weights[side];
}

static bool has_samples(const struct dw_noise *noise, const struct dw_change *change, double count)
{
	return samples_of(noise, change, DW_BEFORE) + samples_of(noise, change, DW_AFTER) >= count;
}

/* A busier or slower machine changes most functions alike; a change to the program does not. */
static double estimate_drift(const struct dw_diff *diff)
{
	g_autoptr(GArray) ratios = DW_SLOTS_NEW(double);

	for (uint32_t id = 0; id < dw_functions_count(diff->functions); id++) {
		const struct dw_change *self = &diff->by_function[id].self;

		if (!has_samples(&diff->noise, self, MIN_DRIFT_SAMPLES) ||
		    !self->amounts[DW_BEFORE] || !self->amounts[DW_AFTER])
			continue;

		double ratio = (double)self->amounts[DW_AFTER] / (double)self->amounts[DW_BEFORE];

		g_array_append_val(ratios, ratio);
	}
	if (ratios->len < MIN_DRIFT_FUNCTIONS)
		return 1;
	return fmin(fmax(quantile(ratios, 0.5), 1 / MAX_DRIFT), MAX_DRIFT);
}

/* What interrupts and faults take depends on the machine's state, and can differ many times over.
 */
static double chance_of_more(const struct dw_noise *noise, const struct dw_change *change,
			     enum dw_side side, enum dw_side other)
{
	double excused =
		fmin(fdim((double)change->interrupted[side], (double)change->interrupted[other]),
		     noise->slack);
	double drift = fmax(side == DW_AFTER ? noise->drift : 1 / noise->drift, 1);

	return dw_chance_of_excess(samples_of(noise, change, other),
				   samples_of(noise, change, side) -
					   excused / noise->sample_weights[side],
				   drift * (1 + noise->tolerance) * noise->sample_weights[other] /
					   noise->sample_weights[side]);
}

static void judge(const struct dw_noise *noise, struct dw_change *change, double chance)
{
	if (!has_samples(noise, change, MIN_TESTED_SAMPLES))
		return;
	if (chance_of_more(noise, change, DW_AFTER, DW_BEFORE) < chance / 2)
		change->verdict = DW_GREW;
	else if (chance_of_more(noise, change, DW_BEFORE, DW_AFTER) < chance / 2)
		change->verdict = DW_SHRANK;
}

/* The tests of a table share the chance of a false alarm (Bonferroni's rule). */
static void judge_rows(const struct dw_noise *noise, struct dw_changes *rows, uint32_t count)
{
	double tests = 0;

	for (const struct dw_changes *row = rows; row < rows + count; row++)
		tests += has_samples(noise, &row->self, MIN_TESTED_SAMPLES) +
			 has_samples(noise, &row->total, MIN_TESTED_SAMPLES);
	for (struct dw_changes *row = rows; tests && row < rows + count; row++) {
		judge(noise, &row->self, FALSE_ALARM_CHANCE / tests);
		judge(noise, &row->total, FALSE_ALARM_CHANCE / tests);
	}
}

void dw_noise_judge(struct dw_diff *diff)
{
	struct dw_noise plain = diff->noise;

	plain.tolerance = plain.whole_tolerance;
	diff->whole = diff->by_node[0].total;
	judge(&plain, &diff->whole, FALSE_ALARM_CHANCE);
	if (diff->noise.tolerance > 0)
		diff->noise.drift = estimate_drift(diff);
	diff->noise.slack = diff->noise.tolerance * (double)MIN(diff->whole.amounts[DW_BEFORE],
								diff->whole.amounts[DW_AFTER]);
	judge_rows(&diff->noise, diff->by_function, dw_functions_count(diff->functions));
	judge_rows(&diff->noise, diff->by_node, diff->tree->count);
	diff->by_node[0].total = diff->whole;
}
