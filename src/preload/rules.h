/* The compact rules of the addresses that this process's stacks have passed through. */
#pragma once

#include <string.h>

#include "preload/side_stack.h"
#include "unwind/rule.h"

#define DW_RULE_BUCKET_BITS 15

/* Threads share it without a lock: an entry that is half written fails its check. */
struct dw_rules {
	uint64_t salt; /* of every key; a new one voids all entries */
	struct dw_rule_entry {
		uint64_t rule, check; /* the rule's bits, and those xor the key */
	} buckets[1U << DW_RULE_BUCKET_BITS][2] __attribute__((aligned(64)));
};

#define DW_SCRAMBLER 0x9e3779b97f4a7c15

#define DW_PEEK(shared) __atomic_load_n(&(shared), __ATOMIC_RELAXED)

/* When code is unloaded. */
static inline void dw_rules_forget(struct dw_rules *rules)
{
	__atomic_add_fetch(&rules->salt, DW_SCRAMBLER, __ATOMIC_RELAXED);
}

static inline struct dw_rule_entry *dw_rules_bucket(struct dw_rules *rules, uint64_t pc)
{
	return rules->buckets[pc * DW_SCRAMBLER >> (64 - DW_RULE_BUCKET_BITS)];
}

struct dw_rule dw_rules_learn(struct dw_rules *rules, uint64_t salt, uint64_t pc,
			      struct dw_side_stack *side_stack);

static inline struct dw_rule dw_rules_find(struct dw_rules *rules, uint64_t salt, uint64_t pc,
					   struct dw_side_stack *side_stack)
{
	struct dw_rule_entry *bucket = dw_rules_bucket(rules, pc);

	for (int way = 0; way < 2; way++) {
		uint64_t bits = DW_PEEK(bucket[way].rule);
		struct dw_rule rule;

		memcpy(&rule, &bits, sizeof(rule));
		if ((DW_PEEK(bucket[way].check) ^ bits) == (pc ^ salt))
			return rule;
	}
	return dw_rules_learn(rules, salt, pc, side_stack);
}
