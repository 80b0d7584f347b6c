library_sources += files(
  'client.c',
  'message.c',
  'place.c',
  'server.c',
)
