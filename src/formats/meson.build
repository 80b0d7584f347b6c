library_sources += files(
  'event_lines.c',
  'event_text.c',
  'export.c',
  'flamegraph.c',
  'folded.c',
  'inventory_json.c',
  'inventory_text.c',
  'outline.c',
  'table_csv.c',
  'table_json.c',
  'table_text.c',
)

# The flame graph's script and style, as C strings. Meson configures again when they change.
assets = configuration_data()
foreach extension : ['css', 'js']
  source = import('fs').read('flamegraph.' + extension)
  escaped = source.replace('\\', '\\\\').replace('"', '\\"').replace('\n', '\\n')
  assets.set('FLAMEGRAPH_' + extension.to_upper(), '"' + escaped + '"')
endforeach
configure_file(output: 'flamegraph_assets.h', configuration: assets)
