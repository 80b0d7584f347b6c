/* Who gets an answer: a socket on the loopback address, and the secrets that open it. */
#pragma once

#include <netinet/in.h>

#include "base/error.h"

#define DW_TOKEN_BYTES 16

struct dw_gate {
	uint16_t port;
	char token[2 * DW_TOKEN_BYTES + 1];
	/*
	 * Every user can read a browser's command line, so it is started with this one. It only
	 * leads to the token, and only for our own user.
	 */
	char ticket[2 * DW_TOKEN_BYTES + 1];
};

/* Listens on `port`, or on any if it is 0. The caller owns the socket. */
struct dw_error *dw_gate_open(struct dw_gate *gate, uint16_t port, int *out);

/* A page from elsewhere can point its own name here. Any port will do, as a tunnel has its own. */
bool dw_gate_admits_host(const char *host);

/* What follows "/SECRET" in `path`, or NULL if it does not begin so. */
const char *dw_gate_pass(const char *secret, const char *path);

/* Whether the connection from `peer` was made by our user, or by root. */
bool dw_gate_knows_peer(const struct dw_gate *gate, const struct sockaddr_in *peer);
