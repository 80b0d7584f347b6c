#include "formats/export.h"

const struct dw_export_format *const dw_export_formats[] = {
	&dw_export_folded,
	&dw_export_svg,
	&dw_export_pprof,
	NULL,
};
