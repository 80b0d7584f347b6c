#include "base/library.h"

#include <dlfcn.h>

struct dw_error *dw_library_load(const char *soname, const char *package,
				 const struct dw_import *imports)
{
	void *library = dlopen(soname, RTLD_NOW);

	while (library && imports->name && (*imports->pointer = dlsym(library, imports->name)))
		imports++;
	if (!library || imports->name)
		return dw_error_hint(dw_error_new("%s", dlerror()), "install %s", package);
	return NULL;
}
