/* Usage: spin MS. Three quarters of the time go to heavy() and one quarter to light(). */
#include "spin.h"

FRAME static void heavy(long ms)
{
	SPIN(ms);
}

FRAME static void light(long ms)
{
	SPIN(ms);
}

FRAME static void work(long ms)
{
	for (; ms > 0; ms -= 40) {
		long slice_ms = ms < 40 ? ms : 40;
		heavy(slice_ms - slice_ms / 4);
		light(slice_ms / 4);
	}
}

int main(int argc, char **argv)
{
	announce("ready");
	work(number(argv[1]));
	return 0;
}
