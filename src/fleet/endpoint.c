#include "fleet/endpoint.h"

#define CURL_DISABLE_TYPECHECK
#include <arpa/inet.h>
#include <curl/curl.h>
#include <errno.h>
#include <stdatomic.h>
#include <string.h>

#include "base/clock.h"
#include "base/library.h"
#include "base/text.h"

#define PROCEDURE "/push.v1.PusherService/Push"
#define TIMEOUT_S 10L
#define MAX_RETRY_AFTER_S 300
#define SHOWN_ANSWER_BYTES 400

struct dw_endpoint {
	struct dw_endpoint_options options;
	char *url;
	bool is_local;
	atomic_bool is_aborted;
	DW_IMPORTED(curl_global_init);
	DW_IMPORTED(curl_easy_init);
	DW_IMPORTED(curl_easy_setopt);
	DW_IMPORTED(curl_easy_perform);
	DW_IMPORTED(curl_easy_getinfo);
	DW_IMPORTED(curl_easy_strerror);
	DW_IMPORTED(curl_easy_cleanup);
};

struct dw_connection {
	struct dw_endpoint *endpoint;
	CURL *curl;
	GString *answer;
	char complaint[CURL_ERROR_SIZE];
};

static struct dw_error *load_curl(struct dw_endpoint *endpoint)
{
	const struct dw_import imports[] = {
		DW_IMPORT(endpoint, curl_global_init),  DW_IMPORT(endpoint, curl_easy_init),
		DW_IMPORT(endpoint, curl_easy_setopt),  DW_IMPORT(endpoint, curl_easy_perform),
		DW_IMPORT(endpoint, curl_easy_getinfo), DW_IMPORT(endpoint, curl_easy_strerror),
		DW_IMPORT(endpoint, curl_easy_cleanup), { 0 },
	};

	DW_TRY(dw_library_load("libcurl.so.4", "libcurl4", imports));
	if (endpoint->curl_global_init(CURL_GLOBAL_DEFAULT))
		return dw_error_new("cannot start libcurl; reinstall libcurl4");
	return NULL;
}

static bool is_loopback(const char *host)
{
	struct in_addr address;

	return !g_ascii_strcasecmp(host, "localhost") || !strcmp(host, "::1") ||
	       (inet_pton(AF_INET, host, &address) &&
		ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET);
}

/* No message repeats the URL, which may hold a password. */
static struct dw_error *take_url(struct dw_endpoint *endpoint)
{
	const struct dw_endpoint_options *options = &endpoint->options;
	g_autoptr(GUri) uri = g_uri_parse(options->url, G_URI_FLAGS_ENCODED, NULL);
	bool is_plain = uri && !strcmp(g_uri_get_scheme(uri), "http");

	if (!uri || !(is_plain || !strcmp(g_uri_get_scheme(uri), "https")) ||
	    !g_uri_get_host(uri) || !*g_uri_get_host(uri) || strpbrk(options->url, "?# "))
		return dw_error_new("--push takes the server's address, such as http://HOST:4040");
	if (g_uri_get_userinfo(uri))
		return dw_error_new("every user can read a command line; take the credentials out "
				    "of the URL, and give them with --credentials FILE");
	endpoint->is_local = is_loopback(g_uri_get_host(uri));
	if (is_plain && !endpoint->is_local && !options->allows_plain_credentials &&
	    (options->credentials || options->credentials_path))
		return dw_error_new("http would show the credentials to the network; use https, or "
				    "accept that with --allow-http");

	int length = (int)strlen(options->url);

	while (options->url[length - 1] == '/')
		length--;
	endpoint->url = g_strdup_printf("%.*s", length, options->url);
	if (!g_str_has_suffix(endpoint->url, PROCEDURE)) {
		g_autofree char *base = endpoint->url;

		endpoint->url = g_strconcat(base, PROCEDURE, NULL);
	}
	return NULL;
}

