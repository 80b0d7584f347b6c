/*
 * Finds the other files that describe a module. Only a file that is proved to match is returned.
 * Root follows a path that another user's file gives with that user's rights.
 */
#pragma once

#include "base/elf_file.h"

#define DW_SYSTEM_DEBUG_DIR "/usr/lib/debug"

struct dw_debuginfod;

struct dw_debug_search;

/*
 * Searches `dirs` (NULL-terminated, or NULL), then the system's places, then `servers` (or NULL).
 * Both are borrowed. Without `servers` it never touches the network.
 */
struct dw_debug_search *dw_debug_search_new(const char *const *dirs, struct dw_debuginfod *servers);
/* Searches a container's places first. `root` is the way into it. */
struct dw_debug_search *dw_debug_search_new_in(const char *root);
/* The paths come from this user's recording, so all are followed with their rights. */
void dw_debug_search_act_for(struct dw_debug_search *search, uid_t client);
void dw_debug_search_free(struct dw_debug_search *search);

typedef struct dw_debug_search dw_debug_search;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_debug_search, dw_debug_search_free)

/* The module itself, which was at `path`. */
struct dw_elf *dw_debug_search_module(struct dw_debug_search *search, const char *path,
				      const char *build_id);

/* A file with DWARF, or failing that with a symbol table. `module` may be NULL. */
struct dw_elf *dw_debug_search_debug_file(struct dw_debug_search *search, const char *path,
					  const char *build_id, const struct dw_elf *module);

/* The file to which dwz moved what `debug_file` shares with others. */
struct dw_elf *dw_debug_search_alt_file(struct dw_debug_search *search,
					const struct dw_elf *debug_file);
