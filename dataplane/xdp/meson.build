# Optional, so that a host without these two can still build the DPDK programs.
libbpf_dep = dependency('libbpf', version: '>= 1.0', required: false)
clang = find_program('clang', required: false)
if not (libbpf_dep.found() and clang.found())
  warning('pollbench-xdp is left out: it needs clang and libbpf 1.0 or later')
  subdir_done()
endif

# The kernel's headers need asm/, which Debian keeps in a folder per architecture.
multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
bpf_object = custom_target('router.bpf.o',
  input: 'router.bpf.c',
  output: 'router.bpf.o',
  depfile: 'router.bpf.d',
  command: [
    clang, '-target', 'bpf', '-O2', '-g', '-Wall', '-Wextra', '-I' + meson.project_source_root(),
    '-idirafter', '/usr/include' / multiarch,
    '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@',
  ],
)

# As a header of bytes, since neither ninja nor ccache sees through the assembler's .incbin.
bpf_header = custom_target('router.bpf.inc',
  input: bpf_object,
  output: 'router.bpf.inc',
  command: ['sh', '-c', 'od -An -v -tu1 "$0" | sed -E "s/[0-9]+/&,/g"', '@INPUT@'],
  capture: true,
)

executable('pollbench-xdp', 'interfaces.c', 'main.c', bpf_header,
  dependencies: [routes_dep, libbpf_dep],
  install: true,
)