/* `source` names the text in messages, which never show the text itself. */
static struct dw_error *parse_credentials(const char *text, const char *source, char **header)
{
	g_auto(GStrv) lines = g_strsplit_set(text + dw_text_mark_bytes(text), "\r\n", -1);
	const char *secret = NULL;
	unsigned count = 0;

	for (char **line = lines; *line; line++) {
		if (*g_strstrip(*line) && **line != '#') {
			secret = *line;
			count++;
		}
	}
	if (count != 1)
		return dw_error_new("%s has %u lines of credentials; it needs one, "
				    "USER:PASSWORD or a token",
				    source, count);

	g_autofree char *encoded = g_base64_encode((const guchar *)secret, strlen(secret));

	*header = strchr(secret, ':') ? g_strconcat("Authorization: Basic ", encoded, NULL)
				      : g_strconcat("Authorization: Bearer ", secret, NULL);
	return NULL;
}

/* Leaves *header as it is if there are no credentials. */
static struct dw_error *authorize(const struct dw_endpoint_options *options, char **header)
{
	g_autofree char *text = NULL;
	g_autoptr(GError) failure = NULL;

	if (!options->credentials_path)
		return options->credentials
			       ? parse_credentials(options->credentials, "the environment", header)
			       : NULL;
	if (!g_file_get_contents(options->credentials_path, &text, NULL, &failure))
		return dw_error_new("cannot read the credentials: %s", failure->message);
	return parse_credentials(text, options->credentials_path, header);
}

static struct dw_error *prepare(struct dw_endpoint *endpoint)
{
	const struct dw_endpoint_options *options = &endpoint->options;
	const char *tenant = options->tenant;
	g_autofree char *header = NULL;

	DW_TRY(take_url(endpoint));
	DW_TRY(authorize(options, &header));
	if (tenant && (!*tenant ||
		       tenant[strspn(tenant, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "!-_.*'()")]))
		return dw_error_new("'%s' is no tenant; those have letters, digits and !-_.*'()",
				    tenant);
	if (options->ca_path && access(options->ca_path, R_OK))
		return dw_error_os(errno, "cannot read %s", options->ca_path);
	return load_curl(endpoint);
}

struct dw_error *dw_endpoint_new(const struct dw_endpoint_options *options,
				 struct dw_endpoint **out)
{
	struct dw_endpoint *endpoint = g_new0(struct dw_endpoint, 1);

	endpoint->options = *options;

	struct dw_error *error = prepare(endpoint);

	if (error)
		dw_endpoint_free(endpoint);
	else
		*out = endpoint;
	return error;
}

void dw_endpoint_free(struct dw_endpoint *endpoint)
{
	g_free(endpoint->url);
	g_free(endpoint);
}

void dw_endpoint_abort(struct dw_endpoint *endpoint)
{
	endpoint->is_aborted = true;
}

static size_t keep_answer(char *bytes, size_t size, size_t count, void *context)
{
	GString *answer = context;

	g_string_append_len(answer, bytes, (gssize)MIN(count, SHOWN_ANSWER_BYTES - answer->len));
	return count;
}

static int check_abort(void *endpoint, curl_off_t to_receive, curl_off_t received,
		       curl_off_t to_send, curl_off_t sent)
{
	return ((struct dw_endpoint *)endpoint)->is_aborted;
}

