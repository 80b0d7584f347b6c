# The library runs inside recorded programs: it links libc alone, and is never sanitized. From the
# other libraries it takes only types and macros.
headers_only = []
foreach library : libraries
  headers_only += library.partial_dependency(compile_args: true, includes: true)
endforeach

heap_library = shared_library('dwell-heap',
  files(
    '../base/cursor.c',
    '../unwind/cfi_rows.c',
    '../unwind/compile.c',
    '../unwind/entries.c',
    '../unwind/expression.c',
    '../unwind/stubs.c',
    '../unwind/walk.c',
    'channel.c',
    'clock.c',
    'hooks.c',
    'loaded_image.c',
    'operators.c',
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
  c_args: ['-fasynchronous-unwind-tables', '-fno-plt', '-fno-tree-vectorize', '-mprfchw'],
  # Lazy binding would take kilobytes of the program's stack.
  link_args: ['-Wl,-z,now', '-Wl,--strip-debug'],
  override_options: ['b_sanitize=none', 'b_coverage=false', 'optimization=2'],
)

library_sources += custom_target('embedded heap library',
  input: ['embed.S', heap_library],
  output: 'embedded.o',
  command: [cc.cmd_array(), '-c', '-DLIBRARY="@INPUT1@"', '@INPUT0@', '-o', '@OUTPUT@'],
)
