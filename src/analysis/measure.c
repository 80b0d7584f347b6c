#include "analysis/measure.h"

const struct dw_measure *const dw_measures[] = {
	&dw_measure_cpu,
	&dw_measure_samples,
	NULL,
};
