library_sources += files(
  'builder.c',
  'cast.c',
  'folded.c',
  'import.c',
  'input.c',
  'perf_lines.c',
  'perf_script.c',
  'perfcore.c',
  'perfcore_code.c',
  'perfcore_json.c',
  'pprof.c',
  'text.c',
)

libraries += [cc.find_library('yajl_s', has_headers: 'yajl/yajl_parse.h'), dependency('zlib')]
