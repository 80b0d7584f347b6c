/*
 * Markers for dwell, the profiler: name what a program does, and see it in `dwell report markers`
 * and `dwell why --marker NAME`. This header is all that it takes, in C99 or C++, gcc or clang.
 *
 *	dwell_mark(name, value)		something happened
 *	dwell_begin(name, value)	this thread starts on something...
 *	dwell_end(name, value)		...and ends its latest span of that name
 *	dwell_counter(name, value)	a quantity has a new value
 *	dwell::span guard(name, value)	C++: a span that ends with the scope
 *
 *	dwell_alloc(allocator, address, size)	after a custom allocator has found a block
 *	dwell_free(allocator, address)		before it takes one back
 *
 * Names are read at the call, up to DWELL_NAME_MAX bytes. The calls are async-signal-safe, leave
 * errno alone, and take a few nanoseconds while nothing records. With DWELL_NO_MARKERS defined, and
 * anywhere but on x86-64 Linux, they are empty.
 *
 * SPDX-License-Identifier: MIT
 */
#ifndef DWELL_MARKER_H
#define DWELL_MARKER_H

#include <stddef.h>

#define DWELL_NAME_MAX 200

/*
 * All that ends in an underscore is private. Programs are built with it and recorded by later
 * versions of dwell, so these numbers and the message's layout never change.
 */
enum dwell_kind_ {
	DWELL_INSTANT_ = 0,
	DWELL_BEGIN_ = 1,
	DWELL_END_ = 2,
	DWELL_COUNTER_ = 3,
	DWELL_ALLOC_ = 4,
	DWELL_FREE_ = 5,
	DWELL_SCRIPT_BEGIN_ = 6, /* on behalf of the parent process */
	DWELL_SCRIPT_END_ = 7
};

struct dwell_message_ {
	const char *name;
	long value, address;
	int kind, name_bytes;
};

/* Every syscall made here has this, xor the stack pointer, as its sixth argument; mmap, as its
 * first. */
#define DWELL_SIGNATURE_ 0x6477656c6c6d6b31

/*
 * A recorder holds a read lock on these bytes of an eventfd. All eventfds share one inode, so the
 * lock is seen by every user in every namespace, and it ends with the recorder.
 */
#define DWELL_MARKERS_BYTE_ 0x6477656c6c00
#define DWELL_HEAP_BYTE_ (DWELL_MARKERS_BYTE_ + 1)
#define DWELL_MAPPINGS_BYTE_ (DWELL_MARKERS_BYTE_ + 2)
#define DWELL_USER_BYTE_(uid) \
	(DWELL_MARKERS_BYTE_ + 0x100 + (uid)) /* whose programs that is for \
					       */

/*
 * A recorder without BPF sees no syscalls, but hears of each executable mapping. For it, a message
 * is also the name of a memory file that is mapped for a moment, with the caller's address as the
 * page. Failing that, an anonymous mapping of this size says that one was lost.
 */
#define DWELL_FILE_PREFIX_ "dwell-marker "
#define DWELL_LOSS_BYTES_ 0x6477000

/* Even without optimisation, so that the innermost frame of a marker is the caller's. */
#define DWELL_INLINE_ inline __attribute__((always_inline))

#ifdef __cplusplus
#define DWELL_NUMBER_(value) long(value)
#else
#define DWELL_NUMBER_(value) ((long)(value))
#endif

#if defined(__linux__) && defined(__x86_64__) && defined(__LP64__) && !defined(DWELL_NO_MARKERS)

#define DWELL_HEARS_MARKERS_ 1
#define DWELL_HEARS_HEAP_ 2
#define DWELL_HEARS_MAPPINGS_ 4

/* Strict C modes hide clock_gettime(), and what else is needed from the system's headers. */
struct dwell_time_ {
	long seconds, ns;
};

struct dwell_lock_ {
	short type, whence;
	long start, length;
	int pid;
};

extern int dwell_clock_(int, struct dwell_time_ *) __asm__("clock_gettime");

/* When we last looked for a recorder, and in the low bits what it hears. One for each binary. */
extern __attribute__((visibility("hidden"))) long dwell_hearing_;
__attribute__((weak)) long dwell_hearing_; /* NOLINT(misc-definitions-in-headers) */

