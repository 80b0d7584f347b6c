/* The excerpt of the kernel's types keeps every layout that the programs can ask about. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <bpf/btf.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "record/capture/kernel_types.h"

static struct btf *made_up_kernel(void)
{
	struct btf *types = btf__new_empty();
	int far = btf__add_struct(types, "far", 0);
	int number = btf__add_int(types, "int", 4, BTF_INT_SIGNED);
	int numbers = btf__add_array(types, number, number, 3);
	int inner = btf__add_struct(types, "inner", 16);

	btf__add_field(types, "flag", number, 5, 1);
	btf__add_field(types, "numbers", numbers, 32, 0);

	int alias = btf__add_const(types, btf__add_typedef(types, "inner_t", inner));
	int pointer = btf__add_ptr(types, far);

	btf__add_struct(types, "outer", 24);
	btf__add_field(types, "far", pointer, 0, 0);
	btf__add_field(types, "inner", alias, 64, 0);
	/* Two files of a kernel can each have a type of one name. */
	btf__add_struct(types, "outer", 0);
	return types;
}

static struct btf *excerpt_for(const char *name)
{
	struct btf *kernel = made_up_kernel(), *ours = btf__new_empty();
	dw_autofd int fd = memfd_create("types", MFD_CLOEXEC);
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);

	btf__add_struct(ours, name, 0);
	assert_true(dw_kernel_types_write(kernel, ours, fd));
	btf__free(kernel);
	btf__free(ours);
	return btf__parse_raw(path);
}

static const struct btf_type *type_of_member(const struct btf *types, const struct btf_type *type,
					     int member)
{
	return btf__type_by_id(types, btf__resolve_type(types, btf_members(type)[member].type));
}

static void keeps_what_lies_inside_and_no_more(void **state)
{
	struct btf *types = excerpt_for("outer___older");
	const struct btf_type *outer = btf__type_by_id(types, 1);
	const struct btf_type *inner = type_of_member(types, outer, 1);

	assert_string_equal(btf__name_by_offset(types, outer->name_off), "outer");
	assert_int_equal(btf__type_by_id(types, 2)->name_off, outer->name_off);
	assert_true(btf_is_ptr(type_of_member(types, outer, 0)));
	assert_true(btf__find_by_name(types, "far") < 0);
	assert_int_equal(btf_member_bit_offset(outer, 1), 64);
	assert_string_equal(btf__name_by_offset(types, inner->name_off), "inner");
	assert_int_equal(btf_member_bit_offset(inner, 0), 5);
	assert_int_equal(btf_member_bitfield_size(inner, 0), 1);
	assert_int_equal(btf__resolve_size(types, btf_members(inner)[1].type), 12);
	btf__free(types);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(keeps_what_lies_inside_and_no_more) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
