/* Usage: load_libraries MS LIBRARY... Loads each build of library.c, spins in it, unloads it. */
#include "spin.h"

#include <dlfcn.h>

FRAME static void use_library(const char *path, long ms)
{
	void *library = dlopen(path, RTLD_NOW);
	if (!library)
		errx(1, "%s", dlerror());
	void (*entry)(long) = dlsym(library, "library_entry");
	printf("%p\n", entry);
	fflush(stdout);
	entry(ms);
	dlclose(library);
}

int main(int argc, char **argv)
{
	for (int i = 2; i < argc; i++)
		use_library(argv[i], number(argv[1]));
	return 0;
}
