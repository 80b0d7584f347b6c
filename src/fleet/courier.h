/* Sends what is in the spool, on threads of its own, and waits out the server's failures. */
#pragma once

#include "fleet/endpoint.h"
#include "fleet/spool.h"

/* Of profiles. Each is in one of these. */
struct dw_deliveries {
	uint64_t sent, waiting;
	uint64_t refused, overflowed, damaged;
};

/* Is given a line for the log, on any thread. */
typedef void dw_log_writer(const char *line);

struct dw_courier;

/* Borrows both, and starts sending. */
struct dw_error *dw_courier_start(struct dw_endpoint *endpoint, struct dw_spool *spool,
				  dw_log_writer *log, struct dw_courier **out);

/* Neither waits for the network. */
void dw_courier_add(struct dw_courier *courier, GBytes *request);
struct dw_deliveries dw_courier_deliveries(struct dw_courier *courier);

/* Goes on until all is sent, a request fails, or `grace_ns` have passed. Frees the courier. */
struct dw_deliveries dw_courier_stop(struct dw_courier *courier, uint64_t grace_ns);
