/* Usage: jailed DIRECTORY MS. Spins with that directory as its root. */
#include "spin.h"

#include <unistd.h>

FRAME static void jailed_spinner(long ms)
{
	SPIN(ms);
}

int main(int argc, char **argv)
{
	if (chroot(argv[1]) || chdir("/"))
		err(1, "%s", argv[1]);
	announce("ready");
	jailed_spinner(number(argv[2]));
	return 0;
}
