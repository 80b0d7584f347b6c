/*
 * A driver for tests: names the addresses on standard input ("ADDRESS [FUNCTION_START]", in
 * hexadecimal) as the recorder would. For each it prints "ADDRESS FUNCTION_START", then a function,
 * a file and a line for each name, all separated by tabs.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "symbols/namer.h"

static void print_location(void *context, const struct dw_location *location)
{
	printf("%" PRIx64 "\t%" PRIx64, location->frame.offset, location->function_start);
	for (uint32_t i = 0; i < location->name_count; i++) {
		const struct dw_name *name = &location->names[i];

		printf("\t%s\t%s\t%u", name->function, name->file, name->line);
	}
	putchar('\n');
}

int main(int argc, char **argv)
{
	dw_autofd int fd = argc == 2 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1;
	char line[64];

	if (fd < 0) {
		fputs("usage: locate ELF_FILE < ADDRESSES\n", stderr);
		return 2;
	}

	struct dw_namer *namer;
	g_autoptr(dw_error) error = dw_namer_new(&namer);

	if (error) {
		fprintf(stderr, "%s\n", error->message);
		return 1;
	}
	dw_namer_add_module(namer, 1, fd, argv[1], NULL);
	while (fgets(line, sizeof(line), stdin)) {
		char *rest;
		uint64_t address = strtoull(line, &rest, 16);
		uint64_t start = strtoull(rest, NULL, 16);

		dw_namer_request(namer, (struct dw_frame){ 1, address }, start ? start : address);
	}
	dw_namer_collect(namer, true, print_location, NULL);
	dw_namer_free(namer);
	return 0;
}
