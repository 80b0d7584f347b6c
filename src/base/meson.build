library_sources += files(
  'cursor.c',
  'elf_file.c',
  'error.c',
  'idmap.c',
  'io.c',
  'library.c',
  'packed.c',
  'pclntab.c',
  'text.c',
  'units.c',
  'user.c',
)
