#include "serve/server.h"

#include <microhttpd.h>
#include <string.h>

#include "base/library.h"
#include "serve/answers.h"
#include "serve/gate.h"
#include "viewer/bundle.h"

#define MAX_CONNECTIONS 256
/* It holds the URL, which may list thousands of threads. */
#define REQUEST_BYTES (256U << 10)
#define IDLE_SECONDS 600

struct http {
	DW_IMPORTED(MHD_start_daemon);
	DW_IMPORTED(MHD_stop_daemon);
	DW_IMPORTED(MHD_get_connection_info);
	DW_IMPORTED(MHD_get_connection_values);
	DW_IMPORTED(MHD_lookup_connection_value);
	DW_IMPORTED(MHD_create_response_from_buffer);
	DW_IMPORTED(MHD_add_response_header);
	DW_IMPORTED(MHD_queue_response);
	DW_IMPORTED(MHD_destroy_response);
};

struct dw_server {
	struct http http;
	struct dw_gate gate;
	struct dw_viewing *viewing;
	struct MHD_Daemon *daemon;
};

struct reply {
	unsigned status;
	const char *type;
	const char *body;
	const char *location; /* or NULL */
};

#define PLAIN_TEXT "text/plain; charset=utf-8"

static enum MHD_Result send_reply(const struct http *http, struct MHD_Connection *connection,
				  struct reply reply)
{
	const char *const headers[][2] = {
		{ "Content-Type", reply.type },
		{ "Location", reply.location },
		{ "Content-Security-Policy",
		  "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
		  "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'" },
		{ "Cross-Origin-Resource-Policy", "same-origin" },
		{ "Cross-Origin-Opener-Policy", "same-origin" },
		{ "X-Content-Type-Options", "nosniff" },
		{ "Referrer-Policy", "no-referrer" },
		{ "Cache-Control", "no-store" },
	};
	struct MHD_Response *response = http->MHD_create_response_from_buffer(
		strlen(reply.body), (char *)reply.body, MHD_RESPMEM_MUST_COPY);

	if (!response)
		return MHD_NO;
	for (size_t i = 0; i < G_N_ELEMENTS(headers); i++)
		if (headers[i][1])
			http->MHD_add_response_header(response, headers[i][0], headers[i][1]);

	enum MHD_Result result = http->MHD_queue_response(connection, reply.status, response);

	http->MHD_destroy_response(response);
	return result;
}

static enum MHD_Result take_parameter(void *query, enum MHD_ValueKind kind, const char *name,
				      const char *value)
{
	dw_query_add(query, name, value);
	return MHD_YES;
}

static enum MHD_Result send_answer(struct dw_server *server, struct MHD_Connection *connection,
				   const char *name)
{
	const struct http *http = &server->http;
	g_autoptr(dw_query) query = dw_query_new(
		server->viewing,
		http->MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)
			->connect_fd);
	g_autoptr(json_object) answer = json_object_new_object();
	g_autoptr(json_object) failure = json_object_new_object();

	http->MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, take_parameter, query);

	g_autoptr(dw_error) error = dw_answer(name, query, answer);

	if (error)
		dw_json_put_text(failure, "error", error->message);
	return send_reply(http, connection,
			  (struct reply){ error ? MHD_HTTP_BAD_REQUEST : MHD_HTTP_OK,
					  "application/json",
					  json_object_to_json_string_ext(error ? failure : answer,
									 DW_JSON_FLAGS) });
}

/* `rest` follows the token. */
static struct reply find_file(const char *rest)
{
	if (!strcmp(rest, "/"))
		return (struct reply){ MHD_HTTP_OK, "text/html; charset=utf-8", dw_viewer_html };
	if (!strcmp(rest, "/viewer.js"))
		return (struct reply){ MHD_HTTP_OK, "text/javascript; charset=utf-8",
				       dw_viewer_script };
	if (!strcmp(rest, "/viewer.css"))
		return (struct reply){ MHD_HTTP_OK, "text/css; charset=utf-8", dw_viewer_style };
	return (struct reply){ MHD_HTTP_NOT_FOUND, PLAIN_TEXT, "There is no such page.\n" };
}

