library_sources += files(
  'cfi.c',
  'cfi_rows.c',
  'compile.c',
  'entries.c',
  'expression.c',
  'go.c',
  'image.c',
  'stubs.c',
  'walk.c',
)
