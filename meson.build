project('dwell', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu17', 'buildtype=debugoptimized', 'warning_level=2'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DDW_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow',
  '-Wstrict-prototypes',
  '-Wmissing-prototypes',
  '-Wno-unused-parameter',
  '-Wno-missing-field-initializers',
  language: 'c',
)

libraries = [
  dependency('glib-2.0', include_type: 'system'),
  dependency('json-c', include_type: 'system'),
  dependency('libbpf', version: '>= 1.1'),
  dependency('libdw'),
  dependency('libelf'),
  dependency('libxxhash'),
  dependency('libzstd'),
  dependency('threads'),
  cc.find_library('m'),
]
includes = include_directories('.', 'src')

# Each folder adds its files to library_sources, and to libraries what it alone needs.
library_sources = []
subdir('bpf')
subdir('src/base')
subdir('src/trace')
subdir('src/unwind')
subdir('src/symbols')
subdir('src/preload')
subdir('src/record')
subdir('src/background')
subdir('src/analysis')
subdir('src/formats')
subdir('viewer')
subdir('src/serve')

libdwell = declare_dependency(
  link_with: static_library('dwell', library_sources,
    include_directories: includes, dependencies: libraries),
  include_directories: includes,
  dependencies: libraries,
)

subdir('src/cli')
dwell = executable('dwell', cli_sources, dependencies: libdwell, install: true)
install_headers('include/dwell/marker.h', subdir: 'dwell')
subdir('systemd')

if get_option('tests')
  subdir('tests/unit')
endif
