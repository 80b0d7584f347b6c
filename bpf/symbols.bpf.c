/* Names one kernel address for the recorder: printing all of /proc/kallsyms takes 30 ms or more. */
#include "bpf/common.h"

char symbol_text[DW_SYMBOL_TEXT_BYTES] = "";

/* The recorder runs it by hand. It leaves "function+0x1c/0x40 [module]", or the bare address. */
SEC("raw_tp")
int BPF_PROG(name_address, __u64 address)
{
	BPF_SNPRINTF(symbol_text, sizeof(symbol_text), "%pS", address);
	return 0;
}
