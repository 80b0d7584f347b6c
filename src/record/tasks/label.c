#include "record/tasks/label.h"

#include <stdbool.h>
#include <string.h>

#include "bpf/records.h"

static const char *const source_suffixes[] = {
	"awk", "bash", "c",     "c++", "cc",  "cjs",   "clj", "cpp", "cs",  "cu",   "cxx", "erl",
	"ex",  "exs",  "f",     "f90", "go",  "hs",    "i",   "ii",  "jar", "java", "jl",  "js",
	"kt",  "lua",  "m",     "mjs", "mk",  "ml",    "mm",  "php", "pl",  "py",   "r",   "rb",
	"rs",  "s",    "scala", "sh",  "sql", "swift", "tcl", "tex", "ts",  "zig",  "zsh", NULL,
};

/* Options whose value is not the file that the program works on. */
static const char *const other_file_options[] = {
	"-o", "-include", "-imacros", "-dumpbase", "-dumpbase-ext", "-MF", "-MT", "-MQ", NULL,
};

static const char *const secret_words[] = { "pass", "secret", "token", "key", "auth", "cred" };

static const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

/* The kernel cuts names short. */
static bool is_named(const char *text, const char *kernel_name)
{
	return strncmp(text, kernel_name, DW_NAME_BYTES - 1) == 0;
}

static bool announces_secret(const char *option)
{
	g_autofree char *lower = g_ascii_strdown(option, -1);

	for (size_t i = 0; *option == '-' && !strchr(option, '=') && i < G_N_ELEMENTS(secret_words);
	     i++) {
		if (strstr(lower, secret_words[i]))
			return true;
	}
	return false;
}

/* Not an option, an assignment, a URL, an address or a piece of code. */
static bool is_plain_path(const char *arg, const char *option)
{
	if (strchr(arg, ' ') && (g_str_has_suffix(option, "c") || g_str_has_suffix(option, "e")) &&
	    *option == '-')
		return false;
	return *arg != '-' && !strpbrk(arg, "=:@;'\"()$&|<>?*\n") && !strchr(base_name(arg), ' ');
}

static bool has_source_suffix(const char *file)
{
	const char *dot = strrchr(file, '.');
	g_autofree char *suffix = dot && dot != file ? g_ascii_strdown(dot + 1, -1) : NULL;

	return suffix && g_strv_contains(source_suffixes, suffix);
}

/* A script that was run through its #! line gives the process its name. */
static const char *find_script(const char *name, const char *const *args)
{
	for (int i = 1; args[0] && i <= 2 && args[i]; i++) {
		if (strchr(args[i], '/') && is_named(base_name(args[i]), name) &&
		    !is_named(base_name(args[0]), name))
			return base_name(args[i]);
	}
	return NULL;
}

static const char *find_source(const char *const *args)
{
	for (int i = 1; args[0] && args[i]; i++) {
		if (is_plain_path(args[i], args[i - 1]) && has_source_suffix(base_name(args[i])) &&
		    !g_strv_contains(other_file_options, args[i - 1]) &&
		    !announces_secret(args[i - 1]))
			return base_name(args[i]);
	}
	return NULL;
}

char *dw_process_label(const char *name, const char *executable, const char *const *args)
{
	const char *script = find_script(name, args);
	const char *file = script ? script : find_source(args);
	const char *program = *executable ? base_name(executable) : name;
	/* Servers add their state to it. */
	g_autofree char *first_word =
		g_strndup(args[0] ? args[0] : "", args[0] ? strcspn(args[0], " ") : 0);
	const char *called = base_name(first_word);

	/* "python3" reads better than "python3.11", but argv[0] can be anything: it must agree. */
	if (*called && (script || is_named(called, name) || g_str_has_prefix(program, called)))
		program = called;
	return g_strjoin(" ", program, file, NULL);
}
