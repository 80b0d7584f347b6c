#include "serve/gate.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>

#include "base/cleanup.h"

static bool make_secret(char *text)
{
	uint8_t bytes[DW_TOKEN_BYTES];

	if (getentropy(bytes, sizeof(bytes)) != 0)
		return false;
	for (size_t i = 0; i < sizeof(bytes); i++)
		snprintf(text + 2 * i, 3, "%02x", bytes[i]);
	return true;
}

struct dw_error *dw_gate_open(struct dw_gate *gate, uint16_t port, int *out)
{
	struct sockaddr_in address = { AF_INET, htons(port), { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address);
	dw_autofd int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (!make_secret(gate->token) || !make_secret(gate->ticket))
		return dw_error_os(errno, "cannot get random bytes for a token");
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) != 0 ||
	    bind(fd, (struct sockaddr *)&address, size) != 0 || listen(fd, SOMAXCONN) != 0 ||
	    getsockname(fd, (struct sockaddr *)&address, &size) != 0) {
		struct dw_error *error = dw_error_os(errno, "cannot listen on 127.0.0.1:%u", port);

		return port ? dw_error_hint(error, "choose another --port, or leave it out")
			    : error;
	}
	gate->port = ntohs(address.sin_port);
	*out = g_steal_fd(&fd);
	return NULL;
}

bool dw_gate_admits_host(const char *host)
{
	return host && g_regex_match_simple("^(127\\.0\\.0\\.1|localhost|\\[::1\\])(:\\d+)?\\z",
					    host, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

const char *dw_gate_pass(const char *secret, const char *path)
{
	size_t length = strlen(secret);
	volatile char difference = 0;

	if (*path++ != '/' || strcspn(path, "/") != length)
		return NULL;
	/* The time that it takes tells nothing of the secret. */
	for (size_t i = 0; i < length; i++)
		difference |= secret[i] ^ path[i];
	return difference ? NULL : path + length;
}

bool dw_gate_knows_peer(const struct dw_gate *gate, const struct sockaddr_in *peer)
{
	/* The peer's socket while it is established, then its queues, timers and owner. */
	g_autofree char *pattern = g_strdup_printf(
		": %08X:%04X %08X:%04X 01 \\S+ \\S+ \\S+ +(0|%u) ", peer->sin_addr.s_addr,
		ntohs(peer->sin_port), htonl(INADDR_LOOPBACK), gate->port, geteuid());
	g_autofree char *sockets = NULL;

	return g_file_get_contents("/proc/net/tcp", &sockets, NULL, NULL) &&
	       g_regex_match_simple(pattern, sockets, 0, 0);
}
