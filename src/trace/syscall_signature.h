/* The arguments that each syscall takes. */
#pragma once

/*
 * A letter for each argument, or NULL for a call that we do not know.
 *
 *	i int		u unsigned	l signed long	x bits, in hexadecimal
 *	p pointer	s path		f descriptor	d the directory of the path after it
 *	o open flags	m file mode	P protection	M mmap flags	S signal
 *
 * Any other letter is an int, whose constants analysis/views/syscall_flags.c names.
 */
const char *dw_syscall_signature(const char *name);
