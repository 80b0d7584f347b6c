library_sources += files(
  'layouts.c',
  'line_table.c',
)
