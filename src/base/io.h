/* Files, by descriptor. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

/* Both return false with errno set; the end of the file is ENODATA. */
bool dw_read_all_at(int fd, void *bytes, size_t size, uint64_t offset);
bool dw_write_all(int fd, const void *bytes, size_t size);

struct dw_fd_path {
	char text[32];
};

/* The path by which we reach one of our descriptors. */
struct dw_fd_path dw_fd_path(int fd);

/*
 * For a path that someone else controls, since opening a device or a FIFO has effects. Gives an
 * O_PATH descriptor if it leads to a regular file, or else -1. `resolve` is as for openat2().
 */
int dw_find_regular(int folder_fd, const char *path, uint64_t resolve, struct stat *status);

/* Opens for reading what an O_PATH descriptor refers to. */
int dw_reopen(int path_fd);

/* A private file without a name in TMPDIR, or -1 with errno set. */
int dw_open_temporary(void);

/* False if either does not exist. */
bool dw_is_same_file(const char *path, const char *other_path);