#define SET(connection, option, value) \
	(connection)->endpoint->curl_easy_setopt((connection)->curl, CURLOPT_##option, value)

/* Redirections are not followed: the credentials are for this server alone. */
struct dw_connection *dw_connection_new(struct dw_endpoint *endpoint)
{
	struct dw_connection *connection = g_new(struct dw_connection, 1);

	*connection =
		(struct dw_connection){ endpoint, endpoint->curl_easy_init(), g_string_new(NULL) };
	SET(connection, URL, endpoint->url);
	SET(connection, USERAGENT, "dwell/" DW_VERSION);
	SET(connection, NOSIGNAL, 1L);
	SET(connection, TIMEOUT, TIMEOUT_S);
	SET(connection, ERRORBUFFER, connection->complaint);
	SET(connection, WRITEFUNCTION, keep_answer);
	SET(connection, WRITEDATA, connection->answer);
	SET(connection, NOPROGRESS, 0L);
	SET(connection, XFERINFOFUNCTION, check_abort);
	SET(connection, XFERINFODATA, endpoint);
	if (endpoint->is_local)
		SET(connection, PROXY, "");
	if (endpoint->options.ca_path)
		SET(connection, CAINFO, endpoint->options.ca_path);
	return connection;
}

void dw_connection_free(struct dw_connection *connection)
{
	connection->endpoint->curl_easy_cleanup(connection->curl);
	g_string_free(connection->answer, TRUE);
	g_free(connection);
}

static struct dw_error *post(struct dw_connection *connection, GBytes *request)
{
	struct dw_endpoint *endpoint = connection->endpoint;
	const char *tenant = endpoint->options.tenant;
	g_autofree char *scope = tenant ? g_strconcat("X-Scope-OrgID: ", tenant, NULL) : NULL;
	g_autofree char *authorization = NULL;

	DW_TRY(authorize(&endpoint->options, &authorization));

	/* libcurl leaves out a header that has no value. */
	struct curl_slist headers[] = {
		{ "Content-Type: application/proto", &headers[1] },
		{ "Connect-Protocol-Version: 1", &headers[2] },
		{ "Expect:", &headers[3] },
		{ scope ? scope : "X-Scope-OrgID:", &headers[4] },
		{ authorization ? authorization : "Authorization:", NULL },
	};

	SET(connection, HTTPHEADER, headers);
	SET(connection, POSTFIELDSIZE, (long)g_bytes_get_size(request));
	SET(connection, POSTFIELDS, g_bytes_get_data(request, NULL));
	g_string_truncate(connection->answer, 0);

	CURLcode code = endpoint->curl_easy_perform(connection->curl);

	if (!code)
		return NULL;
	return dw_error_new("%s", *connection->complaint ? connection->complaint
							 : endpoint->curl_easy_strerror(code));
}

/* Pyroscope answers a push with an empty message; a web page means that something else answered. */
static bool is_web_page(const struct dw_connection *connection)
{
	const char *type = NULL;

	connection->endpoint->curl_easy_getinfo(connection->curl, CURLINFO_CONTENT_TYPE, &type);
	return type && g_str_has_prefix(type, "text/html") && connection->answer->len;
}

struct dw_receipt dw_connection_push(struct dw_connection *connection, GBytes *request)
{
	struct dw_endpoint *endpoint = connection->endpoint;
	struct dw_receipt answer = { DW_PUSH_FAILED, .error = post(connection, request) };
	curl_off_t retry_after_s = 0;
	long status = 0;

	if (answer.error)
		return answer;
	endpoint->curl_easy_getinfo(connection->curl, CURLINFO_RESPONSE_CODE, &status);
	if (status / 100 == 2 && !is_web_page(connection))
		return (struct dw_receipt){ DW_PUSH_TAKEN };

	endpoint->curl_easy_getinfo(connection->curl, CURLINFO_RETRY_AFTER, &retry_after_s);
	answer.retry_after_ns = CLAMP(retry_after_s, 0, MAX_RETRY_AFTER_S) * DW_SECOND_NS;
	answer.error = dw_error_new("HTTP %ld %s", status,
				    is_web_page(connection) ? "and a web page"
							    : g_strstrip(connection->answer->str));
	if (status == 400 || status == 413 || status == 422)
		answer.verdict = DW_PUSH_REFUSED;
	else if (status == 401 || status == 403)
		answer.error = dw_error_hint(answer.error, "check --credentials and --tenant");
	else if (status < 500 && status != 408 && status != 429)
		answer.error =
			dw_error_hint(answer.error, "check that --push names Pyroscope itself");
	return answer;
}
