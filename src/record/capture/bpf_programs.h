/* Sizes, loads and attaches the BPF programs that a recording needs. */
#pragma once

#include "record/capture/capture.h"

/* It uses the types of bpf/shared.h without including that. */
#include "bpf/dwell.skel.h"

/* The caller destroys *out, even if this fails. */
struct dw_error *dw_bpf_load(const struct dw_capture_options *options, struct dw_bpf **out);

/* Both add to `links` those that the skeleton does not hold. */
struct dw_error *dw_bpf_attach(struct dw_bpf *bpf, GPtrArray *links);
struct dw_error *dw_bpf_attach_to_cpu(const struct dw_bpf *bpf, uint32_t cpu,
				      uint64_t sample_period_ns, GPtrArray *links);

/* Adds how often the kernel has not run a hook because it was already running. */
void dw_bpf_count_skipped(const struct dw_bpf *bpf, uint64_t counts[DW_RECORD_KIND_COUNT]);
