targets = ['fuzz_import', 'fuzz_perf_map', 'fuzz_recording', 'fuzz_requests', 'fuzz_rules']
target_dependencies = [libdwell, dependency('cmocka')]

if not get_option('fuzz')
  # Only compiled, so that any build of the tests shows when they need mending.
  foreach name : ['fuzz', 'make_seeds'] + targets
    static_library(name, name + '.c', dependencies: target_dependencies)
  endforeach
  subdir_done()
endif

# Were it instrumented, its own names for the counters would hide them from libFuzzer.
frame = static_library('frame', 'fuzz.c', dependencies: libdwell,
  c_args: '-fno-sanitize=fuzzer-no-link')

products = [executable('make_seeds', 'make_seeds.c', dependencies: target_dependencies)]
foreach name : targets
  products += executable(name, name + '.c',
    link_whole: frame,
    dependencies: target_dependencies,
    # Some kernels place a position-independent program where clang 14's ASan has its heap.
    link_args: ['-fsanitize=fuzzer', '-no-pie'],
  )
endforeach

foreach name : ['go', 'native']
  products += custom_target(
    input: name + '_seed.S',
    output: name + '.elf',
    command: [cc.cmd_array(), '-nostdlib', '-static', '-s', '-Wl,--nmagic,--eh-frame-hdr',
      '-Wl,--build-id=none,-z,noexecstack', '@INPUT@', '-o', '@OUTPUT@'],
  )
endforeach

alias_target('fuzz', products)
