/* Teaches the kernel's unwinder the rules and mappings that it was found to lack. */
#pragma once

#include "record/tasks/address_space.h"

/* Taught together, since compiling a page costs less than one more miss would. */
#define DW_LESSON_PAGES 32

struct dw_teacher {
	struct dw_rule_cache *cache;
	int tables_fd;
	bool is_taken[DW_CACHE_PAGES / DW_LESSON_PAGES]; /* by a file, for each lesson's pages */
	uint32_t used_rules;
	/* A search of the cache misses the CPU's at each step. */
	struct dw_recent_rule {
		uint64_t place; /* the page in the cache, and the offset in that; or 0 */
		struct dw_rule rule;
	} recent_rules[4096];
	uint64_t resume_ns;     /* after the cache was emptied */
	uint32_t last_revision; /* numbers both mappings and code tables, to compare their age */
};

/* `frames` is a stack that the kernel could not finish at `missed_ns`, with that code table. */
void dw_teach(struct dw_teacher *teacher, struct dw_address_space *space, const uint64_t *frames,
	      uint32_t frame_count, uint32_t table_revision, uint64_t missed_ns);

/* What the kernel can be told about `address`: DW_RULE_RICH unless that has been compiled. */
struct dw_rule dw_teacher_rule(struct dw_teacher *teacher, const struct dw_address_space *space,
			       uint64_t address);

/* Gives the kernel the space's code table now, rather than at its next miss. */
void dw_teacher_publish(struct dw_teacher *teacher, struct dw_address_space *space);

/* Takes away the space's code table, when it is stale or no longer needed. */
void dw_teacher_forget(struct dw_teacher *teacher, struct dw_address_space *space);

/* Frees the pages of a file that no process maps. */
void dw_teacher_release(struct dw_teacher *teacher, const struct dw_mapped_file *file);
