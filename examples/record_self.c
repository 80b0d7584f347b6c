/*
 * Records one part of its own work, and prints the functions that took the time.
 *
 *	cc record_self.c $(pkg-config --cflags --libs dwell) -o record_self
 */
#include <dwell/dwell.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define PATH "self.dwell"
#define LIMIT 4000000
#define TOP_FUNCTIONS 5

static void check(struct dwell_error *error)
{
	if (!error)
		return;
	fprintf(stderr, "record_self: %s\n", dwell_error_message(error));
	dwell_error_free(error);
	exit(EXIT_FAILURE);
}

static unsigned count_primes(unsigned limit)
{
	unsigned count = 0;

	for (unsigned number = 2; number < limit; number++) {
		unsigned divisor = 2;

		while (divisor * divisor <= number && number % divisor)
			divisor++;
		count += divisor * divisor > number;
	}
	return count;
}

static void print_functions(void)
{
	struct dwell_file *file = NULL;
	struct dwell_table *functions = NULL;

	check(dwell_file_open(PATH, &file));
	check(dwell_read_table(file, "functions", NULL, &functions));
	for (size_t row = 0; row < dwell_table_rows(functions) && row < TOP_FUNCTIONS; row++)
		printf("%6" PRIu64 " ms  %s\n",
		       dwell_table_value(functions, row, "self").number / 1000000,
		       dwell_table_value(functions, row, "function").text);
	dwell_table_free(functions);
	dwell_file_close(file);
}

int main(void)
{
	struct dwell_record_options options = { sizeof(options), .path = PATH };
	struct dwell_recording *recording = NULL;

	check(dwell_record_start(&options, &recording));
	printf("%u primes\n", count_primes(LIMIT));
	check(dwell_record_stop(recording));
	print_functions();
	return EXIT_SUCCESS;
}
