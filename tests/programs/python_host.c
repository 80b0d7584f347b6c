/* Python from its shared library. Using PyCode_Type moves that variable into this program. */
#include <Python.h>

int main(int argc, char **argv)
{
	return PyCode_Type.tp_name ? Py_BytesMain(argc, argv) : 1;
}
