#include "record/capture.h"

struct dw_error *dw_capture_open(const struct dw_capture_options *options, struct dw_capture **out)
{
	return dw_bpf_capture_open(options, out);
}

void dw_capture_close(struct dw_capture *capture)
{
	if (capture)
		capture->driver->close(capture);
}
