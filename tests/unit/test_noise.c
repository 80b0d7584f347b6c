#include <math.h>

#include "analysis/diff/noise.h"
#include "synthetic.h"

static double binomial_tail(int count, int least, double share)
{
	double sum = 0;

	for (int k = least; k <= count; k++)
		sum += exp(lgamma(count + 1) - lgamma(k + 1) - lgamma(count - k + 1) +
			   k * log(share) + (count - k) * log1p(-share));
	return sum;
}

static void the_bound_lies_between_neighbouring_exact_tails(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (int round = 0; round < 5000; round++) {
		int count = g_rand_int_range(random, 1, 400);
		int second = g_rand_int_range(random, 1, count + 1);
		double ratio = exp(g_rand_double_range(random, -2, 2)), share = ratio / (1 + ratio);
		double bound = dw_chance_of_excess(count - second, second, ratio);
		double exact = binomial_tail(count, second, share);

		assert_true(bound >= exact * (1 - 1e-9) - 1e-300);
		if (bound < 1)
			assert_true(bound <= binomial_tail(count, second - 1, share) + 1e-300);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_bound_lies_between_neighbouring_exact_tails),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
