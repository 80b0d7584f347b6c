library_sources += files(
  'chunk.c',
  'contents.c',
  'event.c',
  'excerpt.c',
  'names_codec.c',
  'read_ahead.c',
  'reader.c',
  'segment_decoder.c',
  'segment_encoder.c',
  'syscall_signature.c',
  'tables.c',
  'writer.c',
)
