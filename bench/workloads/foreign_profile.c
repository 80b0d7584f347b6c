/* Usage: foreign_profile folded|perf|pprof|perfcore COUNT. Writes a made-up profile. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FUNCTIONS 2000
#define STACKS 10000
#define DEPTH 16
#define THREADS 8
#define BASE 0x1200000000

struct stack {
	unsigned functions[DEPTH]; /* innermost first */
	char *text;
};

struct format {
	const char *name;
	void (*begin)(void);
	void (*frame)(FILE *out, const struct stack *stack, int depth);
	void (*sample)(long index, int tid, const char *frames);
	const char *end;
};

static void folded_frame(FILE *out, const struct stack *stack, int depth)
{
	fprintf(out, ";app::function_%u", stack->functions[DEPTH - 1 - depth]);
}

static void folded_sample(long index, int tid, const char *frames)
{
	printf("worker-%d%s 1\n", tid, frames);
}

static void perf_frame(FILE *out, const struct stack *stack, int depth)
{
	unsigned function = stack->functions[depth];

	fprintf(out, "\t%16x app::function_%u+0x21 (/usr/bin/app)\n", function * 64 + 33, function);
}

static void perf_sample(long index, int tid, const char *frames)
{
	printf("worker %5d [001] %5ld.%06ld:    1000000 cpu-clock: \n%s\n", tid, index / 8000,
	       index % 8000 * 125, frames);
}

static void put_varint(FILE *out, unsigned number)
{
	for (; number > 127; number >>= 7)
		fputc((int)(number & 127) | 128, out);
	fputc((int)number, out);
}

/* Ids and indexes start at 128, so that each takes two bytes. */
static void pprof_begin(void)
{
	fwrite("\x0a\4\x08\1\x10\2"
	       "\x32\0\x32\3cpu\x32\13nanoseconds",
	       1, 26, stdout);
	for (int i = 3; i < 128 + FUNCTIONS; i++)
		printf("\x32\22app::function_%04d", i);
	for (int id = 128; id < 128 + FUNCTIONS; id++) {
		const char *pieces[] = { "\x2a\6\x08", "\x10", "\x22\10\x08", "\x22\3\x08" };

		for (size_t i = 0; i < sizeof(pieces) / sizeof(*pieces); i++) {
			fputs(pieces[i], stdout);
			put_varint(stdout, id);
		}
	}
}

static void pprof_frame(FILE *out, const struct stack *stack, int depth)
{
	put_varint(out, 128 + stack->functions[depth]);
}

static void pprof_sample(long index, int tid, const char *frames)
{
	printf("\x12%c\x0a%c%s\x10\xc0\x84\x3d", 2 * DEPTH + 6, 2 * DEPTH, frames);
}

static void perfcore_begin(void)
{
	printf("{\"strings\":[],\"events\":[{\"type\":\"mmap\",\"ptr\":%ld,\"size\":1048576,"
	       "\"name\":\"/bin/app: .text\",\"pid\":100,\"tid\":0,\"timestamp\":0,\"stack\":[]}",
	       BASE);
}

static void perfcore_frame(FILE *out, const struct stack *stack, int depth)
{
	fprintf(out, "%s%ld", depth ? "," : "", BASE + stack->functions[depth] * 64 + 33);
}

static void perfcore_sample(long index, int tid, const char *frames)
{
	printf(",{\"type\":\"sample\",\"pid\":100,\"tid\":%d,\"timestamp\":%ld,\"lost_samples\":0,"
	       "\"stack\":[%s]}",
	       tid, index / THREADS, frames);
}

static const struct format formats[] = {
	{ "folded", NULL, folded_frame, folded_sample, "" },
	{ "perf", NULL, perf_frame, perf_sample, "" },
	{ "pprof", pprof_begin, pprof_frame, pprof_sample, "" },
	{ "perfcore", perfcore_begin, perfcore_frame, perfcore_sample, "]}" },
	{ 0 },
};

static unsigned below(unsigned limit, uint64_t *seed)
{
	*seed = *seed * 6364136223846793005 + 1442695040888963407;
	return (*seed >> 33) % limit;
}

/* Each shares its outer frames with an earlier one, as real stacks do. */
static void make_stacks(struct stack *stacks, const struct format *format, uint64_t *seed)
{
	for (unsigned i = 0; i < STACKS; i++) {
		size_t size = 0;

		stacks[i] = stacks[below(i + 1, seed)];
		for (unsigned depth = i ? 1 + below(DEPTH / 2, seed) : DEPTH; depth-- > 0;)
			stacks[i].functions[depth] = below(FUNCTIONS, seed);

		FILE *out = open_memstream(&stacks[i].text, &size);

		for (int depth = 0; depth < DEPTH; depth++)
			format->frame(out, &stacks[i], depth);
		fclose(out);
	}
}

int main(int argc, char **argv)
{
	static struct stack stacks[STACKS];
	static char buffer[1 << 16];
	const struct format *format = formats;
	uint64_t seed = 1;

	while (argc == 3 && format->name && strcmp(format->name, argv[1]) != 0)
		format++;
	if (argc != 3 || !format->name)
		return 2;
	setvbuf(stdout, buffer, _IOFBF, sizeof(buffer));
	make_stacks(stacks, format, &seed);
	if (format->begin)
		format->begin();
	for (long i = 0, count = strtol(argv[2], NULL, 10); i < count; i++)
		format->sample(i, 100 + (int)(i % THREADS), stacks[below(STACKS, &seed)].text);
	fputs(format->end, stdout);
	return 0;
}
