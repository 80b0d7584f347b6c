# Turns the kernel's "#define __NR_read 0" into "SYSCALL(read, 0)".
s/^#define __NR_\([a-z0-9_]*\) \([0-9]*\)$/SYSCALL(\1, \2)/p
