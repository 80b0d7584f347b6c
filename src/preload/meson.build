# The library runs inside recorded programs: it is never sanitized, and from the other libraries it
# takes only types and macros.
headers_only = []
foreach library : libraries
  headers_only += library.partial_dependency(compile_args: true, includes: true)
endforeach

heap_library = shared_library('dwell-heap',
  files(
    '../base/cursor.c',
    '../python/layouts.c',
    '../unwind/cfi_rows.c',
    '../unwind/compile.c',
    '../unwind/entries.c',
    '../unwind/expression.c',
    '../unwind/stubs.c',
    '../unwind/walk.c',
    'asan.c',
    'channel.c',
    'clock.c',
    'exec.c',
    'hooks.c',
    'loaded_image.c',
    'operators.c',
    'program.c',
    'python.c',
    'rules.c',
    'side_stack.c',
    'stack_reader.c',
    'strings.c',
    'tracker.c',
    'tree.c',
    'unwinder.c',
  ),
  include_directories: includes,
  dependencies: headers_only,
  gnu_symbol_visibility: 'hidden',
  # A vector load of words just stored waits for all earlier stores, those to the ring included.
  c_args: ['-fasynchronous-unwind-tables', '-fno-plt', '-fno-tree-vectorize', '-mprfchw',
    # Sanitizers follow frame pointers through the hooks.
    '-fno-omit-frame-pointer',
    # musl has no checked functions, and execve's environment may be null whatever glibc declares.
    '-U_FORTIFY_SOURCE', '-fno-delete-null-pointer-checks'],
  link_args: [
    # Lazy binding would take kilobytes of the program's stack.
    '-Wl,-z,now',
    '-Wl,--strip-debug',
    # Without a libc here, no symbol has a version, and the program's libc will do, whichever it is.
    '-nostdlib',
    # Before glibc 2.34, dlsym is there. An auxiliary library may be missing.
    '-Wl,--auxiliary=libdl.so.2',
  ],
  override_options: ['b_sanitize=none', 'b_coverage=false', 'b_lundef=false', 'optimization=2'],
)

library_sources += custom_target('embedded heap library',
  input: ['embed.S', heap_library],
  output: 'embedded.o',
  command: [cc.cmd_array(), '-c', '-DLIBRARY="@INPUT1@"', '@INPUT0@', '-o', '@OUTPUT@'],
)
