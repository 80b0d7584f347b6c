/* Usage: kernel_work SCENARIO. Known numbers of syscalls, file calls, faults and allocations. */
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "scenario.h"

#define PAGE 4096L
#define FLOOD_COUNT 2000000L

#define CHECK(call) \
	({ \
		__typeof__(call) result_ = (call); \
		if ((long)result_ < 0) \
			err(1, #call); \
		result_; \
	})

static char buffer[1 << 20] __attribute__((aligned(PAGE)));

static FRAME void ask_parent(long count)
{
	for (long i = 0; i < count; i++)
		syscall(SYS_getppid);
}

static FRAME void syscalls(void)
{
	ask_parent(1000);
	for (int i = 0; i < 3; i++)
		if (mkdir("missing/\033[2J", 0750) == 0)
			errx(1, "made a directory in a missing one");
	if (mkdir(".", 0750) == 0)
		errx(1, "made the current directory");
	nap(200);
}

static FRAME void remap(void)
{
	char *old = CHECK(mmap(NULL, 8 * PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	char *new = CHECK(
		mremap(old, 2 * PAGE, 3 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, old + 4 * PAGE));

	CHECK(munmap(new, 3 * PAGE));
	if (munmap(new + 1, PAGE) == 0)
		errx(1, "unmapped from an odd address");
	printf("%p %p\n", old, new);
}

static FRAME void read_twice(void)
{
	announce("ready");
	CHECK(read(STDIN_FILENO, buffer, 7));
	announce("again");
	CHECK(read(STDIN_FILENO, buffer, 9));
}

static void choose(unsigned path, int levels);

static FRAME void left(unsigned path, int levels)
{
	choose(path, levels);
}

static FRAME void right(unsigned path, int levels)
{
	choose(path, levels);
}

static FRAME void choose(unsigned path, int levels)
{
	if (!levels)
		syscall(SYS_getppid);
	else
		(path & 1 ? right : left)(path >> 1, levels - 1);
}

static FRAME void every_path(void)
{
	for (unsigned path = 0; path < 1 << 16; path++)
		choose(path, 16);
}

static FRAME void write_families(int fd)
{
	CHECK(write(fd, buffer, 1));
	CHECK(pwrite(fd, buffer, 2, 100));
	CHECK(writev(fd, (struct iovec[]){ { buffer, 1 }, { buffer, 3 } }, 2));
	CHECK(fsync(fd));
}

static FRAME void files(void)
{
	CHECK(mkdir("sub", 0700));

	int directory = CHECK(open("sub", O_RDONLY));
	int fd = CHECK(openat(directory, "data", O_RDWR | O_CREAT, 0600));
	int copy = CHECK(dup(fd));
	struct stat status;

	write_families(fd);
	CHECK(close(fd));
	CHECK(write(copy, buffer, 8));
	CHECK(chdir("sub"));
	CHECK(stat(".//data", &status));
	if (open("absent", O_RDONLY) >= 0)
		errx(1, "opened an absent file");
	CHECK(rename("data", "renamed"));
	CHECK(pread(copy, buffer, 16, 0));

	/* The first descriptor's number is used again. */
	CHECK(sendfile(CHECK(creat("../copy", 0600)), copy, &(off_t){ 0 }, 32));
	CHECK(write(STDOUT_FILENO, "inherited\n", 10));
}

static FRAME void write_pages(volatile char *memory, long count)
{
	for (long i = 0; i < count; i++)
		memory[i * PAGE] = 1;
}

static FRAME void read_pages(const volatile char *memory, long count)
{
	for (long i = 0; i < count; i++)
		(void)memory[i * PAGE];
}

static char *fresh_pages(long count)
{
	char *memory = CHECK(mmap(NULL, count * PAGE, PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));

	madvise(memory, count * PAGE, MADV_NOHUGEPAGE);
	return memory;
}

static FRAME void fill_by_kernel(void)
{
	CHECK(read(CHECK(open("/dev/zero", O_RDONLY)), fresh_pages(1), 1));
}

static FRAME void minor_faults(void)
{
	char *memory = fresh_pages(500);

	write_pages(memory, 500);
	fill_by_kernel();
	printf("%p\n", memory);
}

/* The scenarios from here to sync_blocks use the block device at standard input. */
static FRAME void major_faults(void)
{
	char *memory = CHECK(mmap(NULL, 20 * PAGE, PROT_READ, MAP_SHARED, STDIN_FILENO, 0));

	posix_fadvise(STDIN_FILENO, 0, 0, POSIX_FADV_DONTNEED);
	CHECK(madvise(memory, 20 * PAGE, MADV_RANDOM));
	read_pages(memory, 20);
}

static FRAME void write_blocks(void)
{
	for (long i = 0; i < 30; i++)
		CHECK(pwrite(STDIN_FILENO, buffer, 2 * PAGE, 4 * PAGE * i));
}

static FRAME void read_blocks(void)
{
	for (long i = 0; i < 20; i++)
		CHECK(pread(STDIN_FILENO, buffer, PAGE, PAGE * i));
}

static FRAME void direct_io(void)
{
	CHECK(fcntl(STDIN_FILENO, F_SETFL, O_DIRECT));
	write_blocks();
	read_blocks();
}

static FRAME void large_read(void)
{
	CHECK(fcntl(STDIN_FILENO, F_SETFL, O_DIRECT));
	CHECK(pread(STDIN_FILENO, buffer, 64 * PAGE, 0));
}

static FRAME void sync_blocks(void)
{
	CHECK(pwrite(STDIN_FILENO, buffer, 16 * PAGE, 0));
	CHECK(fsync(STDIN_FILENO));
}

static int kept[100], closed[100];

static FRAME void open_kept(void)
{
	for (int i = 0; i < 100; i++)
		kept[i] = CHECK(eventfd(0, 0));
}

static FRAME void open_closed(void)
{
	for (int i = 0; i < 100; i++)
		closed[i] = CHECK(eventfd(0, 0));
}

static FRAME void *close_them(void *unused)
{
	pthread_setname_np(pthread_self(), "closer");
	for (int i = 0; i < 100; i++)
		close(closed[i]);
	return NULL;
}

static FRAME void kernel_objects(void)
{
	open_kept();
	open_closed();
	pthread_join(start_thread("closer", close_them, NULL), NULL);
	syscall(SYS_getppid);
}

/* The test stops the recorder in between the lines. */
static void when_told(void (*work)(void))
{
	announce("ready");
	CHECK(read(STDIN_FILENO, buffer, 1));
	work();
	announce("done");
	CHECK(read(STDIN_FILENO, buffer, 1));
}

static FRAME void many_syscalls(void)
{
	ask_parent(FLOOD_COUNT);
}

static FRAME void many_faults(void)
{
	char *memory = fresh_pages(1000);

	for (long i = 0; i < FLOOD_COUNT / 4 / 1000; i++) {
		write_pages(memory, 1000);
		CHECK(madvise(memory, 1000 * PAGE, MADV_DONTNEED));
	}
}

static void syscall_flood(void)
{
	when_told(many_syscalls);
}

/* Prints the kernel's count of the faults between two calls of getrusage. */
static void fault_flood(void)
{
	struct rusage before = { 0 }, after = { 0 };

	getrusage(RUSAGE_SELF, &before);
	when_told(many_faults);
	getrusage(RUSAGE_SELF, &after);
	printf("%ld\n", after.ru_minflt + after.ru_majflt - before.ru_minflt - before.ru_majflt);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "syscalls", syscalls },
		{ "remap", remap },
		{ "read_twice", read_twice },
		{ "every_path", every_path },
		{ "files", files },
		{ "minor_faults", minor_faults },
		{ "major_faults", major_faults },
		{ "direct_io", direct_io },
		{ "large_read", large_read },
		{ "sync_blocks", sync_blocks },
		{ "kernel_objects", kernel_objects },
		{ "syscall_flood", syscall_flood },
		{ "fault_flood", fault_flood },
		{ 0 },
	};

	return run_scenario(scenarios, argv[1]);
}
