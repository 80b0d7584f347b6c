/* The source `sample`. */
#include "record/sources/source.h"

static void take_sample(void *state, struct dw_live_thread *thread, const struct dw_record *record,
			struct dw_moment moment)
{
	const struct dw_services *services = ((struct dw_source_state *)state)->services;
	struct dw_event event =
		dw_stack_event(services, thread, DW_EVENT_SAMPLE, moment, record, sizeof(*record));

	event.stack = dw_kernel_frames_push(services->kernel, services->writer, event.stack,
					    dw_kernel_stack_of((const void *)(record + 1), true));
	event.sample.period_ns = dw_sample_period_ns(services->sample_hz);
	dw_writer_add_event(services->writer, &event);
}

const struct dw_source_driver dw_sample_driver = {
	DW_SOURCE_SAMPLE,
	DW_KIND(SAMPLE),
	sizeof(struct dw_source_state),
	.take = take_sample,
};
