/* What `dwell info` prints. */
#pragma once

#include <stdio.h>

#include "analysis/inventory.h"

void dw_inventory_write_json(const struct dw_inventory *inventory, const struct dw_scan *scan,
			     FILE *stream);

/* All but the threads, in words, as a table of topics. */
struct dw_table *dw_inventory_describe(const struct dw_inventory *inventory,
				       const struct dw_scan *scan);
