#include "record/sources/syscall_names.h"

#include <glib.h>

#include "bpf/records.h"

static const struct dw_syscall_name names[] = {
#define SYSCALL(name, number) [number] = { #name },
#include "src/record/syscall_list.h"
#undef SYSCALL
};

struct dw_syscall_name dw_syscall_name(long number)
{
	struct dw_syscall_name name;

	if ((size_t)number < G_N_ELEMENTS(names) && names[number].text[0])
		return names[number];
	g_snprintf(name.text, sizeof(name.text),
		   number >= DW_COMPAT_CALL ? "i386_syscall_%ld" : "syscall_%ld",
		   number % DW_COMPAT_CALL);
	return name;
}
