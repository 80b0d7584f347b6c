/*
 * The events of the sources syscall, filesystem, page_fault, io and kmalloc. Each is one event, at
 * the end of what it tells of, with the user stack that caused it.
 */
#pragma once

#include <stdint.h>

#define DW_SYSCALL_ARGS 6

enum dw_call_extent {
	DW_CALL_WHOLE = 0,
	DW_CALL_BEGAN_EARLIER = 1, /* its duration counts from when the thread's recording began */
	DW_CALL_UNFINISHED = 2,    /* it has no result: the thread or the recording ended first */
};

struct dw_syscall_fields {
	uint64_t name;
	uint64_t duration_ns;
	uint64_t off_cpu_ns; /* the part of it that the thread was blocked or runnable */
	uint64_t result;     /* signed; -4095 to -1 is an errno */
	uint64_t extent;     /* enum dw_call_extent, as bits */
	uint64_t paths[2];   /* the arguments that are paths, as they were given */
	/* Those that its signature lacks are 0; see syscall_signature.h. */
	uint64_t args[DW_SYSCALL_ARGS];
};

/* After munmap, or after mremap, which gives the memory a new place and size. */
struct dw_unmapping_fields {
	uint64_t address, size_bytes;
	uint64_t new_address, new_size_bytes;
};

enum dw_file_operation {
	DW_FILE_OPEN = 0,
	DW_FILE_CLOSE = 1,
	DW_FILE_READ = 2,
	DW_FILE_WRITE = 3,
	DW_FILE_SYNC = 4,
	DW_FILE_STAT = 5,
	DW_FILE_OPERATION_COUNT
};

/*
 * On anything with a path, so not on sockets or unnamed pipes. A call that copies between two
 * descriptors is a read and a write, which share its duration.
 */
struct dw_filesystem_fields {
	uint64_t operation;
	uint64_t call;
	uint64_t path; /* absolute, or "" if it is not known */
	uint64_t bytes;
	uint64_t result;
	uint64_t duration_ns;
};

struct dw_fault_fields {
	uint64_t address;
	uint64_t is_write, is_major;
	uint64_t in_kernel; /* a syscall touched the program's memory */
	uint64_t duration_ns;
	uint64_t mapping; /* a path, "[heap]", "[stack]", "[vdso]" or "[anon]"; "" if unknown */
	uint64_t mapping_start;
};

enum dw_io_operation {
	DW_IO_READ = 0,
	DW_IO_WRITE = 1,
	DW_IO_FLUSH = 2,
	DW_IO_DISCARD = 3,
	DW_IO_OTHER = 4,
};

enum dw_io_origin {
	DW_IO_FROM_UNKNOWN =
		0, /* it was queued before the recording, or by the block layer itself */
	DW_IO_FROM_THREAD = 1, /* the event's */
	DW_IO_FROM_WRITEBACK = 2,
	DW_IO_FROM_OUTSIDE = 3,
};

/* A block request, whoever made it: others' keep a device busy too. Those have no thread. */
struct dw_io_fields {
	uint64_t device; /* "vda" */
	uint64_t operation;
	uint64_t offset_bytes, size_bytes; /* on the whole disk */
	uint64_t error;                    /* an errno, or 0 */
	uint64_t queue_ns;                 /* from its first submission until the driver got it */
	uint64_t device_ns;                /* from then until its completion */
	uint64_t merges;                   /* submissions that joined the first */
	uint64_t is_split;                 /* it is a part of a submission that was too large */
	uint64_t origin, origin_pid, origin_name;
	uint64_t is_unfinished; /* its completion was not seen; both times are then 0 */
};

/*
 * KMALLOC has a stack, whose innermost frame is the call site in the kernel. KFREE has only the
 * block, and a thread only if a recorded one freed it.
 */
struct dw_kmalloc_fields {
	uint64_t block; /* stands for the address, and is reused as that is */
	uint64_t size_bytes;
	uint64_t cache; /* the slab cache, or "kmalloc" */
};
