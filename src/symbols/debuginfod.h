/* Debug files from the servers in DEBUGINFOD_URLS, through libdebuginfod and its cache. */
#pragma once

#include "base/elf_file.h"
#include "base/error.h"

struct dw_debuginfod;

struct dw_error *dw_debuginfod_open(struct dw_debuginfod **out);
void dw_debuginfod_close(struct dw_debuginfod *servers);

typedef struct dw_debuginfod dw_debuginfod;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_debuginfod, dw_debuginfod_close)

/* NULL if there is none to be had. The caller checks that the file is the one it asked for. */
struct dw_elf *dw_debuginfod_fetch(struct dw_debuginfod *servers, const char *build_id);

/* The errno of the latest fetch that failed for more than a missing file, or 0. Then forgets it. */
int dw_debuginfod_take_failure(struct dw_debuginfod *servers);
