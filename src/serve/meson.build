library_sources += files(
  'answer_events.c',
  'answer_overview.c',
  'answer_stacks.c',
  'answer_table.c',
  'answer_timeline.c',
  'answers.c',
  'cache.c',
  'call_trees.c',
  'gate.c',
  'query.c',
  'server.c',
  'viewing.c',
)

# Only its header: the library brings GnuTLS, which is slow to load, so `dwell view` opens it.
libraries += dependency('libmicrohttpd').partial_dependency(compile_args: true)
