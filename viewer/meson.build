bundle = []
bundle_flags = []
if get_option('viewer')
  node = find_program('node', required: false)
  npm = find_program('npm', required: false)
  if not node.found() or not npm.found()
    error('The viewer needs nodejs and npm. Install them, or leave it out with -Dviewer=false.')
  endif

  # Installed in the build directory, so that the source tree stays as it is.
  manifests = []
  foreach name : ['package.json', 'package-lock.json']
    manifests += import('fs').copyfile(name)
  endforeach
  packages = custom_target('viewer packages',
    input: manifests,
    output: 'packages.log',
    capture: true,
    command: [npm, 'ci', '--prefix', meson.current_build_dir(), '--omit=dev', '--ignore-scripts',
      '--prefer-offline', '--no-audit', '--no-fund', '--no-update-notifier'],
  )
  bundle = custom_target('viewer bundle',
    input: ['build.js', packages],
    output: ['viewer.js', 'viewer.css'],
    depfile: 'viewer.d',
    command: [node, '@INPUT0@', '@OUTDIR@', '@DEPFILE@'],
  )
  bundle_flags = ['-DHAS_VIEWER', '-Wa,-I' + meson.current_source_dir(),
    '-Wa,-I' + meson.current_build_dir()]
endif

library_sources += custom_target('embedded viewer',
  input: ['bundle.S', 'index.html', bundle],
  output: 'bundle.o',
  command: [cc.cmd_array(), '-c', bundle_flags, '@INPUT0@', '-o', '@OUTPUT@'],
)
