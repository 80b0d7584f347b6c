# Built against the shared library and its public header alone, as any other program would be.
foreach name : ['record_self', 'slow_syscalls']
  executable(name, name + '.c', link_with: shared_libdwell, include_directories: '../include')
endforeach
