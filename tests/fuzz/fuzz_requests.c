/* One request to the viewer, about a sound recording. */
#include "../unit/specimen.h"
#include "fuzz.h"
#include "serve/gate.h"

#define TOKEN "token"

static struct synthetic *specimen;
static struct dw_viewing *viewing;

void fuzz_prepare(void)
{
	specimen = specimen_new(2);
	dw_trace_fold(specimen->trace, true);
	viewing = dw_viewing_start(specimen->trace, "specimen");
	fuzz_ask(viewing, "overview?native=1");
}

void fuzz_one(struct dw_cursor input)
{
	g_autofree char *request = g_strndup((const char *)input.at, dw_cursor_left(&input));
	const char *rest = dw_gate_pass(TOKEN, request);

	REQUIRE(!rest || g_str_has_prefix(request, "/" TOKEN));
	REQUIRE(!dw_gate_admits_host(request) || !strpbrk(request, "/@ \n"));
	fuzz_ask(viewing, request);

	/* Each input stands alone. */
	dw_cache_free(viewing->cache);
	viewing->cache = dw_cache_new();
	dw_cache_free(viewing->native->cache);
	viewing->native->cache = dw_cache_new();
}
