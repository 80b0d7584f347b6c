cmocka = dependency('cmocka')

# One cmocka program each, from test_NAME.c.
unit_tests = [
  'analysis',
  'formats',
  'lapses',
  'ledger',
  'random_schedules',
  'scheduling',
  'symbols',
  'trace',
  'units',
]

foreach name : unit_tests
  test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: [libdwell, cmocka]))
endforeach

# Driven by tests/scenarios/test_symbolize.py.
executable('locate', 'locate.c', dependencies: libdwell)
