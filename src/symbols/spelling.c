#include "symbols/spelling.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

/* Back-references let a short symbol stand for gigabytes of text. */
#define MAX_NAME_BYTES 16384

static size_t unversioned_length(const char *symbol)
{
	return strcspn(symbol, "@");
}

bool dw_alias_is_better(struct dw_alias alias, struct dw_alias other)
{
	const long demerits[] = {
		(alias.binding == DW_BINDING_LOCAL) - (other.binding == DW_BINDING_LOCAL),
		(long)strspn(alias.name, "_") - (long)strspn(other.name, "_"),
		(long)alias.binding - (long)other.binding,
		(long)unversioned_length(alias.name) - (long)unversioned_length(other.name),
		strcmp(alias.name, other.name),
	};

	for (size_t i = 0; i < G_N_ELEMENTS(demerits); i++) {
		if (demerits[i])
			return demerits[i] < 0;
	}
	return false;
}

/* Only known suffixes go: in Go's "main.run.func1" and OpenMP's "f._omp_fn.0", dots mean more. */
static size_t clone_suffix_length(const char *symbol, size_t length)
{
	static const char *const plain[] = { ".cold", ".localalias", NULL };
	static const char *const numbered[] = { ".cold.", ".constprop.",   ".isra.",
						".llvm.", ".localalias.",  ".lto_priv.",
						".part.", ".specialized.", ".__uniq.",
						NULL };
	size_t end = length;

	while (end && g_ascii_isdigit(symbol[end - 1]))
		end--;
	for (const char *const *suffix = end < length ? numbered : plain; *suffix; suffix++) {
		size_t size = strlen(*suffix);

		if (size < end && memcmp(symbol + end - size, *suffix, size) == 0)
			return length - end + size;
	}
	return 0;
}

size_t dw_symbol_stem_length(const char *symbol, size_t length)
{
	if (!memchr(symbol, '.', length))
		return length;
	for (size_t suffix; (suffix = clone_suffix_length(symbol, length));)
		length -= suffix;
	return length;
}

bool dw_symbol_is_mangled(const char *symbol)
{
	return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

struct demangling {
	GString *out;
	size_t limit;
	jmp_buf too_long;
};

/* libiberty's callback interface has no other way to stop, and keeps its state on the stack. */
static void append_piece(const char *piece, size_t length, void *context)
{
	struct demangling *demangling = context;

	if (demangling->out->len + length > demangling->limit)
		longjmp(demangling->too_long, 1);
	g_string_append_len(demangling->out, piece, (gssize)length);
}

typedef int demangler(const char *symbol, int options, demangle_callbackref append, void *context);

static bool demangle_with(demangler *demangle, const char *symbol, GString *out)
{
	const size_t start = out->len;
	struct demangling demangling = { .out = out, .limit = start + MAX_NAME_BYTES };

	if (setjmp(demangling.too_long) == 0) {
		if (demangle(symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP, append_piece,
			     &demangling))
			return true;
	}
	g_string_truncate(out, start);
	return false;
}

void dw_symbol_spell(const char *symbol, GString *out)
{
	g_autofree char *stem =
		g_strndup(symbol, dw_symbol_stem_length(symbol, unversioned_length(symbol)));

	/* Rust goes first, since its older mangling is also valid C++. */
	if (dw_symbol_is_mangled(stem) && (demangle_with(rust_demangle_callback, stem, out) ||
					   demangle_with(cplus_demangle_v3_callback, stem, out)))
		return;
	g_string_append(out, stem);
}
