/* Carries the heap library inside the program. LIBRARY is the path of its file. */
	.section .rodata
	.globl dw_heap_library, dw_heap_library_end
dw_heap_library:
	.incbin LIBRARY
dw_heap_library_end:

	.section .note.GNU-stack, "", @progbits
