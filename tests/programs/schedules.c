/* Threads and processes whose critical path is known. Usage: schedules SCENARIO */
#include <arpa/inet.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../include/dwell/marker.h"
#include "scenario.h"

static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;

FRAME static void audit(void)
{
	SPIN(300);
}

FRAME static void *transfer(void *unused)
{
	pthread_mutex_lock(&ledger_lock);
	pthread_mutex_unlock(&ledger_lock);
	return NULL;
}

FRAME static void *idle(void *unused)
{
	pause();
	return NULL;
}

static void lock(void)
{
	pthread_t tellers[3];

	for (int i = 0; i < 8; i++)
		start_thread("pool", idle, NULL);
	pthread_mutex_lock(&ledger_lock);
	for (int i = 0; i < 3; i++)
		tellers[i] = start_thread("teller", transfer, NULL);
	nap(20);
	audit();
	pthread_mutex_unlock(&ledger_lock);
	for (int i = 0; i < 3; i++)
		pthread_join(tellers[i], NULL);
}

enum {
	ITEMS = 10
};

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t not_empty = PTHREAD_COND_INITIALIZER;
static int queued;

FRAME static void *produce(void *unused)
{
	for (int i = 0; i < ITEMS; i++) {
		SPIN(30);
		pthread_mutex_lock(&queue_lock);
		queued++;
		pthread_mutex_unlock(&queue_lock);
		pthread_cond_signal(&not_empty);
	}
	return NULL;
}

FRAME static void consume(void)
{
	start_thread("producer", produce, NULL);
	for (int i = 0; i < ITEMS; i++) {
		pthread_mutex_lock(&queue_lock);
		while (!queued)
			pthread_cond_wait(&not_empty, &queue_lock);
		queued--;
		pthread_mutex_unlock(&queue_lock);
		SPIN(1);
	}
}

/* The stages of a pipeline. */
FRAME static void generate(void)
{
	for (int i = 0; i < ITEMS; i++) {
		SPIN(30);
		announce("item");
	}
}

FRAME static void relay(void)
{
	for (char line[16]; fgets(line, sizeof(line), stdin);)
		announce("item");
}

FRAME static void handle_request(int number)
{
	SPIN(number == ITEMS / 2 ? 150 : 15);
}

FRAME static void serve(int listener)
{
	int poller = epoll_create1(0);
	int client = accept(listener, NULL, NULL);
	struct epoll_event event = { EPOLLIN };
	char byte = 0;

	pthread_setname_np(pthread_self(), "server");
	epoll_ctl(poller, EPOLL_CTL_ADD, client, &event);
	for (int i = 0; epoll_wait(poller, &event, 1, -1) == 1 && read(client, &byte, 1) == 1;
	     i++) {
		handle_request(i);
		send(client, &byte, 1, 0);
	}
	_exit(0);
}

FRAME static void ask(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	char byte = 0;

	if (bind(listener, &address, size) || listen(listener, 1) ||
	    getsockname(listener, &address, &size))
		err(1, "cannot listen");
	if (!fork())
		serve(listener);

	int server = socket(AF_INET, SOCK_STREAM, 0);

	if (connect(server, &address, size))
		err(1, "cannot connect");
	for (int i = 0; i < ITEMS; i++) {
		nap(5);
		send(server, &byte, 1, 0);
		recv(server, &byte, 1, 0);
	}
	close(server);
	wait(NULL);
}

FRAME static void *crunch(void *unused)
{
	SPIN(200);
	return NULL;
}

/* Prints the kernel's own account: tid, running and runnable nanoseconds. */
FRAME static void *compete(void *unused)
{
	char line[80];

	crunch(NULL);
	dwell_mark("crunched", 0);

	FILE *file = fopen("/proc/thread-self/schedstat", "r");

	if (file && fgets(line, sizeof(line), file))
		printf("%d %s", gettid(), line);
	return NULL;
}

static void crowd(void)
{
	pthread_t threads[4];

	for (int i = 0; i < 4; i++)
		threads[i] = start_thread("rival", compete, NULL);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
}

FRAME static void doze(void)
{
	nap(300);
}

static void join_then_reap(void)
{
	pthread_join(start_thread("worker", crunch, NULL), NULL);
	if (!fork()) {
		doze();
		_exit(0);
	}
	wait(NULL);
}

FRAME static void *sleep_into_recording(void *unused)
{
	getchar();
	return NULL;
}

/* When a line arrives, one thread stops waiting, and another starts to. */
static void straddle(void)
{
	pthread_t early = start_thread("early", sleep_into_recording, NULL);

	start_thread("always", idle, NULL);
	pthread_setname_np(pthread_self(), "late");
	announce("ready");
	while (pthread_tryjoin_np(early, NULL))
		SPIN(1);
	pause();
}

static void tick(void)
{
	for (int i = 0; i < 20; i++)
		nap(25);
}

/* Each side always waits in its own function, so that a mixed-up wait shows. */
FRAME static void *pong(void *pipes)
{
	const int *fds = pipes;

	for (char byte; read(fds[0], &byte, 1) == 1 && write(fds[3], &byte, 1) == 1;)
		;
	return NULL;
}

FRAME static void ping(void)
{
	struct pollfd input = { STDIN_FILENO, POLLIN };
	int fds[4];
	char byte = 0;

	if (pipe(fds) || pipe(fds + 2))
		err(1, "pipe");

	pthread_t partner = start_thread("pong", pong, fds);

	announce("ready");
	for (long i = 1; write(fds[1], &byte, 1) == 1 && read(fds[2], &byte, 1) == 1; i++) {
		if (i % 1000 == 0 && poll(&input, 1, 0))
			break;
		if (i % 500000 == 0)
			announce("busy");
	}
	close(fds[1]);
	pthread_join(partner, NULL);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "lock", lock },         { "queue", consume },
		{ "generate", generate }, { "relay", relay },
		{ "tcp", ask },           { "crowd", crowd },
		{ "sleep", doze },        { "join", join_then_reap },
		{ "straddle", straddle }, { "tick", tick },
		{ "ping", ping },         { 0 },
	};

	return run_scenario(scenarios, argv[1]);
}
