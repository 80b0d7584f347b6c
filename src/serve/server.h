/* Serves the viewer's page and answers its queries, on threads of its own. */
#pragma once

#include "trace/reader.h"

struct dw_server;

/* Listens on 127.0.0.1, on any port if `port` is 0. Borrows `trace` and `path`. */
struct dw_error *dw_server_start(struct dw_trace *trace, const char *path, uint16_t port,
				 struct dw_server **out);
void dw_server_stop(struct dw_server *server);

typedef struct dw_server dw_server;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dw_server, dw_server_stop)

uint16_t dw_server_port(const struct dw_server *server);

/* Whoever has it can read the recording. Free it. */
char *dw_server_url(const struct dw_server *server);

/* It leads there too, but only for our own user, so it may go on a command line. Free it. */
char *dw_server_public_url(const struct dw_server *server);
