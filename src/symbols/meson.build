library_sources += files(
  'binary.c',
  'elf_file.c',
  'kallsyms.c',
  'namer.c',
  'perf_map.c',
  'ranges.c',
  'spelling.c',
  'symtab.c',
)

libraries += [
  cc.find_library('iberty', has_headers: 'libiberty/demangle.h'),
  dependency('libdeflate'),
  dependency('liblzma'),
]
