#include "fleet/courier.h"

#include "base/thread.h"

/* One request at a time would not keep up with hundreds of series and a distant server. */
#define SENDER_COUNT 4
#define FIRST_PAUSE_US (500 * G_TIME_SPAN_MILLISECOND)
#define LONGEST_PAUSE_US (30 * G_TIME_SPAN_SECOND)
/* A profile is given up after failing this often, each time with others taken in between. */
#define MAX_STRIKES 10
#define QUIET_US G_TIME_SPAN_MINUTE

enum trouble {
	FAILURE,
	REFUSAL,
	DISK,
	TROUBLE_COUNT
};

struct dw_courier {
	struct dw_endpoint *endpoint;
	dw_log_writer *log;
	GThread *senders[SENDER_COUNT];

	GMutex lock; /* for all that follows */
	GCond changed;
	struct dw_spool *spool;
	struct dw_deliveries deliveries;
	unsigned under_way;
	uint64_t failures;
	int64_t pause_us; /* 0 while the server takes what it is sent */
	int64_t resume_us;
	int64_t quiet_until_us[TROUBLE_COUNT];
	bool owes_good_news, is_stopping;
};

/* Each kind of trouble is logged once a minute at most. Returns whether this was. */
static bool complain(struct dw_courier *courier, enum trouble trouble, const struct dw_error *error)
{
	static const char *const openings[] = {
		[FAILURE] = "cannot push, so profiles wait in the spool: ",
		[REFUSAL] = "a profile was refused: ",
		[DISK] = "profiles wait in memory, and will not outlast the agent: ",
	};
	int64_t now_us = g_get_monotonic_time();

	if (now_us < courier->quiet_until_us[trouble] || courier->is_stopping)
		return false;

	g_autofree char *line = g_strconcat(openings[trouble], error->message, NULL);

	courier->quiet_until_us[trouble] = now_us + QUIET_US;
	courier->log(line);
	return true;
}

/* The pause varies, so that a fleet does not come back all at once. */
static void back_off(struct dw_courier *courier, uint64_t at_least_ns)
{
	int64_t now_us = g_get_monotonic_time();

	/* Requests that were under way together count as one failure. */
	if (now_us >= courier->resume_us) {
		courier->pause_us = CLAMP(2 * courier->pause_us, FIRST_PAUSE_US, LONGEST_PAUSE_US);
		courier->resume_us = now_us + g_random_int_range((int)courier->pause_us / 2,
								 (int)courier->pause_us);
	}
	courier->resume_us = MAX(courier->resume_us, now_us + (int64_t)at_least_ns / 1000);
	courier->failures++;
}

static bool has_struck_out(const struct dw_courier *courier, struct dw_parcel *parcel)
{
	parcel->strikes += parcel->sent_at_failure != courier->deliveries.sent;
	parcel->sent_at_failure = courier->deliveries.sent;
	return parcel->strikes >= MAX_STRIKES;
}

static void settle(struct dw_courier *courier, struct dw_parcel *parcel, struct dw_receipt answer)
{
	g_autoptr(dw_error) error = answer.error;

	if (answer.verdict == DW_PUSH_FAILED && !has_struck_out(courier, parcel)) {
		back_off(courier, answer.retry_after_ns);
		courier->owes_good_news |= complain(courier, FAILURE, error);
		dw_spool_put_back(courier->spool, parcel);
		return;
	}
	dw_spool_remove(courier->spool, parcel);
	courier->pause_us = 0;
	if (error) {
		courier->deliveries.refused++;
		complain(courier, REFUSAL, error);
		return;
	}
	courier->deliveries.sent++;
	if (courier->owes_good_news)
		courier->log("the server takes profiles again");
	courier->owes_good_news = false;
}

