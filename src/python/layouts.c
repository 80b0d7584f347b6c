/* From each version's headers; tests/programs/python_layout.c prints them. */
#include <string.h>

#include "python/layout.h"

/* clang-format off */
static const struct dw_python_layout layouts[DW_PYTHON_NEWEST + 1] = {
	[11] = {
		.first_interpreter = 40, .next_interpreter = 0, .first_thread = 16, .runtime_gil = 360,
		.thread_next = 8, .thread_interpreter = 16, .thread_id = 152,
		.thread_cframe = 56, .cframe_frame = 8, .cframe_previous = 16,
		.frame_code = 32, .frame_previous = 48, .frame_instruction = 56, .frame_owner = 69,
		.code_first_line = 72, .code_file = 112, .code_name = 128, .code_lines = 136,
		.code_prologue = 168, .code_instructions = 184, .ascii_text = 48, .other_text = 72,
	},
	[12] = {
		.first_interpreter = 40, .next_interpreter = 0, .first_thread = 72, .interpreter_gil = 384,
		.thread_next = 8, .thread_interpreter = 16, .thread_id = 136,
		.thread_cframe = 56, .cframe_frame = 0, .cframe_previous = 8,
		.frame_code = 0, .frame_previous = 8, .frame_instruction = 56, .frame_owner = 70,
		.code_version = 92, .code_first_line = 68, .code_file = 112, .code_name = 128, .code_lines = 136,
		.code_prologue = 176, .code_instructions = 192, .ascii_text = 40, .other_text = 56,
	},
	[13] = {
		.stated_gil = 112,
		.thread_next = 8, .thread_interpreter = 16, .thread_id = 152, .thread_frame = 72,
		.frame_code = 0, .frame_previous = 8, .frame_instruction = 56, .frame_owner = 70,
		.code_version = 92, .code_first_line = 68, .code_file = 112, .code_name = 128, .code_lines = 136,
		.code_prologue = 184, .code_instructions = 200, .ascii_text = 40, .other_text = 56,
	},
	[14] = {
		.stated_gil = 120,
		.thread_next = 8, .thread_interpreter = 16, .thread_id = 152, .thread_frame = 72,
		.frame_code = 0, .frame_previous = 8, .frame_instruction = 56, .frame_owner = 74,
		.code_version = 92, .code_first_line = 68, .code_file = 112, .code_name = 128, .code_lines = 136,
		.code_prologue = 192, .code_instructions = 208, .ascii_text = 40, .other_text = 56,
	},
	[15] = {
		.stated_gil = 120,
		.thread_next = 8, .thread_interpreter = 16, .thread_id = 176, .thread_frame = 72,
		.thread_base_frame = 80,
		.frame_code = 0, .frame_previous = 8, .frame_instruction = 56, .frame_owner = 74,
		.code_version = 92, .code_first_line = 68, .code_file = 112, .code_name = 128, .code_lines = 136,
		.code_prologue = 192, .code_instructions = 208, .ascii_text = 40, .other_text = 56,
	},
};
/* clang-format on */

static bool is_stated(const struct dw_python_statement *statement)
{
	return memcmp(statement->cookie, "xdebugpy", sizeof(statement->cookie)) == 0;
}

bool dw_python_is_free_threaded(const struct dw_python_statement *statement)
{
	return is_stated(statement) && statement->is_free_threaded;
}

bool dw_python_find_layout(__u64 version, const struct dw_python_statement *statement,
			   struct dw_python_layout *out)
{
	__u64 minor = version >> 16 & 0xff;

	if (version >> 24 != 3 || minor < DW_PYTHON_OLDEST || minor > DW_PYTHON_NEWEST ||
	    (version >> 4 & 0xf) < DW_PYTHON_RELEASE_CANDIDATE ||
	    dw_python_is_free_threaded(statement))
		return false;
	*out = layouts[minor];
	if (!out->stated_gil)
		return true;
	out->first_interpreter = (__u16)statement->first_interpreter;
	out->next_interpreter = (__u16)statement->next_interpreter;
	out->first_thread = (__u16)statement->first_thread;
	out->interpreter_gil = (__u16)((const __u64 *)statement)[out->stated_gil / sizeof(__u64)];
	return is_stated(statement);
}
