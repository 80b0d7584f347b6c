/* The events that come with a stack: samples, page faults and markers. */
#include "record/perf/perf_capture.h"

#include <asm/perf_regs.h>
#include <string.h>

#include "include/dwell/marker.h"
#include "record/tasks/procfs.h"

#define HEX_DIGITS 16

/* The order in which perf writes them. */
static const enum dw_register perf_registers[DW_REGISTER_COUNT] = {
	DW_RAX, DW_RBX, DW_RCX, DW_RDX, DW_RSI, DW_RDI, DW_RBP, DW_RSP, DW_RIP,
	DW_R8,  DW_R9,  DW_R10, DW_R11, DW_R12, DW_R13, DW_R14, DW_R15,
};

/* It ends after `abi` if that is none, and after `room_bytes` if that is 0. */
struct sample {
	uint64_t address, abi;
	uint64_t registers[DW_REGISTER_COUNT];
	uint64_t room_bytes;
	uint64_t stack[]; /* after the room, how many bytes of it were filled */
};

struct short_stack {
	struct dw_raw_stack raw;
	__u64 frames[2];
};

static bool is_in_kernel(const struct dw_perf_item *item)
{
	return (item->header->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
}

static struct short_stack take_stack(const struct dw_perf_capture *capture,
				     const struct dw_perf_thread *thread,
				     const struct dw_perf_item *item, uint64_t *sp)
{
	const struct sample *sample = item->rest;
	bool in_kernel = is_in_kernel(item);
	/* One frame without a name stands for the kernel's. */
	struct short_stack stack = { .raw.kernel_count = in_kernel };
	struct dw_copy_start start = { DW_LENT_COPY };

	if (sample->abi == PERF_SAMPLE_REGS_ABI_NONE || thread->is_in_exec)
		return stack;
	for (int i = 0; i < DW_REGISTER_COUNT; i++)
		start.registers[perf_registers[i]] = sample->registers[i];
	/* The instruction `syscall` leaves its return address there. */
	start.in_syscall = in_kernel && start.registers[DW_RCX] == start.registers[DW_PC];
	*sp = start.registers[DW_SP];
	if (sample->abi != PERF_SAMPLE_REGS_ABI_64) {
		stack.raw.end = DW_WALK_NO_RULE;
		stack.frames[stack.raw.user_count++] = start.registers[DW_PC];
		return stack;
	}
	stack.raw.end = DW_WALK_MISSED;
	stack.raw.copy = DW_LENT_COPY;
	dw_stack_copies_lend(capture->sink->copies, &start, 0, sample->stack,
			     sample->room_bytes ? sample->stack[sample->room_bytes / 8] : 0);
	return stack;
}

/* Faults */

#define SPARE_PATHS 4096

void dw_perf_trim_paths(struct dw_perf_capture *capture)
{
	if (capture->paths.by_id->len < 2 * capture->live_paths + SPARE_PATHS)
		return;

	g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
	g_autoptr(GList) threads = g_hash_table_get_values(capture->threads);
	struct dw_strings old = capture->paths;

	dw_strings_init(&capture->paths);
	for (const GList *link = threads; link; link = link->next) {
		const struct dw_perf_thread *thread = link->data;
		GArray *mappings = thread->process->memory.mappings;

		if (!g_hash_table_add(done, thread->process))
			continue;
		for (guint i = 0; i < mappings->len; i++) {
			struct dw_mapping *mapping = &g_array_index(mappings, struct dw_mapping, i);

			mapping->path = dw_strings_share(&capture->paths, mapping->path);
		}
	}
	dw_strings_clear(&old);
	capture->live_paths = capture->paths.by_id->len;
}

void dw_perf_note_memory(struct dw_perf_capture *capture, struct dw_perf_process *process,
			 const struct dw_mmap_record *mapping)
{
	if (!dw_perf_records(capture, DW_SOURCE_PAGE_FAULT))
		return;

	g_autofree char *path = g_strdup(mapping->path);

	dw_strip_deleted(path);
	dw_address_space_name(&process->memory, mapping->start,
			      mapping->start + mapping->size_bytes,
			      dw_strings_share(&capture->paths, path));
}

static void place_fault(const struct dw_perf_capture *capture, const struct dw_perf_thread *thread,
			uint64_t sp, struct dw_fault_record *fault)
{
	const struct dw_mapping *mapping =
		dw_address_space_find(&thread->process->memory, fault->address);

	if (!mapping)
		return;
	fault->mapping_start = mapping->start;
	if (g_str_equal(mapping->path, "[heap]"))
		fault->place = DW_FAULT_IN_HEAP;
	else if (g_str_equal(mapping->path, "[vdso]"))
		fault->place = DW_FAULT_IN_VDSO;
	else if (g_str_equal(mapping->path, "[stack]") ||
		 sp - mapping->start < mapping->end - mapping->start)
		fault->place = DW_FAULT_IN_STACK;
	else if (*mapping->path != '/' || g_str_equal(mapping->path, "//anon"))
		fault->place = DW_FAULT_IN_ANON;
	else
		fault->place = DW_FAULT_IN_FILE;
	if (fault->place == DW_FAULT_IN_FILE)
		fault->file =
			dw_file_names_add_text(capture->sink->files, DW_FILE_STORED, mapping->path);
}

static void send_fault(struct dw_perf_capture *capture, const struct dw_perf_thread *thread,
		       const struct dw_perf_item *item)
{
	uint64_t sp = 0;
	struct {
		struct dw_fault_record fault;
		struct short_stack stack;
	} record = {
		.fault.head = DW_PERF_HEAD(FAULT, thread, item->time_ns, record),
		.fault.address = ((const struct sample *)item->rest)->address,
		.stack = take_stack(capture, thread, item, &sp),
	};

	record.fault.flags = (item->kind == DW_TAP_MAJOR_FAULTS ? DW_FAULT_MAJOR : 0) |
			     (record.stack.raw.kernel_count ? DW_FAULT_IN_KERNEL : 0);
	place_fault(capture, thread, sp, &record.fault);
	dw_perf_send(capture, &record.fault.head, item->cpu);
}

void dw_perf_take_sample(struct dw_perf_capture *capture, struct dw_perf_thread *thread,
			 const struct dw_perf_item *item)
{
	uint64_t sp;

	if (item->time_ns < capture->start_ns)
		return;
	/* A program without a vDSO. */
	if (thread->is_in_exec && !is_in_kernel(item))
		dw_perf_end_exec(capture, thread, item->time_ns);
	thread->sampled_ns += item->kind == DW_TAP_TIMER ? capture->period_ns : 0;
	dw_perf_note_running(capture, thread, item);
	if (item->kind != DW_TAP_TIMER) {
		send_fault(capture, thread, item);
		return;
	}
	/* Its switches are missing, and this is all that we know of its time. */
	if (thread->state != DW_STATE_RUNNING)
		thread->cpu_ns += capture->period_ns;

	struct {
		struct dw_record head;
		struct short_stack stack;
	} record = { DW_PERF_HEAD(SAMPLE, thread, item->time_ns, record),
		     take_stack(capture, thread, item, &sp) };

	dw_perf_send(capture, &record.head, item->cpu);
}

/* Markers */

static bool parse_word(const char *digits, __u64 *word)
{
	for (int i = 0; i < HEX_DIGITS; i++) {
		if (!g_ascii_isxdigit(digits[i]))
			return false;
		*word = *word << 4 | (unsigned)g_ascii_xdigit_value(digits[i]);
	}
	return true;
}

/* See dwell_map_message_() in the header. */
static bool parse_marker(const char *path, struct dw_marker_record *marker)
{
	const char *text = path + strlen("/memfd:" DWELL_FILE_PREFIX_);
	size_t fixed_bytes = (size_t)(text - path) + 1 + (size_t)2 * HEX_DIGITS;
	size_t name_bytes = strlen(path) - fixed_bytes - strlen(" (deleted)");

	if (name_bytes > DWELL_NAME_MAX || !parse_word(text + 1, &marker->value) ||
	    !parse_word(text + 1 + HEX_DIGITS, &marker->address))
		return false;
	marker->kind = (__u32)(*text - '0');
	marker->name_bytes = (__u16)name_bytes;
	memcpy(marker->name, path + fixed_bytes, name_bytes);
	return true;
}

void dw_perf_take_marker(struct dw_perf_capture *capture, struct dw_perf_thread *thread,
			 const struct dw_mmap_record *mapping, uint32_t cpu)
{
	struct {
		struct dw_marker_record marker;
		struct short_stack room;
	} record = { .marker.head = DW_PERF_HEAD(MARKER, thread, mapping->head.time_ns, record) };
	struct dw_marker_record *marker = &record.marker;
	struct short_stack stack = { { .user_count = 1, .end = DW_WALK_UNREADABLE },
				     { mapping->file_offset / DW_PAGE_BYTES } };

	if (mapping->size_bytes == DWELL_LOSS_BYTES_ || !parse_marker(mapping->path, marker)) {
		dw_losses_add(capture->sink->losses, DW_EVENT_MARKER, 1, mapping->head.time_ns);
		thread->has_lost_marker = true;
		return;
	}
	if (marker->kind == DWELL_ALLOC_ || marker->kind == DWELL_FREE_) {
		/* Another recording may have asked for the heap. */
		if (!dw_perf_records(capture, DW_SOURCE_HEAP))
			return;
		marker->head.kind = marker->kind == DWELL_ALLOC_ ? DW_RECORD_CUSTOM_ALLOC
								 : DW_RECORD_CUSTOM_FREE;
	} else {
		marker->follows_loss = dw_perf_may_have_lost_marker(capture, thread);
		thread->has_lost_marker = false;
		thread->marker_ns = mapping->head.time_ns;
	}
	memcpy((char *)&record + dw_marker_record_bytes(marker->name_bytes), &stack, sizeof(stack));
	dw_perf_send(capture, &marker->head, cpu);
}
