/* Drives the BPF programs, and reads the memory that they share with us. */
#include "record/capture/capture.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "record/capture/bpf_programs.h"
#include "record/capture/mmap_watch.h"
#include "record/capture/perf_events.h"
#include "record/capture/rescuer.h"
#include "trace/event.h"
#include "trace/model.h"

#define ITERATOR_READ_BYTES (64U << 10)

struct bpf_capture {
	struct dw_capture base;
	struct dw_bpf *bpf;
	GPtrArray *links;      /* those that the skeleton does not hold */
	GHashTable *cpu_links; /* CPU -> those of its perf events */
	uint64_t sample_period_ns, cpu_epoch;
	struct dw_status *status;
	struct dw_lanes lanes;
	struct dw_ring control_ring, copy_ring, alarm_ring;
	struct dw_mmap_watch *mmaps;
	struct dw_queue *queue;
	struct dw_rescuer *rescuer;
	bool is_polling;
	uint64_t drained_ns;
};

static size_t array_bytes(const struct bpf_map *map)
{
	return (size_t)bpf_map__max_entries(map) * bpf_map__value_size(map);
}

static struct dw_error *map_array(const struct bpf_map *map, void **out)
{
	void *memory = mmap(NULL, array_bytes(map), PROT_READ | PROT_WRITE, MAP_SHARED,
			    bpf_map__fd(map), 0);

	if (memory == MAP_FAILED)
		return dw_error_os(errno, "cannot map the BPF array %s", bpf_map__name(map));
	*out = memory;
	return NULL;
}

static struct dw_error *map_ring(const struct bpf_map *map, struct dw_ring *ring)
{
	return dw_ring_map(ring, bpf_map__fd(map), bpf_map__max_entries(map));
}

static void destroy_link(void *link)
{
	bpf_link__destroy(link);
}

/* Opens the CPU's perf events, in place of any that it had. */
static struct dw_error *watch_cpu(struct bpf_capture *capture, uint32_t cpu)
{
	GPtrArray *links = g_ptr_array_new_with_free_func(destroy_link);

	g_hash_table_insert(capture->cpu_links, GUINT_TO_POINTER(cpu), links);
	DW_TRY(dw_bpf_attach_to_cpu(capture->bpf, cpu, capture->sample_period_ns, links));
	return dw_mmap_watch_add(capture->mmaps, cpu);
}

/* Returns whether any CPU has come online, or back after a suspend, and so went unwatched. */
static bool watch_new_cpus(struct bpf_capture *capture)
{
	g_autoptr(GArray) cpus = NULL;
	bool has_new = false;
	uint64_t epoch = dw_cpu_epoch();

	if (epoch == capture->cpu_epoch)
		return false;
	capture->cpu_epoch = epoch;
	dw_error_free(dw_online_cpus(&cpus));
	for (guint i = 0; cpus && i < cpus->len; i++) {
		uint32_t cpu = g_array_index(cpus, uint32_t, i);

		if (dw_mmap_watch_sees(capture->mmaps, cpu))
			continue;
		/* It may have gone again. */
		dw_error_free(watch_cpu(capture, cpu));
		has_new = true;
	}
	return has_new;
}

static struct dw_error *start(struct bpf_capture *capture, const struct dw_capture_options *options)
{
	DW_TRY(dw_bpf_load(options, &capture->bpf));

	struct dw_bpf *bpf = capture->bpf;

	capture->lanes.layout = bpf->rodata->settings.lanes;
	capture->lanes.cpu_count = bpf_map__max_entries(bpf->maps.lanes);
	capture->status = &bpf->bss->status;
	capture->base.symbol_oracle =
		(struct dw_symbol_oracle){ bpf_program__fd(bpf->progs.name_address),
					   bpf->bss->symbol_text };
	capture->base.python = dw_python_programs_new(bpf->obj);
	capture->base.file_epoch = &capture->status->file_epoch;
	capture->base.code_tables_fd = bpf_map__fd(bpf->maps.code_tables);
	DW_TRY(map_array(bpf->maps.lanes, (void **)&capture->lanes.memory));
	DW_TRY(map_array(bpf->maps.rule_cache, (void **)&capture->base.rule_cache));
	DW_TRY(map_ring(bpf->maps.control_ring, &capture->control_ring));
	DW_TRY(map_ring(bpf->maps.copy_ring, &capture->copy_ring));
	DW_TRY(map_ring(bpf->maps.alarm_ring, &capture->alarm_ring));

