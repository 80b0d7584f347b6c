/*
 * Generates code, lists it in a perf map file and runs it; then again at the same address.
 * Given an address, it runs code there once, and leaves the map to the test.
 */
#include "spin.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
static const unsigned char count_down[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0xff,
					    0xcf, 0x75, 0xfb, 0x5d, 0xc3 };

static void generate(void *page, FILE *map, const char *name)
{
	memcpy(page, count_down, sizeof(count_down));
	fprintf(map, "%lx %zx %s\n", (unsigned long)page, sizeof(count_down), name);
	fflush(map);
}

FRAME static void first_run(void (*code)(long))
{
	FOR_CPU_MS (200)
		code(500000);
}

FRAME static void second_run(void (*code)(long))
{
	FOR_CPU_MS (200)
		code(500000);
}

static void *map_page(long address)
{
	void *page = mmap((void *)address, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (page == MAP_FAILED)
		err(1, "cannot map a page");
	return page;
}

int main(int argc, char **argv)
{
	void *page = map_page(argc > 1 ? number(argv[1]) : 0);
	if (argc > 1) {
		first_run(memcpy(page, count_down, sizeof(count_down)));
		return 0;
	}

	char path[64];
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w");
	if (!map)
		err(1, "cannot set up");
	announce(path);

	generate(page, map, "jitted_a");
	first_run(page);
	generate(page, map, "jitted_b");
	second_run(page);
	return fclose(map);
}
