/* The names of the files, pipes and sockets that the kernel has described, by key. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bpf/records.h"

enum dw_file_type {
	DW_FILE_STORED, /* a file, folder or disk; also a path that may be none of these */
	DW_FILE_PIPE,
	DW_FILE_SOCKET,
	DW_FILE_OTHER, /* a terminal, an eventfd and the like */
};

struct dw_file_name {
	__u64 key;
	enum dw_file_type type;
	bool has_path;
	const char *given; /* the path that a syscall was given, or "" */
	char text[]; /* an absolute path, "pipe:[4242]", or "tcp 127.0.0.1:80 <-> 127.0.0.1:51000"
		      */
};

struct dw_file_names;

/* `epoch` is the kernel's; see struct dw_status. */
struct dw_file_names *dw_file_names_new(__u64 *epoch);
void dw_file_names_free(struct dw_file_names *names);

void dw_file_names_add(struct dw_file_names *names, const struct dw_file_record *record);

/* For a name that the recorder has found itself. Returns its key. */
__u64 dw_file_names_add_text(struct dw_file_names *names, enum dw_file_type type, const char *text);

/* NULL if its description was lost. Borrowed until the next trim. */
const struct dw_file_name *dw_file_names_find(const struct dw_file_names *names, __u64 key);

/* Bounds the memory. Call it between drains. */
void dw_file_names_trim(struct dw_file_names *names);
