api_sources = files(
  'api.c',
  'events.c',
  'file.c',
  'recording.c',
  'tables.c',
)
library_sources += api_sources
api_exports = meson.current_source_dir() / 'libdwell.map'
