/* A Pyroscope server, spoken to by the Connect protocol: a POST of one protocol buffer. */
#pragma once

#include "base/error.h"

/* All borrowed; all but the URL may be NULL. */
struct dw_endpoint_options {
	const char *url;
	const char *tenant;
	/* "USER:PASSWORD" or a bearer token. The file is read for each request, so it may change.
	 */
	const char *credentials, *credentials_path;
	const char *ca_path;
	bool allows_plain_credentials; /* over http, to another machine */
};

struct dw_endpoint;

/* Checks the options, and sends nothing. */
struct dw_error *dw_endpoint_new(const struct dw_endpoint_options *options,
				 struct dw_endpoint **out);
void dw_endpoint_free(struct dw_endpoint *endpoint);

/* From any thread: requests fail from now on, those under way within a second. */
void dw_endpoint_abort(struct dw_endpoint *endpoint);

/* For one thread, and kept open between requests. */
struct dw_connection;

struct dw_connection *dw_connection_new(struct dw_endpoint *endpoint);
void dw_connection_free(struct dw_connection *connection);

struct dw_receipt {
	enum {
		DW_PUSH_TAKEN,
		DW_PUSH_REFUSED, /* for what it holds, so for good */
		DW_PUSH_FAILED,  /* it may go through later */
	} verdict;
	uint64_t retry_after_ns; /* as the server asks, or 0 */
	struct dw_error *error;  /* unless it was taken; the caller owns it */
};

struct dw_receipt dw_connection_push(struct dw_connection *connection, GBytes *request);