/* Not through libc, which would set errno and could cancel the thread. */
static DWELL_INLINE_ long dwell_syscall_(long number, long first, long second, long third,
					 long fifth)
{
	__asm__ __volatile__("{mov %[fifth], %%r8|mov r8, %[fifth]}\n\t"
			     "{mov %[signature], %%r9|mov r9, %[signature]}\n\t"
			     "{xor %%rsp, %%r9|xor r9, rsp}\n\t"
			     "{xor %%r10d, %%r10d|xor r10d, r10d}\n\t"
			     "syscall\n\t"
			     "{xor %%r9d, %%r9d|xor r9d, r9d}"
			     : "+a"(number)
			     : "D"(first), "S"(second),
			       "d"(third), [fifth] "r"(fifth), [signature] "r"(DWELL_SIGNATURE_)
			     : "rcx", "r8", "r9", "r10", "r11", "cc", "memory");
	return number;
}

static DWELL_INLINE_ int dwell_is_locked_(long fd, long byte)
{
	struct dwell_lock_ lock = { /* F_WRLCK */ 1, 0, byte, 1, 0 };

	return dwell_syscall_(/* fcntl */ 72, fd, /* F_OFD_GETLK */ 36, DWELL_NUMBER_(&lock), 0) ==
		       0 &&
	       lock.type != /* F_UNLCK */ 2;
}

static __attribute__((noinline, cold, unused)) long dwell_look_(void)
{
	long fd = dwell_syscall_(/* eventfd2 */ 290, 0, /* EFD_CLOEXEC */ 02000000, 0, 0);
	long hears = 0;

	/* Out of descriptors, we cannot tell; a marker that nobody hears does no harm. */
	if (fd < 0)
		return DWELL_HEARS_MARKERS_ | DWELL_HEARS_HEAP_ | DWELL_HEARS_MAPPINGS_;
	if (dwell_is_locked_(fd, DWELL_MARKERS_BYTE_))
		hears = DWELL_HEARS_MARKERS_ |
			(dwell_is_locked_(fd, DWELL_HEAP_BYTE_) ? DWELL_HEARS_HEAP_ : 0);
	if (hears && dwell_is_locked_(fd, DWELL_MAPPINGS_BYTE_) &&
	    dwell_is_locked_(fd, DWELL_USER_BYTE_(dwell_syscall_(/* getuid */ 102, 0, 0, 0, 0))))
		hears |= DWELL_HEARS_MAPPINGS_;
	dwell_syscall_(/* close */ 3, fd, 0, 0, 0);
	return hears;
}

/* Looks again whenever the clock has moved on by 2^24 ns. */
static __attribute__((noinline, unused)) long dwell_hears_(void)
{
	struct dwell_time_ now = { 0, 0 };
	long heard = __atomic_load_n(&dwell_hearing_, __ATOMIC_RELAXED);
	long period;

	dwell_clock_(/* CLOCK_MONOTONIC_COARSE */ 6, &now);
	period = (now.seconds + 1) << 6 | now.ns >> 24;
	if (__builtin_expect(heard >> 3 != period, 0)) {
		heard = period << 3 | dwell_look_();
		__atomic_store_n(&dwell_hearing_, heard, __ATOMIC_RELAXED);
	}
	return heard;
}

/* Reading the name also brings in its pages, which the kernel's side could not do. */
static __attribute__((noinline, unused)) int dwell_measure_(const volatile char *name)
{
	int bytes = 0;

	while (name && bytes < DWELL_NAME_MAX && name[bytes])
		bytes++;
	return bytes;
}

/* The kernel ignores a wish for an address that cannot be. */
static DWELL_INLINE_ int dwell_map_briefly_(long bytes, long flags, long fd, long offset)
{
	long result = /* mmap */ 9, signature = DWELL_SIGNATURE_;

	__asm__ __volatile__("{mov %[flags], %%r10|mov r10, %[flags]}\n\t"
			     "{mov %[fd], %%r8|mov r8, %[fd]}\n\t"
			     "{mov %[offset], %%r9|mov r9, %[offset]}\n\t"
			     "syscall\n\t"
			     "{xor %%edi, %%edi|xor edi, edi}"
			     : "+a"(result), "+&D"(signature)
			     : "S"(bytes), "d"(/* PROT_READ | PROT_EXEC */ 5L), [flags] "r"(flags),
			       [fd] "r"(fd), [offset] "r"(offset)
			     : "rcx", "r8", "r9", "r10", "r11", "cc", "memory");
	return result >= 0 && dwell_syscall_(/* munmap */ 11, result, bytes, 0, 0) == 0;
}

