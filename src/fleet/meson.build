library_sources += files(
  'agent.c',
  'courier.c',
  'endpoint.c',
  'series.c',
  'spool.c',
)

# Its headers only: it is opened when the agent starts.
libraries += dependency('libcurl').partial_dependency(compile_args: true)

library_sources += custom_target(
  input: 'push.proto',
  output: ['@BASENAME@.pb-c.c', '@BASENAME@.pb-c.h'],
  command: compile_proto,
)
