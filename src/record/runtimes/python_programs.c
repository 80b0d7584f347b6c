#include "record/runtimes/python_programs.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/thread.h"
#include "bpf/python.skel.h"
#include "bpf/shared.h"
#include "record/resources.h"

/* The timer's program is ready in a fifth of the time of the rest, which need the kernel's BTF. */
enum stage {
	TIMER,
	OTHERS,
	STAGE_COUNT
};

struct dw_python_programs {
	const struct bpf_object *hooks;
	bool has_begun;
	GThread *loader;

	/* The loader's, until it sets one of the last two. */
	struct dw_python_bpf *stages[STAGE_COUNT];
	struct dw_ring ring;
	int has_ring;
	struct dw_error *error;
};

struct dw_python_programs *dw_python_programs_new(const struct bpf_object *hooks)
{
	struct dw_python_programs *programs = g_new0(struct dw_python_programs, 1);

	programs->hooks = hooks;
	return programs;
}

void dw_python_programs_free(struct dw_python_programs *programs)
{
	if (!programs)
		return;
	dw_python_programs_await(programs);
	dw_ring_unmap(&programs->ring);
	for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
		dw_python_bpf__destroy(programs->stages[stage]);
	dw_error_free(programs->error);
	g_free(programs);
}

static struct dw_error *refusal(void)
{
	return dw_error_hint(dw_error_os(errno, "cannot load the BPF programs that read them"),
			     "set DWELL_DEBUG=1 to see the kernel's reasons");
}

static struct dw_error *share_maps(struct bpf_object *object, const struct bpf_object *owner)
{
	for (struct bpf_map *map = NULL; (map = bpf_object__next_map(object, map));) {
		const struct bpf_map *owned =
			bpf_object__find_map_by_name(owner, bpf_map__name(map));

		if (owned && bpf_map__reuse_fd(map, bpf_map__fd(owned)) != 0)
			return refusal();
	}
	return NULL;
}

static void choose_programs(struct dw_python_bpf *bpf, const struct bpf_object *hooks,
			    enum stage stage)
{
	for (struct bpf_program *each = NULL; (each = bpf_object__next_program(bpf->obj, each));) {
		const struct bpf_program *hook =
			bpf_object__find_program_by_name(hooks, bpf_program__name(each));

		bpf_program__set_autoload(each, bpf_program__autoload(hook) &&
							(each == bpf->progs.on_timer) ==
								(stage == TIMER));
	}
}

static struct dw_error *fill_slots(const struct bpf_object *object, const struct bpf_object *hooks)
{
	for (struct bpf_program *each = NULL; (each = bpf_object__next_program(object, each));) {
		g_autofree char *name = g_strconcat(bpf_program__name(each), "_python", NULL);
		int slot = bpf_object__find_map_fd_by_name(hooks, name);
		int fd = bpf_program__fd(each), key = 0;

		if (fd >= 0 && bpf_map_update_elem(slot, &key, &fd, BPF_ANY) != 0)
			return refusal();
	}
	return NULL;
}

static struct dw_error *load_stage(struct dw_python_programs *programs, enum stage stage)
{
	struct dw_python_bpf *bpf = programs->stages[stage] = dw_python_bpf__open();

	if (!bpf)
		return refusal();
	DW_TRY(share_maps(bpf->obj,
			  stage == TIMER ? programs->hooks : programs->stages[TIMER]->obj));
	choose_programs(bpf, programs->hooks, stage);
	if (dw_python_bpf__load(bpf) != 0)
		return refusal();
	if (stage == TIMER) {
		DW_TRY(dw_ring_map(&programs->ring, bpf_map__fd(bpf->maps.descriptions),
				   DW_PYTHON_RING_BYTES));
		g_atomic_int_set(&programs->has_ring, true);
	}
	return fill_slots(bpf->obj, programs->hooks);
}

static void *load(void *context)
{
	struct dw_python_programs *programs = context;

	dw_favour_this_thread();
	g_atomic_pointer_set(&programs->error,
			     load_stage(programs, TIMER) ?: load_stage(programs, OTHERS));
	return NULL;
}

void dw_python_programs_load(struct dw_python_programs *programs)
{
	if (programs->has_begun)
		return;
	programs->has_begun = true;

	struct dw_error *error = dw_thread_start("dwell-python", load, programs, &programs->loader);

	if (error)
		programs->error = error;
}

void dw_python_programs_await(struct dw_python_programs *programs)
{
	g_clear_pointer(&programs->loader, g_thread_join);
}

const struct dw_error *dw_python_programs_error(const struct dw_python_programs *programs)
{
	return g_atomic_pointer_get((struct dw_error **)&programs->error);
}

void dw_python_programs_drain(struct dw_python_programs *programs, dw_ring_visitor *visit,
			      void *context)
{
	if (g_atomic_int_get(&programs->has_ring))
		dw_ring_drain(&programs->ring, visit, context);
}

void dw_python_programs_forget(struct dw_python_programs *programs)
{
	struct dw_python_bpf *const *bpf = &programs->stages[TIMER];

	if (g_atomic_int_get(&programs->has_ring))
		memset((*bpf)->bss->described, 0, sizeof((*bpf)->bss->described));
}
