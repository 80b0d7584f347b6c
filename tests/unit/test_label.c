/* A label names the program and its source file, and nothing else of the command line. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/text.h"
#include "record/tasks/label.h"

static void labels(void **state)
{
	/* The kernel's name, the executable, the command line, and the label. */
	static const char *const cases[][4] = {
		{ "cc1", "/lib/cc1", "/lib/cc1 -include config.h src/big.c -o big.s", "cc1 big.c" },
		{ "as", "/bin/x86_64-as", "as -o other.s /tmp/cc1.S", "as cc1.S" },
		{ "python3", "/bin/python3.11", "python3 -u 'my jobs/job.py'", "python3 job.py" },
		{ "deploy", "/bin/dash", "/bin/sh ./deploy hunter2", "sh deploy" },
		{ "python3", "/bin/python3.11", "python3 -c 'import hunter2.py'", "python3" },
		{ "sh", "/bin/dash", "sh -ec 'cc dir/a.c'", "sh" },
		{ "env", "/bin/env", "env TOKEN=hunter2.sh", "env" },
		{ "login", "/bin/login", "login --Password hunter2.c", "login" },
		{ "curl", "/bin/curl", "curl https://me:hunter2@host/a.js", "curl" },
		{ "sleep", "/bin/sleep", "hunter2 5", "sleep" },
		{ "postgres", "/bin/postgres", "'postgres: me hunter2'", "postgres" },
		{ "redis-server", "/bin/redis-check-rdb", "'redis-server *:6379'", "redis-server" },
		{ "cc1", "/lib/cc1", "cc1 -MD a.c.d b.c", "cc1 b.c" },
		{ "worker", "", "''", "worker" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_auto(GStrv) args = NULL;

		assert_true(g_shell_parse_argv(cases[i][2], NULL, &args, NULL));

		g_autofree char *label =
			dw_process_label(cases[i][0], cases[i][1], (const char *const *)args);
		g_autofree char *line = dw_command_line((const char *const *)args);

		assert_string_equal(label, cases[i][3]);
		assert_string_equal(line, cases[i][2]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(labels) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
