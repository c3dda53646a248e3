i386_ss.add(files(
  'accesses.c', 'algebra.c', 'helpers.c', 'integers.c', 'known.c', 'memory.c',
  'outputs.c', 'pass.c',
  'registers.c', 'routines.c', 'setup.c', 'simd.c', 'temps.c', 'vectors.c', 'writers.c', 'xsave.c',
))
i386_system_ss.add(files('machine.c'))
i386_user_ss.add(files('exec.c', 'program.c', 'syscalls.c'))
