cmocka = dependency('cmocka')

# One cmocka program each, from test_NAME.c.
unit_tests = [
  'address_space',
  'analysis',
  'damage',
  'excerpt',
  'formats',
  'kernel_types',
  'label',
  'lapses',
  'ledger',
  'noise',
  'perf_capture',
  'python',
  'queue',
  'random_schedules',
  'scheduling',
  'markers',
  'symbols',
  'trace',
  'units',
  'viewing',
]

foreach name : unit_tests
  test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: [libdwell, cmocka]),
    timeout: 120)
endforeach

# Driven by tests/scenarios/test_symbolize.py.
executable('locate', 'locate.c', dependencies: libdwell)
# Driven by tests/scenarios/test_unwinders.py.
executable('rules', 'rules.c', dependencies: libdwell)
# Driven by tests/scenarios/test_many_cpus.py.
executable('big_machine', 'big_machine.c', dependencies: libdwell)