	DW_TRY(dw_bpf_attach(bpf, capture->links));
	for (guint i = 0; i < options->cpus->len; i++)
		DW_TRY(watch_cpu(capture, g_array_index(options->cpus, uint32_t, i)));
	capture->queue = dw_queue_new(capture->lanes);
	return NULL;
}

static void close_capture(struct dw_capture *base)
{
	struct bpf_capture *capture = (void *)base;

	dw_python_programs_free(capture->base.python);
	dw_rescuer_stop(capture->rescuer);
	dw_queue_free(capture->queue);
	dw_mmap_watch_close(capture->mmaps);
	g_hash_table_unref(capture->cpu_links);
	g_ptr_array_unref(capture->links);
	dw_ring_unmap(&capture->control_ring);
	dw_ring_unmap(&capture->copy_ring);
	dw_ring_unmap(&capture->alarm_ring);
	if (capture->lanes.memory)
		munmap(capture->lanes.memory, array_bytes(capture->bpf->maps.lanes));
	if (capture->base.rule_cache)
		munmap(capture->base.rule_cache, array_bytes(capture->bpf->maps.rule_cache));
	dw_bpf__destroy(capture->bpf);
	g_free(capture);
}

/* Threads */

/* After the threads are chosen, or a program that records itself would have this one among them. */
static struct dw_error *start_rescuer(struct bpf_capture *capture)
{
	return capture->rescuer
		       ? NULL
		       : dw_rescuer_start(capture->queue, &capture->alarm_ring, &capture->rescuer);
}

static struct dw_error *follow_exec(struct dw_capture *base, uint32_t pid)
{
	struct bpf_capture *capture = (void *)base;

	capture->bpf->bss->command_pid = pid;
	return start_rescuer(capture);
}

static void queue_marker(struct dw_queue *queue, uint16_t kind)
{
	struct dw_record marker = { dw_now_ns(), .size_bytes = sizeof(marker), .kind = kind };

	dw_queue_add(queue, &marker);
}

static struct dw_error *run_iterator(struct bpf_link *link, struct dw_queue *queue)
{
	dw_autofd int fd = bpf_iter_create(bpf_link__fd(link));
	/* More than the kernel's buffer, which holds whole records: so every read does too. */
	g_autofree uint8_t *bytes = g_malloc(ITERATOR_READ_BYTES);
	ssize_t size;

	while ((size = read(fd, bytes, ITERATOR_READ_BYTES)) != 0) {
		if (size < 0 && errno != EAGAIN && errno != EINTR)
			return dw_error_os(errno, "cannot list the recorded threads");
		for (ssize_t at = 0; at < size;
		     at += ((struct dw_record *)(bytes + at))->size_bytes)
			dw_queue_add(queue, (struct dw_record *)(bytes + at));
	}
	return NULL;
}

static struct dw_error *list_threads(struct bpf_capture *capture)
{
	queue_marker(capture->queue, DW_RECORD_SNAPSHOT_BEGIN);
	DW_TRY(run_iterator(capture->bpf->links.take_snapshot, capture->queue));
	queue_marker(capture->queue, DW_RECORD_SNAPSHOT_END);
	return NULL;
}

static struct dw_error *list_states(struct bpf_capture *capture)
{
	struct bpf_link *link = capture->bpf->links.take_state_snapshot;

	return link ? run_iterator(link, capture->queue) : NULL;
}

static struct dw_error *snapshot(struct dw_capture *base, bool needs_states)
{
	struct bpf_capture *capture = (void *)base;

	DW_TRY(list_threads(capture));
	return needs_states ? list_states(capture) : NULL;
}

static struct dw_error *attach(struct dw_capture *base, const GArray *pids)
{
	struct bpf_capture *capture = (void *)base;
	int targets = bpf_map__fd(capture->bpf->maps.targets);
	uint32_t attached;

	for (guint i = 0; pids && i < pids->len; i++) {
		const uint32_t *pid = &g_array_index(pids, uint32_t, i);

		if (bpf_map_update_elem(targets, pid, pid, BPF_ANY) != 0)
			return dw_error_os(errno, "cannot attach to process %u", *pid);
	}
	capture->bpf->bss->is_scope_open = true;
	/* A thread that was not yet recorded may have started others behind the iterator's back. */
	do {
		attached = capture->status->attach_count;
		DW_TRY(list_threads(capture));
	} while (capture->status->attach_count != attached);

