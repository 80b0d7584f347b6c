library_sources += files(
  'client.c',
  'mailbox.c',
  'message.c',
  'server.c',
)
