#include "record/stacks/kernel_symbols.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/idmap.h"
#include "symbols/spelling.h"

#define KALLSYMS "/proc/kallsyms"
/* Made-up offsets give each function of a module this much room. */
#define FUNCTION_ROOM_BYTES (1ULL << 20)
/* Generated code has no module either, but lies further from the kernel's start. */
#define MAX_KERNEL_BYTES (512ULL << 20)

struct dw_kernel_symbols {
	struct dw_symbol_oracle oracle;
	uint64_t text_start;
	struct dw_idmap numbers; /* address -> place in `found`, from 1 */
	GArray *found;
	struct dw_idmap module_functions; /* by their address */
	GStringChunk *strings;
};

/* The list starts with the kernel's first function. It is also where kptr_restrict shows. */
static struct dw_error *find_text_start(uint64_t *start)
{
	FILE *list = fopen(KALLSYMS, "re");
	char line[1024], *rest = NULL;

	if (!list)
		return dw_error_os(errno, "kernel frames have no names: cannot open " KALLSYMS);
	while (!(rest && g_str_has_prefix(rest, " T ")) && fgets(line, sizeof(line), list))
		*start = strtoull(line, &rest, 16);
	fclose(list);
	if (!*start)
		return dw_error_new(
			"kernel frames have no names: " KALLSYMS " hides the kernel's addresses; "
			"record as root or with CAP_SYSLOG, and with the sysctl kernel.kptr_restrict at 0 or 1");
	return NULL;
}

struct dw_error *dw_kernel_symbols_open(struct dw_symbol_oracle oracle,
					struct dw_kernel_symbols **out)
{
	uint64_t text_start = 0;

	DW_TRY(find_text_start(&text_start));
	*out = g_new(struct dw_kernel_symbols, 1);
	**out = (struct dw_kernel_symbols){
		.oracle = oracle,
		.text_start = text_start,
		.found = g_array_new(FALSE, FALSE, sizeof(struct dw_kernel_symbol)),
		.strings = g_string_chunk_new(4096),
	};
	return NULL;
}

void dw_kernel_symbols_free(struct dw_kernel_symbols *symbols)
{
	dw_idmap_clear(&symbols->numbers);
	dw_idmap_clear(&symbols->module_functions);
	g_array_unref(symbols->found);
	g_string_chunk_free(symbols->strings);
	g_free(symbols);
}

static struct dw_kernel_symbol ask_kernel(struct dw_kernel_symbols *symbols, uint64_t address)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &address, .ctx_size_in = sizeof(address));
	const char *text = symbols->oracle.text;
	const char *plus = bpf_prog_test_run_opts(symbols->oracle.program_fd, &run) == 0
				   ? strchr(text, '+')
				   : NULL;

	if (!plus)
		return (struct dw_kernel_symbol){ 0 };

	g_autofree char *symbol = g_strndup(text, (size_t)(plus - text));
	g_autoptr(GString) function = g_string_new(NULL);
	uint64_t into_function = strtoull(plus + 1, NULL, 16), start = address - into_function;
	const char *module = strchr(plus, '[');

	if (!module && start - symbols->text_start < MAX_KERNEL_BYTES)
		start -= symbols->text_start;
	else
		start = MAX_KERNEL_BYTES +
			FUNCTION_ROOM_BYTES *
				dw_idmap_intern(&symbols->module_functions, start, 0,
						(uint32_t)symbols->module_functions.count + 1);
	dw_symbol_spell(symbol, function);
	return (struct dw_kernel_symbol){
		g_string_chunk_insert_const(symbols->strings, module ? module : "[kernel]"),
		g_string_chunk_insert_const(symbols->strings, function->str),
		start + into_function,
		start,
	};
}

struct dw_kernel_symbol dw_kernel_symbols_find(struct dw_kernel_symbols *symbols, uint64_t address)
{
	uint32_t number = dw_idmap_intern(&symbols->numbers, address, 0, symbols->found->len + 1);

	if (number > symbols->found->len) {
		struct dw_kernel_symbol symbol = ask_kernel(symbols, address);

		g_array_append_val(symbols->found, symbol);
	}
	return g_array_index(symbols->found, struct dw_kernel_symbol, number - 1);
}