/* After a failure, one request at a time tries the server. NULL means stop. */
static struct dw_parcel *await_parcel(struct dw_courier *courier)
{
	while (!courier->is_stopping) {
		struct dw_parcel *parcel = NULL;

		if (g_get_monotonic_time() < courier->resume_us)
			g_cond_wait_until(&courier->changed, &courier->lock, courier->resume_us);
		else if (!(courier->pause_us && courier->under_way) &&
			 (parcel = dw_spool_take(courier->spool)))
			return parcel;
		else
			g_cond_wait(&courier->changed, &courier->lock);
	}
	return NULL;
}

static void *send_parcels(void *context)
{
	struct dw_courier *courier = context;
	struct dw_connection *connection = dw_connection_new(courier->endpoint);

	g_mutex_lock(&courier->lock);
	for (struct dw_parcel *parcel; (parcel = await_parcel(courier));) {
		courier->under_way++;
		g_mutex_unlock(&courier->lock);

		g_autoptr(GBytes) request = dw_spool_read(courier->spool, parcel);
		struct dw_receipt answer = request ? dw_connection_push(connection, request)
						   : (struct dw_receipt){ 0 };

		g_mutex_lock(&courier->lock);
		courier->under_way--;
		if (request) {
			settle(courier, parcel, answer);
		} else {
			courier->deliveries.damaged++;
			dw_spool_remove(courier->spool, parcel);
		}
		g_cond_broadcast(&courier->changed);
	}
	g_mutex_unlock(&courier->lock);
	dw_connection_free(connection);
	return NULL;
}

struct dw_error *dw_courier_start(struct dw_endpoint *endpoint, struct dw_spool *spool,
				  dw_log_writer *log, struct dw_courier **out)
{
	struct dw_courier *courier = g_new(struct dw_courier, 1);
	struct dw_error *error = NULL;

	*courier = (struct dw_courier){ endpoint, log, .spool = spool };
	g_mutex_init(&courier->lock);
	g_cond_init(&courier->changed);
	for (unsigned i = 0; i < SENDER_COUNT && !error; i++)
		error = dw_thread_start("dwell push", send_parcels, courier, &courier->senders[i]);
	if (error)
		dw_courier_stop(courier, 0);
	else
		*out = courier;
	return error;
}

void dw_courier_add(struct dw_courier *courier, GBytes *request)
{
	g_mutex_lock(&courier->lock);

	g_autoptr(dw_error) error = dw_spool_add(courier->spool, request);

	if (error)
		complain(courier, DISK, error);
	g_cond_broadcast(&courier->changed);
	g_mutex_unlock(&courier->lock);
}

struct dw_deliveries dw_courier_deliveries(struct dw_courier *courier)
{
	g_mutex_lock(&courier->lock);

	struct dw_deliveries deliveries = courier->deliveries;

	deliveries.waiting = dw_spool_counts(courier->spool).held;
	deliveries.overflowed = dw_spool_counts(courier->spool).overflowed;
	g_mutex_unlock(&courier->lock);
	return deliveries;
}

struct dw_deliveries dw_courier_stop(struct dw_courier *courier, uint64_t grace_ns)
{
	int64_t deadline_us = g_get_monotonic_time() + (int64_t)grace_ns / 1000;

	g_mutex_lock(&courier->lock);
	courier->resume_us = 0;
	g_cond_broadcast(&courier->changed);
	for (uint64_t failures = courier->failures;
	     dw_spool_counts(courier->spool).held && courier->failures == failures;) {
		if (!g_cond_wait_until(&courier->changed, &courier->lock, deadline_us))
			break;
	}
	courier->is_stopping = true;
	g_cond_broadcast(&courier->changed);
	/* One that is cut off may have arrived, and would then be sent twice. */
	while (courier->under_way &&
	       g_cond_wait_until(&courier->changed, &courier->lock, deadline_us))
		continue;
	g_mutex_unlock(&courier->lock);

	dw_endpoint_abort(courier->endpoint);
	for (unsigned i = 0; i < SENDER_COUNT; i++)
		g_clear_pointer(&courier->senders[i], g_thread_join);

	struct dw_deliveries deliveries = dw_courier_deliveries(courier);

	g_mutex_clear(&courier->lock);
	g_cond_clear(&courier->changed);
	g_free(courier);
	return deliveries;
}