static bool has_ticket(const struct dw_server *server, struct MHD_Connection *connection,
		       const char *path)
{
	const union MHD_ConnectionInfo *info = server->http.MHD_get_connection_info(
		connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS);

	return dw_gate_pass(server->gate.ticket, path) &&
	       dw_gate_knows_peer(&server->gate, (const struct sockaddr_in *)info->client_addr);
}

static enum MHD_Result handle(void *context, struct MHD_Connection *connection, const char *path,
			      const char *method, const char *version, const char *upload,
			      size_t *upload_bytes, void **request_state)
{
	struct dw_server *server = context;
	const struct http *http = &server->http;
	const char *host = http->MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host");
	const char *rest = dw_gate_pass(server->gate.token, path);
	g_autofree char *home = g_strconcat("/", server->gate.token, "/", NULL);

	if (!dw_gate_admits_host(host) || !(rest || has_ticket(server, connection, path)))
		return send_reply(
			http, connection,
			(struct reply){ MHD_HTTP_FORBIDDEN, PLAIN_TEXT,
					"Open the whole address that 'dwell view' printed, "
					"at 127.0.0.1 or localhost.\n" });
	if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
		return send_reply(
			http, connection,
			(struct reply){ MHD_HTTP_METHOD_NOT_ALLOWED, PLAIN_TEXT, "Use GET.\n" });
	/* The first call comes before the request is whole, and a reply would end the connection.
	 */
	if (!*request_state || *upload_bytes) {
		*request_state = server;
		*upload_bytes = 0;
		return MHD_YES;
	}
	if (!rest || !*rest)
		return send_reply(http, connection,
				  (struct reply){ MHD_HTTP_FOUND, PLAIN_TEXT, "", home });
	if (g_str_has_prefix(rest, "/api/"))
		return send_answer(server, connection, rest + strlen("/api/"));
	return send_reply(http, connection, find_file(rest));
}

static struct dw_error *load_library(struct http *http)
{
	const struct dw_import imports[] = {
		DW_IMPORT(http, MHD_start_daemon),
		DW_IMPORT(http, MHD_stop_daemon),
		DW_IMPORT(http, MHD_get_connection_info),
		DW_IMPORT(http, MHD_get_connection_values),
		DW_IMPORT(http, MHD_lookup_connection_value),
		DW_IMPORT(http, MHD_create_response_from_buffer),
		DW_IMPORT(http, MHD_add_response_header),
		DW_IMPORT(http, MHD_queue_response),
		DW_IMPORT(http, MHD_destroy_response),
		{ 0 },
	};

	return dw_library_load("libmicrohttpd.so.12", "libmicrohttpd12", imports);
}

struct dw_error *dw_server_start(struct dw_trace *trace, const char *path, uint16_t port,
				 struct dw_server **out)
{
	if (!*dw_viewer_html)
		return dw_error_new("this dwell was built without the viewer; build it with "
				    "-Dviewer=true, or use 'dwell report'");

	g_autoptr(dw_server) server = g_new0(struct dw_server, 1);
	int socket = -1;

	server->viewing = dw_viewing_start(trace, path);
	DW_TRY(load_library(&server->http));
	DW_TRY(dw_gate_open(&server->gate, port, &socket));
	/* clang-format off */
	server->daemon = server->http.MHD_start_daemon(
		MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD, 0, NULL, NULL,
		handle, server,
		MHD_OPTION_LISTEN_SOCKET, socket,
		MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)REQUEST_BYTES,
		MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS,
		MHD_OPTION_END);
	/* clang-format on */
	if (!server->daemon)
		return dw_error_new(
			"cannot start the server's thread; check 'ulimit -u' and 'ulimit -n'");
	*out = g_steal_pointer(&server);
	return NULL;
}

void dw_server_stop(struct dw_server *server)
{
	dw_viewing_end(server->viewing);
	if (server->daemon)
		server->http.MHD_stop_daemon(server->daemon);
	dw_viewing_free(server->viewing);
	g_free(server);
}

uint16_t dw_server_port(const struct dw_server *server)
{
	return server->gate.port;
}

static char *url_of(const struct dw_server *server, const char *secret)
{
	return g_strdup_printf("http://127.0.0.1:%u/%s/", server->gate.port, secret);
}

char *dw_server_url(const struct dw_server *server)
{
	return url_of(server, server->gate.token);
}

char *dw_server_public_url(const struct dw_server *server)
{
	return url_of(server, server->gate.ticket);
}
