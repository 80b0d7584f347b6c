library_sources += files(
  'binary.c',
  'debug_image.c',
  'debug_search.c',
  'debuginfod.c',
  'die_name.c',
  'disassembler.c',
  'dwarf_names.c',
  'go_names.c',
  'namer.c',
  'perf_map.c',
  'plt.c',
  'ranges.c',
  'resolve.c',
  'source_file.c',
  'spelling.c',
  'symtab.c',
)

libraries += [
  cc.find_library('iberty', has_headers: 'libiberty/demangle.h'),
  dependency('capstone', include_type: 'system').partial_dependency(compile_args: true),
  dependency('libdebuginfod').partial_dependency(compile_args: true),
  dependency('libdeflate'),
  dependency('liblzma'),
]
