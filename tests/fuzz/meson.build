# scripts/fuzz builds and runs these.
specimen_dependencies = [libdwell, dependency('cmocka')]
# Were it instrumented, its own names for the counters would hide them from libFuzzer.
frame = static_library('frame', 'fuzz.c', dependencies: libdwell,
  c_args: '-fno-sanitize=fuzzer-no-link')

fuzz_targets = [executable('make_seeds', 'make_seeds.c', dependencies: specimen_dependencies)]
foreach name : ['import', 'perf_map', 'recording', 'requests', 'rules']
  fuzz_targets += executable('fuzz_' + name, 'fuzz_' + name + '.c',
    link_whole: frame,
    dependencies: specimen_dependencies,
    # Some kernels place a position-independent program where clang 14's ASan has its heap.
    link_args: ['-fsanitize=fuzzer', '-no-pie'],
  )
endforeach

foreach name : ['go', 'native']
  fuzz_targets += custom_target(
    input: name + '_seed.S',
    output: name + '.elf',
    command: [cc.cmd_array(), '-nostdlib', '-static', '-s', '-Wl,--nmagic,--eh-frame-hdr',
      '-Wl,--build-id=none,-z,noexecstack', '@INPUT@', '-o', '@OUTPUT@'],
  )
endforeach

alias_target('fuzz', fuzz_targets)
