/* Usage: read_zeros MS. Spends its time in the kernel, reading /dev/zero. */
#include "spin.h"

#include <fcntl.h>
#include <unistd.h>

FRAME static void read_often(int fd, long ms)
{
	static char buffer[1 << 20];
	FOR_CPU_MS (ms)
		if (read(fd, buffer, sizeof(buffer)) < 0)
			err(1, "read");
}

int main(int argc, char **argv)
{
	read_often(open("/dev/zero", O_RDONLY), number(argv[1]));
	return 0;
}
