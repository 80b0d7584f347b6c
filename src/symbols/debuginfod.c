#include "symbols/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>

struct dw_debuginfod {
	debuginfod_client *client;
	typeof(debuginfod_find_debuginfo) *find_debuginfo;
	typeof(debuginfod_end) *end;
	int failure;
};

/* Linking it would have every command load libcurl and its thirty libraries. It stays loaded. */
struct dw_error *dw_debuginfod_open(struct dw_debuginfod **out)
{
	void *library = dlopen(DEBUGINFOD_SONAME, RTLD_NOW);

	if (!library)
		return dw_error_new(
			"cannot use debuginfod: %s; install libdebuginfod1, or unset DEBUGINFOD_URLS",
			dlerror());

	typeof(debuginfod_begin) *begin = dlsym(library, "debuginfod_begin");
	struct dw_debuginfod servers = {
		.find_debuginfo = dlsym(library, "debuginfod_find_debuginfo"),
		.end = dlsym(library, "debuginfod_end"),
	};

	if (begin && servers.find_debuginfo && servers.end)
		servers.client = begin();
	if (!servers.client)
		return dw_error_new(
			"cannot start a debuginfod client; reinstall libdebuginfod1, or unset DEBUGINFOD_URLS");
	*out = g_memdup2(&servers, sizeof(servers));
	return NULL;
}

void dw_debuginfod_close(struct dw_debuginfod *servers)
{
	if (servers)
		servers->end(servers->client);
	g_free(servers);
}

struct dw_elf *dw_debuginfod_fetch(struct dw_debuginfod *servers, const char *build_id)
{
	g_autofree char *path = NULL;
	int fd =
		servers->find_debuginfo(servers->client, (const unsigned char *)build_id, 0, &path);

	if (fd >= 0)
		return dw_elf_adopt(fd, path);
	if (fd != -ENOENT)
		servers->failure = -fd;
	return NULL;
}

int dw_debuginfod_take_failure(struct dw_debuginfod *servers)
{
	int failure = servers->failure;

	servers->failure = 0;
	return failure;
}
