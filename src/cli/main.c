#include <stdio.h>

int main(void)
{
	puts("dwell " DW_VERSION);
	return 0;
}