static __attribute__((noinline, cold, unused)) void
dwell_map_message_(const struct dwell_message_ *message)
{
	char text[sizeof(DWELL_FILE_PREFIX_) + 1 + 32 + DWELL_NAME_MAX];
	volatile char *at = text; /* or the compiler would call memcpy() */
	long caller = DWELL_NUMBER_(__builtin_return_address(0)) - 1, fd;
	int i;

	for (i = 0; DWELL_FILE_PREFIX_[i]; i++)
		*at++ = DWELL_FILE_PREFIX_[i];
	*at++ = "0123456789"[message->kind];
	for (i = 0; i < 32; i++)
		*at++ = "0123456789abcdef"[(i < 16 ? message->value : message->address) >>
						   (60 - i % 16 * 4) &
					   15];
	for (i = 0; i < message->name_bytes; i++)
		*at++ = message->name[i];
	*at = 0;

	fd = dwell_syscall_(/* memfd_create */ 319, DWELL_NUMBER_(&text), /* MFD_CLOEXEC */ 1, 0,
			    0);
	if (fd < 0 || !dwell_map_briefly_(1, /* MAP_PRIVATE */ 2, fd, caller << 12))
		dwell_map_briefly_(DWELL_LOSS_BYTES_,
				   /* MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE */ 0x4021, -1, 0);
	if (fd >= 0)
		dwell_syscall_(/* close */ 3, fd, 0, 0, 0);
}

static DWELL_INLINE_ void dwell_send_(int kind, const char *name, long value, long address)
{
	long hears = dwell_hears_();
	long needed = kind == DWELL_ALLOC_ || kind == DWELL_FREE_ ? DWELL_HEARS_HEAP_
								  : DWELL_HEARS_MARKERS_;

	if (__builtin_expect(hears & needed, 0)) {
		struct dwell_message_ message = { name, value, address, kind,
						  dwell_measure_(name) };

		/* No process has this pid, so the call fails at once, just after a tracepoint. */
		dwell_syscall_(/* wait4 */ 61, 0x7fffffff, 0, /* WNOHANG */ 1,
			       DWELL_NUMBER_(&message));
		if (hears & DWELL_HEARS_MAPPINGS_)
			dwell_map_message_(&message);
	}
}

#else

static DWELL_INLINE_ void dwell_send_(int kind, const char *name, long value, long address)
{
	(void)kind, (void)name, (void)value, (void)address;
}

#endif

static DWELL_INLINE_ void dwell_mark(const char *name, long value)
{
	dwell_send_(DWELL_INSTANT_, name, value, 0);
}

static DWELL_INLINE_ void dwell_begin(const char *name, long value)
{
	dwell_send_(DWELL_BEGIN_, name, value, 0);
}

static DWELL_INLINE_ void dwell_end(const char *name, long value)
{
	dwell_send_(DWELL_END_, name, value, 0);
}

static DWELL_INLINE_ void dwell_counter(const char *name, long value)
{
	dwell_send_(DWELL_COUNTER_, name, value, 0);
}

/* Or gcc warns that a fresh block is passed without having been written. */
#if __GNUC__ >= 11 && !defined(__clang__)
#define DWELL_UNREAD_ __attribute__((access(none, 2)))
#else
#define DWELL_UNREAD_
#endif

static DWELL_INLINE_ DWELL_UNREAD_ void dwell_alloc(const char *allocator, const void *address,
						    size_t size)
{
	dwell_send_(DWELL_ALLOC_, allocator, DWELL_NUMBER_(size), DWELL_NUMBER_(address));
}

static DWELL_INLINE_ DWELL_UNREAD_ void dwell_free(const char *allocator, const void *address)
{
	dwell_send_(DWELL_FREE_, allocator, 0, DWELL_NUMBER_(address));
}

#ifdef __cplusplus
namespace dwell
{

/* The name must last as long as the guard. */
class span
{
      public:
	DWELL_INLINE_ explicit span(const char *name, long value = 0) : name_(name), value_(value)
	{
		dwell_begin(name_, value_);
	}

	DWELL_INLINE_ ~span()
	{
		dwell_end(name_, value_);
	}

      private:
	span(const span &);
	span &operator=(const span &);

	const char *name_;
	long value_;
};

} // namespace dwell
#endif

#endif
