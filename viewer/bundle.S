/* Carries the page inside the program, as the strings of bundle.h. */
	.macro embed symbol, path
	.globl \symbol
\symbol:
#ifdef HAS_VIEWER
	.incbin "\path"
#endif
	.byte 0
	.endm

	.section .rodata
	embed dw_viewer_html, index.html
	embed dw_viewer_script, viewer.js
	embed dw_viewer_style, viewer.css

	.section .note.GNU-stack, "", @progbits
