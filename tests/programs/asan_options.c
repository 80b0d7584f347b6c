/* Options for AddressSanitizer that are built into a program. */
const char *__asan_default_options(void)
{
	return "detect_leaks=0";
}
