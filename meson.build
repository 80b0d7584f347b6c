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
# Before version 15, clang takes a lock that only its cleanup attribute uses for unused.
if cc.get_id() == 'clang' and cc.version().version_compare('< 15')
  add_project_arguments('-Wno-unused-variable', language: 'c')
endif
if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', '-fno-sanitize-recover=all', '-gline-tables-only',
    # The depth of the stack would depend on where it starts.
    '-fno-sanitize-coverage=stack-depth',
    # Unlike gcc's, this check objects to NULL + 0, which is where an empty GArray ends.
    '-fno-sanitize=pointer-overflow',
    language: 'c')
endif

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
subdir('src/python')
subdir('src/symbols')
subdir('src/preload')
subdir('src/record')
subdir('src/background')
subdir('src/analysis')
subdir('src/formats')
subdir('src/sql')
subdir('src/fleet')
subdir('viewer')
subdir('src/serve')
subdir('src/api')

# All of it, for the command line and the unit tests.
static_libdwell = static_library('dwell', library_sources,
  include_directories: includes, dependencies: libraries)
libdwell = declare_dependency(
  link_with: static_libdwell,
  include_directories: includes,
  dependencies: libraries,
)

# The public functions, and what they need of the rest.
shared_libdwell = shared_library('dwell',
  objects: static_libdwell.extract_objects(api_sources),
  dependencies: libdwell,
  link_args: '-Wl,--version-script=' + api_exports,
  link_depends: api_exports,
  # A sanitizer's runtime is the program's to bring.
  override_options: 'b_lundef=@0@'.format(get_option('b_sanitize') == 'none'),
  version: meson.project_version(),
  install: true,
)
import('pkgconfig').generate(
  name: 'dwell',
  description: 'Makes and reads whole-system profiles',
  libraries: ['-L${libdir}', '-ldwell'],
)

subdir('src/cli')
dwell = executable('dwell', cli_sources, dependencies: libdwell, install: true)
install_headers('include/dwell/dwell.h', 'include/dwell/marker.h', subdir: 'dwell')
subdir('examples')
subdir('systemd')
subdir('completions')
subdir('man')

documentation = get_option('datadir') / 'doc/dwell'
install_data('README.md', 'CHANGELOG.md', 'CONTRIBUTING.md', install_dir: documentation)
foreach folder : ['clickhouse', 'docs', 'examples']
  install_subdir(folder, install_dir: documentation, exclude_files: 'meson.build')
endforeach

if get_option('tests')
  subdir('tests/unit')
endif
if get_option('tests') or get_option('fuzz')
  subdir('tests/fuzz')
endif
