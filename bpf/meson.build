clang = find_program('clang')
bpftool = find_program('bpftool', dirs: ['/usr/sbin'])
multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: true).stdout().strip()

bpf_objects = {}
foreach name : [
  'faults',
  'files',
  'interrupts',
  'io',
  'kmalloc',
  'mappings',
  'markers',
  'output',
  'python',
  'readiness',
  'sample',
  'sched',
  'stack',
  'stack_copy',
  'symbols',
  'syscalls',
  'tasks',
]
  object = custom_target(name + '.bpf.o',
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
  # Python's programs are loaded only when they are needed.
  skeleton = name == 'python' ? 'python' : 'dwell'
  bpf_objects += {skeleton: bpf_objects.get(skeleton, []) + [object]}
endforeach

foreach skeleton, prefix : {'dwell': 'dw_bpf', 'python': 'dw_python_bpf'}
  linked = custom_target(skeleton + '.linked.o',
    input: bpf_objects[skeleton],
    output: skeleton + '.linked.o',
    command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'],
  )
  library_sources += custom_target(skeleton + '.skel.h',
    input: linked,
    output: skeleton + '.skel.h',
    command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', prefix],
    capture: true,
  )
endforeach
