/* What this user may do and watch. */
#pragma once

#include <linux/capability.h>

#include "base/error.h"

/* Whether it is in effect, and not merely within a user namespace. */
bool dw_has_capability(unsigned capability);

/* Fails if we run as another user or group than the one who started us. */
struct dw_error *dw_check_not_set_id(void);

bool dw_may_load_bpf(void);

/*
 * Both go by the kernel's rule for reading a process's memory map. Being able to load BPF programs
 * is not enough: the program file may have been given that for all its users.
 */
bool dw_may_watch_all(void);
struct dw_error *dw_check_may_watch(uint32_t pid);

/* Drops every capability, for good. Returns false with errno set. */
bool dw_drop_all_capabilities(void);

/*
 * In a child that is about to exec: gives up what a plain user was granted in order to record, and
 * restores the variables that the loader took from a program with file capabilities.
 */
void dw_shed_privileges(void);