	/* The pids may be reused. */
	for (guint i = 0; pids && i < pids->len; i++)
		bpf_map_delete_elem(targets, &g_array_index(pids, uint32_t, i));
	DW_TRY(start_rescuer(capture));
	return list_states(capture);
}

/* Reading */

static void set_polling(struct dw_capture *base, bool is_polling)
{
	struct bpf_capture *capture = (void *)base;

	capture->is_polling = is_polling;
	dw_mmap_watch_mute(capture->mmaps, is_polling);
}

static uint64_t doze(struct dw_capture *base, struct pollfd fds[DW_CAPTURE_FDS])
{
	struct bpf_capture *capture = (void *)base;

	dw_rescuer_end_rush(capture->rescuer);
	fds[0] = (struct pollfd){ capture->control_ring.fd, POLLIN };
	fds[1] = (struct pollfd){ dw_mmap_watch_fd(capture->mmaps), POLLIN };
	__atomic_store_n(&capture->status->wake_for, capture->is_polling ? DW_URGENT : DW_NEWS,
			 __ATOMIC_SEQ_CST);
	return INT64_MAX;
}

struct control_reading {
	struct dw_queue *queue;
	struct dw_file_names *files;
};

static void take_control_record(void *context, const void *bytes, size_t size_bytes)
{
	const struct control_reading *reading = context;
	const struct dw_record *record = bytes;

	/* Anything shorter was only sent to wake us. */
	if (size_bytes < sizeof(*record))
		return;
	if (record->kind == DW_RECORD_FILE)
		dw_file_names_add(reading->files, bytes);
	else
		dw_queue_add(reading->queue, record);
}

static void begin_drain(struct dw_capture *base, const struct dw_capture_sink *sink,
			uint64_t now_ns)
{
	struct bpf_capture *capture = (void *)base;

	__atomic_store_n(&capture->status->wake_for, DW_READER_BUSY, __ATOMIC_SEQ_CST);
	dw_queue_begin_drain(capture->queue, now_ns);
	dw_losses_add(sink->losses, DW_EVENT_MAPPING,
		      dw_mmap_watch_collect(capture->mmaps, capture->queue), capture->drained_ns);
	dw_ring_drain(&capture->control_ring, take_control_record,
		      &(struct control_reading){ capture->queue, sink->files });
	base->news += dw_stack_copies_collect(sink->copies, &capture->copy_ring);
	dw_losses_poll_dropped(sink->losses, capture->status);
	capture->drained_ns = now_ns;
}

static void end_drain(struct dw_capture *base, const struct dw_capture_sink *sink)
{
	dw_queue_end_drain(((struct bpf_capture *)base)->queue, sink->visit, sink->context);
}

static void poll_losses(struct dw_capture *base, struct dw_losses *losses)
{
	struct bpf_capture *capture = (void *)base;
	uint64_t counts[DW_RECORD_KIND_COUNT] = { 0 };

	if (watch_new_cpus(capture)) {
		losses->affects_tasks = true;
		if (base->sources & (DW_SOURCE_SAMPLE | DW_SOURCE_PAGE_FAULT))
			losses->uncounted =
				"a CPU came online, or woke from a suspend: up to a second "
				"of its samples and page faults is missing";
	}
	dw_bpf_count_skipped(capture->bpf, counts);
	dw_losses_update_skipped(losses, counts);
}

static const struct dw_capture_driver driver = {
	.close = close_capture,
	.follow_exec = follow_exec,
	.attach = attach,
	.snapshot = snapshot,
	.set_polling = set_polling,
	.doze = doze,
	.begin_drain = begin_drain,
	.end_drain = end_drain,
	.poll_losses = poll_losses,
};

struct dw_error *dw_bpf_capture_open(const struct dw_capture_options *options,
				     struct dw_capture **out)
{
	struct bpf_capture *capture = g_new0(struct bpf_capture, 1);

	capture->base = (struct dw_capture){ &driver, options->sources };
	capture->links = g_ptr_array_new_with_free_func(destroy_link);
	capture->cpu_links =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
	capture->sample_period_ns = dw_sample_period_ns(options->sample_hz);
	capture->mmaps = dw_mmap_watch_new();

	struct dw_error *error = start(capture, options);

	if (error)
		close_capture(&capture->base);
	else
		*out = &capture->base;
	return error;
}
