/* Exports what a CPython does, and says that it is VERSION. */
void Py_Initialize(void)
{
}

#ifdef VERSION
const unsigned long Py_Version = VERSION;
#endif

#ifndef IS_FREE_THREADED
#define IS_FREE_THREADED 0
#endif

struct {
	char cookie[8];
	unsigned long version, is_free_threaded, rest[200];
} _PyRuntime = { "xdebugpy", 0, IS_FREE_THREADED }; /* NOLINT(bugprone-reserved-identifier) */

int main(void)
{
	return 0;
}
