/* Tells the programs that use <dwell/marker.h> that someone records. */
#pragma once

#include "base/error.h"

/* It lasts until *fd is closed. */
struct dw_error *dw_beacon_light(unsigned sources, int *fd);

/* Has programs send their markers as mappings too, which is how perf events can see them. */
struct dw_error *dw_beacon_ask_for_mappings(int fd);
