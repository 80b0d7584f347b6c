library_sources += files(
  'callgrind.c',
  'event_lines.c',
  'event_text.c',
  'export.c',
  'firefox.c',
  'firefox_tables.c',
  'flamegraph.c',
  'folded.c',
  'inventory_json.c',
  'inventory_text.c',
  'outline.c',
  'packed_rows.c',
  'perfcore.c',
  'perfetto.c',
  'perfetto_packets.c',
  'pprof.c',
  'speedscope.c',
  'stack_json.c',
  'table_csv.c',
  'table_json.c',
  'table_text.c',
  'text_buffer.c',
  'tracks.c',
)

# The flame graph's script and style, as C strings. Meson configures again when they change.
assets = configuration_data()
foreach extension : ['css', 'js']
  source = import('fs').read('flamegraph.' + extension)
  escaped = source.replace('\\', '\\\\').replace('"', '\\"').replace('\n', '\\n')
  assets.set('FLAMEGRAPH_' + extension.to_upper(), '"' + escaped + '"')
endforeach
configure_file(output: 'flamegraph_assets.h', configuration: assets)

libraries += dependency('libprotobuf-c')
compile_proto = [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@',
  '@INPUT@']
foreach schema : ['perfetto', 'pprof']
  library_sources += custom_target(
    input: schema + '.proto',
    output: ['@BASENAME@.pb-c.c', '@BASENAME@.pb-c.h'],
    command: compile_proto,
  )
endforeach

subdir('import')
