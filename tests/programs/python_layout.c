/* Prints where the headers of one CPython put what dwell reads, as src/python has it. */
#define Py_BUILD_CORE
#include <Python.h>
#include <internal/pycore_frame.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#endif

#define SHOW(name, value) printf(#name " %zu\n", (size_t)(value))

/* The first byte of a str's state, with only that field set. */
#define STATE_WITH(field) (*(unsigned char *)&(PyASCIIObject){ .state.field = 1 }.state)

#if PY_MINOR_VERSION >= 14
#define OWNED_BY_C FRAME_OWNED_BY_INTERPRETER
#elif PY_MINOR_VERSION >= 12
#define OWNED_BY_C FRAME_OWNED_BY_CSTACK
#else
#define OWNED_BY_C (FRAME_OWNED_BY_FRAME_OBJECT + 1)
#endif

static void show_constants(void)
{
	_Static_assert(offsetof(PyASCIIObject, length) == offsetof(PyVarObject, ob_size), "");

	SHOW(DW_PYTHON_OBJECT_REFERENCES, offsetof(PyObject, ob_refcnt));
	SHOW(DW_PYTHON_OBJECT_TYPE, offsetof(PyObject, ob_type));
	SHOW(DW_PYTHON_OBJECT_LENGTH, offsetof(PyVarObject, ob_size));
	SHOW(DW_PYTHON_BYTES_DATA, offsetof(PyBytesObject, ob_sval));
	SHOW(DW_PYTHON_STR_STATE, offsetof(PyASCIIObject, state));
	SHOW(DW_PYTHON_GIL_HOLDER, offsetof(struct _gil_runtime_state, last_holder));
	SHOW(DW_PYTHON_GIL_BYTES, sizeof(struct _gil_runtime_state));
	SHOW(DW_PYTHON_STR_WIDTH_SHIFT, __builtin_ctz(STATE_WITH(kind)));
	SHOW(DW_PYTHON_STR_IS_COMPACT, STATE_WITH(compact));
	SHOW(DW_PYTHON_STR_IS_ASCII, STATE_WITH(ascii));
	SHOW(DW_PYTHON_OWNED_BY_GENERATOR, FRAME_OWNED_BY_GENERATOR);
	SHOW(DW_PYTHON_OWNED_BY_C, OWNED_BY_C);
}

int main(void)
{
	printf("%d\n", PY_MINOR_VERSION);
	show_constants();
	SHOW(thread_next, offsetof(PyThreadState, next));
	SHOW(thread_interpreter, offsetof(PyThreadState, interp));
	SHOW(thread_id, offsetof(PyThreadState, thread_id));
	SHOW(frame_previous, offsetof(_PyInterpreterFrame, previous));
	SHOW(frame_owner, offsetof(_PyInterpreterFrame, owner));
	SHOW(code_first_line, offsetof(PyCodeObject, co_firstlineno));
	SHOW(code_file, offsetof(PyCodeObject, co_filename));
	SHOW(code_name, offsetof(PyCodeObject, co_qualname));
	SHOW(code_lines, offsetof(PyCodeObject, co_linetable));
	SHOW(code_prologue, offsetof(PyCodeObject, _co_firsttraceable));
	SHOW(code_instructions, offsetof(PyCodeObject, co_code_adaptive));
	SHOW(ascii_text, sizeof(PyASCIIObject));
	SHOW(other_text, sizeof(PyCompactUnicodeObject));
#if PY_MINOR_VERSION == 11
	SHOW(runtime_gil, offsetof(_PyRuntimeState, ceval.gil));
#elif PY_MINOR_VERSION == 12
	SHOW(interpreter_gil, offsetof(PyInterpreterState, ceval.gil));
#endif
#if PY_MINOR_VERSION <= 12
	SHOW(first_interpreter, offsetof(_PyRuntimeState, interpreters.head));
	SHOW(next_interpreter, offsetof(PyInterpreterState, next));
	SHOW(first_thread, offsetof(PyInterpreterState, threads.head));
	SHOW(thread_cframe, offsetof(PyThreadState, cframe));
	SHOW(cframe_frame, offsetof(_PyCFrame, current_frame));
	SHOW(cframe_previous, offsetof(_PyCFrame, previous));
	SHOW(frame_code, offsetof(_PyInterpreterFrame, f_code));
	SHOW(frame_instruction, offsetof(_PyInterpreterFrame, prev_instr));
#else
	SHOW(stated_gil, offsetof(_Py_DebugOffsets, interpreter_state.ceval_gil));
	SHOW(thread_frame, offsetof(PyThreadState, current_frame));
	SHOW(frame_code, offsetof(_PyInterpreterFrame, f_executable));
	SHOW(frame_instruction, offsetof(_PyInterpreterFrame, instr_ptr));
#endif
#if PY_MINOR_VERSION >= 12
	SHOW(code_version, offsetof(PyCodeObject, co_version));
#endif
#if PY_MINOR_VERSION >= 15
	SHOW(thread_base_frame, offsetof(PyThreadState, base_frame));
#endif
	return 0;
}
