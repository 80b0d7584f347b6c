#include "formats/export.h"

const struct dw_export_format *const dw_export_formats[] = {
	&dw_export_folded,
	&dw_export_svg,
	&dw_export_pprof,
	&dw_export_firefox,
	&dw_export_perfetto,
	&dw_export_speedscope,
	&dw_export_callgrind,
	&dw_export_perfcore, //
	NULL,
};
