custom_target('manual pages',
  input: ['generate.py', 'dwell.roff'],
  output: 'man1',
  command: [find_program('python3'), '@INPUT0@', dwell, '@INPUT1@', get_option('prefix'), '@OUTPUT@'],
  install: true,
  install_dir: get_option('mandir'),
)
