#include "symbols/namer.h"

#include <fcntl.h>

#include "base/cleanup.h"
#include "base/thread.h"
#include "symbols/binary.h"

/* Small enough that a new module's symbols are read soon, before its file can be overwritten. */
#define BATCH_REQUESTS 256

struct module {
	int fd;
	char *path;
	struct stat status;
	bool has_requests;
	struct dw_debug_search *search; /* of its container, if it is in one */
	struct dw_binary *binary;       /* the thread's alone; NULL if the file is not usable */
};

struct request {
	struct module *module;
	struct dw_location location;
};

/* Loads a module or answers requests; with neither, it stops the thread. */
struct job {
	struct module *load;
	GPtrArray *dropped; /* modules, which go with the answers since those point into them */
	GArray *requests;
	GArray *names; /* those of all the requests, in order */
};

struct dw_namer {
	GHashTable *modules; /* by id */
	struct job *batch;   /* not yet handed over */
	uint64_t batches_sent, batches_answered;
	GAsyncQueue *jobs, *answers;
	GThread *thread;
	struct dw_debug_search *search; /* the thread's alone */
};

static void module_free(void *data)
{
	struct module *module = data;

	dw_binary_free(module->binary);
	dw_debug_search_free(module->search);
	dw_fd_drop(&module->fd);
	g_free(module->path);
	g_free(module);
}

static void job_free(void *data)
{
	struct job *job = data;

	if (job && job->requests) {
		g_array_unref(job->requests);
		g_array_unref(job->names);
		g_ptr_array_unref(job->dropped);
	}
	g_free(job);
}

static void load_module(struct dw_namer *namer, struct module *module)
{
	struct dw_elf *file = dw_elf_borrow(module->fd, module->path, &module->status);

	if (file)
		module->binary = dw_binary_new(file, module->path, file->build_id,
					       module->search ?: namer->search);
}

static void answer_requests(struct job *job)
{
	for (unsigned i = 0; i < job->requests->len; i++) {
		struct request *request = &g_array_index(job->requests, struct request, i);

		if (request->module && request->module->binary)
			dw_binary_locate(request->module->binary, &request->location, job->names);
	}
}

static void *run_jobs(void *context)
{
	struct dw_namer *namer = context;

	for (;;) {
		struct job *job = g_async_queue_pop(namer->jobs);
		struct module *module = job->load;

		if (job->requests) {
			answer_requests(job);
			g_async_queue_push(namer->answers, job);
			continue;
		}
		job_free(job);
		if (!module)
			return NULL;
		load_module(namer, module);
	}
}

struct dw_error *dw_namer_new(struct dw_namer **out)
{
	struct dw_namer *namer = g_new0(struct dw_namer, 1);

	namer->modules = g_hash_table_new_full(NULL, NULL, NULL, module_free);
	namer->search = dw_debug_search_new(NULL, NULL);
	namer->jobs = g_async_queue_new_full(job_free);
	namer->answers = g_async_queue_new_full(job_free);

	/* At once, before the recorded program can use up the threads that we are allowed. */
	struct dw_error *error = dw_thread_start("dwell-names", run_jobs, namer, &namer->thread);

	if (error)
		dw_namer_free(namer);
	else
		*out = namer;
	return error;
}

void dw_namer_free(struct dw_namer *namer)
{
	if (!namer)
		return;
	if (namer->thread) {
		g_async_queue_push_front(namer->jobs, g_new0(struct job, 1));
		g_thread_join(namer->thread);
	}
	job_free(namer->batch);
	g_async_queue_unref(namer->jobs);
	g_async_queue_unref(namer->answers);
	g_hash_table_unref(namer->modules);
	dw_debug_search_free(namer->search);
	g_free(namer);
}

void dw_namer_add_module(struct dw_namer *namer, uint32_t module, int fd, const char *path,
			 const char *root)
{
	struct stat status;

	if (g_hash_table_contains(namer->modules, GUINT_TO_POINTER(module)) ||
	    fstat(fd, &status) != 0)
		return;

	struct job *job = g_new0(struct job, 1);

	job->load = g_new(struct module, 1);
	*job->load = (struct module){ fcntl(fd, F_DUPFD_CLOEXEC, 0), g_strdup(path), status };
	if (root)
		job->load->search = dw_debug_search_new_in(root);
	g_hash_table_insert(namer->modules, GUINT_TO_POINTER(module), job->load);
	g_async_queue_push_front(namer->jobs, job);
}

static void hand_over_batch(struct dw_namer *namer)
{
	if (!namer->batch)
		return;
	g_async_queue_push(namer->jobs, g_steal_pointer(&namer->batch));
	namer->batches_sent++;
}

static struct job *open_batch(struct dw_namer *namer)
{
	if (!namer->batch) {
		namer->batch = g_new0(struct job, 1);
		namer->batch->requests = g_array_new(false, false, sizeof(struct request));
		namer->batch->names = g_array_new(false, false, sizeof(struct dw_name));
		namer->batch->dropped = g_ptr_array_new_with_free_func(module_free);
	}
	return namer->batch;
}

void dw_namer_drop_module(struct dw_namer *namer, uint32_t module)
{
	void *dropped;

	if (g_hash_table_steal_extended(namer->modules, GUINT_TO_POINTER(module), NULL, &dropped))
		g_ptr_array_add(open_batch(namer)->dropped, dropped);
}

void dw_namer_request(struct dw_namer *namer, struct dw_frame frame, uint64_t function_start)
{
	struct request request = {
		.module = g_hash_table_lookup(namer->modules, GUINT_TO_POINTER(frame.module)),
		.location = { .frame = frame, .function_start = function_start },
	};

	g_array_append_val(open_batch(namer)->requests, request);
	/* A module's first answer is by far the slowest, so it is begun at once. */
	if (namer->batch->requests->len == BATCH_REQUESTS ||
	    (request.module && !request.module->has_requests))
		hand_over_batch(namer);
	if (request.module)
		request.module->has_requests = true;
}

static void deliver(const struct job *job, dw_location_sink *sink, void *context)
{
	for (unsigned i = 0, name = 0; i < job->requests->len; i++) {
		struct dw_location location =
			g_array_index(job->requests, struct request, i).location;

		if (location.name_count)
			location.names = &g_array_index(job->names, struct dw_name, name);
		name += location.name_count;
		sink(context, &location);
	}
}

void dw_namer_collect(struct dw_namer *namer, bool wait, dw_location_sink *sink, void *context)
{
	hand_over_batch(namer);
	while (namer->batches_answered < namer->batches_sent) {
		struct job *job = wait ? g_async_queue_pop(namer->answers)
				       : g_async_queue_try_pop(namer->answers);

		if (!job)
			return;
		namer->batches_answered++;
		deliver(job, sink, context);
		job_free(job);
	}
}

uint64_t dw_namer_ticket(struct dw_namer *namer)
{
	hand_over_batch(namer);
	return namer->batches_sent;
}

bool dw_namer_has_answered(const struct dw_namer *namer, uint64_t ticket)
{
	return namer->batches_answered >= ticket;
}
