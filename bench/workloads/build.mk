# Compiles the C files beside it, ROUNDS times over. Usage: make -j4 -f build.mk ROUNDS=N
here := $(dir $(lastword $(MAKEFILE_LIST)))
sources := crowd.c foreign_profile.c gaps.c repeat.c stopwatch.c
jobs := $(foreach round,$(shell seq $(ROUNDS)),$(addprefix $(round)/,$(sources)))

.PHONY: all $(jobs)
all: $(jobs)
$(jobs):
	@CCACHE_DISABLE=1 gcc -O2 -D_GNU_SOURCE -pipe -c $(here)$(@F) -o /dev/null
