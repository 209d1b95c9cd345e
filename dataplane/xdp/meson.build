executable('pollbench-xdp', 'interfaces.c', 'main.c', bpf_bytes.process('router.bpf.c'),
  dependencies: [routes_dep, libbpf_dep],
  install: true,
)
