cli_sources = files(
  'cli.c',
  'events.c',
  'export.c',
  'info.c',
  'main.c',
  'output.c',
  'reading.c',
  'reading_options.c',
  'record.c',
  'record_options.c',
  'report.c',
  'symbolize.c',
)
