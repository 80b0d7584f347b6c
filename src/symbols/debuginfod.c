#include "symbols/debuginfod.h"

#include <elfutils/debuginfod.h>
#include <errno.h>

#include "base/library.h"

struct dw_debuginfod {
	debuginfod_client *client;
	DW_IMPORTED(debuginfod_begin);
	DW_IMPORTED(debuginfod_find_debuginfo);
	DW_IMPORTED(debuginfod_end);
	int failure;
};

/* Linking it would have every command load libcurl and its thirty libraries. */
struct dw_error *dw_debuginfod_open(struct dw_debuginfod **out)
{
	struct dw_debuginfod servers = { 0 };
	const struct dw_import imports[] = {
		DW_IMPORT(&servers, debuginfod_begin),
		DW_IMPORT(&servers, debuginfod_find_debuginfo),
		DW_IMPORT(&servers, debuginfod_end),
		{ 0 },
	};
	struct dw_error *error = dw_library_load(
		DEBUGINFOD_SONAME, "libdebuginfod1, or unset DEBUGINFOD_URLS", imports);

	if (error)
		return dw_error_wrap(error, "cannot use debuginfod");
	servers.client = servers.debuginfod_begin();
	if (!servers.client)
		return dw_error_new(
			"cannot start a debuginfod client; reinstall libdebuginfod1, or unset DEBUGINFOD_URLS");
	*out = g_memdup2(&servers, sizeof(servers));
	return NULL;
}

void dw_debuginfod_close(struct dw_debuginfod *servers)
{
	if (servers)
		servers->debuginfod_end(servers->client);
	g_free(servers);
}

struct dw_elf *dw_debuginfod_fetch(struct dw_debuginfod *servers, const char *build_id)
{
	g_autofree char *path = NULL;
	int fd = servers->debuginfod_find_debuginfo(servers->client,
						    (const unsigned char *)build_id, 0, &path);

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
