clang = find_program('clang')
bpftool = find_program('bpftool', dirs: ['/usr/sbin'])
multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: true).stdout().strip()

bpf_objects = []
foreach name : [
  'faults',
  'files',
  'interrupts',
  'io',
  'kmalloc',
  'mappings',
  'markers',
  'output',
  'readiness',
  'sample',
  'sched',
  'stack',
  'stack_copy',
  'symbols',
  'syscalls',
  'tasks',
]
  bpf_objects += custom_target(name + '.bpf.o',
    input: name + '.bpf.c',
    output: name + '.bpf.o',
    depfile: name + '.bpf.d',
    command: [
      clang, '-target', 'bpf', '-mcpu=v3', '-O2', '-g', '-std=gnu17',
      '-Wall', '-Wextra', '-Wno-unused-parameter', '-Wno-missing-field-initializers',
      get_option('werror') ? '-Werror' : [],
      '-D__TARGET_ARCH_x86',
      '-I', meson.project_source_root(), '-I', meson.project_source_root() / 'src',
      '-idirafter', '/usr/include' / multiarch,
      '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@',
    ],
  )
endforeach

bpf_linked = custom_target('dwell.bpf.o',
  input: bpf_objects,
  output: 'dwell.bpf.o',
  command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'],
)

library_sources += custom_target('dwell.skel.h',
  input: bpf_linked,
  output: 'dwell.skel.h',
  command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', 'dw_bpf'],
  capture: true,
)
