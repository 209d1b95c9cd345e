executable('pollbench-coretime', 'main.c', bpf_bytes.process('clocks.bpf.c'),
  dependencies: [common_dep, libbpf_dep],
  install: true,
)
