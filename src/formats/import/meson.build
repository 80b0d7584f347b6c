library_sources += files(
  'builder.c',
  'cast.c',
  'folded.c',
  'import.c',
  'input.c',
  'text.c',
)

libraries += dependency('zlib')
