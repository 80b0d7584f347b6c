library_sources += files(
  'catalog.c',
  'event_tables.c',
  'feed.c',
  'module.c',
  'query.c',
  'report_tables.c',
  'results.c',
  'stack_tables.c',
  'store.c',
  'thread_tables.c',
)

# Linked in, it adds nothing to the start of other commands.
libraries += cc.find_library('sqlite3', static: true, has_headers: 'sqlite3.h')
