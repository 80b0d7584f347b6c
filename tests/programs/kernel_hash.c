/* Usage: kernel_hash ALGORITHM MS. Has the kernel hash zeros, which may run a module's code. */
#include "spin.h"

#include <linux/if_alg.h>
#include <sys/socket.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct sockaddr_alg address = { .salg_family = AF_ALG, .salg_type = "hash" };
	snprintf((char *)address.salg_name, sizeof(address.salg_name), "%s", argv[1]);
	int algorithm = socket(AF_ALG, SOCK_SEQPACKET, 0);
	if (bind(algorithm, (struct sockaddr *)&address, sizeof(address)))
		err(1, "%s", argv[1]);

	static char zeros[1 << 16];
	int hash = accept(algorithm, NULL, NULL);
	FOR_CPU_MS (number(argv[2]))
		if (write(hash, zeros, sizeof(zeros)) < 0)
			err(1, "write");
	return 0;
}
