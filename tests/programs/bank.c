/*
 * A server that one lock holds up. Tellers answer a client process over loopback, while an auditor
 * keeps the ledger locked to check and save it.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../include/dwell/marker.h"
#include "scenario.h"

enum {
	TELLERS = 4,
	REQUESTS = 40,
	RECEIPT_BYTES = 4096
};

static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static struct sockaddr_in address;
static char *receipts[TELLERS * REQUESTS];
static int listener, receipt_count;
static atomic_int pending, open_tellers = TELLERS;

FRAME static void parse_request(int depth)
{
	if (depth)
		parse_request(depth - 1);
	else
		SPIN(1);
}

FRAME static void transfer(void)
{
	dwell_counter("pending", ++pending);
	pthread_mutex_lock(&ledger_lock);
	receipts[receipt_count++] = calloc(1, RECEIPT_BYTES);
	SPIN(1);
	pthread_mutex_unlock(&ledger_lock);
	dwell_counter("pending", --pending);
}

FRAME static void *serve(void *unused)
{
	int client = accept(listener, NULL, NULL);

	for (char byte; recv(client, &byte, 1, 0) == 1; send(client, &byte, 1, 0)) {
		parse_request(3);
		transfer();
	}
	open_tellers--;
	return NULL;
}

FRAME static void check_balances(void)
{
	SPIN(40);
}

FRAME static void save_receipts(int journal)
{
	while (receipt_count) {
		char *receipt = receipts[--receipt_count];

		if (write(journal, receipt, RECEIPT_BYTES) < 0)
			err(1, "cannot write the journal");
		free(receipt);
	}
	fdatasync(journal);
}

FRAME static void *audit(void *unused)
{
	int journal = open("journal", O_WRONLY | O_CREAT | O_TRUNC, 0600);

	while (open_tellers) {
		nap(30);
		pthread_mutex_lock(&ledger_lock);
		dwell_begin("audit", receipt_count);
		check_balances();
		save_receipts(journal);
		dwell_end("audit", 0);
		pthread_mutex_unlock(&ledger_lock);
	}
	return NULL;
}

/* One request on each connection, and then all their answers. */
FRAME static void run_client(void)
{
	int connections[TELLERS];
	char byte = 0;

	pthread_setname_np(pthread_self(), "client");
	for (int i = 0; i < TELLERS; i++) {
		connections[i] = socket(AF_INET, SOCK_STREAM, 0);
		if (connect(connections[i], &address, sizeof(address)))
			err(1, "cannot connect");
	}
	for (int request = 0; request < REQUESTS; request++) {
		for (int i = 0; i < TELLERS; i++)
			send(connections[i], &byte, 1, 0);
		for (int i = 0; i < TELLERS; i++)
			recv(connections[i], &byte, 1, 0);
	}
	_exit(0);
}

int main(void)
{
	socklen_t size = sizeof(address);

	address = (struct sockaddr_in){ AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	listener = socket(AF_INET, SOCK_STREAM, 0);
	if (bind(listener, &address, size) || listen(listener, TELLERS) ||
	    getsockname(listener, &address, &size))
		err(1, "cannot listen");
	if (!fork())
		run_client();
	for (int i = 0; i < TELLERS; i++)
		start_thread("teller", serve, NULL);
	pthread_join(start_thread("auditor", audit, NULL), NULL);
	wait(NULL);
	return 0;
}
